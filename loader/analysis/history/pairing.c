#include "analysis/history/pairing.h"

#include "base/order.h"

/* A stack with this many events is not paired with one that has fewer, while there is a choice. */
#define BUSY 8
/* A release chooses among so many of the latest retains. */
#define CHOICES 8

/* Deltas can pair only if this gives them the same value, and not 0. */
typedef uint64_t classify(const struct rc_ref_delta *delta);

static uint64_t equally_often(const struct rc_ref_delta *delta)
{
	return delta->use.count >= BUSY ? delta->use.count << 1 | delta->usual : 0;
}

static uint64_t as_in_freed_objects(const struct rc_ref_delta *delta)
{
	return delta->use.kind == RC_USE_RELEASE ? delta->partner : rc_use_identity(&delta->use);
}

static uint64_t usual_and_busy(const struct rc_ref_delta *delta)
{
	return delta->usual && delta->use.count >= BUSY;
}

static uint64_t usual(const struct rc_ref_delta *delta)
{
	return delta->usual;
}

static uint64_t busy(const struct rc_ref_delta *delta)
{
	return delta->use.count >= BUSY;
}

static uint64_t any(const struct rc_ref_delta *delta RC_UNUSED)
{
	return 1;
}

static classify *const rounds[] = { equally_often,  as_in_freed_objects,
				    usual_and_busy, usual,
				    busy,	    any };

static uint64_t one_caller_alike(const struct rc_ref_delta *delta)
{
	return delta->caller ^ delta->indirect << 1;
}

static uint64_t one_caller(const struct rc_ref_delta *delta)
{
	return delta->caller;
}

static uint64_t one_line(const struct rc_ref_delta *delta)
{
	return delta->line;
}

static uint64_t repeated_alike(const struct rc_ref_delta *delta)
{
	return delta->use.count > 1 ? delta->use.count : 0;
}

static uint64_t one_owner(const struct rc_ref_delta *delta)
{
	return delta->owner;
}

/* A library's releases mostly undo its own retains, and likewise for the user's code. */
static uint64_t alike(const struct rc_ref_delta *delta)
{
	return 1 + delta->indirect;
}

/* Among deltas at the same position, these are tried in order. */
static classify *const tiebreaks[] = { one_caller_alike, one_caller, one_line, repeated_alike,
				       one_owner,	 alike,	     any };

static int compare_positions(const void *left_item, const void *right_item)
{
	const struct rc_ref_delta *left = *(struct rc_ref_delta *const *)left_item;
	const struct rc_ref_delta *right = *(struct rc_ref_delta *const *)right_item;
	int order = RC_DESCENDING(left->at, right->at)
			    ?: RC_DESCENDING((uintptr_t)left->function, (uintptr_t)right->function);

	return order ?: RC_DESCENDING(left->line_part, right->line_part) ?: RC_DESCENDING(left->class, right->class);
}

static int compare_buckets(const void *left_item, const void *right_item)
{
	const struct rc_ref_delta *left = *(struct rc_ref_delta *const *)left_item;
	const struct rc_ref_delta *right = *(struct rc_ref_delta *const *)right_item;

	return RC_DESCENDING(left->bucket, right->bucket)
		       ?: RC_ASCENDING(left->use.when, right->use.when);
}

/* The lower, the likelier that the release undoes the retain; UINT32_MAX without any evidence. */
static uint32_t distance(const struct rc_stacks *stacks, const struct rc_ref_delta *retain,
			 const struct rc_ref_delta *release, uint32_t newer)
{
	uint32_t depth = rc_stack_at(stacks, release->at)->depth + !!release->function;

	/* As in `store(get())`, a line gives back what its first call returned. */
	if (release->depth == depth)
		return !release->indirect && retain->depth > depth && release->line &&
				       retain->line == release->line
			       ? CHOICES - newer
			       : UINT32_MAX;
	/* The releasing function is usually written soon after the retaining one. */
	if (release->depth < depth || retain->frame->file != release->frame->file ||
	    retain->frame->line > release->frame->line)
		return UINT32_MAX;
	return release->frame->line - retain->frame->line;
}

static void cancel_latest(const struct rc_stacks *stacks, struct rc_ref_delta *release,
			  struct rc_ref_delta **latest)
{
	while (release->left && *latest) {
		struct rc_ref_delta **best = latest;
		struct rc_ref_delta **link = latest;
		uint32_t least = UINT32_MAX;

		for (uint32_t i = 0; *link && i < CHOICES; i++, link = &(*link)->below) {
			uint32_t far = distance(stacks, *link, release, i);

			best = far < least ? link : best;
			least = far < least ? far : least;
		}
		rc_delta_cancel(release, *best);
		if (!(*best)->left)
			*best = (*best)->below;
	}
}

/* Within each bucket, pairs retains and releases in time order, like brackets. */
static void pair_buckets(const struct rc_stacks *stacks, struct rc_ref_delta **deltas, size_t count)
{
	struct rc_ref_delta *latest[2] = { 0 }; /* by `usual` */

	qsort(deltas, count, sizeof(struct rc_ref_delta *), compare_buckets);
	for (size_t i = 0; i < count; i++) {
		struct rc_ref_delta *delta = deltas[i];

		if (i && delta->bucket != deltas[i - 1]->bucket)
			latest[true] = latest[false] = NULL;
		if (!delta->bucket)
			continue;
		if (delta->use.kind == RC_USE_RELEASE) {
			cancel_latest(stacks, delta, &latest[true]);
			cancel_latest(stacks, delta, &latest[false]);
		} else {
			delta->below = latest[delta->usual];
			latest[delta->usual] = delta;
		}
	}
}

