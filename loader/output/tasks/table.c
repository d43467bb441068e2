/* Tasks, for people. */
#include <string.h>

#include "output/graph/sections.h"
#include "output/tasks/formats.h"
#include "output/tasks/words.h"

#define DETAIL "    "
#define FRAME "      "
#define BRIEF_DETAIL "                "
#define BRIEF_ROWS 8
#define THREADS_SHOWN 4
#define FRAMES_SHOWN 64

static struct rc_number time_text(double seconds)
{
	struct rc_number number = rc_seconds(seconds);
	unsigned long long minutes = (unsigned long long)(seconds / 60);

	if (minutes >= 48ULL * 60)
		snprintf(number.text, sizeof(number.text), "%llu days", minutes / (24ULL * 60));
	else if (minutes >= 60)
		snprintf(number.text, sizeof(number.text), "%llu h %llu min", minutes / 60,
			 minutes % 60);
	else if (minutes >= 2)
		snprintf(number.text, sizeof(number.text), "%llu min %llu s", minutes,
			 (unsigned long long)seconds % 60);
	return number;
}

/* Null if it neither waits nor is held. */
static char *wait_text(const struct rc_heap_analysis *analysis, const struct rc_task_row *row)
{
	RC_AUTO_FREE char *wait = rc_task_wait_text(analysis->graph, row->example);
	RC_AUTO_FREE char *holder = rc_task_holder_text(analysis, row->example);
	struct rc_number least = time_text(row->least_left);
	struct rc_number most = time_text(row->most_left);
	char *text = NULL;

	if (wait)
		rc_append(&text, "waits for %s %s",
			  row->example->wait == RC_WAIT_EXECUTOR ? "the" : "a", wait);
	if (row->timed && strcmp(least.text, most.text) != 0)
		rc_append(&text, ", with %s to %s left", least.text, most.text);
	else if (row->timed)
		rc_append(&text, ", with %s left", least.text);
	if (holder)
		rc_append(&text, "%sheld by %s", wait ? " " : "", holder);
	return text;
}

static bool is_same_place(const struct rc_task_frame *left, const struct rc_task_frame *right)
{
	return left->function == right->function && left->file == right->file &&
	       left->line == right->line;
}

static void write_stack(const struct rc_sink *sink, const struct rc_graph *graph, const char *lead,
			uint32_t stack)
{
	const struct rc_tasks *tasks = &graph->tasks;
	size_t left = 0;

	for (size_t lines = 0; stack && (!sink->style.top || lines < FRAMES_SHOWN); lines++) {
		const struct rc_task_frame *frame = rc_task_frame(tasks, stack);
		RC_AUTO_FREE char *text = rc_task_frame_text(graph, stack);
		uint64_t times = 0;

		for (; stack && is_same_place(rc_task_frame(tasks, stack), frame); times++)
			stack = rc_task_frame(tasks, stack)->caller;
		if (times > 1)
			rc_append(&text, " (%s times)", rc_grouped(times).text);
		heap_item(sink, frame->own ? RC_PLAIN : RC_FAINT, lead, "%s", text);
	}
	for (; stack; stack = rc_task_frame(tasks, stack)->caller)
		left++;
	if (left)
		heap_item(sink, RC_FAINT, lead, "and %s more frames; --top all shows them",
			  rc_grouped(left).text);
}

static void write_threads(const struct rc_sink *sink, const struct rc_task_summary *summary,
			  uint32_t row)
{
	const struct rc_tasks *tasks = &summary->graph->tasks;
	size_t count = 0;

	for (uint32_t i = 0; i < tasks->thread_count; i++) {
		const struct rc_task_thread *thread = &tasks->threads[i];

		if (summary->row_of[thread->task] != row ||
		    (count++ >= THREADS_SHOWN && sink->style.top))
			continue;
		heap_item(sink, RC_PLAIN, DETAIL, "%s thread %u%s%s%s%s",
			  thread->blocked ? "blocks" : "runs on", thread->id,
			  thread->name ? " (" : "", rc_graph_text(summary->graph, thread->name),
			  thread->name ? ")" : "", thread->pool ? " of the pool" : "");
	}
	if (count > THREADS_SHOWN && sink->style.top)
		heap_item(sink, RC_FAINT, DETAIL, "and %s more threads",
			  rc_grouped(count - THREADS_SHOWN).text);
}

static void write_contents(const struct rc_sink *sink, const char *lead, const char *verb,
			   const struct rc_contents *contents)
{
	RC_AUTO_FREE char *text = rc_contents_text(contents);

	heap_item(sink, RC_FAINT, lead, "%s%s", verb, text);
}

