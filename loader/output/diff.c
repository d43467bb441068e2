#include "output/diff.h"

#include <ctype.h>
#include <string.h>

#include "output/fields.h"
#include "output/findings.h"
#include "output/histogram.h"

static const struct rc_measures *measures_of(const struct rc_diff *diff)
{
	return diff->views[RC_AFTER].measures;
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

	if (sort >= RC_SORT_TOTAL && diff->views[RC_AFTER].profile->tally)
		sort = (enum rc_sort)RC_ALLOCATED_BYTES;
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
	struct rc_number headings[RC_MAX_MEASURES] = { 0 };
	struct rc_histogram histogram = { .headings[RC_MAX_MEASURES] = "GROWTH",
					  .drop_order = { 0, 1, 3, 4, 2 },
					  .name_heading = heading,
					  .rows = rows,
					  .row_count = shown };

	for (size_t slot = 0; slot < measures_of(diff)->count; slot++) {
		for (size_t i = 0; measures_of(diff)->items[slot].name[i]; i++)
			headings[slot].text[i] =
				(char)toupper(measures_of(diff)->items[slot].name[i]);
		histogram.headings[slot] = headings[slot].text;
	}
	for (size_t i = 0; i < shown; i++) {
		for (size_t slot = 0; slot < measures_of(diff)->count; slot++)
			rows[i].cells[slot] =
				rc_signed(rc_change_of(&changes->rows[i], slot), rc_grouped);
		rows[i].cells[RC_MAX_MEASURES] = growth_of(diff, &changes->rows[i]);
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
	total.counts[RC_BEFORE] = rc_old_counts(diff, &total.counts[RC_BEFORE]);
	return total;
}

void rc_write_diff_table(const struct rc_sink *sink, const struct rc_diff *diff)
{
	struct rc_change total = total_of(diff);
	RC_AUTO_FREE char *finding = rc_diff_finding(diff);

	rc_draw_text(sink, RC_STRONG, "%s", finding);
	for (int side = 0; side < RC_SIDES; side++)
		rc_draw_warnings(sink, &diff->views[side].profile->warnings);
	if (diff->limit->work[RC_BEFORE])
		rc_draw_text(sink, RC_PLAIN,
			     "The old counts are scaled from %s units of work to the new run's %s.",
			     rc_grouped(diff->limit->work[RC_BEFORE]).text,
			     rc_grouped(diff->limit->work[RC_AFTER]).text);
	if (!diff->types.count && !diff->sites.count)
		return;
	putc('\n', sink->stream);
	for (size_t slot = 0; slot < measures_of(diff)->count; slot++) {
		uint64_t before = total.counts[RC_BEFORE].events[slot];
		uint64_t after = total.counts[RC_AFTER].events[slot];

		rc_draw_text(sink, RC_PLAIN, "%s: %s -> %s (%s)",
			     measures_of(diff)->items[slot].name, rc_grouped(before).text,
			     rc_grouped(after).text, growth(before, after).text);
	}
	draw_changes(sink, diff, &diff->types, "TYPE");
	draw_changes(sink, diff, &diff->sites, "SITE AND TYPE");
	if (!diff->has_sites)
		rc_draw_text(sink, RC_FAINT,
			     "To see which lines changed, record both with --sites.");
	if (measures_of(diff)->sampled)
		rc_draw_text(
			sink, RC_FAINT,
			"These are samples, of %s and %s in all: a change of less than twice the "
			"square root of its count may be chance.",
			rc_grouped(diff->views[RC_BEFORE].samples).text,
			rc_grouped(diff->views[RC_AFTER].samples).text);
}

static void write_csv_rows(FILE *stream, const struct rc_diff *diff,
			   const struct rc_changes *changes)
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
		for (size_t slot = 0; slot < measures_of(diff)->count; slot++)
			fprintf(stream, ",%llu,%llu", change->counts[RC_BEFORE].events[slot],
				change->counts[RC_AFTER].events[slot]);
		fputs("\r\n", stream);
	}
}

void rc_write_diff_csv(const struct rc_sink *sink, const struct rc_diff *diff)
{
	fputs("scope,runtime,type,function,location", sink->stream);
	for (size_t slot = 0; slot < measures_of(diff)->count; slot++)
		fprintf(sink->stream, ",old_%s,new_%s", measures_of(diff)->items[slot].name,
			measures_of(diff)->items[slot].name);
	fputs("\r\n", sink->stream);
	write_csv_rows(sink->stream, diff, &diff->types);
	write_csv_rows(sink->stream, diff, &diff->sites);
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
	for (size_t slot = 0; slot < measures_of(diff)->count; slot++)
		rc_json_signed(object, measures_of(diff)->items[slot].name,
			       rc_change_of(change, slot));
	for (int side = 0; side < RC_SIDES; side++) {
		json_object *counts = rc_json_object();

		for (size_t slot = 0; slot < measures_of(diff)->count; slot++)
			rc_json_count(counts, measures_of(diff)->items[slot].name,
				      change->counts[side].events[slot]);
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
		rc_json_warnings(members, &diff->views[side].profile->warnings);
	if (diff->limit->work[RC_BEFORE]) {
		json_object *work = rc_json_object();

		rc_json_count(work, "old", diff->limit->work[RC_BEFORE]);
		rc_json_count(work, "new", diff->limit->work[RC_AFTER]);
		json_object_object_add(members, "per", work);
	}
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
