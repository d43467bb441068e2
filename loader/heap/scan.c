#include "heap/scan.h"

#include <errno.h>
#include <string.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/progress.h"
#include "stack/own_code.h"

#define NODES_PER_DRAW 16384

static bool is_present(const struct rc_runtime_ops *runtime, const struct rc_space *space)
{
	for (size_t i = 0; i < space->module_count; i++)
		if (runtime->detect(space->modules[i]))
			return true;
	return false;
}

static void open_runtime(struct rc_heap_scan *scan, const struct rc_heap_ops *ops)
{
	for (size_t i = 0; i < scan->runtime_count; i++)
		if (scan->runtimes[i].ops == ops)
			return;
	RC_PUSH(scan->runtimes, scan->runtime_count,
		(struct rc_runtime_reader){ ops, ops->open(&scan->context) });
}

static struct rc_error *open_runtimes(struct rc_heap_scan *scan)
{
	struct rc_graph *graph = scan->context.graph;
	RC_AUTO_FREE char *unsupported = NULL;

	for (size_t i = 0; i < rc_runtime_count; i++) {
		const struct rc_runtime_ops *runtime = rc_runtimes[i];

		if (!is_present(runtime, scan->context.space))
			continue;
		if (!runtime->heap) {
			rc_append(&unsupported, "%s%s", unsupported ? " and " : "", runtime->title);
			continue;
		}
		scan->pointer_mask &= runtime->layout.pointer_mask;
		for (const struct rc_heap_ops *ops = runtime->heap; ops; ops = ops->companion)
			open_runtime(scan, ops);
	}
	if (scan->runtime_count && unsupported)
		rc_graph_warn_of_gap(graph,
				     "%s objects are left out: heap graphs do not support them",
				     unsupported);
	if (scan->runtime_count)
		return NULL;
	if (unsupported) {
		struct rc_error *error =
			rc_error_new(0, "`rcprobe history` finds its unbalanced retains",
				     "heap graphs do not support the %s objects of process %d (%s)",
				     unsupported, graph->pid, rc_graph_text(graph, graph->process));

		error->code = ENOTSUP;
		return error;
	}

	RC_AUTO_FREE char *titles = rc_runtime_titles();

	return rc_error_new(0, "check that it is the process that you mean",
			    "there is no %s runtime in process %d (%s)", titles, graph->pid,
			    rc_graph_text(graph, graph->process));
}

static struct rc_error *describe_objects(struct rc_heap_scan *scan)
{
	struct rc_graph *graph = scan->context.graph;
	struct rc_progress_step progress = rc_progress_start("Reading objects", graph->node_count);

	for (uint32_t node = 0; node < graph->node_count; node++) {
		const struct rc_runtime_reader *runtime =
			&scan->runtimes[scan->origins[node].runtime];

		if (graph->edge_count + graph->nodes[node].size / 8 > RC_GRAPH_LIMIT)
			return rc_error_new(0, NULL, "a graph holds at most 4 billion references");
		runtime->ops->describe(runtime->reader, node, rc_heap_block_of(scan, node));
		if (node % NODES_PER_DRAW == 0)
			rc_progress_show(&progress, node);
	}
	return NULL;
}

static struct rc_error *fill(struct rc_heap_scan *scan)
{
	RC_TRY(open_runtimes(scan));
	RC_TRY(rc_heap_find_objects(scan));
	if (!scan->context.graph->node_count)
		rc_graph_warn(
			scan->context.graph,
			"no object was found: all have been freed, unless the process keeps them "
			"in shared memory or mapped files");
	RC_TRY(describe_objects(scan));
	for (size_t i = 0; i < scan->runtime_count; i++)
		if (scan->runtimes[i].ops->finish)
			scan->runtimes[i].ops->finish(scan->runtimes[i].reader);
	rc_heap_label_roots(scan);
	rc_heap_filter_guesses(scan);
	return NULL;
}

struct rc_error *rc_heap_scan_space(struct rc_space *space, pid_t pid, struct rc_binaries *binaries,
				    struct rc_graph *graph)
{
	struct rc_heap_scan scan = {
		.context = { space,
			     graph,
			     { pid, space->modules, space->module_count, binaries, NULL },
			     .owner_of = rc_owner_of_code,
			     .block_type = rc_heap_block_type,
			     .node_at = rc_heap_node_at,
			     .node_around = rc_heap_node_at,
			     .claim = rc_heap_claim,
			     .set_words = rc_heap_set_words,
			     .ignore = rc_heap_ignore },
		.pointer_mask = UINT64_MAX,
	};
	struct rc_error *error = fill(&scan);

	rc_graph_finish(graph);
	rc_heap_pin_objects_in_registers(&scan);
	for (size_t i = 0; i < scan.runtime_count; i++)
		scan.runtimes[i].ops->close(scan.runtimes[i].reader);
	rc_allocations_destroy(&scan.allocations);
	free(scan.runtimes);
	free(scan.origins);
	free(scan.ignored);
	rc_index_clear(&scan.block_types);
	free(scan.in_registers);
	free(scan.starts);
	free(scan.ranks);
	rc_progress_clear();
	return error;
}