static void write_row(const struct rc_sink *sink, const struct rc_heap_analysis *analysis,
		      const struct rc_task_row *row)
{
	RC_AUTO_FREE char *state = rc_task_state_text(analysis->graph, row->example);
	RC_AUTO_FREE char *wait = wait_text(analysis, row);

	if (row->contents.bytes)
		rc_append(&state, ", %s", rc_bytes_text(row->contents.bytes).text);
	putc('\n', sink->stream);
	rc_draw_text(sink, RC_STRONG, "%s x %s (%s)", rc_grouped(row->count).text,
		     rc_task_function(analysis->graph, row->example), state);
	if (wait)
		heap_item(sink, RC_PLAIN, DETAIL, "%s", wait);
	if (row->example->state == RC_TASK_RUNNING)
		write_threads(sink, &analysis->tasks, row - analysis->tasks.rows);
	if (row->contents.type_count &&
	    rc_is_own_class(analysis->graph, row->contents.types->row->type))
		write_contents(sink, DETAIL, "holds ", &row->contents);
	write_stack(sink, analysis->graph, FRAME, row->example->stack);
}

/* The running ones come first, as they are few and may be why the others wait. */
static void write_rows(const struct rc_sink *sink, const struct rc_heap_analysis *analysis)
{
	const struct rc_task_summary *summary = &analysis->tasks;
	size_t shown = rc_rows_shown(sink, summary->row_count);
	size_t left = shown;

	for (int running = 1; running >= 0; running--)
		for (uint32_t i = 0; left && i < summary->row_count; i++) {
			if ((summary->rows[i].example->state == RC_TASK_RUNNING) != running)
				continue;
			write_row(sink, analysis, &summary->rows[i]);
			left--;
		}
	if (shown < summary->row_count)
		putc('\n', sink->stream);
	rc_draw_remainder(sink, summary->row_count, shown);
}

static void write_findings(const struct rc_sink *sink, const struct rc_task_summary *summary)
{
	size_t of_kind[RC_TASK_FINDING_KINDS] = { 0 };
	size_t shown = 0;

	if (summary->finding_count)
		heap_heading(sink, "Findings");
	for (uint32_t i = 0; i < summary->finding_count; i++) {
		if (sink->style.top && of_kind[summary->findings[i].kind]++ >= sink->style.top)
			continue;

		RC_AUTO_FREE char *text = rc_task_finding_text(summary, &summary->findings[i]);

		heap_item(sink, RC_PLAIN, "- ", "%s", text);
		shown++;
	}
	rc_draw_remainder(sink, summary->finding_count, shown);
}

static void write_totals(const struct rc_sink *sink, const struct rc_task_summary *summary)
{
	RC_AUTO_FREE char *text =
		rc_format("%s task%s", rc_grouped(summary->total).text, rc_plural(summary->total));
	const char *joint = ": ";

	for (int state = 0; state < RC_TASK_STATES; state++) {
		if (!summary->by_state[state])
			continue;
		rc_append(&text, "%s%s %s", joint, rc_grouped(summary->by_state[state]).text,
			  rc_task_state_names[state]);
		joint = ", ";
	}
	rc_draw_text(sink, RC_PLAIN, "%s", text);
	if (summary->idle_helpers)
		rc_draw_text(sink, RC_FAINT, "%s cancelled sleep%s, %s, kept until the deadline",
			     rc_grouped(summary->idle_helpers).text,
			     rc_plural(summary->idle_helpers),
			     rc_bytes_text(summary->idle_helper_bytes).text);
}

void rc_write_tasks_table(const struct rc_sink *sink, const struct rc_heap_analysis *analysis)
{
	const struct rc_graph *graph = analysis->graph;
	RC_AUTO_FREE char *names = heap_process_names(graph);

	if (graph->pause > 0)
		rc_append(&names, ", paused for %s", rc_seconds(graph->pause).text);
	rc_draw_text(sink, RC_STRONG, "%s", names);
	write_totals(sink, &analysis->tasks);
	rc_draw_warnings(sink, &graph->warnings);
	write_rows(sink, analysis);
	if (analysis->query->task_tree && analysis->tasks.total)
		rc_write_task_tree(sink, analysis);
	write_findings(sink, &analysis->tasks);
}

static void write_abandoned(const struct rc_sink *sink, const struct rc_heap_analysis *analysis)
{
	const struct rc_task_summary *summary = &analysis->tasks;
	size_t rows = 0;
	size_t shown = 0;

	if (summary->abandoned || summary->suppressed)
		putc('\n', sink->stream);
	if (summary->abandoned)
		rc_draw_text(sink, RC_STRONG, "%s abandoned task%s, which nothing can resume",
			     rc_grouped(summary->abandoned).text, rc_plural(summary->abandoned));
	if (summary->suppressed)
		rc_draw_text(sink, RC_FAINT, "Suppressed: %s abandoned task%s.",
			     rc_grouped(summary->suppressed).text, rc_plural(summary->suppressed));
	for (uint32_t i = 0; analysis->query->leaks && i < summary->row_count; i++) {
		const struct rc_task_row *row = &summary->rows[i];

		if (!(row->example->flags & RC_TASK_ABANDONED) || row->suppressed ||
		    (rows++ >= sink->style.top && sink->style.top))
			continue;
		write_row(sink, analysis, row);
		shown++;
	}
	rc_draw_remainder(sink, rows, shown);
}

