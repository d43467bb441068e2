/* The findings of profiles. Those of heaps are in graph/findings.c. */
#include "output/findings.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "model/causes.h"
#include "output/bytes/format.h"

/* The rows may be in the order of their names. Null if none has anything. */
static const struct rc_row *biggest_row(const struct rc_view *view)
{
	const struct rc_row *best = NULL;

	for (const struct rc_row *row = view->rows; row < view->rows + view->row_count; row++)
		if (rc_view_measure(view, &row->counts) >
		    (best ? rc_view_measure(view, &best->counts) : 0))
			best = row;
	return best;
}

/* The place with the most events of that type, or of all if it is null. 0 if none is known. */
static struct rc_site_row biggest_site(const struct rc_view *view, enum rc_attribution attribution,
				       const struct rc_type *type)
{
	RC_AUTO_FREE struct rc_site_row *sites = NULL;
	size_t count = view->profile->depth ? rc_view_sites(view, attribution, type, &sites) : 0;
	struct rc_site_row best = { 0 };

	for (size_t i = 0; i < count; i++)
		if (sites[i].key.place && (!type || sites[i].key.type == type->number) &&
		    rc_view_measure(view, &sites[i].counts) > rc_view_measure(view, &best.counts))
			best = sites[i];
	return best;
}

static char *place_text(const struct rc_view *view, uint32_t place)
{
	return rc_site_text(&view->profile->stacks, RC_TO_OWN_LINE, place);
}

static struct rc_number part_text(uint64_t part, uint64_t whole)
{
	return part == whole ? (struct rc_number){ "all" } : rc_share_text(part, whole);
}

static void append_site(char **text, const struct rc_view *view, const struct rc_row *row)
{
	bool own = view->profile->depth == RC_STACKS && view->options->grouping != RC_BY_SITE;

	if (view->options->grouping == RC_BY_MODULE)
		return;

	struct rc_site_row site =
		biggest_site(view, own ? RC_TO_OWN_LINE : RC_TO_CALLER, row->type);
	RC_AUTO_FREE char *place = place_text(view, site.key.place);

	if (site.key.place)
		rc_append(text, "; %s of that is at %s",
			  part_text(rc_view_measure(view, &site.counts),
				    rc_view_measure(view, &row->counts))
				  .text,
			  place);
}

static const char *measure_label(const struct rc_view *view)
{
	enum rc_sort sort = view->options->sort;

	return sort < RC_SORT_TOTAL ? view->measures->items[sort].label
				    : view->measures->total_label;
}

static const char *selection_text(const struct rc_view *view)
{
	return view->options->type_glob_count ? " among the selected types" : "";
}

static char *count_finding(const struct rc_view *view)
{
	const struct rc_row *row = biggest_row(view);
	enum rc_grouping grouping = view->options->grouping;

	if (!row)
		return rc_format("No %s were counted%s", measure_label(view), selection_text(view));

	struct rc_site_row site = { 0 };

	if (grouping >= RC_BY_SITE)
		site = biggest_site(view, grouping == RC_BY_OWN ? RC_TO_OWN_LINE : RC_TO_CALLER,
				    NULL);

	RC_AUTO_FREE char *name = site.key.place ? place_text(view, site.key.place) : NULL;
	uint64_t count = rc_view_measure(view, name ? &site.counts : &row->counts);
	char *text = rc_format("%s has the most %s%s: %s, or %s of all", name ?: row->name,
			       measure_label(view), selection_text(view), rc_grouped(count).text,
			       rc_share_text(count, rc_view_measure(view, &view->unfiltered)).text);

	if (!name)
		append_site(&text, view, row);
	return text;
}

static char *own_line_finding(const struct rc_view *view)
{
	RC_AUTO_FREE struct rc_cause_row *lines = NULL;
	size_t count = rc_view_causes_by_line(view, &lines);
	const struct rc_cause_row *line = lines;
	enum rc_cause order[RC_CAUSES];

	if (count && !line->key)
		line++;
	if (line == lines + count)
		return rc_strdup(
			"No sample was in your own code; --own says which modules that is");
	rc_rank_causes(line, order);

	RC_AUTO_FREE char *place = place_text(view, line->key);
	char *text = rc_format("Of your lines, %s takes the most CPU time: %s", place,
			       rc_share_text(line->samples, view->samples).text);

	if (order[0] != RC_CAUSE_OTHER)
		rc_append(&text, "; %s of that is %s",
			  part_text(line->by_cause[order[0]], line->samples).text,
			  rc_cause_title(order[0]));
	return text;
}

