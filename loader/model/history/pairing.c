#include "model/history/pairing.h"

#include "base/order.h"

/* A stack with this many events is not paired with one that has fewer, while there is a choice. */
#define BUSY 8
/* A release chooses among so many of the latest retains. */
#define CHOICES 8

/* Only claims of one class pair in a round. 0 sits it out. */
typedef uint64_t classify(const struct rc_claim *claim);

static uint64_t equally_often(const struct rc_claim *claim)
{
	return claim->use.count >= BUSY ? claim->use.count << 1 | claim->usual : 0;
}

static uint64_t as_in_the_freed(const struct rc_claim *claim)
{
	return claim->use.kind == RC_USE_RELEASE ? claim->partner : rc_use_identity(&claim->use);
}

static uint64_t usual_and_busy(const struct rc_claim *claim)
{
	return claim->usual && claim->use.count >= BUSY;
}

static uint64_t usual(const struct rc_claim *claim)
{
	return claim->usual;
}

static uint64_t busy(const struct rc_claim *claim)
{
	return claim->use.count >= BUSY;
}

static uint64_t any(const struct rc_claim *claim RC_UNUSED)
{
	return 1;
}

static classify *const rounds[] = {
	equally_often, as_in_the_freed, usual_and_busy, usual, busy, any
};

static uint64_t one_caller_alike(const struct rc_claim *claim)
{
	return claim->caller ^ claim->indirect << 1;
}

static uint64_t one_caller(const struct rc_claim *claim)
{
	return claim->caller;
}

static uint64_t one_line(const struct rc_claim *claim)
{
	return claim->line;
}

static uint64_t repeated_alike(const struct rc_claim *claim)
{
	return claim->use.count > 1 ? claim->use.count : 0;
}

static uint64_t one_owner(const struct rc_claim *claim)
{
	return claim->owner;
}

/* A library gives back what it took for itself, and the user's code what that took. */
static uint64_t alike(const struct rc_claim *claim)
{
	return 1 + claim->indirect;
}

/* Claims that are as near to each other pair within these, in this order. */
static classify *const circles[] = { one_caller_alike, one_caller, one_line, repeated_alike,
				     one_owner,	       alike,	   any };

static int compare_meetings(const void *left_item, const void *right_item)
{
	const struct rc_claim *left = *(struct rc_claim *const *)left_item;
	const struct rc_claim *right = *(struct rc_claim *const *)right_item;
	int order = RC_DESCENDING(left->at, right->at)
			    ?: RC_DESCENDING((uintptr_t)left->function, (uintptr_t)right->function);

	return order ?: RC_DESCENDING(left->spot, right->spot) ?: RC_DESCENDING(left->class, right->class);
}

static int compare_circles(const void *left_item, const void *right_item)
{
	const struct rc_claim *left = *(struct rc_claim *const *)left_item;
	const struct rc_claim *right = *(struct rc_claim *const *)right_item;

	return RC_DESCENDING(left->circle, right->circle)
		       ?: RC_ASCENDING(left->use.when, right->use.when);
}

/* The lower, the better it suits a release that it has met; UINT32_MAX if nothing speaks for it. */
static uint32_t distance(const struct rc_stacks *stacks, const struct rc_claim *retain,
			 const struct rc_claim *release, uint32_t newer)
{
	uint32_t depth = rc_stack_at(stacks, release->at)->depth + !!release->function;

	/* As in `store(get())`, a line gives back what its first call returned. */
	if (release->depth == depth)
		return !release->indirect && retain->depth > depth && release->line &&
				       retain->line == release->line
			       ? CHOICES - newer
			       : UINT32_MAX;
	/* A function that gives a reference back is mostly written soon after the one that takes
	 * it. */
	if (release->depth < depth || retain->frame->file != release->frame->file ||
	    retain->frame->line > release->frame->line)
		return UINT32_MAX;
	return release->frame->line - retain->frame->line;
}

static void give_back_latest(const struct rc_stacks *stacks, struct rc_claim *release,
			     struct rc_claim **latest)
{
	while (release->left && *latest) {
		struct rc_claim **best = latest;
		struct rc_claim **link = latest;
		uint32_t least = UINT32_MAX;

		for (uint32_t i = 0; *link && i < CHOICES; i++, link = &(*link)->below) {
			uint32_t far = distance(stacks, *link, release, i);

			best = far < least ? link : best;
			least = far < least ? far : least;
		}
		rc_claim_give_back(release, *best);
		if (!(*best)->left)
			*best = (*best)->below;
	}
}

/* Like brackets, among the claims that have met. */
static void pair_circles(const struct rc_stacks *stacks, struct rc_claim **claims, size_t count)
{
	struct rc_claim *latest[2] = { 0 }; /* by `usual` */

	qsort(claims, count, sizeof(struct rc_claim *), compare_circles);
	for (size_t i = 0; i < count; i++) {
		struct rc_claim *claim = claims[i];

		if (i && claim->circle != claims[i - 1]->circle)
			latest[true] = latest[false] = NULL;
		if (!claim->circle)
			continue;
		if (claim->use.kind == RC_USE_RELEASE) {
			give_back_latest(stacks, claim, &latest[true]);
			give_back_latest(stacks, claim, &latest[false]);
		} else {
			claim->below = latest[claim->usual];
			latest[claim->usual] = claim;
		}
	}
}

