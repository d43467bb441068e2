/* The objects that several threads retain, taking a cache line from each other. */
#include "analysis/history/objects.h"
#include "analysis/history/state.h"
#include "base/order.h"

struct place_sum {
	uint64_t key;
	struct rc_site_use use;
};

static int compare_threads(const void *left_item, const void *right_item)
{
	const struct rc_object_use *left = left_item;
	const struct rc_object_use *right = right_item;

	return RC_DESCENDING(left->count, right->count) ?: RC_ASCENDING(left->who, right->who);
}

static int compare_sites(const void *left_item, const void *right_item, void *stacks)
{
	const struct rc_site_use *left = left_item;
	const struct rc_site_use *right = right_item;

	return RC_DESCENDING(left->retains + left->releases, right->retains + right->releases)
		       ?: rc_places_compare(stacks, left->place, right->place);
}

static int compare_shared(const void *left_item, const void *right_item)
{
	const struct rc_shared *left = left_item;
	const struct rc_shared *right = right_item;

	return RC_DESCENDING(left->contended, right->contended)
		       ?: RC_ASCENDING(left->object.id, right->object.id);
}

static uint64_t contention_of(const struct rc_object *object)
{
	uint64_t all = 0;
	uint64_t busiest = 0;

	for (uint32_t i = 0; i < object->use_capacity; i++) {
		uint64_t count = object->uses[i].kind == RC_USE_THREAD ? object->uses[i].count : 0;

		all += count;
		busiest = count > busiest ? count : busiest;
	}
	return all - busiest;
}

static void describe_uses(const struct rc_history *history, const struct rc_object *object,
			  struct rc_shared *shared)
{
	struct rc_index places = RC_INDEX_OF(struct place_sum);
	size_t threads = 0;

	for (const struct rc_object_use *use = object->uses;
	     use < object->uses + object->use_capacity; use++) {
		if (use->kind == RC_USE_THREAD)
			RC_PUSH(shared->threads, threads, *use);
		if (use->kind != RC_USE_RETAIN && use->kind != RC_USE_RELEASE)
			continue;

		uint64_t place = rc_history_place(history, use->who);
		struct place_sum *sum = rc_index_item(&places, &place, NULL);

		sum->use.place = place;
		*(use->kind == RC_USE_RETAIN ? &sum->use.retains : &sum->use.releases) +=
			use->count;
	}
	while (shared->site_count < places.count)
		RC_PUSH(shared->sites, shared->site_count,
			((struct place_sum *)rc_index_at(&places, shared->site_count))->use);
	rc_index_clear(&places);
	if (threads)
		qsort(shared->threads, threads, sizeof(*shared->threads), compare_threads);
	if (shared->site_count)
		qsort_r(shared->sites, shared->site_count, sizeof(*shared->sites), compare_sites,
			&history->profile->stacks);
}

void history_note_shared(struct rc_history *history, const struct rc_object *object)
{
	/* An immortal object's count is only read, so every core keeps its copy. */
	if (object->retainers < 2 || object->immortal)
		return;
	history->totals.shared++;

	struct rc_shared shared = { *object, .contended = contention_of(object) };

	if (shared.contended < history->shared_floor)
		return;
	shared.object.uses = NULL;
	shared.object.use_capacity = 0;
	describe_uses(history, object, &shared);
	history->shared = history->shared ?: rc_calloc(2 * RC_MAX_SHARED, sizeof(shared));
	history->shared[history->shared_count++] = shared;
	if (history->shared_count == 2 * RC_MAX_SHARED)
		history_rank_shared(history);
}

void history_free_shared(struct rc_history *history, size_t from)
{
	while (history->shared_count > from) {
		struct rc_shared *shared = &history->shared[--history->shared_count];

		free(shared->threads);
		free(shared->sites);
	}
}

void history_rank_shared(struct rc_history *history)
{
	if (history->shared_count)
		qsort(history->shared, history->shared_count, sizeof(*history->shared),
		      compare_shared);
	history_free_shared(history, RC_MAX_SHARED);
	if (history->shared_count == RC_MAX_SHARED)
		history->shared_floor = history->shared[RC_MAX_SHARED - 1].contended + 1;
}
