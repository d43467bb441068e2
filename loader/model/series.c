#include "model/series.h"

#include "base/text.h"

/*
 * A program's start-up can use hundreds of types once each, so 1 in RESERVED_PART series is kept
 * for busy types: those with 1 in BUSY_PART of an update's events, and at least BUSY_EVENTS.
 */
#define RESERVED_PART 4
#define BUSY_PART 100
#define BUSY_EVENTS 100

struct member {
	const struct rc_type *key;
	uint32_t series;
	bool is_other;
	struct rc_counts added;
};

void rc_series_init(struct rc_series_set *set, size_t most_types)
{
	*set = (struct rc_series_set){ .most_types = most_types,
				       .series = RC_INDEX_OF(struct rc_series),
				       .members = RC_INDEX_OF(struct member) };
}

void rc_series_destroy(struct rc_series_set *set)
{
	rc_index_clear(&set->series);
	rc_index_clear(&set->members);
	rc_pool_destroy(&set->texts);
}

static uint32_t series_named(struct rc_series_set *set, const char *runtime, const char *name)
{
	RC_AUTO_FREE char *printable_runtime = rc_text_printable(runtime);
	RC_AUTO_FREE char *printable_name = rc_text_printable(name);
	const char *key[] = { rc_pool_add(&set->texts, printable_runtime),
			      rc_pool_add(&set->texts, printable_name) };

	return rc_index_add(&set->series, key, NULL);
}

static struct member *member_for(struct rc_series_set *set, const struct rc_type *type)
{
	bool added;
	struct member *member = rc_index_item(&set->members, &type, &added);

	if (added) {
		member->series = series_named(set, type->runtime, RC_OTHER_TYPES);
		member->is_other = true;
		set->other_count++;
	}
	return member;
}

static uint64_t new_events(struct rc_series_set *set, const struct rc_row *row)
{
	return rc_counts_all(&row->counts) - rc_counts_all(&member_for(set, row->type)->added);
}

void rc_series_update(struct rc_series_set *set, const struct rc_view *view, bool only)
{
	size_t for_any = set->most_types - (only ? 0 : set->most_types / RESERVED_PART);
	uint64_t all_events = 0;

	for (size_t i = 0; i < view->row_count; i++)
		all_events += new_events(set, &view->rows[i]);
	for (size_t i = 0; i < view->row_count; i++) {
		const struct rc_row *row = &view->rows[i];
		struct member *member = member_for(set, row->type);
		struct rc_counts change = rc_counts_since(&row->counts, &member->added);
		uint64_t events = rc_counts_all(&change);
		bool busy = events >= BUSY_EVENTS && events >= all_events / BUSY_PART;

		if (member->is_other && set->own_count < (busy ? set->most_types : for_any)) {
			member->series = series_named(set, row->runtime, row->name);
			member->is_other = false;
			set->own_count++;
			set->other_count--;
		}
		rc_counts_add(
			&((struct rc_series *)rc_index_at(&set->series, member->series))->counts,
			&change);
		member->added = row->counts;
	}
}