/* Moves those with references left to the front. Returns how many, or 0 if all are of one kind. */
static size_t keep_unpaired(struct rc_claim **claims, size_t count)
{
	size_t kept = 0;
	size_t releases = 0;

	for (size_t i = 0; i < count; i++) {
		struct rc_claim *claim = claims[i];

		if (!claim->left)
			continue;
		releases += claim->use.kind == RC_USE_RELEASE;
		claims[i] = claims[kept];
		claims[kept++] = claim;
	}
	return releases && releases < kept ? kept : 0;
}

static void pair_meeting(const struct rc_stacks *stacks, struct rc_claim **claims, size_t count)
{
	for (size_t circle = 0; circle < RC_LENGTH(circles); circle++) {
		count = keep_unpaired(claims, count);
		if (!count)
			break;
		for (size_t i = 0; i < count; i++)
			claims[i]->circle = circles[circle](claims[i]);
		pair_circles(stacks, claims, count);
	}
}

static void pair_neighbours(const struct rc_stacks *stacks, struct rc_claim **claims, size_t count)
{
	count = keep_unpaired(claims, count);
	qsort(claims, count, sizeof(struct rc_claim *), compare_meetings);
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && !compare_meetings(&claims[first], &claims[end]))
			end++;
		pair_meeting(stacks, claims + first, end - first);
	}
}

/* Moves the claims at that depth to the front, and returns how many they are. */
static size_t gather(const struct rc_stacks *stacks, struct rc_claim **claims, size_t count,
		     uint32_t depth)
{
	size_t found = 0;

	for (size_t i = 0; i < count; i++) {
		struct rc_claim *claim = claims[i];

		if (claim->left && rc_stack_at(stacks, claim->at)->depth == depth) {
			claims[i] = claims[found];
			claims[found++] = claim;
		}
	}
	return found;
}

/* The claims climb their stacks together, so those that share the most frames meet first. */
static void pair_nearest(const struct rc_stacks *stacks, struct rc_claim **claims, size_t count)
{
	uint32_t deepest = 0;

	for (size_t i = 0; i < count; i++) {
		uint32_t depth = rc_stack_at(stacks, claims[i]->at)->depth;

		deepest = depth > deepest ? depth : deepest;
	}
	for (uint32_t depth = deepest + 1; depth--;) {
		size_t here = gather(stacks, claims, count, depth);

		for (size_t i = 0; depth && i < here; i++) {
			const struct rc_frame *frame = rc_stack_frame(stacks, claims[i]->at);

			claims[i]->at = rc_stack_at(stacks, claims[i]->at)->key.caller;
			claims[i]->function = frame->function;
			claims[i]->line = frame->line;
			/* One that the compiler has moved need have nothing to do with the line's
			 * calls. */
			claims[i]->spot = 2 * frame->line + (claims[i]->depth == depth &&
							     !claims[i]->indirect &&
							     (frame->flags & RC_FRAME_APPROXIMATE));
		}
		/* Those on one line, and then those in one call of a function. */
		pair_neighbours(stacks, claims, here);
		for (size_t i = 0; i < here; i++)
			claims[i]->spot = 0;
		pair_neighbours(stacks, claims, here);
		for (size_t i = 0; i < here; i++)
			claims[i]->function = NULL;
	}
}

void rc_pair_claims(const struct rc_history *history, uint32_t type, struct rc_claim *claims,
		    size_t count)
{
	const struct rc_stacks *stacks = &history->profile->stacks;
	RC_AUTO_FREE struct rc_claim **playing = rc_calloc(count + 1, sizeof(struct rc_claim *));
	bool born = count && claims->use.kind == RC_USE_BIRTH;

	for (size_t i = 0; i < count; i++)
		rc_describe_claim(history, type, &claims[i]);
	for (size_t round = 0; round < RC_LENGTH(rounds); round++) {
		size_t players = 0;
		bool has_release = false;

		for (struct rc_claim *claim = claims; claim < claims + count; claim++) {
			claim->at = claim->use.who;
			claim->class = claim->left ? rounds[round](claim) : 0;
			if (!claim->class || claim->use.kind == RC_USE_BIRTH)
				continue;
			playing[players++] = claim;
			if (claim->use.kind == RC_USE_RELEASE) {
				claim->round = round;
				has_release = true;
			}
		}
		if (has_release)
			pair_nearest(stacks, playing, players);
		if (born && claims->class)
			rc_birth_find_release(stacks, claims, count);
	}
	if (born && claims->left)
		rc_birth_take_release(stacks, claims, count, RC_LENGTH(rounds) - 1);
}

bool rc_claims_could_swap(const struct rc_stacks *stacks, const struct rc_claim *paired,
			  const struct rc_claim *held)
{
	const struct rc_claim *release = paired->payer;

	if (held->use.when > release->use.when || paired->usual != held->usual ||
	    rounds[paired->round](paired) != rounds[paired->round](held))
		return false;
	/* A birth and a release above it are a pair too, unless the other is as much alike. */
	if (paired->use.kind == RC_USE_BIRTH && rc_claim_is_above(stacks, release, paired))
		return held->caller == release->caller || (held->indirect && release->indirect);
	if (paired->caller != release->caller)
		return true;
	/* A pair in one caller is doubted only for another reference that is taken there, as near.
	 */
	return held->caller == release->caller && rc_claims_nearness(stacks, paired, release) <=
							  rc_claims_nearness(stacks, held, release);
}