static void write_brief_row(const struct rc_sink *sink, const struct rc_heap_analysis *analysis,
			    const struct rc_task_row *row)
{
	const struct rc_graph *graph = analysis->graph;
	RC_AUTO_FREE char *lead =
		rc_format("%7s %6s  ", rc_bytes_text(row->contents.bytes).text,
			  rc_share_text(row->contents.bytes, analysis->bytes).text);
	RC_AUTO_FREE char *head =
		rc_task_frame_text(graph, rc_task_stack_head(&graph->tasks, row->example->stack));
	RC_AUTO_FREE char *callers =
		rc_task_callers_text(graph, row->example->stack, "called from ");
	RC_AUTO_FREE char *state = rc_task_state_text(graph, row->example);
	RC_AUTO_FREE char *wait = wait_text(analysis, row);

	if (strcmp(state, rc_task_state_names[RC_TASK_SUSPENDED]) != 0)
		rc_append(&head, " (%s)", state);
	heap_item(sink, RC_PLAIN, lead, "%s x %s", rc_grouped(row->count).text, head);
	if (*callers)
		heap_item(sink, RC_FAINT, BRIEF_DETAIL, "%s", callers);
	if (wait)
		heap_item(sink, RC_FAINT, BRIEF_DETAIL, "%s", wait);
	if (rc_contents_nodes(&row->contents) > row->count)
		write_contents(sink, BRIEF_DETAIL, "", &row->contents);
	if (row->shared.objects)
		write_contents(sink, BRIEF_DETAIL, "shared with other holders: ", &row->shared);
}

static bool is_in_section(const struct rc_heap_analysis *analysis, const struct rc_task_row *row,
			  enum rc_task_state state)
{
	return row->example->state == state &&
	       !(analysis->query->leaks && row->example->flags & RC_TASK_ABANDONED);
}

static void write_section(const struct rc_sink *sink, const struct rc_heap_analysis *analysis,
			  enum rc_task_state state, const char *heading)
{
	const struct rc_task_summary *summary = &analysis->tasks;
	size_t count = 0;

	for (uint32_t i = 0; i < summary->row_count; i++)
		count += is_in_section(analysis, &summary->rows[i], state);

	size_t shown = heap_shown(sink, count, BRIEF_ROWS);
	const struct rc_task_row *row = summary->rows;

	if (shown)
		heap_heading(sink, heading);
	for (size_t left = shown; left; row++) {
		if (!is_in_section(analysis, row, state))
			continue;
		write_brief_row(sink, analysis, row);
		left--;
	}
	rc_draw_remainder(sink, count, shown);
}

void rc_write_task_sections(const struct rc_sink *sink, const struct rc_heap_analysis *analysis)
{
	write_abandoned(sink, analysis);
	write_section(sink, analysis, RC_TASK_SUSPENDED, "Suspended tasks");
	write_section(sink, analysis, RC_TASK_READY, "Tasks that are ready to run");
	write_section(sink, analysis, RC_TASK_FINISHED, "Finished tasks");
}

void rc_write_task_growth_table(const struct rc_sink *sink, const struct rc_growth *growth)
{
	size_t shown = heap_shown(sink, growth->task_count, SIZE_MAX);

	if (shown)
		heap_heading(sink, "Tasks");
	for (size_t i = 0; i < shown; i++) {
		const struct rc_task_change *change = &growth->tasks[i];
		const struct rc_heap_analysis *side =
			change->after ? growth->after : growth->before;
		const struct rc_task_row *row = change->after ?: change->before;
		RC_AUTO_FREE char *lead =
			rc_format("%10s %8s  ", rc_signed(change->count, rc_grouped).text,
				  rc_signed(change->bytes, rc_bytes_text).text);
		RC_AUTO_FREE char *indent = rc_format("%*s", (int)strlen(lead) + 2, "");
		RC_AUTO_FREE char *state = rc_task_state_text(side->graph, row->example);
		RC_AUTO_FREE char *wait = wait_text(side, row);

		heap_item(sink, RC_PLAIN, lead, "%s (%s)%s%s",
			  rc_task_function(side->graph, row->example), state, wait ? " " : "",
			  wait ?: "");
		if (change->count > 0)
			write_stack(sink, side->graph, indent, row->example->stack);
	}
	rc_draw_remainder(sink, growth->task_count, shown);
}
