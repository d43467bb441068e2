/* `rcprobe heap` and `rcprobe leaks`. */
#include "heap/heap.h"
#include "cli/heap_answering.h"
#include "session/find.h"

/* Several processes are answered for as one graph, which takes them over. */
static void join(struct rc_graph *graph, struct rc_graph *parts, size_t count)
{
	if (count == 1) {
		rc_graph_destroy(graph);
		*graph = *parts;
		return;
	}
	for (size_t i = 0; i < count; i++) {
		rc_graph_absorb(graph, &parts[i]);
		rc_graph_destroy(&parts[i]);
	}
}

static struct rc_error *take_running(const struct rc_options *options, struct rc_graph *graph)
{
	const struct rc_target_options *target = &options->target;
	struct rc_found found = { 0 };
	struct rc_error *error = rc_find_targets(target, NULL, NULL, &found);
	RC_AUTO_FREE struct rc_graph *parts = rc_calloc(found.count, sizeof(*parts));
	size_t taken = 0;

	if (!error && !found.count)
		error = rc_no_target_error(target, false);
	for (; !error && taken < found.count; taken++) {
		rc_graph_init(&parts[taken], graph->contents);
		error = rc_heap_of_process(found.images[taken],
					   options->engine_options.debug_directory, &parts[taken]);
	}
	while (error && taken)
		rc_graph_destroy(&parts[--taken]);
	join(graph, parts, taken);
	rc_found_destroy(&found);
	return error;
}

static struct rc_error *take_command(const struct rc_answering *answering, struct rc_graph *graph,
				     int *command_status)
{
	const struct rc_target_options *target = &answering->options->target;
	struct rc_heap_command command = {
		.arguments = target->command,
		.exe = target->exe,
		.user = target->user,
		.debug_directory = answering->options->engine_options.debug_directory,
		.stdout_taken = answering->outputs.stdout_taken,
	};
	struct rc_heap_results results = { 0 };
	struct rc_error *error = rc_heap_of_command(&command, graph->contents, &results);

	while (error && results.count)
		rc_graph_destroy(&results.graphs[--results.count]);
	join(graph, results.graphs, results.count);
	free(results.graphs);
	*command_status = results.status;
	return error;
}

static int take_and_answer(struct rc_answering *answering)
{
	const struct rc_options *options = answering->options;
	struct rc_error *error;
	struct rc_graph graph;
	int command_status = 0;

	rc_graph_init(&graph, rc_contents_wanted(options));
	if (options->heap.core)
		error = rc_heap_of_core(options->heap.core, options->engine_options.debug_directory,
					&graph);
	else if (options->target.command)
		error = take_command(answering, &graph, &command_status);
	else
		error = take_running(options, &graph);

	int status = rc_status_of(error, RC_FAILURE) ?: rc_answering_finish(answering, &graph);

	rc_graph_destroy(&graph);
	return command_status ?: status;
}

int rc_run_heap(const struct rc_options *options)
{
	struct rc_answering answering;
	int status = rc_answering_open(&answering, options) ?: take_and_answer(&answering);

	rc_outputs_close(&answering.outputs);
	return status;
}
