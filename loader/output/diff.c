#include "output/diff.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "output/fields.h"
#include "output/histogram.h"
#include "output/table.h"

static const char *const *count_names(const struct rc_diff *diff)
{
	return rc_profile_count_names(diff->views[RC_AFTER].profile);
}

static struct rc_number growth(uint64_t before, uint64_t after)
{
	struct rc_number number = { "new" };

	if (before || !after)
		snprintf(number.text, sizeof(number.text), "%+.1f%%",
			 before ? 100 * ((double)after - (double)before) / (double)before : 0);
	return number;
}

static struct rc_number growth_of(const struct rc_diff *diff, const struct rc_change *change)
{
	enum rc_sort sort = diff->views[RC_AFTER].options->sort;
	const struct rc_counts *counts = change->counts;

	if (sort < RC_SORT_TOTAL)
		return growth(counts[RC_BEFORE].events[sort], counts[RC_AFTER].events[sort]);
	return growth(rc_counts_all(&counts[RC_BEFORE]), rc_counts_all(&counts[RC_AFTER]));
}

static char *name_of(const struct rc_change *change)
{
	const struct rc_frame *frame = change->frame;
	RC_AUTO_FREE char *location =
		frame ? rc_location_text(basename(frame->file), frame->line) : NULL;

	if (!frame)
		return rc_strdup(change->type->name);
	return rc_format("%s%s%s: %s", location, *location ? " " : "", rc_frame_function(frame),
			 change->type->name);
}

static void draw_changes(const struct rc_sink *sink, const struct rc_diff *diff,
			 const struct rc_changes *changes, const char *heading)
{
	size_t shown = rc_rows_shown(sink, changes->count);
	RC_AUTO_FREE struct rc_histogram_row *rows = rc_calloc(shown, sizeof(*rows));
	struct rc_number headings[RC_EVENT_KINDS] = { 0 };
	struct rc_histogram histogram = { .headings[RC_EVENT_KINDS] = "GROWTH",
					  .expendable = { 0, 1, 3, 4, 2 },
					  .name_heading = heading,
					  .rows = rows,
					  .row_count = shown };

	for (int event = 0; event < RC_EVENT_KINDS; event++) {
		for (size_t i = 0; count_names(diff)[event][i]; i++)
			headings[event].text[i] = (char)toupper(count_names(diff)[event][i]);
		histogram.headings[event] = headings[event].text;
	}
	for (size_t i = 0; i < shown; i++) {
		for (int event = 0; event < RC_EVENT_KINDS; event++)
			rows[i].cells[event] =
				rc_signed(rc_change_of(&changes->rows[i], event), rc_grouped);
		rows[i].cells[RC_EVENT_KINDS] = growth_of(diff, &changes->rows[i]);
		rows[i].measure = rc_change_size(diff, &changes->rows[i]);
		rows[i].name = name_of(&changes->rows[i]);
	}
	if (shown)
		rc_draw_histogram(sink, &histogram);
	rc_draw_remainder(sink, changes->count, shown);
	for (size_t i = 0; i < shown; i++)
		free((char *)rows[i].name);
}

static struct rc_change total_of(const struct rc_diff *diff)
{
	struct rc_change total = { 0 };

	for (int side = 0; side < RC_SIDES; side++)
		for (size_t i = 0; i < diff->views[side].profile->runtime_count; i++)
			rc_counts_add(&total.counts[side], &diff->views[side].globals[i].counts);
	return total;
}

void rc_write_diff_table(const struct rc_sink *sink, const struct rc_diff *diff)
{
	struct rc_change total = total_of(diff);

	for (int side = 0; side < RC_SIDES; side++)
		table_warnings(sink, &diff->views[side]);
	if (!diff->types.count && !diff->sites.count) {
		if (diff->limit->min_delta > 1)
			rc_draw_text(sink, RC_PLAIN, "No differences of %s or more.",
				     rc_grouped(diff->limit->min_delta).text);
		else
			rc_draw_text(sink, RC_PLAIN, "No differences.");
		return;
	}
	for (int event = 0; event < RC_EVENT_KINDS; event++) {
		uint64_t before = total.counts[RC_BEFORE].events[event];
		uint64_t after = total.counts[RC_AFTER].events[event];

		rc_draw_text(sink, RC_PLAIN, "%s: %s -> %s (%s)", count_names(diff)[event],
			     rc_grouped(before).text, rc_grouped(after).text,
			     growth(before, after).text);
	}
	draw_changes(sink, diff, &diff->types, "TYPE");
	draw_changes(sink, diff, &diff->sites, "SITE AND TYPE");
	if (!diff->has_sites)
		rc_draw_text(sink, RC_FAINT,
			     "To see which lines changed, record both with --sites.");
	if (diff->views[RC_AFTER].profile->frequency)
		rc_draw_text(
			sink, RC_FAINT,
			"These are samples, of %s and %s in all: a change of less than twice the "
			"square root of its count may be chance.",
			rc_grouped(diff->views[RC_BEFORE].samples).text,
			rc_grouped(diff->views[RC_AFTER].samples).text);
}

