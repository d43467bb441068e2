/* The findings of heaps. */
#include "output/findings.h"

#include <string.h>

#include "model/graph/births.h"
#include "model/graph/diagnosis.h"
#include "model/sites.h"
#include "output/graph/words.h"
#include "output/short_names.h"
#include "output/tasks/words.h"

#define ARROW " -> "
/* Of a longer path, the first steps and as many of the last. */
#define END_STEPS 2

/* Takes over the text. */
static char *brief(char *path)
{
	RC_AUTO_FREE const char **arrows = NULL;
	size_t count = 0;

	for (const char *at = path; *at; at += rc_word_length(at)) {
		if (!strncmp(at, ARROW, strlen(ARROW)))
			RC_PUSH(arrows, count, at);
		at += *at == ' ';
	}
	if (count <= 2 * END_STEPS)
		return path;

	char *text = rc_format("%.*s" ARROW "...%s", (int)(arrows[END_STEPS - 1] - path), path,
			       arrows[count - END_STEPS]);

	free(path);
	return text;
}

static char *path_to(const struct rc_heap_analysis *analysis, uint32_t node)
{
	struct rc_path path = rc_path_to(&analysis->census, &analysis->reach, node);

	return brief(rc_path_text(&analysis->reach, &path));
}

struct leak {
	bool fails; /* it ends `leaks` with status 3 */
	uint64_t bytes;
	char *text;
	uint32_t example;
};

/* Takes over the text. A library's few lost blocks must not hide what fails the run. */
static void keep_worse(struct leak *worst, struct leak leak, bool failing_first)
{
	bool worse = failing_first && leak.fails != worst->fails ? leak.fails
								 : leak.bytes > worst->bytes;

	worse |= !worst->text;
	free(worse ? worst->text : leak.text);
	*worst = worse ? leak : *worst;
}

/* Its text is null if nothing is leaked. */
static struct leak worst_leak(const struct rc_heap_analysis *analysis, bool failing_first)
{
	const struct rc_leaks *leaks = &analysis->leaks;
	const struct rc_task_summary *tasks = &analysis->tasks;
	struct leak worst = { 0 };

	for (const struct rc_leak *it = leaks->items; it < leaks->items + leaks->count; it++) {
		if (it->suppressed)
			continue;

		RC_AUTO_FREE char *ring = brief(rc_ring_text(analysis->graph, &it->ring));
		char *text = rc_format("%s %scycle%s of %s", rc_grouped(it->count).text,
				       it->certain ? "" : "probable ", rc_plural(it->count), ring);

		keep_worse(&worst, (struct leak){ true, it->contents.bytes, text, it->ring.start },
			   failing_first);
		break;
	}
	for (const struct rc_lost *it = leaks->lost; it < leaks->lost + leaks->lost_count; it++) {
		RC_AUTO_FREE char *what = rc_lost_text(it);
		bool block = rc_row_is_block(it->row);

		if (!it->suppressed)
			keep_worse(&worst,
				   (struct leak){ !block, it->contents.bytes,
						  rc_format("%s, never %s", what,
							    block ? "freed" : "released"),
						  it->example },
				   failing_first);
	}
	for (const struct rc_task_row *it = tasks->rows; it < tasks->rows + tasks->row_count; it++)
		if (it->example->flags & RC_TASK_ABANDONED && !it->suppressed)
			keep_worse(
				&worst,
				(struct leak){
					true, it->contents.bytes,
					rc_format("%s abandoned task%s in %s",
						  rc_grouped(it->count).text, rc_plural(it->count),
						  rc_task_function(analysis->graph, it->example)),
					RC_NONE },
				failing_first);
	return worst;
}

static void append_birth(char **text, const struct rc_graph *graph, uint32_t node)
{
	uint32_t stack = node == RC_NONE ? 0 : rc_birth_of(graph, node);

	if (!stack)
		return;

	const struct rc_birth_frame *frame =
		rc_birth_frame(graph, rc_birth_frame(graph, stack)->own_frame ?: stack);
	RC_AUTO_FREE char *place =
		rc_frame_text(&(struct rc_frame){ .function = rc_graph_text(graph, frame->function),
						  .file = rc_graph_text(graph, frame->file),
						  .line = frame->line });

	rc_append(text, ", allocated at %s", place);
}

static char *leaks_finding(const struct rc_heap_analysis *analysis)
{
	struct leak worst = worst_leak(analysis, true);
	RC_AUTO_FREE char *what = worst.text;

	if (!what)
		return rc_format("No leaks were found%s.",
				 rc_leaked_bytes(analysis, true)
					 ? ", but for those that are suppressed"
					 : "");

	char *text = rc_format("%s is leaked, %s of it by %s",
			       rc_bytes_text(rc_leaked_bytes(analysis, false)).text,
			       worst.bytes == rc_leaked_bytes(analysis, false)
				       ? "all"
				       : rc_bytes_text(worst.bytes).text,
			       what);

	append_birth(&text, analysis->graph, worst.example);
	rc_append(&text, ".");
	return text;
}

