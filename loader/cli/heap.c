/* `rcprobe heap` and `rcprobe leaks`. */
#include <errno.h>

#include "base/alloc.h"
#include "cli/heap_answering.h"
#include "heap/heap.h"
#include "session/exit_heaps.h"
#include "session/find.h"
#include "target/process.h"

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

struct taking {
	const char *debug_directory;
	enum rc_graph_contents contents;
	struct rc_graph *parts;
	size_t count;
};

static struct rc_error *take_one(struct taking *taking, struct rc_image *image)
{
	struct rc_graph part;

	rc_graph_init(&part, taking->contents);

	struct rc_error *error = rc_heap_of_process(image, taking->debug_directory, &part);

	if (error)
		rc_graph_destroy(&part);
	else
		RC_PUSH(taking->parts, taking->count, part);
	return error;
}

static bool is_taken(const struct taking *taking, pid_t pid)
{
	for (size_t i = 0; i < taking->count; i++)
		if ((pid_t)taking->parts[i].pid == pid)
			return true;
	return false;
}

static void take_workers(struct taking *taking, pid_t pid)
{
	RC_AUTO_FREE pid_t *workers = NULL;

	for (size_t i = 0, count = rc_process_workers(pid, &workers); i < count; i++) {
		struct rc_image *image = NULL;

		if (is_taken(taking, workers[i]))
			continue;

		struct rc_error *error =
			rc_image_open(workers[i], &image) ?: take_one(taking, image);

		/* A worker may end at any time. */
		if (error && error->code != ESRCH && (!image || rc_image_alive(image)))
			rc_graph_warn_of_gap(taking->parts, "worker %d is left out: %s", workers[i],
					     error->message);
		rc_error_free(error);
		rc_image_close(image);
	}
}

static struct rc_error *take_running(const struct rc_options *options, struct rc_graph *graph)
{
	const struct rc_target_options *target = &options->target;
	struct taking taking = { .debug_directory = options->engine_options.debug_directory,
				 .contents = graph->contents };
	struct rc_found found = { 0 };
	struct rc_error *error = rc_find_targets(target, NULL, NULL, &found);

	if (!error && !found.count)
		error = rc_no_target_error(target, false);
	for (size_t i = 0; !error && i < found.count; i++)
		error = take_one(&taking, found.images[i]);
	for (size_t i = 0; !error && !target->exe && !target->no_follow && i < found.count; i++)
		take_workers(&taking, found.images[i]->pid);
	while (error && taking.count)
		rc_graph_destroy(&taking.parts[--taking.count]);
	join(graph, taking.parts, taking.count);
	free(taking.parts);
	rc_found_destroy(&found);
	return error;
}

static struct rc_error *take_command(const struct rc_answering *answering, struct rc_graph *graph,
				     int *command_status)
{
	const struct rc_options *options = answering->options;
	struct rc_target_options target = options->target;
	struct rc_heap_results results;

	target.stdout_taken = answering->outputs.stdout_taken;

	struct rc_error *error = rc_heap_of_command(
		&target, options->engine_options.debug_directory, graph->contents, &results);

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
