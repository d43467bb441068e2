/*
 * Which of an object's references are still held. A release does not say which retain it
 * undoes, so this is inference: docs/internals.md has the rules.
 */
#pragma once

#include "analysis/history/objects.h"

/* One stack's change to an object's count: its birth (the alloc), its retains or its releases. */
struct rc_ref_delta {
	struct rc_object_use use;
	uint64_t left;	  /* of use.count: not paired yet */
	bool usual;	  /* a freed object of the type had this stack too */
	uint64_t partner; /* for a release: see struct rc_freed_stats */

	/* Where it is charged: see rc_history_place. The first two are hashes. */
	uint64_t caller; /* the function, and the stack that called it */
	uint64_t owner;	 /* the type or prefix in that function's name, or 0 */
	const struct rc_frame *frame;
	uint32_t depth; /* of that frame */
	bool indirect;	/* it was made in a library that the function called */

	struct rc_ref_delta *released_by; /* the last release that was paired with it */
	uint8_t round;			  /* in which that happened */

	/* Working state. Pairing moves each delta outwards along its stack, a frame at a time. */
	uint32_t at;		    /* its stack, or a caller of that */
	const char *function;	    /* if not null, it is still inside that callee of `at` */
	uint32_t line;		    /* in that callee */
	uint32_t line_part;	    /* if not 0, it is still on that line of the callee */
	uint64_t class;		    /* in this round */
	uint64_t bucket;	    /* in this tiebreak */
	struct rc_ref_delta *below; /* in a stack of unpaired retains */
};

/* deltas.c: in the order of their times, so a birth is the first. Free `deltas`. */
size_t rc_list_deltas(const struct rc_object *object, struct rc_ref_delta **deltas);
/* Fills in what the delta's stack and the freed objects say of it. */
void rc_describe_delta(const struct rc_history *history, uint32_t type, struct rc_ref_delta *delta);
/* Twice the outer frames that they have in common, plus 1 if they then part within a function. */
uint32_t rc_delta_nearness(const struct rc_stacks *stacks, const struct rc_ref_delta *left,
			   const struct rc_ref_delta *right);
/* Whether the release is charged to a function on the other's stack. */
bool rc_delta_is_above(const struct rc_stacks *stacks, const struct rc_ref_delta *release,
		       const struct rc_ref_delta *other);
/* Pairs them, for as many references as both have left. */
void rc_delta_cancel(struct rc_ref_delta *release, struct rc_ref_delta *retain);

/* birth.c: the birth is the first of the deltas. Gives it a spare release of its class, if any. */
void rc_birth_find_release(const struct rc_stacks *stacks, struct rc_ref_delta *deltas,
			   size_t count);
/* Gives it the release of a pair that was made in that round, if one is weak enough. */
void rc_birth_take_release(const struct rc_stacks *stacks, struct rc_ref_delta *deltas,
			   size_t count, uint8_t round);

/* pairing.c */
void rc_pair_deltas(const struct rc_history *history, uint32_t type, struct rc_ref_delta *deltas,
		    size_t count);
/* After that: might the release that `paired` was given have been for `held` just as well? */
bool rc_deltas_could_swap(const struct rc_stacks *stacks, const struct rc_ref_delta *paired,
			  const struct rc_ref_delta *held);
