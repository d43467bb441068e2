/* The history for people: totals, the survivors with what holds them, and the shared objects. */
#include "output/table.h"
#include "output/findings.h"
#include "output/history/format.h"
#include "output/history/parts.h"

#define ADDRESSES_LISTED 3
#define LINES_OF_A_GROUP 5

static void write_totals(const struct rc_sink *sink, const struct rc_view *view,
			 const struct rc_survivors *survivors)
{
	const struct rc_history_totals *totals = &view->profile->history->totals;
	RC_AUTO_FREE char *globs = NULL;
	RC_AUTO_FREE char *notes = rc_strdup("");
	const struct {
		uint64_t count;
		const char *what;
	} kinds[] = { { survivors->older, "older than the attach" },
		      { survivors->unsure, "unsure" } };

	for (size_t i = 0; i < view->options->type_glob_count; i++)
		rc_append(&globs, "%s%s", i ? ", " : "", view->options->type_globs[i]);
	for (size_t i = 0; i < RC_LENGTH(kinds); i++)
		if (kinds[i].count)
			rc_append(&notes, "%s%s %s", *notes ? ", " : " (",
				  rc_grouped(kinds[i].count).text, kinds[i].what);
	rc_draw_text(sink, RC_PLAIN,
		     "History of %s: %s event%s, %s lost. %s object%s: %s made, %s freed, %s alive "
		     "at the end%s%s.",
		     globs, rc_grouped(totals->events).text, rc_plural(totals->events),
		     totals->lost ? rc_grouped(totals->lost).text : "none",
		     rc_grouped(totals->objects).text, rc_plural(totals->objects),
		     rc_grouped(totals->born).text, rc_grouped(totals->freed).text,
		     rc_grouped(survivors->count).text, notes, *notes ? ")" : "");
	if (totals->immortal || totals->on_stack)
		rc_draw_text(sink, RC_FAINT,
			     "Never counted as alive: %s immortal, %s on the stack.",
			     rc_grouped(totals->immortal).text, rc_grouped(totals->on_stack).text);
}

static void write_addresses(const struct rc_sink *sink, const struct rc_history *history,
			    const struct rc_survivor_group *group, bool unsure)
{
	size_t count = unsure ? group->unsure : group->count - group->unsure;
	size_t most = sink->style.top ? ADDRESSES_LISTED : 10 * ADDRESSES_LISTED;
	RC_AUTO_FREE char *list = NULL;
	size_t listed = 0;

	for (size_t i = 0; i < group->count && listed < most; i++) {
		if (group->objects[i]->unsure != unsure)
			continue;

		RC_AUTO_FREE char *handle = history_handle(history, group->objects[i]);

		rc_append(&list, "%s%s", listed++ ? ", " : "", handle);
	}
	if (listed < count)
		rc_append(&list, " and %s more", rc_grouped(count - listed).text);
	if (count && unsure)
		rc_draw_text(sink, RC_PLAIN, "Unsure, as events are missing, so not blamed: %s",
			     list);
	else if (count)
		rc_draw_text(sink, RC_FAINT, "At %s", list);
}

static void write_heading(const struct rc_sink *sink, const struct rc_history *history,
			  const struct rc_survivor_group *group)
{
	const char *type = history->profile->type_list[group->key.type]->name;
	RC_AUTO_FREE char *place = history_place_text(history, group->key.place);

	putc('\n', sink->stream);
	if (group->key.born)
		rc_draw_text(sink, RC_STRONG, "%s %s alive, of %s made at %s",
			     rc_grouped(group->count).text, type,
			     rc_grouped(group->count + group->freed).text, place);
	else
		rc_draw_text(sink, RC_STRONG, "%s %s alive, older than the attach%s",
			     rc_grouped(group->count).text, type,
			     group->unsure ? " or with the alloc missing" : " (no alloc was seen)");
}

static void write_group(const struct rc_sink *sink, const struct rc_history *history,
			const struct rc_survivor_group *group, size_t most)
{
	write_heading(sink, history, group);
	write_addresses(sink, history, group, false);
	write_addresses(sink, history, group, true);
	history_draw_balance(sink, history, &group->balance, most);
	for (size_t i = 0; i < group->missed_count && (!most || i < most); i++) {
		RC_AUTO_FREE char *place = history_place_text(history, group->missed[i]);

		rc_draw_text(sink, RC_PLAIN, "Unlike the freed ones, never released at %s", place);
	}
}

static void write_survivors(const struct rc_sink *sink, const struct rc_history *history,
			    const struct rc_survivors *survivors)
{
	size_t shown = rc_rows_shown(sink, survivors->group_count);
	size_t most = sink->style.top && shown > 1 ? LINES_OF_A_GROUP : sink->style.top;
	size_t rest = survivors->count;

	for (size_t i = 0; i < shown; i++) {
		write_group(sink, history, &survivors->groups[i], most);
		rest -= survivors->groups[i].count;
	}
	if (rest) {
		putc('\n', sink->stream);
		rc_draw_text(sink, RC_FAINT, "%s more alive, in %s groups; --top all shows them.",
			     rc_grouped(rest).text,
			     rc_grouped(survivors->group_count - shown).text);
	}
}

static void write_notes(const struct rc_sink *sink, const struct rc_history *history,
			const struct rc_survivors *survivors)
{
	bool suspects = survivors->group_count && survivors->groups->balance.total.suspect;

	if (history->choice.address || survivors->count == survivors->unsure)
		return;
	putc('\n', sink->stream);
	rc_draw_text(
		sink, RC_FAINT,
		"A reference that is still held may be in use, and no leak. Which retain a release gives back is "
		"inferred, unless the verdict is certain. Trees show net retains, callers first.%s "
		"A line with ~ is the nearest one. For a timeline, record with -o FILE, then: "
		"rcprobe report FILE --object ADDRESS",
		suspects ? " NEVER RELEASED: no object that was retained there was freed." : "");
}

void rc_write_history_table(const struct rc_sink *sink, const struct rc_view *view)
{
	const struct rc_history *history = view->profile->history;
	struct rc_survivors survivors;

	rc_survivors_find(&survivors, history);
	table_title(sink, view, rc_history_finding(history, &survivors));
	write_totals(sink, view, &survivors);
	if (history->choice.address) {
		history_draw_timeline(sink, history);
	} else {
		history_draw_suspects(sink, history, &survivors);
		write_survivors(sink, history, &survivors);
		history_draw_shared(sink, history);
	}
	write_notes(sink, history, &survivors);
	rc_draw_warnings(sink, &view->profile->warnings);
	rc_survivors_destroy(&survivors);
}
