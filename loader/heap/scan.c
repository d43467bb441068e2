#include "heap/scan.h"

#include <errno.h>
#include <string.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/progress.h"
#include "base/spill.h"
#include "heap/tags.h"
#include "model/graph/outline.h"
#include "stack/native.h"
#include "stack/own_code.h"
#include "target/registers.h"
#include "target/stale_registers.h"

/* In a smaller copy, a step is over before its progress line could be read. */
#define LONG_WORK_BYTES (32 << 20)

/* For the steps that cannot tell how far they have come. */
static void announce(const struct rc_heap_scan *scan, const char *step)
{
	if (scan->context.space->length >= LONG_WORK_BYTES)
		rc_progress("%s", step);
}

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
	if (!scan->runtime_count && !unsupported) {
		RC_AUTO_FREE char *titles = rc_runtime_titles();

		rc_graph_warn(
			graph,
			"there is no %s runtime in process %d (%s), so it has only plain blocks",
			titles, graph->pid, rc_graph_text(graph, graph->process));
	}
	if (scan->runtime_count || !unsupported)
		return NULL;

	struct rc_error *error =
		rc_error_new(0, "`rcprobe history` finds its unbalanced retains",
			     "heap graphs do not support the %s objects of process %d (%s)",
			     unsupported, graph->pid, rc_graph_text(graph, graph->process));

	error->code = ENOTSUP;
	return error;
}

static bool has_objects(const struct rc_heap_scan *scan)
{
	for (size_t i = 0; i < RC_SET_WORDS(scan->context.graph->node_count); i++)
		if (scan->objects[i])
			return true;
	return false;
}

static void read_allocations(struct rc_heap_scan *scan)
{
	struct rc_graph *graph = scan->context.graph;

	rc_heap_find_stacks(scan);
	rc_allocations_read(&scan->allocations, scan->context.space, scan->stacks,
			    scan->stack_count);
	graph->allocator = rc_graph_intern(graph, scan->allocations.name);
	if (scan->allocations.problem)
		rc_graph_warn_of_gap(graph, "%s", scan->allocations.problem);
	scan->exact = !graph->warnings.incomplete_count;
}

static struct rc_error *fill(struct rc_heap_scan *scan)
{
	rc_remove_tags(scan->context.space, rc_arch_tag_bits);
	RC_TRY(open_runtimes(scan));
	announce(scan, "Listing the allocator's blocks");
	read_allocations(scan);
	RC_TRY(rc_heap_find_nodes(scan));
	if (scan->runtime_count && !has_objects(scan))
		rc_graph_warn(
			scan->context.graph,
			"no object was found: all have been freed, unless the process keeps them "
			"in shared memory or mapped files");
	RC_TRY(rc_heap_describe_objects(scan));
	rc_heap_erase_ignored(scan);
	announce(scan, "Counting references");
	RC_TRY(rc_heap_scan_nodes(scan));
	announce(scan, "Finding roots");
	rc_clear_stale_registers(scan->context.space, scan->context.program.binaries,
				 scan->context.program.pid);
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
			     .unwind = rc_unwind_thread,
			     .frames_at = rc_frames_at,
			     .block_type = rc_heap_block_type,
			     .node_at = rc_heap_node_at,
			     .find_targets = rc_heap_find_targets,
			     .add_block = rc_heap_add_block,
			     .node_around = rc_heap_node_around,
			     .claim = rc_heap_claim,
			     .set_words = rc_heap_set_words,
			     .ignore = rc_heap_ignore },
		.pointer_mask = UINT64_MAX,
	};
	struct rc_error *error = fill(&scan);

	rc_graph_finish(graph);
	if (!error) {
		if (rc_has_spilled())
			rc_graph_outline(graph);
		announce(&scan, "Checking what looks leaked");
		rc_heap_find_wakers(&scan);
		rc_heap_spare_doubtful_leaks(&scan);
	}
	for (size_t i = 0; i < scan.runtime_count; i++)
		scan.runtimes[i].ops->close(scan.runtimes[i].reader);
	rc_allocations_destroy(&scan.allocations);
	free(scan.runtimes);
	free(scan.origins);
	free(scan.ignored);
	free(scan.areas);
	rc_index_clear(&scan.block_types);
	free(scan.in_registers);
	free(scan.stacks);
	free(scan.pools);
	free(scan.objects);
	free(scan.settled);
	free(scan.explained);
	free(scan.typed);
	free(scan.doubtful_edges.items);
	rc_index_clear(&scan.size_types);
	rc_address_index_destroy(&scan.index);
	rc_progress_clear();
	return error;
}
