/*
 * One SVG file. The wide boxes are drawn in it, for viewers that run no scripts. All of them are
 * there as data too, from which flamegraph.js draws what is wide enough at each zoom.
 */
#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "output/flamegraph_boxes.h"
#include "output/format.h"

/* In pixels. The width is the window's. */
#define ROW 18
#define MARGIN 10
#define NOTES_TOP 84
#define NOTE_COLUMNS 140
#define NOTE_LINES 6
#define MAX_WARNINGS 20
/* Without the script. */
#define NARROWEST_DRAWN 0.001
#define NARROWEST_LABELLED 0.02
#define MAX_DRAWN 4000
#define DRAWN_NAME_COLUMNS 200

__asm__(".pushsection .rodata\n"
	"flamegraph_script: .incbin \"loader/output/flamegraph.js\"\n"
	".byte 0\n"
	".popsection");
extern const char flamegraph_script[] __attribute__((visibility("hidden")));

static const char style[] =
	"text { font: 12px sans-serif; fill: #1b1b1b }\n"
	"#heading { font-size: 16px; font-weight: bold }\n"
	".warning { fill: #a01800 }\n"
	"#boxes svg, #reset { cursor: pointer }\n"
	"#boxes rect { stroke: #fff }\n"
	"#boxes svg:hover rect { stroke: #000 }\n"
	"#reset { fill: #0645ad; text-decoration: underline }\n"
	"#search { width: 100%; box-sizing: border-box; font: 12px sans-serif }\n"
	".own rect { fill: #f9a65a } .library rect { fill: #f3e0a6 }\n"
	".type rect { fill: #94c9ee } .marker rect { fill: #d4d4d4 }\n"
	".match rect { fill: #e879e0 } .outer { opacity: 0.55 }\n";

static const struct {
	const char *class;
	const char *legend;
} kinds[] = {
	[RC_LABEL_LIBRARY] = { "library", "libraries" },
	[RC_LABEL_OWN] = { "own", "your code" },
	[RC_LABEL_MARKER] = { "marker", "stand-ins" },
	[RC_LABEL_TYPE] = { "type", "types" },
};

/* Takes printable text, which leaves U+FFFE and U+FFFF as the only characters that XML forbids. */
static void write_text(FILE *stream, const char *text)
{
	while (*text) {
		size_t plain = strcspn(text, "<>&\xef");

		fwrite(text, 1, plain, stream);
		text += plain;
		if (!strncmp(text, "\xef\xbf\xbe", 3) || !strncmp(text, "\xef\xbf\xbf", 3)) {
			fprintf(stream, "\\xef\\xbf\\x%02x", (unsigned char)text[2]);
			text += 3;
		} else if (*text == '\xef') {
			putc(*text++, stream);
		} else if (*text) {
			fprintf(stream, "&#%d;", *text++);
		}
	}
}

static const char *unit_of(const struct rc_view *view)
{
	enum rc_sort sort = view->options->sort;

	return sort < RC_SORT_TOTAL ? view->measures->items[sort].label
				    : view->measures->total_label;
}

static char *heading_of(const struct rc_view *view, const char *unit, uint64_t weight)
{
	const struct rc_profile *profile = view->profile;
	RC_AUTO_FREE char *text = NULL;

	if (profile->process_count)
		rc_append(&text, "%s (pid %d)", profile->processes[0].name,
			  profile->processes[0].pid);
	if (profile->process_count > 1)
		rc_append(&text, " and %zu more", profile->process_count - 1);
	rc_append(&text, "%s%s %s", text ? ": " : "", rc_grouped(weight).text, unit);
	if (profile->tally == RC_TALLY_HEAP)
		rc_append(&text, ", by retaining path");
	else
		rc_append(&text, " in %s%s", rc_seconds(view->end - view->start).text,
			  view->options->type_glob_count ? ", of the selected types" : "");
	return rc_text_printable(text);
}

struct notes {
	char **lines;
	size_t count;
};

