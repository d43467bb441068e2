/* The report's tables of sites, for counts and for samples. */
#include "model/sites.h"
#include "output/table.h"

#define SITES_OF_A_TYPE 5

struct listing {
	const struct rc_view *view;
	struct rc_histogram_row *rows; /* each owns its name */
	size_t count;
	bool approximate;
	bool has_lines;
};

static void add_row(struct listing *listing, char *name, const struct rc_counts *counts)
{
	const struct rc_view *view = listing->view;
	struct rc_histogram_row row = { .measure = rc_view_measure(view, counts), .name = name };
	size_t column = 0;

	if (view->measures->sampled) {
		row.cells[column++] = rc_grouped(row.measure);
		row.cells[column++] = rc_share_text(row.measure, view->samples);
	} else {
		for (; column < RC_EVENT_KINDS; column++)
			row.cells[column] = rc_grouped(counts->events[column]);
	}
	row.cells[column] = rc_share_text(row.measure, rc_view_measure(view, &view->unfiltered));
	RC_PUSH(listing->rows, listing->count, row);
}

static void add_site(struct listing *listing, const char *indent, enum rc_attribution attribution,
		     const struct rc_site_row *site)
{
	const struct rc_stacks *stacks = &listing->view->profile->stacks;
	RC_AUTO_FREE char *text = rc_site_text(stacks, attribution, site->key.place);

	listing->approximate |=
		rc_place_frame(stacks, site->key.place)->flags & RC_FRAME_APPROXIMATE;
	add_row(listing, rc_format("%s%s", indent, text), &site->counts);
}

static void draw(const struct rc_sink *sink, struct listing *listing, const char *heading)
{
	struct rc_histogram counted = { { "RETAINS", "RELEASES", "ALLOCS", "FREES", "SHARE" },
					.drop_order = { 1, 2, 4, 5, 3 } };
	struct rc_histogram sampled = { { "SAMPLES", "OF CPU", "SHARE" },
					.drop_order = { 2, 0, 1 } };
	struct rc_histogram *histogram = listing->view->measures->sampled ? &sampled : &counted;
	enum rc_sort sort = listing->view->options->sort;

	counted.drop_order[sort < RC_SORT_TOTAL ? sort : 0] = 0;
	histogram->name_heading = heading;
	histogram->rows = listing->rows;
	histogram->row_count = listing->count;
	if (listing->count)
		rc_draw_histogram(sink, histogram);
	for (size_t i = 0; i < listing->count; i++)
		free((char *)listing->rows[i].name);
	listing->count = 0;
}

static void note_lines(struct listing *listing, const struct rc_site_row *sites, size_t count)
{
	for (size_t i = 0; i < count; i++)
		listing->has_lines |=
			rc_place_frame(&listing->view->profile->stacks, sites[i].key.place)->line !=
			0;
}

static void write_flat(const struct rc_sink *sink, struct listing *listing,
		       enum rc_attribution attribution)
{
	RC_AUTO_FREE struct rc_site_row *sites = NULL;
	size_t count = rc_view_sites(listing->view, attribution, false, &sites);
	size_t shown = rc_rows_shown(sink, count);

	note_lines(listing, sites, count);
	for (size_t i = 0; i < shown; i++)
		add_site(listing, "", attribution, &sites[i]);
	draw(sink, listing, attribution == RC_TO_CALLER ? "SITE" : "FIRST FRAME IN YOUR CODE");
	rc_draw_remainder(sink, count, shown);
}

/* Chains the sites of each type, keeping their order. Links are indexes plus one. */
static size_t *chain_by_type(const struct rc_site_row *sites, size_t count, size_t *firsts)
{
	size_t *nexts = rc_calloc(count, sizeof(*nexts));

	for (size_t i = count; i--;) {
		nexts[i] = firsts[sites[i].key.type];
		firsts[sites[i].key.type] = i + 1;
	}
	return nexts;
}

static void add_type(struct listing *listing, const struct rc_row *row)
{
	uint64_t margin = rc_view_margin(listing->view, row->type);

	add_row(listing,
		margin ? rc_format("%s (sites +/- %s)", row->name, rc_grouped(margin).text)
		       : rc_strdup(row->name),
		&row->counts);
}

static void write_margin(const struct rc_sink *sink, const struct rc_view *view)
{
	RC_AUTO_FREE char *margin = rc_view_describe_margin(view);

	if (margin)
		rc_draw_text(sink, RC_PLAIN, "%s", margin);
}

static void write_nested(const struct rc_sink *sink, struct listing *listing)
{
	const struct rc_view *view = listing->view;
	RC_AUTO_FREE struct rc_site_row *sites = NULL;
	size_t count = rc_view_sites(view, RC_TO_CALLER, true, &sites);
	RC_AUTO_FREE size_t *firsts = rc_calloc(view->profile->type_count, sizeof(*firsts));
	RC_AUTO_FREE size_t *nexts = chain_by_type(sites, count, firsts);
	size_t most = sink->style.top && view->row_count > 1 ? SITES_OF_A_TYPE
							     : sink->style.top ?: SIZE_MAX;

	note_lines(listing, sites, count);
	for (size_t i = 0; i < rc_rows_shown(sink, view->row_count); i++) {
		struct rc_counts rest = { 0 };
		size_t seen = 0;

		add_type(listing, &view->rows[i]);
		for (size_t link = firsts[view->rows[i].type->number]; link; link = nexts[link - 1])
			if (seen++ < most)
				add_site(listing, "  ", RC_TO_CALLER, &sites[link - 1]);
			else
				rc_counts_add(&rest, &sites[link - 1].counts);
		if (seen > most)
			add_row(listing, rc_format("  %zu more", seen - most), &rest);
	}
	draw(sink, listing, "TYPE, AND ITS SITES");
}

static void write_notes(const struct rc_sink *sink, const struct listing *listing)
{
	struct rc_stack_losses losses = rc_view_stack_losses(listing->view);

	if (listing->approximate)
		rc_draw_text(
			sink, RC_FAINT,
			"A line with ~ is the nearest one: the call has none, or is through a pointer.");
	if (losses.all && !listing->has_lines)
		rc_draw_text(sink, RC_FAINT,
			     "No site has a line: build with -g, or give --debug-dir.");
	if (losses.cut_short)
		rc_draw_text(sink, RC_PLAIN, "%s of %s events (%s) have stacks that are cut short.",
			     rc_grouped(losses.cut_short).text, rc_grouped(losses.all).text,
			     rc_share_text(losses.cut_short, losses.all).text);
}

void table_sites(const struct rc_sink *sink, const struct rc_view *view)
{
	struct listing listing = { .view = view };

	if (!view->profile->depth || view->options->grouping == RC_BY_MODULE)
		return;
	if (view->options->grouping == RC_BY_SITE)
		write_flat(sink, &listing, RC_TO_CALLER);
	else if (view->options->grouping == RC_BY_TYPE)
		write_nested(sink, &listing);
	if (view->profile->depth == RC_STACKS)
		write_flat(sink, &listing,
			   view->options->grouping == RC_BY_OWN ? RC_TO_OWN_LINE : RC_TO_OWN_CODE);
	write_margin(sink, view);
	if (view->period == RC_WHOLE_RUN)
		write_notes(sink, &listing);
	free(listing.rows);
}
