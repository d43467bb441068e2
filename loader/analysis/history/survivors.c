#include "analysis/history/survivors.h"

#include "base/order.h"

/* A release is usual for its type once this many objects were freed, and this share had it. */
#define FEWEST_FOR_USUAL 3
#define SHARE_FOR_USUAL 0.9

struct release_site {
	struct {
		uint32_t type;
		uint32_t place;
	} key;
	uint64_t freed;
	uint32_t next; /* of its type's usual_releases: an index plus one */
	const struct rc_survivor_group *seen_in;
};

struct finder {
	const struct rc_history *history;
	struct rc_index groups;
	struct rc_index releases;
	uint32_t *usual_releases; /* by type: the first, as an index plus one */
};

static void group_objects(struct finder *finder, struct rc_survivors *survivors)
{
	for (const struct rc_object *object = finder->history->live; object;
	     object = object->hh.next) {
		if (!rc_object_survives(object))
			continue;

		struct rc_group_key key = { object->type,
					    rc_history_alloc_place(finder->history, object->type,
								   object->birth_stack),
					    object->born };
		struct rc_survivor_group *group = rc_index_item(&finder->groups, &key, NULL);

		RC_PUSH(group->objects, group->count, object);
		group->unsure += object->unsure;
		survivors->count++;
		survivors->unsure += object->unsure;
		survivors->older += !object->born && !object->unsure;
	}
}

static void add_freed_stats(struct finder *finder, const struct rc_freed_stats *stats)
{
	uint32_t type = stats->key.type;
	uint32_t place = stats->key.kind == RC_USE_BIRTH
				 ? rc_history_alloc_place(finder->history, type, stats->key.stack)
				 : rc_history_place(finder->history, stats->key.stack);
	uint32_t group =
		rc_index_find(&finder->groups, &(struct rc_group_key){ type, place, true });

	if (stats->key.kind == RC_USE_BIRTH && group != RC_NOT_FOUND)
		((struct rc_survivor_group *)rc_index_at(&finder->groups, group))->freed +=
			stats->freed;
	if (stats->key.kind == RC_USE_RELEASE && place)
		((struct release_site *)rc_index_item(&finder->releases,
						      (uint32_t[]){ type, place }, NULL))
			->freed += stats->freed;
}

static void find_usual_releases(struct finder *finder)
{
	for (size_t i = 0; i < finder->history->freed_stats.count; i++)
		add_freed_stats(finder, rc_index_at(&finder->history->freed_stats, i));
	for (size_t i = finder->releases.count; i--;) {
		struct release_site *site = rc_index_at(&finder->releases, i);
		uint64_t freed = rc_history_freed_with(finder->history, site->key.type, RC_NO_STACK,
						       RC_USE_NONE);

		if (freed >= FEWEST_FOR_USUAL &&
		    (double)site->freed >= SHARE_FOR_USUAL * (double)freed) {
			site->next = finder->usual_releases[site->key.type];
			finder->usual_releases[site->key.type] = i + 1;
		}
	}
}

static void mark_releases(struct finder *finder, const struct rc_survivor_group *group,
			  const struct rc_object *object)
{
	for (uint32_t i = 0; i < object->use_capacity; i++) {
		if (object->uses[i].kind != RC_USE_RELEASE)
			continue;

		uint32_t key[] = { object->type,
				   rc_history_place(finder->history, object->uses[i].who) };
		uint32_t site = rc_index_find(&finder->releases, key);

		if (site != RC_NOT_FOUND)
			((struct release_site *)rc_index_at(&finder->releases, site))->seen_in =
				group;
	}
}

static void find_missed(struct finder *finder, struct rc_survivor_group *group)
{
	uint32_t link = finder->usual_releases[group->key.type];

	/* Objects made elsewhere, or before the attach, may be used differently. */
	if (!link || group->freed < FEWEST_FOR_USUAL || group->unsure == group->count)
		return;
	for (size_t i = 0; i < group->count; i++)
		mark_releases(finder, group, group->objects[i]);
	while (link) {
		const struct release_site *site = rc_index_at(&finder->releases, link - 1);

		if (site->seen_in != group)
			RC_PUSH(group->missed, group->missed_count, site->key.place);
		link = site->next;
	}
}

static int compare_groups(const void *left_item, const void *right_item)
{
	const struct rc_survivor_group *left = left_item;
	const struct rc_survivor_group *right = right_item;
	int order = RC_DESCENDING(left->balance.total.suspect, right->balance.total.suspect);

	order = order ?: RC_DESCENDING(left->missed_count > 0, right->missed_count > 0);
	order = order
			?: RC_DESCENDING(rc_net_sum(&left->balance.total),
					 rc_net_sum(&right->balance.total));
	order = order ?: RC_DESCENDING(left->count, right->count);
	return order ?: RC_ASCENDING(left->objects[0]->id, right->objects[0]->id);
}

void rc_survivors_find(struct rc_survivors *survivors, const struct rc_history *history)
{
	RC_AUTO_FREE uint32_t *usual_releases =
		rc_calloc(history->profile->type_count + 1, sizeof(*usual_releases));
	struct finder finder = { history, RC_INDEX_OF(struct rc_survivor_group),
				 RC_INDEX_OF(struct release_site), usual_releases };
	struct rc_index suspects = RC_INDEX_OF(struct rc_suspect);

	*survivors = (struct rc_survivors){ 0 };
	group_objects(&finder, survivors);
	find_usual_releases(&finder);
	survivors->groups = rc_index_take(&finder.groups, &survivors->group_count);
	for (size_t i = 0; i < survivors->group_count; i++) {
		struct rc_survivor_group *group = &survivors->groups[i];

		rc_balance_build(&group->balance, history, group->objects, group->count, &suspects);
		find_missed(&finder, group);
	}
	if (survivors->group_count)
		qsort(survivors->groups, survivors->group_count, sizeof(*survivors->groups),
		      compare_groups);
	survivors->suspects = rc_suspects_rank(&suspects, history, &survivors->suspect_count);
	rc_index_clear(&finder.releases);
}

void rc_survivors_destroy(struct rc_survivors *survivors)
{
	for (size_t i = 0; i < survivors->group_count; i++) {
		rc_balance_destroy(&survivors->groups[i].balance);
		free(survivors->groups[i].objects);
		free(survivors->groups[i].missed);
	}
	free(survivors->groups);
	free(survivors->suspects);
}
