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

	/* Where it is charged: see rc_history_place. The first two are hashes. */
	uint64_t caller; /* the function, and the stack that called it */
	uint64_t owner;	 /* the type or prefix in that function's name, or 0 */
	const struct rc_frame *frame;
	uint32_t depth; /* of that frame */
	bool indirect;	/* it was made in a library that the function called */

	struct rc_claim *payer; /* the last release to give it back */
	uint8_t round;		/* in which that happened */

	/* For the pairing itself. */
	uint32_t at;	      /* its stack, or a caller of that */
	const char *function; /* if not null, it has climbed only to that callee of `at` */
	uint32_t line;	      /* in that callee */
	uint32_t spot;	      /* if not 0, it has climbed only to that part of the callee */
	uint64_t class;
	uint64_t circle;
	struct rc_claim *below;
};

/* claims.c: in the order of their times, so a birth is the first. Free `claims`. */
size_t rc_list_claims(const struct rc_object *object, struct rc_claim **claims);
/* Fills in what the claim's stack and the freed objects say of it. */
void rc_describe_claim(const struct rc_history *history, uint32_t type, struct rc_claim *claim);
/* Twice the outer frames that they have in common, plus 1 if they then part within a function. */
uint32_t rc_claims_nearness(const struct rc_stacks *stacks, const struct rc_claim *left,
			    const struct rc_claim *right);
/* Whether the release is charged to a function on the other's stack. */
bool rc_claim_is_above(const struct rc_stacks *stacks, const struct rc_claim *release,
		       const struct rc_claim *other);
/* As much as both have left. */
void rc_claim_give_back(struct rc_claim *release, struct rc_claim *retain);

/* birth.c: the birth is the first of the claims. Gives it a spare release of its class, if any. */
void rc_birth_find_release(const struct rc_stacks *stacks, struct rc_claim *claims, size_t count);
/* Gives it the release of a pair that was made in that round, if one is loose enough. */
void rc_birth_take_release(const struct rc_stacks *stacks, struct rc_claim *claims, size_t count,
			   uint8_t round);

/* pairing.c */
void rc_pair_claims(const struct rc_history *history, uint32_t type, struct rc_claim *claims,
		    size_t count);
/* After that: might the release that `paired` was given have been for `held` just as well? */
bool rc_claims_could_swap(const struct rc_stacks *stacks, const struct rc_claim *paired,
			  const struct rc_claim *held);
