#include "model/history/pairing.h"

#include "base/order.h"

/* A stack with this many events is not paired with one that has fewer, while there is a choice. */
#define BUSY 8

/* Who is given back first, among retains that are as near to a release. */
enum preference {
	BIRTHS,
	USUAL_RETAINS,
	OTHER_RETAINS,
	PREFERENCES,
};

/* Only claims of one class pair in a round. 0 sits it out. */
typedef uint64_t classify(const struct rc_claim *claim);

static uint64_t equally_often(const struct rc_claim *claim)
{
	return claim->use.count > 1 ? claim->use.count << 1 | claim->usual : 0;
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

static int compare_times(const void *left, const void *right)
{
	return RC_ASCENDING(((const struct rc_claim *)left)->use.when,
			    ((const struct rc_claim *)right)->use.when);
}

size_t rc_list_claims(const struct rc_object *object, struct rc_claim **claims)
{
	size_t count = 0;

	*claims = rc_calloc(object->use_count + 1, sizeof(**claims));
	if (object->born)
		(*claims)[count++].use =
			(struct rc_object_use){ RC_USE_BIRTH, object->birth_stack, 1, 0 };
	for (uint32_t i = 0; i < object->use_room; i++)
		if (object->uses[i].kind == RC_USE_RETAIN || object->uses[i].kind == RC_USE_RELEASE)
			(*claims)[count++].use = object->uses[i];
	qsort(*claims, count, sizeof(**claims), compare_times);
	return count;
}

static int compare_meetings(const struct rc_claim *left, const struct rc_claim *right)
{
	int order = RC_DESCENDING(left->at, right->at)
			    ?: RC_DESCENDING((uintptr_t)left->function, (uintptr_t)right->function);

	return order ?: RC_DESCENDING(left->class, right->class);
}

static int compare_neighbours(const void *left_item, const void *right_item)
{
	const struct rc_claim *left = *(struct rc_claim *const *)left_item;
	const struct rc_claim *right = *(struct rc_claim *const *)right_item;

	return compare_meetings(left, right) ?: compare_times(left, right);
}

static void give_back(struct rc_claim *release, struct rc_claim **latest)
{
	while (release->left && *latest) {
		uint64_t amount = release->left < (*latest)->left ? release->left : (*latest)->left;

		release->partner = release->partner ?: rc_use_identity(&(*latest)->use);
		release->left -= amount;
		(*latest)->left -= amount;
		if (!(*latest)->left)
			*latest = (*latest)->below;
	}
}

/* Like brackets, among the claims that have met. */
static void pair_neighbours(struct rc_claim **claims, size_t count)
{
	struct rc_claim *latest[PREFERENCES] = { 0 };

	qsort(claims, count, sizeof(struct rc_claim *), compare_neighbours);
	for (size_t i = 0; i < count; i++) {
		struct rc_claim *claim = claims[i];
		enum preference preference = claim->use.kind == RC_USE_BIRTH ? BIRTHS
					     : claim->usual		     ? USUAL_RETAINS
									     : OTHER_RETAINS;

		if (i && compare_meetings(claim, claims[i - 1]))
			latest[BIRTHS] = latest[USUAL_RETAINS] = latest[OTHER_RETAINS] = NULL;
		if (claim->use.kind != RC_USE_RELEASE) {
			claim->below = latest[preference];
			latest[preference] = claim;
			continue;
		}
		for (int from = 0; from < PREFERENCES; from++)
			give_back(claim, &latest[from]);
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

		/* Those on one line, and then those in one call of a function. */
		pair_neighbours(claims, here);
		for (size_t i = 0; depth && i < here; i++) {
			struct rc_link link = rc_stack_at(stacks, claims[i]->at)->key;

			claims[i]->at = link.caller;
			claims[i]->function = rc_frame_at(stacks, link.frame)->function;
		}
		pair_neighbours(claims, here);
		for (size_t i = 0; i < here; i++)
			claims[i]->function = NULL;
	}
}

void rc_pair_claims(const struct rc_history *history, uint32_t type, struct rc_claim *claims,
		    size_t count)
{
	static classify *const rounds[] = { equally_often,  as_in_the_freed,
					    usual_and_busy, usual,
					    busy,	    any };
	RC_AUTO_FREE struct rc_claim **playing = rc_calloc(count + 1, sizeof(struct rc_claim *));

	for (struct rc_claim *claim = claims; claim < claims + count; claim++) {
		const struct rc_precedent *precedent =
			rc_history_precedent(history, type, claim->use.who, claim->use.kind);

		claim->left = claim->use.count;
		claim->usual = precedent;
		claim->partner = precedent ? precedent->partner : 0;
	}
	for (size_t round = 0; round < RC_LENGTH(rounds); round++) {
		size_t players = 0;
		bool has_release = false;

		for (struct rc_claim *claim = claims; claim < claims + count; claim++) {
			claim->at = claim->use.who;
			claim->class = claim->left ? rounds[round](claim) : 0;
			if (!claim->class)
				continue;
			playing[players++] = claim;
			has_release |= claim->use.kind == RC_USE_RELEASE;
		}
		if (has_release)
			pair_nearest(&history->profile->stacks, playing, players);
	}
}
