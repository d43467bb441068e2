/* RFC 4180. */
#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "output/format.h"

static void write_field(FILE *stream, const char *text)
{
	bool quoted = strpbrk(text, ",\"");

	if (quoted)
		putc('"', stream);
	/* A spreadsheet would run it as a formula. No Swift name starts like that. */
	if (*text && strchr("=+-@", *text))
		putc('\'', stream);
	for (; *text; text++) {
		if (*text == '"')
			putc('"', stream);
		putc(*text, stream);
	}
	if (quoted)
		putc('"', stream);
}

static void write_row(FILE *stream, const char *scope, const struct rc_row *row,
		      const struct rc_view *view)
{
	/* Escaped as on a terminal, which is where a CSV file is often read. */
	RC_AUTO_FREE char *name = rc_text_printable(row->name);

	fprintf(stream, "%s,%s,", scope, row->runtime);
	write_field(stream, name);
	if (view->profile->frequency)
		fprintf(stream, ",%" PRIu64 ",%" PRIu64, rc_counts_all(&row->counts),
			view->samples);
	for (int event = 0; event < RC_EVENT_KINDS; event++)
		fprintf(stream, ",%llu", row->counts.events[event]);
	if (view->span == RC_LAST_INTERVAL)
		fprintf(stream, ",%.3f", view->end);
	fputs("\r\n", stream);
}

void rc_write_csv(const struct rc_sink *sink, const struct rc_view *view)
{
	FILE *stream = sink->stream;

	/* The intervals add up to the run; with its rows too, a column's sum would be double. */
	if (view->span == RC_WHOLE_RUN && sink->intervals)
		return;
	if (!sink->intervals) {
		bool sampled = view->profile->frequency;

		fprintf(stream, "scope,runtime,type%s", sampled ? ",samples,all_samples" : "");
		for (int event = 0; event < RC_EVENT_KINDS; event++)
			fprintf(stream, ",%s",
				(sampled ? rc_activity_names : rc_event_names)[event]);
		fputs(view->span == RC_LAST_INTERVAL ? ",time_s\r\n" : "\r\n", stream);
	}
	for (size_t i = 0; i < view->profile->runtime_count; i++)
		write_row(stream, "global", &view->globals[i], view);
	for (size_t i = 0; i < view->row_count; i++)
		write_row(stream, "type", &view->rows[i], view);
}
