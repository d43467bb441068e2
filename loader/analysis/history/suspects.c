#include "analysis/history/suspects.h"

#include "base/order.h"

/* Alternatives are sought for so many of an object's leftovers, which keeps the search linear. */
#define MOST_UNPROVEN 16
/* An alternative ranks as a suspect with this share of its references would. */
#define WEIGHT_OF_ALTERNATIVE 0.25

static struct rc_suspect *suspect_of(struct rc_index *suspects, uint32_t type,
				     const struct rc_ref_delta *delta)
{
	return rc_index_item(suspects,
			     &(struct rc_use_key){ type, delta->use.who, delta->use.kind }, NULL);
}

/* Whether it did just what a freed object did, but for retains that no freed object had. */
static bool has_only_extra_retains(const struct rc_history *history, uint32_t type,
				   const struct rc_ref_delta *deltas, size_t count)
{
	uint64_t lifetime = type;

	for (const struct rc_ref_delta *delta = deltas; delta < deltas + count; delta++)
		if (delta->usual || delta->use.kind != RC_USE_RETAIN)
			lifetime += rc_use_hash(&delta->use);
	return rc_index_find(&history->lifetimes, &lifetime) != RC_NOT_FOUND;
}

static void add_alternatives(struct rc_index *suspects, const struct rc_history *history,
			     uint32_t type, const struct rc_ref_delta *delta,
			     const struct rc_ref_delta *const *unproven, uint64_t objects)
{
	uint32_t place = rc_history_place(history, delta->use.who);

	for (; *unproven; unproven++) {
		/* One line is one suspect to the reader. */
		if (delta->caller == (*unproven)->caller &&
		    place == rc_history_place(history, (*unproven)->use.who))
			continue;
		if (rc_deltas_could_swap(&history->profile->stacks, delta, *unproven)) {
			suspect_of(suspects, type, delta)->possible += objects;
			return;
		}
	}
}

void rc_suspects_add(struct rc_index *suspects, const struct rc_history *history, uint32_t type,
		     const struct rc_ref_delta *deltas, size_t count, uint64_t objects)
{
	bool extra = has_only_extra_retains(history, type, deltas, count);
	const struct rc_ref_delta *unproven[MOST_UNPROVEN + 1] = { 0 };
	size_t unproven_count = 0;
	uint64_t later_releases = 0;

	for (size_t i = count; i--;) {
		const struct rc_ref_delta *delta = &deltas[i];

		if (delta->use.kind == RC_USE_RELEASE)
			later_releases += delta->use.count;
		if (delta->use.kind == RC_USE_RELEASE || !delta->left)
			continue;

		struct rc_suspect *suspect = suspect_of(suspects, type, delta);
		/* Neither a birth, nor a retain that freed objects had too, can be proven. */
		bool proven = delta->use.kind == RC_USE_RETAIN && !delta->usual &&
			      (extra || delta->use.count > later_releases);

		suspect->objects += objects;
		suspect->references += delta->left * objects;
		suspect->proven += proven ? objects : 0;
		if (!proven && later_releases && unproven_count < MOST_UNPROVEN)
			unproven[unproven_count++] = delta;
	}
	for (const struct rc_ref_delta *delta = deltas; delta < deltas + count; delta++)
		if (delta->released_by && !delta->left)
			add_alternatives(suspects, history, type, delta, unproven, objects);
}

/* Its references, scaled down by how often objects with that stack were freed anyway. */
static double weight_of(const struct rc_suspect *suspect)
{
	double objects = (double)(suspect->objects ?: suspect->possible);
	double references =
		suspect->objects ? (double)suspect->references : objects * WEIGHT_OF_ALTERNATIVE;

	return references * objects / (objects + (double)suspect->freed);
}

static int compare_suspects(const void *left_item, const void *right_item, void *context)
{
	const struct rc_history *history = context;
	const struct rc_suspect *left = left_item;
	const struct rc_suspect *right = right_item;
	int order = RC_DESCENDING(weight_of(left), weight_of(right));

	order = order ?: RC_DESCENDING(rc_suspect_is_certain(left), rc_suspect_is_certain(right));
	order = order
			?: RC_DESCENDING(left->key.kind == RC_USE_RETAIN,
					 right->key.kind == RC_USE_RETAIN);
	order = order
			?: rc_places_compare(&history->profile->stacks,
					     rc_history_place(history, left->key.stack),
					     rc_history_place(history, right->key.stack));
	return order ?: RC_ASCENDING(left->key.stack, right->key.stack)
		?: RC_ASCENDING(left->key.type, right->key.type);
}

struct rc_suspect *rc_suspects_rank(struct rc_index *suspects, const struct rc_history *history,
				    size_t *count)
{
	struct rc_suspect *ranked = rc_index_take(suspects, count);

	for (size_t i = 0; i < *count; i++)
		ranked[i].freed = rc_history_freed_with(history, ranked[i].key.type,
							ranked[i].key.stack, ranked[i].key.kind);
	if (*count)
		qsort_r(ranked, *count, sizeof(*ranked), compare_suspects, (void *)history);
	return ranked;
}
