/* The table of objects that several threads retain. */
#include "output/history/parts.h"

#define THREADS_LISTED 8
#define SITES_LISTED 3
/* Each takes several lines. */
#define ROWS_AN_OBJECT 4

struct listing {
	const struct rc_history *history;
	struct rc_histogram_row *rows; /* each owns its name */
	size_t count;
	bool all;
};

static char *list_threads(const struct listing *listing, const struct rc_shared *shared)
{
	char *text = rc_strdup("  threads");
	size_t listed = 0;

	for (; listed < shared->object.retainers && listed < THREADS_LISTED; listed++) {
		const struct rc_object_use *use = &shared->threads[listed];
		const struct rc_listed_thread *thread = &listing->history->threads[use->who];

		rc_append(&text, "%s %u", listed ? "," : "", thread->key.id);
		/* The workers of a pool have one name. */
		if (listed + 1 == shared->object.retainers || listed + 1 == THREADS_LISTED ||
		    listing->history->threads[use[1].who].name != thread->name)
			rc_append(&text, " (%s)", thread->name);
	}
	if (listed < shared->object.retainers)
		rc_append(&text, " and %zu more", shared->object.retainers - listed);
	return text;
}

static void add_object(struct listing *listing, const struct rc_shared *shared)
{
	const struct rc_object *object = &shared->object;
	RC_AUTO_FREE char *handle = history_handle(listing->history, object);
	struct rc_histogram_row row = {
		{ rc_grouped(object->retainers), rc_grouped(shared->contended),
		  rc_grouped(object->retains), rc_grouped(object->releases) },
		shared->contended,
		rc_format("%s at %s", listing->history->profile->type_list[object->type]->name,
			  handle),
		object->unsure ? "(unsure)" : NULL
	};

	RC_PUSH(listing->rows, listing->count, row);
	RC_PUSH(listing->rows, listing->count,
		(struct rc_histogram_row){ .name = list_threads(listing, shared) });
	for (size_t i = 0; i < shared->site_count && (listing->all || i < SITES_LISTED); i++) {
		const struct rc_site_use *site = &shared->sites[i];
		RC_AUTO_FREE char *place = history_place_text(listing->history, site->place);

		row = (struct rc_histogram_row){ .name = rc_format("  %s", place) };
		row.cells[2] = rc_grouped(site->retains);
		row.cells[3] = rc_grouped(site->releases);
		RC_PUSH(listing->rows, listing->count, row);
	}
}

void history_draw_shared(const struct rc_sink *sink, const struct rc_history *history)
{
	size_t most = sink->style.top ? (sink->style.top - 1) / ROWS_AN_OBJECT + 1 : SIZE_MAX;
	size_t shown = history->shared_count < most ? history->shared_count : most;
	uint64_t all = history->totals.shared;
	struct listing listing = { history, .all = !sink->style.top };

	if (!shown)
		return;
	for (size_t i = 0; i < shown; i++)
		add_object(&listing, &history->shared[i]);
	putc('\n', sink->stream);
	rc_draw_text(sink, RC_STRONG, "%s object%s retained by several threads",
		     rc_grouped(all).text, rc_plural(all));
	rc_draw_text(sink, RC_FAINT, "Ranked by the retains of all but its busiest thread.");
	rc_draw_histogram(sink,
			  &(struct rc_histogram){ { "THREADS", "CONTENDED", "RETAINS", "RELEASES" },
						  { 0, 1, 0, 2 },
						  "OBJECT, ITS THREADS AND ITS SITES",
						  listing.rows,
						  listing.count });
	if (shown < history->shared_count)
		rc_draw_text(sink, RC_FAINT, "--top all shows the first %s.",
			     rc_grouped(history->shared_count).text);
	for (size_t i = 0; i < listing.count; i++)
		free((char *)listing.rows[i].name);
	free(listing.rows);
}
