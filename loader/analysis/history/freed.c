/* Statistics of a type's freed objects, which tell what is normal for its survivors. */
#include "analysis/history/pairing.h"
#include "analysis/history/state.h"

struct rc_freed_stats *rc_history_freed_stats(const struct rc_history *history, uint32_t type,
					      uint32_t stack, enum rc_use_kind kind)
{
	uint32_t number =
		rc_index_find(&history->freed_stats, &(struct rc_use_key){ type, stack, kind });

	return number == RC_NOT_FOUND ? NULL : rc_index_at(&history->freed_stats, number);
}

uint64_t rc_history_freed_with(const struct rc_history *history, uint32_t type, uint32_t stack,
			       enum rc_use_kind kind)
{
	const struct rc_freed_stats *stats = rc_history_freed_stats(history, type, stack, kind);

	return stats ? stats->freed : 0;
}

static const struct rc_freed_stats *add(struct rc_history *history, uint32_t type, uint32_t stack,
					uint32_t kind)
{
	struct rc_freed_stats *stats = rc_index_item(
		&history->freed_stats, &(struct rc_use_key){ type, stack, kind }, NULL);

	stats->freed++;
	return stats;
}

/* A freed object has all of its releases, so its pairs are more reliable than a survivor's. */
static void learn_partners(struct rc_history *history, const struct rc_object *object)
{
	RC_AUTO_FREE struct rc_ref_delta *deltas = NULL;
	size_t count = rc_list_deltas(object, &deltas);

	rc_pair_deltas(history, object->type, deltas, count);
	for (const struct rc_ref_delta *delta = deltas; delta < deltas + count; delta++) {
		struct rc_freed_stats *stats = rc_history_freed_stats(
			history, object->type, delta->use.who, delta->use.kind);

		if (stats && delta->use.kind == RC_USE_RELEASE)
			stats->partner = delta->partner;
	}
}

void history_add_freed(struct rc_history *history, const struct rc_object *object)
{
	struct rc_object_use birth = { RC_USE_BIRTH, object->birth_stack, 1, 0 };
	uint64_t lifetime = object->type + rc_use_hash(&birth);
	bool lacks_partner = false;

	add(history, object->type, RC_NO_STACK, RC_USE_NONE);
	if (object->born)
		add(history, object->type, object->birth_stack, RC_USE_BIRTH);
	for (uint32_t i = 0; i < object->use_capacity; i++) {
		const struct rc_object_use *use = &object->uses[i];

		/* What its own destructor did says nothing about live objects. */
		if ((use->kind != RC_USE_RETAIN && use->kind != RC_USE_RELEASE) ||
		    (object->emptied_at && use->when > object->emptied_at))
			continue;
		lacks_partner |= !add(history, object->type, use->who, use->kind)->partner &&
				 use->kind == RC_USE_RELEASE;
		lifetime += rc_use_hash(use);
	}
	if (!object->born || object->unsure || rc_object_references(object))
		return;
	if (history->lifetimes.count < RC_MAX_LIFETIMES)
		rc_index_add(&history->lifetimes, &lifetime, NULL);
	if (lacks_partner)
		learn_partners(history, object);
}