/* Takes over the text. SVG wraps nothing by itself. */
static void add_note(struct notes *notes, char *raw)
{
	RC_AUTO_FREE char *whole = rc_text_printable(raw);
	RC_AUTO_FREE char *text = rc_text_shorten(whole, NOTE_LINES * NOTE_COLUMNS, "…");

	for (const char *rest = text; *rest;) {
		int length = (int)rc_text_first_line(rest, NOTE_COLUMNS, " ");

		RC_PUSH(notes->lines, notes->count, rc_format("%.*s", length, rest));
		rest += length;
	}
	free(raw);
}

static struct notes list_notes(const struct rc_view *view, const struct rc_boxes *boxes)
{
	const struct rc_profile *profile = view->profile;
	struct notes notes = { 0 };

	for (size_t i = 0; i < profile->warnings.count && i < MAX_WARNINGS; i++)
		add_note(&notes, rc_format("Warning: %s.", profile->warnings.texts[i]));
	if (profile->warnings.count > MAX_WARNINGS)
		add_note(&notes, rc_format("There are %zu more warnings; --json has them all.",
					   profile->warnings.count - MAX_WARNINGS));
	if (profile->depth != RC_STACKS)
		add_note(&notes, rc_format("This run kept %s; --stacks keeps whole stacks.",
					   profile->depth ? "only call sites" : "only types"));
	if (rc_view_margin(view, NULL))
		add_note(&notes, rc_view_describe_margin(view));
	if (boxes->left_out)
		add_note(&notes,
			 rc_format("Boxes that count less than %s are summed in grey ones, which "
				   "come to %s; --folded and --pprof have them all.",
				   rc_grouped(boxes->least).text,
				   rc_share_text(boxes->left_out, boxes->items[0].weight).text));
	return notes;
}

static void write_header(FILE *stream, const char *heading, const struct notes *notes)
{
	fputs("<rect width='100%' height='100%' fill='#fff'/>\n"
	      "<text id='heading' x='1%' y='24'>",
	      stream);
	write_text(stream, heading);
	fputs("</text>\n<svg x='1%' y='36'>", stream);
	for (size_t i = 0; i < RC_LENGTH(kinds); i++)
		fprintf(stream,
			"<g class='%s' transform='translate(%zu)'><rect y='3' width='12' "
			"height='12'/><text x='16' y='13'>%s</text></g>",
			kinds[i].class, 90 * i, kinds[i].legend);
	fputs("</svg>\n<g id='controls' display='none'>"
	      "<foreignObject x='75%' y='34' width='24%' height='26'>"
	      "<input xmlns='http://www.w3.org/1999/xhtml' id='search' placeholder='Search (/)'/>"
	      "</foreignObject><text id='matched' x='74%' y='49' text-anchor='end'/>"
	      "<text id='reset' x='99%' y='24' text-anchor='end'>Reset zoom</text>"
	      "<text id='detail' x='1%' y='72'/></g>\n",
	      stream);
	for (size_t i = 0; i < notes->count; i++) {
		fprintf(stream, "<text class='warning' x='1%%' y='%zu'>",
			NOTES_TOP + MARGIN + i * ROW);
		write_text(stream, notes->lines[i]);
		fputs("</text>\n", stream);
	}
}

/* A nested svg element clips its label. */
static void draw_box(FILE *stream, const struct rc_boxes *boxes, const struct rc_box *box,
		     uint64_t start, const char *unit)
{
	const struct rc_label *label = &boxes->names[box->name];
	RC_AUTO_FREE char *name = rc_text_shorten(label->text, DRAWN_NAME_COLUMNS, "…");
	double whole = (double)boxes->items[0].weight;
	double share = (double)box->weight / whole;

	fprintf(stream, "<svg class='%s' x='%.3f%%' y='%u' width='%.3f%%' height='%d'><title>",
		kinds[label->kind].class, 100 * (double)start / whole, box->depth * ROW,
		100 * share, ROW);
	write_text(stream, name);
	fprintf(stream, " (%s %s, %.2f%%)</title><rect width='100%%' height='100%%'/>",
		rc_grouped(box->weight).text, unit, 100 * share);
	if (share >= NARROWEST_LABELLED) {
		fputs("<text x='3' y='13'>", stream);
		write_text(stream, name);
		fputs("</text>", stream);
	}
	fputs("</svg>\n", stream);
}