static char *census_finding(const struct rc_heap_analysis *analysis)
{
	const struct rc_holder *holder = analysis->holders.count ? analysis->holders.items : NULL;
	struct rc_diagnosis diagnosis = rc_diagnose(analysis, NULL);
	struct leak worst = worst_leak(analysis, false);
	RC_AUTO_FREE char *leak = worst.text;
	struct rc_number live = rc_bytes_text(analysis->bytes);

	if (diagnosis.cause_count && diagnosis.causes[0] == RC_CAUSE_FRAGMENTATION)
		return rc_format(
			"The allocator keeps %s that the program has freed, beside %s that is live.",
			rc_bytes_text(analysis->graph->memory.free).text, live.text);
	if (leak && (!holder || worst.bytes > holder->contents.bytes))
		return rc_format("The largest part of the heap, %s of %s, is leaked by %s.",
				 rc_bytes_text(worst.bytes).text, live.text, leak);
	if (!holder)
		return rc_strdup("Nothing in the heap is in use.");

	RC_AUTO_FREE char *path = brief(rc_holder_text(&analysis->reach, holder));
	char *text = rc_format("The largest part of the heap, %s of %s, is held by %s",
			       rc_bytes_text(holder->contents.bytes).text, live.text, path);

	if (leak)
		rc_append(&text, "; %s is leaked",
			  rc_bytes_text(rc_leaked_bytes(analysis, false)).text);
	rc_append(&text, ".");
	return text;
}

static char *why_finding(const struct rc_heap_analysis *analysis)
{
	const struct rc_routes *routes = &analysis->why;
	uint64_t all = 0;

	if (!routes->count)
		return rc_format("Nothing alive matches %s.", analysis->query->why);
	for (uint32_t i = 0; i < routes->count; i++)
		all += routes->items[i].count;

	RC_AUTO_FREE char *path = path_to(analysis, routes->items->nearest);

	if (all == 1)
		return rc_format("%s is held by %s.", analysis->query->why, path);
	return rc_format("Of the %s that match %s, %s %s held by %s.", rc_grouped(all).text,
			 analysis->query->why,
			 routes->count > 1 ? rc_grouped(routes->items->count).text : "all",
			 routes->items->count > 1 ? "are" : "is", path);
}

static char *tasks_finding(const struct rc_task_summary *tasks)
{
	const struct rc_task_row *most = tasks->rows;

	if (tasks->finding_count)
		return rc_task_finding_text(tasks, tasks->findings);
	if (!tasks->row_count)
		return rc_strdup("No task was found.");
	for (uint32_t i = 1; i < tasks->row_count; i++)
		most = tasks->rows[i].count > most->count ? &tasks->rows[i] : most;

	RC_AUTO_FREE char *place = rc_task_frame_text(
		tasks->graph, rc_task_stack_head(&tasks->graph->tasks, most->example->stack));

	return rc_format("No task is known to be stuck; the largest group, %s of %s, is %s in %s.",
			 rc_grouped(most->count).text, rc_grouped(tasks->total).text,
			 rc_task_state_names[most->example->state], place);
}

char *rc_heap_finding(const struct rc_heap_analysis *analysis)
{
	if (analysis->query->tasks)
		return tasks_finding(&analysis->tasks);
	if (analysis->query->why)
		return why_finding(analysis);
	return analysis->query->leaks ? leaks_finding(analysis) : census_finding(analysis);
}

char *rc_growth_finding(const struct rc_growth *growth)
{
	const struct rc_heap_analysis *before = growth->before;
	const struct rc_heap_analysis *after = growth->after;
	struct rc_diagnosis diagnosis = rc_diagnose(after, before);
	int64_t gain = (int64_t)(growth->has_blocks ? after->bytes - before->bytes
						    : after->objects.bytes - before->objects.bytes);
	char *text = gain ? rc_format("The live heap %s by %s", gain > 0 ? "grew" : "shrank",
				      rc_bytes_text(llabs(gain)).text)
			  : rc_strdup("The live heap has the same size");

	if (diagnosis.cause_count && diagnosis.causes[0] == RC_CAUSE_FRAGMENTATION) {
		rc_append(&text, ", and the allocator keeps %s more that the program has freed",
			  rc_bytes_text(diagnosis.bytes[RC_CAUSE_FRAGMENTATION]).text);
	} else if (growth->route_count) {
		RC_AUTO_FREE char *path = path_to(after, growth->routes->nearest);

		rc_append(&text, "; the largest gain, %s, is in %s",
			  rc_bytes_text(llabs(growth->routes->bytes)).text, path);
	}
	rc_append(&text, ".");
	return text;
}
