/*
 * A heap's bytes by retaining path: the dominator tree, with the objects that have the same root,
 * fields and types on their way merged. Each byte is in exactly one branch.
 */
#pragma once

#include "model/graph/analysis.h"

/* What lies deeper is listed by type, at this depth. */
#define RC_RETAINER_LEVELS 64
/* After this many paths, small objects on a new one are listed by type, under RC_RETAINER_MANY. */
#define RC_MOST_RETAINERS 500000

enum rc_retainer_kind {
	RC_RETAINER_ALL,
	/* These are its children. They have no bytes of their own. */
	RC_RETAINER_ROOT,   /* a global, a task's function, all stacks, and so on */
	RC_RETAINER_SHARED, /* what several roots hold; its children are the nearest ROOTs */
	RC_RETAINER_CYCLES,
	RC_RETAINER_LOST,
	RC_RETAINER_ABANDONED,
	RC_RETAINER_SUPPRESSED, /* cycles and lost nodes that --suppress accepts */
	RC_RETAINER_MANY,

	RC_RETAINER_OBJECTS, /* or blocks, of one type */
	RC_RETAINER_REST,    /* the sum of its parent's children that were too small to keep */
	RC_RETAINER_KINDS,
};

struct rc_retainer {
	uint64_t bytes;	    /* with all that is under it */
	uint64_t own_bytes; /* without */
	uint32_t nodes;	    /* likewise */
	uint32_t own_nodes;
	uint32_t parent; /* RC_NONE for the first */
	uint32_t depth;
	uint32_t example; /* a node; RC_NONE for ALL and REST */
	/* The example's, if a named field holds these: not an element, a capture or a guess. */
	const struct rc_edge *field;
	uint8_t kind;
	bool shared;	/* its parent holds it in several ways, or not directly */
	bool recursive; /* it includes the objects of its type further down, as in a list or a tree
			 */
};

struct rc_retainers {
	/* Each is followed by all that is under it. Children come biggest first, the REST last. */
	struct rc_retainer *items;
	uint32_t count;
	uint64_t least;	   /* branches with fewer bytes are in a REST */
	uint64_t left_out; /* the bytes in those */
};

/* Keeps the `most` biggest branches, each with at most one REST; 0 keeps all. Free `items`. */
struct rc_retainers rc_retainers_find(const struct rc_heap_analysis *analysis, uint32_t most);
