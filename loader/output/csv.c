/* RFC 4180. */
#include <inttypes.h>

#include "model/causes.h"
#include "output/fields.h"
#include "output/format.h"

/* `frame` is null but in the row of a site. */
static void write_row(FILE *stream, const char *scope, const struct rc_row *row,
		      const struct rc_frame *frame, const struct rc_view *view)
{
	RC_AUTO_FREE char *location = frame ? rc_location_text(frame->file, frame->line) : NULL;

	fprintf(stream, "%s,%s,", scope, row->runtime);
	rc_csv_field(stream, row->name);
	if (view->measures->sampled)
		fprintf(stream, ",%" PRIu64 ",%" PRIu64, rc_counts_all(&row->counts),
			view->samples);
	/* A cause has no activities. */
	for (size_t slot = 0; slot < rc_profile_measures(view->profile)->count; slot++)
		fprintf(stream, ",%llu", view->options->causes ? 0 : row->counts.events[slot]);
	if (view->period == RC_LAST_INTERVAL)
		fprintf(stream, ",%.3f", view->end);
	putc(',', stream);
	rc_csv_field(stream, row->type ? row->type->module : "");
	putc(',', stream);
	rc_csv_field(stream, location ?: row->type ? row->type->location : "");
	if (view->profile->depth) {
		putc(',', stream);
		rc_csv_field(stream, frame ? frame->function : "");
		fprintf(stream, ",%s",
			frame ? frame->flags & RC_FRAME_APPROXIMATE ? "true" : "false" : "");
	}
	fputs("\r\n", stream);
}

static void write_sites(FILE *stream, const char *scope, enum rc_attribution attribution,
			const struct rc_view *view)
{
	const struct rc_stacks *stacks = &view->profile->stacks;
	RC_AUTO_FREE struct rc_site_row *sites = NULL;
	size_t count = rc_view_sites(view, attribution, true, &sites);

	for (size_t i = 0; i < count; i++) {
		const struct rc_type *type = view->profile->type_list[sites[i].key.type];
		struct rc_frame frame = *rc_place_frame(stacks, sites[i].key.place);

		frame.function = rc_site_function(stacks, attribution, sites[i].key.place);
		write_row(stream, scope,
			  &(struct rc_row){ type->runtime, type->name, type, sites[i].counts },
			  &frame, view);
	}
}

/* For samples, a row's type is a cause of CPU time. */
static void write_own(FILE *stream, const struct rc_view *view)
{
	struct rc_view cpu;

	if (!view->measures->sampled) {
		write_sites(stream, "own", RC_TO_OWN_LINE, view);
		return;
	}
	rc_view_build(&cpu, view->profile, &rc_all_causes, view->period);
	write_sites(stream, "own", RC_TO_OWN_LINE, &cpu);
	rc_view_destroy(&cpu);
}

void rc_write_csv(const struct rc_sink *sink, const struct rc_view *view)
{
	const struct rc_profile *profile = view->profile;
	FILE *stream = sink->stream;

	/* The intervals add up to the run; with its rows too, a column's sum would be double. */
	if (view->period == RC_WHOLE_RUN && sink->intervals)
		return;
	if (!sink->intervals) {
		fprintf(stream, "scope,runtime,type%s",
			view->measures->sampled ? ",samples,all_samples" : "");
		for (size_t slot = 0; slot < view->measures->count; slot++)
			fprintf(stream, ",%s", view->measures->items[slot].name);
		fprintf(stream, "%s,module,location%s\r\n",
			view->period == RC_LAST_INTERVAL ? ",time_s" : "",
			profile->depth ? ",function,approximate" : "");
	}
	for (size_t i = 0; i < profile->runtime_count; i++)
		write_row(stream, "global", &view->globals[i], NULL, view);
	for (size_t i = 0; i < view->row_count; i++)
		write_row(stream, "type", &view->rows[i], NULL, view);
	write_sites(stream, "site", RC_TO_CALLER, view);
	if (profile->depth == RC_STACKS)
		write_sites(stream, "own_site", RC_TO_OWN_CODE, view);
	if (view->options->grouping == RC_BY_OWN)
		write_own(stream, view);
}