static void write_csv_rows(FILE *stream, const struct rc_changes *changes)
{
	for (size_t i = 0; i < changes->count; i++) {
		const struct rc_change *change = &changes->rows[i];
		const struct rc_frame *frame = change->frame;
		RC_AUTO_FREE char *location =
			frame ? rc_location_text(frame->file, frame->line) : NULL;

		fprintf(stream, "%s,%s,", frame ? "site" : "type", change->type->runtime);
		rc_csv_field(stream, change->type->name);
		putc(',', stream);
		rc_csv_field(stream, frame ? rc_frame_function(frame) : "");
		putc(',', stream);
		rc_csv_field(stream, location ?: change->type->location);
		for (int event = 0; event < RC_EVENT_KINDS; event++)
			fprintf(stream, ",%llu,%llu", change->counts[RC_BEFORE].events[event],
				change->counts[RC_AFTER].events[event]);
		fputs("\r\n", stream);
	}
}

void rc_write_diff_csv(const struct rc_sink *sink, const struct rc_diff *diff)
{
	fputs("scope,runtime,type,function,location", sink->stream);
	for (int event = 0; event < RC_EVENT_KINDS; event++)
		fprintf(sink->stream, ",old_%s,new_%s", count_names(diff)[event],
			count_names(diff)[event]);
	fputs("\r\n", sink->stream);
	write_csv_rows(sink->stream, &diff->types);
	write_csv_rows(sink->stream, &diff->sites);
}

static json_object *describe_change(const struct rc_diff *diff, const struct rc_change *change)
{
	static const char *const sides[RC_SIDES] = { "old", "new" };
	json_object *object = rc_json_object();

	if (change->type) {
		rc_json_text(object, "runtime", change->type->runtime);
		rc_json_text(object, change->frame ? "type" : "name", change->type->name);
	}
	if (change->frame) {
		rc_json_text(object, "function", rc_frame_function(change->frame));
		rc_json_text(object, "file", change->frame->file);
		rc_json_count(object, "line", change->frame->line);
	}
	for (int event = 0; event < RC_EVENT_KINDS; event++)
		rc_json_signed(object, count_names(diff)[event], rc_change_of(change, event));
	for (int side = 0; side < RC_SIDES; side++) {
		json_object *counts = rc_json_object();

		for (int event = 0; event < RC_EVENT_KINDS; event++)
			rc_json_count(counts, count_names(diff)[event],
				      change->counts[side].events[event]);
		json_object_object_add(object, sides[side], counts);
	}
	return object;
}

void rc_write_diff_json(const struct rc_sink *sink, const struct rc_diff *diff)
{
	const struct rc_profile *after = diff->views[RC_AFTER].profile;
	struct rc_change total = total_of(diff);
	json_object *members = rc_json_document(rc_profile_pid(after));
	FILE *stream = sink->stream;

	for (int side = 0; side < RC_SIDES; side++)
		rc_json_warnings(members, diff->views[side].profile);
	json_object_object_add(members, "total", describe_change(diff, &total));
	putc('{', stream);
	rc_json_write_members(stream, members);
	fputs("\"types\":[", stream);
	for (size_t i = 0; i < diff->types.count; i++)
		rc_json_write_element(stream, describe_change(diff, &diff->types.rows[i]), !i);
	fputs("],\n\"sites\":[", stream);
	for (size_t i = 0; i < diff->sites.count; i++)
		rc_json_write_element(stream, describe_change(diff, &diff->sites.rows[i]), !i);
	fputs("]}\n", stream);
}
