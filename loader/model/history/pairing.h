/*
 * Which of an object's references are still held. A release does not say which retain it gives
 * back, so this is inference: docs/history.md has the rules.
 */
#pragma once

#include "model/history/objects.h"

/* What one stack did to the object: a birth, retains or releases. */
struct rc_claim {
	struct rc_object_use use;
	uint64_t left;	  /* of its count, after pairing */
	bool usual;	  /* some object of the type had it too, and was freed */
	uint64_t partner; /* for a release: see struct rc_precedent */

	/* For the pairing itself. */
	uint32_t at;	      /* its stack, or a caller of that */
	const char *function; /* if not null, it has climbed only to that callee of `at` */
	uint64_t class;
	struct rc_claim *below;
};

/* In the order of their times. Free `claims`. */
size_t rc_list_claims(const struct rc_object *object, struct rc_claim **claims);
void rc_pair_claims(const struct rc_history *history, uint32_t type, struct rc_claim *claims,
		    size_t count);
