/* The list of references that were never given back, which leads the report. */
#include <ctype.h>

#include "output/findings.h"
#include "output/history/parts.h"

#define CALLERS_LISTED 2
/* Each takes several lines. */
#define ROWS_A_SUSPECT 3

/* The outermost function of a library that the frame at the place called, if any has a name. */
static const char *library_call(const struct rc_stacks *stacks, uint32_t stack, uint32_t place)
{
	const char *call = NULL;

	for (; stack && rc_stack_at(stacks, stack)->place != place;
	     stack = rc_stack_at(stacks, stack)->key.caller)
		if (!(rc_stack_frame(stacks, stack)->flags &
		      (RC_FRAME_OWN | RC_FRAME_GLUE | RC_FRAME_INLINED)))
			call = rc_stack_frame(stacks, stack)->function;
	return call;
}

static void draw_route(const struct rc_sink *sink, const struct rc_history *history, uint32_t stack,
		       uint32_t place)
{
	const struct rc_stacks *stacks = &history->profile->stacks;
	const char *call = library_call(stacks, stack, place);
	RC_AUTO_FREE char *text = call ? rc_format("In its call of %s", call) : NULL;

	for (int i = 0; i < CALLERS_LISTED; i++) {
		stack = rc_history_caller(history, stack, place);
		place = rc_stack_at(stacks, stack)->own_site;
		if (!place)
			break;

		RC_AUTO_FREE char *caller = rc_frame_text(rc_place_frame(stacks, place));

		rc_append(&text, "%s from %s", !text ? "Called" : i ? "," : "; called", caller);
	}
	if (text)
		rc_draw_text(sink, RC_FAINT, "%s", text);
}

const char *history_verdict(const struct rc_suspect *suspect)
{
	if (rc_suspect_is_certain(suspect))
		return "Certain";
	/* A lone object that was allocated and never released is most often a singleton. */
	return suspect->objects > (suspect->freed ?: suspect->key.kind == RC_USE_BIRTH)
		       ? "Likely"
		       : "Possible";
}

static void draw_suspect(const struct rc_sink *sink, const struct rc_history *history,
			 const struct rc_suspect *suspect, size_t rank)
{
	uint32_t place = history_suspect_place(history, suspect);
	RC_AUTO_FREE char *where = history_place_text(history, place);
	RC_AUTO_FREE char *times =
		suspect->references > suspect->objects
			? rc_format(" %s times in all", rc_grouped(suspect->references).text)
			: rc_strdup("");

	rc_draw_text(sink, RC_PLAIN, "%zu. %s: %s %s %s%s at %s", rank, history_verdict(suspect),
		     rc_grouped(suspect->objects ?: suspect->possible).text,
		     history->profile->type_list[suspect->key.type]->name,
		     suspect->key.kind == RC_USE_BIRTH ? "made" : "retained", times, where);
	draw_route(sink, history, suspect->key.stack, place);
	if (!suspect->objects)
		rc_draw_text(
			sink, RC_FAINT,
			"Only if the release that it was paired with belongs to another suspect.");
	else if (suspect->freed)
		rc_draw_text(sink, RC_FAINT, "%s other%s gave this reference back.",
			     rc_grouped(suspect->freed).text, rc_plural(suspect->freed));
	else if (suspect->proven && !rc_suspect_is_certain(suspect))
		rc_draw_text(sink, RC_FAINT, "It is certain for %s of them.",
			     rc_grouped(suspect->proven).text);
}

static char *object_finding(const struct rc_history *history)
{
	const struct rc_object *object = rc_timeline_object(history);

	if (!object)
		return rc_strdup("No such object was seen.");
	return rc_format("This %s was retained %s time%s and released %s time%s, and %s.",
			 history->profile->type_list[object->type]->name,
			 rc_grouped(object->retains).text, rc_plural(object->retains),
			 rc_grouped(object->releases).text, rc_plural(object->releases),
			 rc_object_survives(object) ? "is still alive"
			 : object->freed	    ? "was freed"
						    : "does not count as alive");
}

char *rc_history_finding(const struct rc_history *history, const struct rc_survivors *survivors)
{
	const struct rc_suspect *suspect = survivors->suspects;

	if (history->choice.address)
		return object_finding(history);
	if (!history->totals.objects)
		return rc_strdup("No object of those types was seen.");
	if (!survivors->count)
		return rc_strdup("No object of those types was left alive.");
	if (!survivors->suspect_count)
		return rc_format("No line is blamed for the %s object%s left alive.",
				 rc_grouped(survivors->count).text, rc_plural(survivors->count));

	RC_AUTO_FREE char *where =
		history_place_text(history, history_suspect_place(history, suspect));
	const char *verdict = history_verdict(suspect);
	uint64_t count = suspect->objects ?: suspect->possible;

	return rc_format(
		"It is %c%s that %s %s %s %s and never released %s.", tolower(*verdict),
		verdict + 1, where, suspect->key.kind == RC_USE_BIRTH ? "made" : "retained",
		rc_grouped(count).text, history->profile->type_list[suspect->key.type]->name,
		count == 1 ? "it" : "them");
}

void history_draw_suspects(const struct rc_sink *sink, const struct rc_history *history,
			   const struct rc_survivors *survivors)
{
	size_t most = sink->style.top ? (sink->style.top - 1) / ROWS_A_SUSPECT + 1 : SIZE_MAX;
	size_t shown = survivors->suspect_count < most ? survivors->suspect_count : most;

	if (!shown)
		return;
	putc('\n', sink->stream);
	rc_draw_text(sink, RC_STRONG, "Suspects: references never given back, likeliest first");
	for (size_t i = 0; i < shown; i++)
		draw_suspect(sink, history, &survivors->suspects[i], i + 1);
	rc_draw_remainder(sink, survivors->suspect_count, shown);
}