static char *sample_finding(const struct rc_view *view)
{
	const struct rc_row *row = biggest_row(view);

	if (!view->samples)
		return rc_strdup("There is nothing to show, as the target was idle");
	if (view->options->grouping == RC_BY_OWN)
		return own_line_finding(view);

	char *text = rc_format("Reference counting takes %s of the CPU time",
			       rc_share_text(rc_counts_all(&view->unfiltered), view->samples).text);

	if (!row)
		return text;
	rc_append(&text, ", and %s has the largest part%s%s%s, %s", row->name,
		  view->options->sort < RC_SORT_TOTAL ? " of the " : "",
		  view->options->sort < RC_SORT_TOTAL ? measure_label(view) : "",
		  selection_text(view),
		  rc_share_text(rc_view_measure(view, &row->counts), view->samples).text);
	append_site(&text, view, row);
	return text;
}

static char *bytes_finding(const struct rc_view *view)
{
	RC_AUTO_FREE struct bytes_place *places = NULL;
	size_t count = bytes_list_places(view, &places);
	bool allocs = view->profile->tally == RC_TALLY_ALLOCS;
	const struct bytes_place *best = places;

	for (size_t i = 1; i < count; i++)
		if (rc_view_measure(view, &places[i].counts) > rc_view_measure(view, &best->counts))
			best = &places[i];
	if (!count || !rc_view_measure(view, &best->counts))
		return rc_format("No %s were seen%s", measure_label(view), selection_text(view));

	const __u64 *sum = best->counts.events;
	RC_AUTO_FREE char *place = place_text(view, best->key.place);
	char *text = rc_format(
		"%s has the most %s%s: %s%s in %s %s of %s", place, measure_label(view),
		selection_text(view), view->profile->estimated ? "about " : "",
		rc_bytes_text(sum[RC_ALLOCATED_BYTES]).text, rc_grouped(sum[RC_ALLOCATED]).text,
		sum[RC_ALLOCATED] == 1 ? allocs ? "allocation" : "copy"
				       : view->measures->items->label,
		best->largest.type->name);

	if (allocs)
		rc_append(&text, ", of which %s is still live",
			  sum[RC_LIVE] ? rc_bytes_text(sum[RC_LIVE_BYTES]).text : "none");
	return text;
}

char *rc_profile_finding(const struct rc_view *view)
{
	char *text = view->profile->tally      ? bytes_finding(view)
		     : view->measures->sampled ? sample_finding(view)
					       : count_finding(view);

	rc_append(&text, ".");
	return text;
}

static const struct rc_change *biggest_change(const struct rc_diff *diff,
					      const struct rc_changes *changes,
					      const struct rc_type *type)
{
	const struct rc_change *best = NULL;

	for (const struct rc_change *row = changes->rows; row < changes->rows + changes->count;
	     row++)
		if ((!type || !strcmp(row->type->name, type->name)) &&
		    (!best || rc_change_size(diff, row) > rc_change_size(diff, best)))
			best = row;
	return best;
}

char *rc_diff_finding(const struct rc_diff *diff)
{
	const struct rc_view *view = &diff->views[RC_AFTER];
	const struct rc_change *type = biggest_change(diff, &diff->types, NULL);
	const struct rc_change *site = biggest_change(diff, &diff->sites, type ? type->type : NULL);
	const struct rc_change *change = type ?: site;
	size_t slot = 0;

	if (!change && diff->limit->min_delta > 1)
		return rc_format("No differences of %s or more.",
				 rc_grouped(diff->limit->min_delta).text);
	if (!change)
		return rc_strdup("No differences.");
	for (size_t i = 1; i < view->measures->count; i++)
		slot = llabs(rc_change_of(change, i)) > llabs(rc_change_of(change, slot)) ? i
											  : slot;
	if (view->options->sort < RC_SORT_TOTAL && rc_change_of(change, view->options->sort))
		slot = view->options->sort;

	int64_t gain = rc_change_of(change, slot);
	char *text = rc_format("%s changed the most, with %s %s %s", change->type->name,
			       rc_grouped(llabs(gain)).text, gain < 0 ? "fewer" : "more",
			       view->measures->items[slot].label);
	RC_AUTO_FREE char *place = site ? rc_frame_text(site->frame) : NULL;

	if (place && *place)
		rc_append(&text, "%s at %s", type ? ", above all" : "", place);
	rc_append(&text, ".");
	return text;
}
