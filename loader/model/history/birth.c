/* Which release gives back the reference that an object is born with. */
#include "model/history/pairing.h"

/* Whether the reference was taken in a function that the release's line called. */
static bool is_called_at(const struct rc_stacks *stacks, const struct rc_claim *retain,
			 const struct rc_claim *release)
{
	uint32_t call = retain->use.who;

	if (retain->depth <= release->depth || !rc_claim_is_above(stacks, release, retain))
		return false;
	while (rc_stack_at(stacks, call)->depth > release->depth)
		call = rc_stack_at(stacks, call)->key.caller;
	return release->frame->line && rc_stack_frame(stacks, call)->line == release->frame->line;
}

/* How readily a retain's release is taken to be the birth's instead. */
enum looseness {
	FIRM,
	ONE_LINE,
	ONE_OWNER,
	BOTH_IN_LIBRARIES,
	ONE_CALLER,
	APART,
	ABOVE_THE_BIRTH,
	LOOSENESSES,
};

static enum looseness looseness_of(const struct rc_stacks *stacks, const struct rc_claim *retain,
				   const struct rc_claim *birth)
{
	const struct rc_claim *release = retain->payer;
	uint32_t nearness = rc_claims_nearness(stacks, birth, release);
	bool in_libraries = retain->indirect && release->indirect;

	/* A compiler puts a release on the line of the last use, as well as on that of a getter. */
	if (!release->indirect && rc_claim_is_above(stacks, release, birth) &&
	    is_called_at(stacks, retain, release))
		return ONE_LINE;
	if (rc_claims_nearness(stacks, retain, release) > nearness)
		return FIRM;
	if (retain->caller == release->caller)
		return in_libraries ? FIRM : ONE_CALLER;
	if (retain->owner && retain->owner == release->owner)
		return ONE_OWNER;
	if (in_libraries)
		return BOTH_IN_LIBRARIES;
	return !release->indirect && rc_claim_is_above(stacks, release, birth) ? ABOVE_THE_BIRTH
									       : APART;
}

/* The number of the last event but one that left a single reference, or 0. */
static uint64_t last_held_once(const struct rc_claim *claims, size_t count)
{
	uint64_t references = 0;
	uint64_t when = 0;

	for (const struct rc_claim *claim = claims; claim + 1 < claims + count; claim++) {
		references +=
			claim->use.kind == RC_USE_RELEASE ? -claim->use.count : claim->use.count;
		when = references == 1 ? claim->use.when : when;
	}
	return when;
}

static void hand_to_birth(struct rc_claim *retain, struct rc_claim *birth)
{
	retain->left++;
	retain->payer->left++;
	retain->payer->partner = 0;
	rc_claim_give_back(retain->payer, birth);
}

/*
 * The birth reference is usually given back, so it takes the release of the loosest pair. Had a
 * leaked reference ever been the only one, the program would have used a freed object without it.
 */
void rc_birth_take_release(const struct rc_stacks *stacks, struct rc_claim *claims, size_t count,
			   uint8_t round)
{
	uint64_t held_once = last_held_once(claims, count);
	struct rc_claim *loosest = NULL;
	int most = 0;

	for (struct rc_claim *retain = claims + 1; retain < claims + count; retain++) {
		if (!retain->payer || retain->round != round)
			continue;

		int rank = looseness_of(stacks, retain, claims);

		rank += rank && retain->use.when > held_once ? LOOSENESSES : 0;
		if (rank > most || (loosest && rank == most &&
				    retain->payer->use.when > loosest->payer->use.when)) {
			loosest = retain;
			most = rank;
		}
	}
	if (loosest)
		hand_to_birth(loosest, claims);
}

/* A retain that stored the object, and took the release with which its maker then let go of it. */
static struct rc_claim *find_store(const struct rc_stacks *stacks, struct rc_claim *claims,
				   const struct rc_claim *spare)
{
	for (struct rc_claim *retain = claims + 1; retain < spare; retain++) {
		if (!retain->payer || retain->left || retain->round != spare->round ||
		    retain->class != spare->class)
			continue;

		enum looseness looseness = looseness_of(stacks, retain, claims);

		if (looseness == ABOVE_THE_BIRTH || (looseness == ONE_CALLER && retain->indirect) ||
		    (looseness == ONE_LINE && is_called_at(stacks, claims, retain->payer)))
			return retain;
	}
	return NULL;
}

/* The nearest release that found no retain, unless that suits a store better. */
void rc_birth_find_release(const struct rc_stacks *stacks, struct rc_claim *claims, size_t count)
{
	struct rc_claim *nearest = NULL;
	uint32_t most = 0;

	for (struct rc_claim *release = claims + 1; release < claims + count; release++) {
		if (release->use.kind != RC_USE_RELEASE || !release->left ||
		    release->class != claims->class)
			continue;

		uint32_t nearness = 1 + rc_claims_nearness(stacks, claims, release);

		nearest = nearness > most ? release : nearest;
		most = nearness > most ? nearness : most;
	}
	if (!nearest)
		return;

	bool suits = !nearest->indirect && rc_claim_is_above(stacks, nearest, claims);
	struct rc_claim *store = suits ? NULL : find_store(stacks, claims, nearest);

	if (store)
		hand_to_birth(store, claims);
	rc_claim_give_back(nearest, store ?: claims);
}
