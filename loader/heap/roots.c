#include "base/alloc.h"
#include "base/text.h"
#include "heap/scan.h"
#include "model/graph/reach.h"
#include "target/registers.h"

/* A coroutine's stack is a block in a heap, whose end is not known. */
#define MAX_STACK (64ULL << 20)

static void label_variable(struct rc_heap_scan *scan, uint64_t slot, uint32_t node, void *module)
{
	const struct rc_heap_ops *ops = scan->runtimes[scan->origins[node].runtime].ops;
	RC_AUTO_FREE char *name = rc_name_at(&scan->context.program, module, slot);
	const char *member = ops->static_name ? ops->static_name(name) : NULL;

	rc_graph_add_root(scan->context.graph,
			  (struct rc_root){ node,
					    rc_graph_intern(scan->context.graph, member ?: name),
					    member ? RC_ROOT_STATIC : RC_ROOT_GLOBAL });
}

static void label_stack(struct rc_heap_scan *scan, uint64_t slot RC_UNUSED, uint32_t node,
			void *context)
{
	const rc_text_id *name = context;

	rc_graph_add_root(scan->context.graph, (struct rc_root){ node, *name, RC_ROOT_STACK });
}

static void label_thread(struct rc_heap_scan *scan, const struct rc_thread_state *thread)
{
	const struct rc_span *stack =
		rc_space_mapping_at(scan->context.space, thread->stack_pointer);
	RC_AUTO_FREE char *text = rc_format("thread %d", thread->id);
	rc_text_id name = rc_graph_intern(scan->context.graph, text);
	bool is_running = !rc_thread_is_in_system_call(scan->context.space, thread);

	for (size_t i = 0; i < RC_REGISTERS; i++) {
		uint32_t node =
			rc_heap_node_at(&scan->context, thread->registers[i] & scan->pointer_mask);

		if (node == RC_NONE)
			continue;
		label_stack(scan, 0, node, &name);
		/* Pin registers only: a stale stack slot could hide a leak in every snapshot. */
		if (is_running)
			RC_PUSH(scan->in_registers, scan->in_registers_count, node);
	}
	if (!stack)
		return;

	struct rc_span used = { rc_greater(stack->start, thread->stack_pointer - RED_ZONE_BYTES),
				rc_lesser(stack->end, thread->stack_pointer + MAX_STACK) };

	/* Stop at the thread's control block, as other stacks may share the mapping. */
	if (thread->thread_pointer > used.start && thread->thread_pointer < used.end)
		used.end = rc_lesser(used.end, thread->thread_pointer + RC_MIN_PAGE);
	rc_heap_visit_pointers(scan, used, label_stack, &name);
}

void rc_heap_label_roots(struct rc_heap_scan *scan)
{
	const struct rc_space *space = scan->context.space;

	for (size_t i = 0; i < space->module_count; i++)
		for (size_t j = 0; j < space->modules[i]->segment_count; j++)
			rc_heap_visit_pointers(scan, rc_module_data(space->modules[i], j),
					       label_variable, space->modules[i]);
	for (size_t i = 0; i < space->thread_count; i++)
		label_thread(scan, &space->threads[i]);
}

static uint32_t count_reachable(const struct rc_graph *graph)
{
	struct rc_reach reach;

	rc_reach_find(&reach, graph);

	uint32_t count = reach.reachable;

	rc_reach_destroy(&reach);
	return count;
}

/* Optimised code may store a reference before it retains, so for a moment a count is one short. */
void rc_heap_pin_objects_in_registers(struct rc_heap_scan *scan)
{
	struct rc_graph *graph = scan->context.graph;
	struct rc_reach reach;
	bool pinned = false;

	if (!scan->in_registers_count)
		return;
	rc_reach_find(&reach, graph);
	for (size_t i = 0; i < scan->in_registers_count; i++) {
		if (rc_is_leaked(&reach, scan->in_registers[i])) {
			graph->nodes[scan->in_registers[i]].flags |= RC_NODE_PINNED;
			pinned = true;
		}
	}

	uint32_t before = reach.reachable;

	rc_reach_destroy(&reach);
	if (!pinned)
		return;

	uint32_t pinned_count = count_reachable(graph) - before;

	rc_graph_warn(
		graph,
		"a running thread points to what looks like a leak of %s object%s, so it is taken "
		"to be in use; take another snapshot",
		rc_grouped(pinned_count).text, rc_plural(pinned_count));
}
