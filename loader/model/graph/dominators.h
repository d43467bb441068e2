/*
 * An object dominates another if every strong path to the other passes through it. Paths start at
 * roots, and for leaked objects at the anchors of cycles.
 */
#pragma once

#include "model/graph/reach.h"

struct rc_dominators {
	uint32_t *parent;   /* each node's nearest dominator, or RC_NONE */
	uint64_t *retained; /* its own bytes and those of all that it dominates */
	uint32_t *tree;	    /* the nodes, each directly followed by those that it dominates */
	uint32_t *end;	    /* by node: the place in `tree` after those */
};

/* Every node must have a path: see rc_reach_extend(). */
void rc_dominators_find(struct rc_dominators *dominators, const struct rc_reach *reach);
void rc_dominators_destroy(struct rc_dominators *dominators);
