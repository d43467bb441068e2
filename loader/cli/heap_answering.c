#include "cli/heap_answering.h"

#include "base/text.h"
#include "cli/values.h"
#include "output/graph/formats.h"
#include "record/graph.h"

/* Such an output has each object with its fields. */
static bool lists_objects(const struct rc_options *options, enum rc_export kind)
{
	return kind == RC_EXPORT_RECORDING || kind == RC_EXPORT_TEXT || kind == RC_EXPORT_HPROF ||
	       ((kind == RC_EXPORT_JSON || kind == RC_EXPORT_DOT) && options->heap.all_objects);
}

enum rc_graph_contents rc_contents_wanted(const struct rc_options *options)
{
	const struct rc_heap_options *heap = &options->heap;

	for (size_t kind = 0; !heap->no_values && kind < RC_EXPORT_KINDS; kind++)
		if (options->exports[kind] && lists_objects(options, kind))
			return heap->values ? RC_CONTENTS_ALL : RC_CONTENTS_FIELDS;
	return heap->values ? RC_CONTENTS_KEYS : RC_CONTENTS_NONE;
}

struct rc_error *rc_answering_ask(const struct rc_options *options, struct rc_questions *questions)
{
	static const char *const orders[] = {
		[RC_MOST_BYTES] = "bytes",
		[RC_MOST_RETAINED] = "retained",
		[RC_MOST_OBJECTS] = "count",
		[RC_IN_NAME_ORDER] = "name",
		"objects", /* the column's heading */
	};
	const struct rc_heap_options *heap = &options->heap;
	int order = rc_find_word(options->sort ?: "bytes", orders, RC_LENGTH(orders));

	*questions = (struct rc_questions){
		.leaks = heap->leaks || options->command->uses == RC_FOR_LEAKS,
		.all_objects = heap->all_objects,
		.by_module = options->view.grouping == RC_BY_MODULE,
		.order = order > RC_IN_NAME_ORDER ? RC_MOST_OBJECTS : order,
		.why = heap->why,
		.types = options->view.type_globs,
		.type_count = options->view.type_glob_count,
		.suppressions = heap->suppressions,
		.suppression_count = heap->suppression_count,
	};
	if (order < 0)
		return rc_error_new(0, "choose from: bytes, retained, count, name",
				    "cannot use '%s' for --sort", options->sort);
	if (options->view.grouping == RC_BY_SITE)
		return rc_error_new(0, "choose from: type, module", "a heap has no sites");
	if (heap->values && heap->no_values)
		return rc_error_new(0, "give one of them", "--values cannot go with --no-values");
	if (heap->why && heap->leaks)
		return rc_error_new(0, "ask one at a time", "--why cannot go with --leaks");
	if (heap->all_objects && !options->exports[RC_EXPORT_JSON] &&
	    !options->exports[RC_EXPORT_DOT])
		return rc_error_new(0, "to read the objects, use --text -",
				    "--objects needs --json or --dot");
	return NULL;
}

int rc_answering_open(struct rc_answering *answering, const struct rc_options *options)
{
	*answering = (struct rc_answering){ .options = options };

	int status = rc_status_of(rc_answering_ask(options, &answering->questions), RC_USAGE)
			     ?: rc_outputs_open(&answering->outputs, options);

	/* Any output can show a path, with its keys. */
	for (size_t kind = 0; kind < RC_EXPORT_KINDS; kind++)
		answering->outputs.items[kind].destination.secret =
			options->heap.values || kind == RC_EXPORT_RECORDING ||
			(lists_objects(options, kind) && !options->heap.no_values);
	return status;
}

static int check_budgets(const struct rc_heap_options *options, const struct rc_answers *answers)
{
	int status = RC_SUCCESS;

	for (size_t i = 0; i < options->budget_count; i++) {
		const struct rc_live_budget *budget = &options->budgets[i];
		uint64_t alive;

		if (rc_status_of(rc_answers_count(answers, budget->glob, &alive), RC_USAGE))
			return RC_USAGE;
		if (alive <= budget->most)
			continue;
		rc_log("rcprobe: over budget: %s of %s alive, and at most %s may be",
		       rc_grouped(alive).text, budget->glob, rc_grouped(budget->most).text);
		status = RC_FINDING;
	}
	return status;
}

static int check_leaks(const struct rc_answers *answers)
{
	if (!rc_leak_totals(answers, false).cycles)
		return RC_SUCCESS;
	if (answers->questions->type_count)
		rc_log("rcprobe: notice: --type does not choose among cycles; --suppress accepts those of a type");
	return RC_FINDING;
}

/* A snapshot cannot be taken again, so its exports are written even if a question was wrong. */
static void write_outputs(struct rc_outputs *outputs, const struct rc_answers *answers, bool table)
{
	rc_heap_writer *const writers[RC_EXPORT_KINDS] = {
		[RC_EXPORT_CSV] = rc_write_heap_csv,
		[RC_EXPORT_JSON] = rc_write_heap_json,
		[RC_EXPORT_DOT] = rc_write_heap_dot,
		[RC_EXPORT_TEXT] = rc_write_heap_text,
		[RC_EXPORT_HPROF] = rc_write_heap_hprof,
		[RC_EXPORT_TABLE] = table ? rc_write_heap_table : NULL,
	};
	struct rc_sink *recording = rc_outputs_sink(outputs, RC_EXPORT_RECORDING);

	if (recording)
		rc_graph_record(recording->stream, answers->graph);
	RC_OUTPUTS_WRITE(outputs, writers, answers);
	rc_outputs_commit(outputs);
}

int rc_answering_finish(struct rc_answering *answering, const struct rc_graph *graph)
{
	struct rc_answers answers;

	rc_answers_build(&answers, graph, &answering->questions);

	int status = rc_status_of(rc_answers_explain(&answers), RC_USAGE);

	write_outputs(&answering->outputs, &answers, !status);
	if (!status)
		status = check_budgets(&answering->options->heap, &answers);
	if (!status && answering->questions.leaks)
		status = check_leaks(&answers);
	rc_answers_destroy(&answers);
	if (answering->outputs.failed)
		return RC_FAILURE;
	return rc_status_of_answer(answering->options, status, graph->gap_count);
}