static size_t count_wider(const struct rc_boxes *boxes, double least)
{
	size_t count = 0;

	for (size_t i = 0; i < boxes->count; i++)
		count += (double)boxes->items[i].weight > least;
	return count;
}

static void draw_boxes(FILE *stream, const struct rc_boxes *boxes, const char *unit)
{
	RC_AUTO_FREE uint64_t *starts = rc_calloc(boxes->levels + 1, sizeof(*starts));
	double least = NARROWEST_DRAWN * (double)boxes->items[0].weight;

	if (!boxes->items[0].weight)
		return;
	while (count_wider(boxes, least) > MAX_DRAWN)
		least *= 2;
	for (size_t i = 0; i < boxes->count; i++) {
		const struct rc_box *box = &boxes->items[i];

		if ((double)box->weight > least)
			draw_box(stream, boxes, box, starts[box->depth], unit);
		starts[box->depth + 1] = starts[box->depth];
		starts[box->depth] += box->weight;
	}
}

static void write_data(FILE *stream, const struct rc_boxes *boxes)
{
	fputs("<metadata id='names'>", stream);
	for (size_t i = 0; i < boxes->name_count; i++) {
		fprintf(stream, "%s%s ", i ? "\n" : "", kinds[boxes->names[i].kind].class);
		write_text(stream, boxes->names[i].text);
	}
	fputs("</metadata>\n<metadata id='tree'>", stream);
	for (size_t i = 0; i < boxes->count; i++)
		fprintf(stream, "%s%u %u %" PRIu64, i ? "\n" : "", boxes->items[i].depth,
			boxes->items[i].name, boxes->items[i].weight);
	fputs("</metadata>\n", stream);
}

static void write_picture(FILE *stream, const struct rc_view *view, const struct rc_boxes *boxes)
{
	const char *unit = unit_of(view);
	RC_AUTO_FREE char *heading = heading_of(view, unit, boxes->items[0].weight);
	struct notes notes = list_notes(view, boxes);
	size_t top = NOTES_TOP + notes.count * ROW;

	fprintf(stream,
		"<?xml version='1.0' encoding='UTF-8'?>\n"
		"<svg xmlns='http://www.w3.org/2000/svg' width='100%%' height='%zu'>\n<title>",
		top + boxes->levels * ROW + MARGIN);
	write_text(stream, heading);
	fprintf(stream, "</title>\n<style>\n%s</style>\n", style);
	write_header(stream, heading, &notes);
	fprintf(stream,
		"<svg id='boxes' x='1%%' y='%zu' width='98%%' data-row='%d' data-unit='%s'>\n", top,
		ROW, unit);
	draw_boxes(stream, boxes, unit);
	fputs("</svg>\n", stream);
	write_data(stream, boxes);
	fprintf(stream, "<script><![CDATA[\n%s]]></script>\n</svg>\n", flamegraph_script);
	for (size_t i = 0; i < notes.count; i++)
		free(notes.lines[i]);
	free(notes.lines);
}

void rc_write_flamegraph(const struct rc_sink *sink, const struct rc_view *view)
{
	struct rc_call_tree tree;
	struct rc_boxes boxes;

	rc_call_tree_build(&tree, view, RC_MERGE_BY_NAME);
	rc_boxes_select(&boxes, &tree, RC_MOST_BOXES, RC_MOST_NAME_BYTES);
	write_picture(sink->stream, view, &boxes);
	rc_boxes_destroy(&boxes);
	rc_call_tree_destroy(&tree);
}
