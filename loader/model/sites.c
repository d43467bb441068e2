#include "model/sites.h"

#include <string.h>

bool rc_view_next_stack(const struct rc_view *view, size_t *cursor, struct rc_stack_row *row)
{
	const struct rc_profile *profile = view->profile;

	while (*cursor < profile->traffic.count) {
		const struct rc_traffic *traffic = rc_index_at(&profile->traffic, (*cursor)++);

		*row = (struct rc_stack_row){ profile->type_list[traffic->key.type],
					      traffic->key.stack, traffic->counts };
		if (view->period == RC_LAST_INTERVAL)
			row->counts = rc_counts_since(&traffic->counts, &traffic->at_mark);
		if (view->selected[traffic->key.type] && rc_counts_all(&row->counts))
			return true;
	}
	return false;
}

static int compare_sites(const void *left_row, const void *right_row, void *context)
{
	const struct rc_view *view = context;
	const struct rc_site_row *left = left_row;
	const struct rc_site_row *right = right_row;
	struct rc_type *const *types = view->profile->type_list;
	int order = rc_view_rank(view, &left->counts, &right->counts);

	order = order ?: strcmp(types[left->key.type]->name, types[right->key.type]->name);
	return order
		       ?: rc_places_compare(&view->profile->stacks, left->key.place,
					    right->key.place);
}

size_t rc_view_sites(const struct rc_view *view, enum rc_attribution attribution, bool each_type,
		     struct rc_site_row **rows)
{
	struct rc_index sites = RC_INDEX_OF(struct rc_site_row);
	RC_AUTO_FREE uint32_t *lines =
		attribution == RC_TO_OWN_LINE ? rc_stacks_own_lines(&view->profile->stacks) : NULL;
	struct rc_stack_row row;
	size_t count;

	for (size_t cursor = 0; rc_view_next_stack(view, &cursor, &row);) {
		const struct rc_stack *stack = rc_stack_at(&view->profile->stacks, row.stack);
		uint32_t place = attribution == RC_TO_CALLER ? stack->site : stack->own_site;
		struct rc_site_row key = { .key = { each_type ? row.type->number : 0,
						    lines ? lines[place] : place } };
		struct rc_site_row *site = rc_index_item(&sites, &key, NULL);

		rc_counts_add(&site->counts, &row.counts);
	}
	*rows = rc_index_take(&sites, &count);
	if (count)
		qsort_r(*rows, count, sizeof(**rows), compare_sites, (void *)view);
	return count;
}

const char *rc_site_function(const struct rc_stacks *stacks, enum rc_attribution attribution,
			     uint32_t place)
{
	if (place)
		return rc_place_frame(stacks, place)->function;
	return attribution == RC_TO_CALLER ? RC_LOST_STACK : "<no frame of yours>";
}

char *rc_frame_text(const struct rc_frame *frame)
{
	if (!frame->line)
		return rc_strdup(frame->function);
	return rc_format("%s:%s%u %s", basename(frame->file),
			 frame->flags & RC_FRAME_APPROXIMATE ? "~" : "", frame->line,
			 frame->function);
}

char *rc_site_text(const struct rc_stacks *stacks, enum rc_attribution attribution, uint32_t place)
{
	uint32_t outer = place;
	char *text = place ? rc_frame_text(rc_place_frame(stacks, place))
			   : rc_strdup(rc_site_function(stacks, attribution, place));

	while (attribution != RC_TO_OWN_LINE && outer && rc_place_at(stacks, outer)->caller)
		outer = rc_place_at(stacks, outer)->caller;
	if (outer != place)
		rc_append(&text, ", inlined in %s", rc_place_frame(stacks, outer)->function);
	return text;
}

struct rc_stack_losses rc_view_stack_losses(const struct rc_view *view)
{
	struct rc_stack_losses losses = { 0 };
	struct rc_stack_row row;

	for (size_t cursor = 0; rc_view_next_stack(view, &cursor, &row);) {
		uint64_t events = rc_counts_all(&row.counts);

		losses.all += events;
		losses.lost += row.stack == RC_NO_STACK ? events : 0;
		losses.cut_short +=
			rc_stack_at(&view->profile->stacks, row.stack)->cut_short ? events : 0;
	}
	return losses;
}
