/* Which release gives back the reference that an object is born with. */
#include "analysis/history/pairing.h"

/* Whether the reference was taken in a function that the release's line called. */
static bool is_called_at(const struct rc_stacks *stacks, const struct rc_ref_delta *retain,
			 const struct rc_ref_delta *release)
{
	uint32_t call = retain->use.who;

	if (retain->depth <= release->depth || !rc_delta_is_above(stacks, release, retain))
		return false;
	while (rc_stack_at(stacks, call)->depth > release->depth)
		call = rc_stack_at(stacks, call)->key.caller;
	return release->frame->line && rc_stack_frame(stacks, call)->line == release->frame->line;
}

/* How weak the evidence for a pair is. The birth takes the release of the weakest. */
enum weakness {
	STRONG,
	ONE_LINE,
	ONE_OWNER,
	BOTH_IN_LIBRARIES,
	ONE_CALLER,
	APART,
	ABOVE_THE_BIRTH,
	WEAKNESS_LEVELS,
};

static enum weakness weakness_of(const struct rc_stacks *stacks, const struct rc_ref_delta *retain,
				 const struct rc_ref_delta *birth)
{
	const struct rc_ref_delta *release = retain->released_by;
	uint32_t nearness = rc_delta_nearness(stacks, birth, release);
	bool in_libraries = retain->indirect && release->indirect;

	/* A compiler puts a release on the line of the last use, as well as on that of a getter. */
	if (!release->indirect && rc_delta_is_above(stacks, release, birth) &&
	    is_called_at(stacks, retain, release))
		return ONE_LINE;
	if (rc_delta_nearness(stacks, retain, release) > nearness)
		return STRONG;
	if (retain->caller == release->caller)
		return in_libraries ? STRONG : ONE_CALLER;
	if (retain->owner && retain->owner == release->owner)
		return ONE_OWNER;
	if (in_libraries)
		return BOTH_IN_LIBRARIES;
	return !release->indirect && rc_delta_is_above(stacks, release, birth) ? ABOVE_THE_BIRTH
									       : APART;
}

/* The number of the last event but one that left a single reference, or 0. */
static uint64_t last_held_once(const struct rc_ref_delta *deltas, size_t count)
{
	uint64_t references = 0;
	uint64_t when = 0;

	for (const struct rc_ref_delta *delta = deltas; delta + 1 < deltas + count; delta++) {
		references +=
			delta->use.kind == RC_USE_RELEASE ? -delta->use.count : delta->use.count;
		when = references == 1 ? delta->use.when : when;
	}
	return when;
}

static void move_release_to_birth(struct rc_ref_delta *retain, struct rc_ref_delta *birth)
{
	retain->left++;
	retain->released_by->left++;
	retain->released_by->partner = 0;
	rc_delta_cancel(retain->released_by, birth);
}

/*
 * The birth's reference is usually released, so it takes the release of the weakest pair. Retains
 * after the count was last 1 are preferred: a reference that was ever the only one was needed, so
 * it is unlikely to be the leak.
 */
void rc_birth_take_release(const struct rc_stacks *stacks, struct rc_ref_delta *deltas,
			   size_t count, uint8_t round)
{
	uint64_t held_once = last_held_once(deltas, count);
	struct rc_ref_delta *weakest = NULL;
	int most = 0;

	for (struct rc_ref_delta *retain = deltas + 1; retain < deltas + count; retain++) {
		if (!retain->released_by || retain->round != round)
			continue;

		int rank = weakness_of(stacks, retain, deltas);

		rank += rank && retain->use.when > held_once ? WEAKNESS_LEVELS : 0;
		if (rank > most ||
		    (weakest && rank == most &&
		     retain->released_by->use.when > weakest->released_by->use.when)) {
			weakest = retain;
			most = rank;
		}
	}
	if (weakest)
		move_release_to_birth(weakest, deltas);
}

/* A retain that stored the object, and was wrongly paired with the creator's own release. */
static struct rc_ref_delta *find_store(const struct rc_stacks *stacks, struct rc_ref_delta *deltas,
				       const struct rc_ref_delta *spare)
{
	for (struct rc_ref_delta *retain = deltas + 1; retain < spare; retain++) {
		if (!retain->released_by || retain->left || retain->round != spare->round ||
		    retain->class != spare->class)
			continue;

		enum weakness weakness = weakness_of(stacks, retain, deltas);

		if (weakness == ABOVE_THE_BIRTH || (weakness == ONE_CALLER && retain->indirect) ||
		    (weakness == ONE_LINE && is_called_at(stacks, deltas, retain->released_by)))
			return retain;
	}
	return NULL;
}

/* The nearest release that found no retain, unless that suits a store better. */
void rc_birth_find_release(const struct rc_stacks *stacks, struct rc_ref_delta *deltas,
			   size_t count)
{
	struct rc_ref_delta *nearest = NULL;
	uint32_t most = 0;

	for (struct rc_ref_delta *release = deltas + 1; release < deltas + count; release++) {
		if (release->use.kind != RC_USE_RELEASE || !release->left ||
		    release->class != deltas->class)
			continue;

		uint32_t nearness = 1 + rc_delta_nearness(stacks, deltas, release);

		nearest = nearness > most ? release : nearest;
		most = nearness > most ? nearness : most;
	}
	if (!nearest)
		return;

	bool suits = !nearest->indirect && rc_delta_is_above(stacks, nearest, deltas);
	struct rc_ref_delta *store = suits ? NULL : find_store(stacks, deltas, nearest);

	if (store)
		move_release_to_birth(store, deltas);
	rc_delta_cancel(nearest, store ?: deltas);
}