/* Moves those with references left to the front. Returns how many, or 0 if all are of one kind. */
static size_t keep_unpaired(struct rc_ref_delta **deltas, size_t count)
{
	size_t kept = 0;
	size_t releases = 0;

	for (size_t i = 0; i < count; i++) {
		struct rc_ref_delta *delta = deltas[i];

		if (!delta->left)
			continue;
		releases += delta->use.kind == RC_USE_RELEASE;
		deltas[i] = deltas[kept];
		deltas[kept++] = delta;
	}
	return releases && releases < kept ? kept : 0;
}

static void pair_at_position(const struct rc_stacks *stacks, struct rc_ref_delta **deltas,
			     size_t count)
{
	for (size_t bucket = 0; bucket < RC_LENGTH(tiebreaks); bucket++) {
		count = keep_unpaired(deltas, count);
		if (!count)
			break;
		for (size_t i = 0; i < count; i++)
			deltas[i]->bucket = tiebreaks[bucket](deltas[i]);
		pair_buckets(stacks, deltas, count);
	}
}

static void pair_neighbours(const struct rc_stacks *stacks, struct rc_ref_delta **deltas,
			    size_t count)
{
	count = keep_unpaired(deltas, count);
	qsort(deltas, count, sizeof(struct rc_ref_delta *), compare_positions);
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && !compare_positions(&deltas[first], &deltas[end]))
			end++;
		pair_at_position(stacks, deltas + first, end - first);
	}
}

/* Moves the deltas at that depth to the front, and returns how many they are. */
static size_t gather(const struct rc_stacks *stacks, struct rc_ref_delta **deltas, size_t count,
		     uint32_t depth)
{
	size_t found = 0;

	for (size_t i = 0; i < count; i++) {
		struct rc_ref_delta *delta = deltas[i];

		if (delta->left && rc_stack_at(stacks, delta->at)->depth == depth) {
			deltas[i] = deltas[found];
			deltas[found++] = delta;
		}
	}
	return found;
}

/* Moves all deltas outwards together, so those that share the most frames are paired first. */
static void pair_nearest(const struct rc_stacks *stacks, struct rc_ref_delta **deltas, size_t count)
{
	uint32_t deepest = 0;

	for (size_t i = 0; i < count; i++) {
		uint32_t depth = rc_stack_at(stacks, deltas[i]->at)->depth;

		deepest = depth > deepest ? depth : deepest;
	}
	for (uint32_t depth = deepest + 1; depth--;) {
		size_t here = gather(stacks, deltas, count, depth);

		for (size_t i = 0; depth && i < here; i++) {
			const struct rc_frame *frame = rc_stack_frame(stacks, deltas[i]->at);

			deltas[i]->at = rc_stack_at(stacks, deltas[i]->at)->key.caller;
			deltas[i]->function = frame->function;
			deltas[i]->line = frame->line;
			/* An event with a guessed line may be unrelated to that line's calls. */
			deltas[i]->line_part = 2 * frame->line +
					       (deltas[i]->depth == depth && !deltas[i]->indirect &&
						(frame->flags & RC_FRAME_APPROXIMATE));
		}
		/* Those on one line, and then those in one call of a function. */
		pair_neighbours(stacks, deltas, here);
		for (size_t i = 0; i < here; i++)
			deltas[i]->line_part = 0;
		pair_neighbours(stacks, deltas, here);
		for (size_t i = 0; i < here; i++)
			deltas[i]->function = NULL;
	}
}

void rc_pair_deltas(const struct rc_history *history, uint32_t type, struct rc_ref_delta *deltas,
		    size_t count)
{
	const struct rc_stacks *stacks = &history->profile->stacks;
	RC_AUTO_FREE struct rc_ref_delta **active =
		rc_calloc(count + 1, sizeof(struct rc_ref_delta *));
	bool born = count && deltas->use.kind == RC_USE_BIRTH;

	for (size_t i = 0; i < count; i++)
		rc_describe_delta(history, type, &deltas[i]);
	for (size_t round = 0; round < RC_LENGTH(rounds); round++) {
		size_t active_count = 0;
		bool has_release = false;

		for (struct rc_ref_delta *delta = deltas; delta < deltas + count; delta++) {
			delta->at = delta->use.who;
			delta->class = delta->left ? rounds[round](delta) : 0;
			if (!delta->class || delta->use.kind == RC_USE_BIRTH)
				continue;
			active[active_count++] = delta;
			if (delta->use.kind == RC_USE_RELEASE) {
				delta->round = round;
				has_release = true;
			}
		}
		if (has_release)
			pair_nearest(stacks, active, active_count);
		if (born && deltas->class)
			rc_birth_find_release(stacks, deltas, count);
	}
	if (born && deltas->left)
		rc_birth_take_release(stacks, deltas, count, RC_LENGTH(rounds) - 1);
}

bool rc_deltas_could_swap(const struct rc_stacks *stacks, const struct rc_ref_delta *paired,
			  const struct rc_ref_delta *held)
{
	const struct rc_ref_delta *release = paired->released_by;

	if (held->use.when > release->use.when || paired->usual != held->usual ||
	    rounds[paired->round](paired) != rounds[paired->round](held))
		return false;
	/* A birth and a release in one of its callers stay paired, unless `held` fits as well. */
	if (paired->use.kind == RC_USE_BIRTH && rc_delta_is_above(stacks, release, paired))
		return held->caller == release->caller || (held->indirect && release->indirect);
	if (paired->caller != release->caller)
		return true;
	/* A pair within one function yields only to a retain there that is at least as near. */
	return held->caller == release->caller && rc_delta_nearness(stacks, paired, release) <=
							  rc_delta_nearness(stacks, held, release);
}
