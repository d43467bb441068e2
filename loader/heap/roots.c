/* What holds nodes from outside the heap: variables, threads and the program's own mappings. */
#include <inttypes.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/alloc.h"
#include "heap/scan.h"
#include "target/registers.h"

/* The frames of `exit` and of what it calls to end the process. */
#define EXIT_FRAME_BYTES 512

struct rc_span rc_heap_variables(const struct rc_space *space, const struct rc_module *module,
				 size_t segment)
{
	struct rc_span data = rc_module_data(module, segment);

	return (struct rc_span){ data.start, rc_round_up(data.end, rc_space_page_size(space)) };
}

/* A word that only happens to lie in a settled node would give it a wrong name. */
static bool needs_label(const struct rc_heap_scan *scan, struct rc_pointer pointer)
{
	if (pointer.node == RC_NONE)
		return false;

	struct rc_node_origin origin = scan->origins[pointer.node];

	if (rc_set_has(scan->settled, pointer.node))
		return pointer.exact && !origin.owned;
	return pointer.exact || (scan->exact && origin.extent);
}

static const char *static_name(const struct rc_heap_scan *scan, const char *name)
{
	const char *member = NULL;

	for (size_t i = 0; !member && i < scan->runtime_count; i++)
		if (scan->runtimes[i].ops->static_name)
			member = scan->runtimes[i].ops->static_name(name);
	return member;
}

struct rc_root rc_heap_variable_at(struct rc_heap_scan *scan, const struct rc_module *module,
				   uint64_t slot)
{
	RC_AUTO_FREE char *name = rc_name_at(&scan->context.program, module, slot);
	const char *member = static_name(scan, name);

	return (struct rc_root){ RC_NONE, rc_graph_intern(scan->context.graph, member ?: name),
				 member ? RC_ROOT_STATIC : RC_ROOT_GLOBAL };
}

static void label_variable(struct rc_heap_scan *scan, struct rc_pointer pointer, void *module)
{
	if (!needs_label(scan, pointer))
		return;

	struct rc_root root = rc_heap_variable_at(scan, module, pointer.slot);

	root.node = pointer.node;
	rc_graph_add_root(scan->context.graph, root);
}

static void label_area(struct rc_heap_scan *scan, struct rc_root_area area,
		       rc_pointer_visitor *visit)
{
	RC_PUSH(scan->areas, scan->area_count, area);
	rc_heap_visit_pointers(scan, area.span, visit, area.module ?: (void *)&area.root);
}

static void label(struct rc_heap_scan *scan, struct rc_pointer pointer, void *root)
{
	struct rc_root named = *(const struct rc_root *)root;

	named.node = pointer.node;
	if (needs_label(scan, pointer))
		rc_graph_add_root(scan->context.graph, named);
}

/* The allocators' own variables point to free memory, and into the blocks beside it. */
static void label_module(struct rc_heap_scan *scan, struct rc_module *module, struct rc_span span)
{
	const struct rc_allocations *allocations = &scan->allocations;

	for (size_t i = rc_allocations_region_from(allocations, span.start);
	     i < allocations->region_count && allocations->regions[i].start < span.end; i++) {
		label_area(scan,
			   (struct rc_root_area){ { span.start, allocations->regions[i].start },
						  .module = module },
			   label_variable);
		span.start = allocations->regions[i].end;
	}
	label_area(scan, (struct rc_root_area){ span, .module = module }, label_variable);
}

/* A thread that was given no name has the process's. */
static rc_text_id thread_name(struct rc_graph *graph, const struct rc_thread_state *thread)
{
	bool named = *thread->name && strncmp(thread->name, rc_graph_text(graph, graph->process),
					      sizeof(thread->name) - 1) != 0;
	RC_AUTO_FREE char *text =
		named ? rc_format("thread %s", thread->name) : rc_format("thread %d", thread->id);

	return rc_graph_intern(graph, text);
}

static void label_register(struct rc_heap_scan *scan, uint64_t word, struct rc_root *root,
			   bool is_running)
{
	struct rc_pointer pointer = rc_heap_pointer_of(scan, word);

	label(scan, pointer, root);
	/* Pin registers only: a stale stack slot could hide a leak in every snapshot. */
	if (is_running && pointer.exact && rc_set_has(scan->objects, pointer.node))
		RC_PUSH(scan->in_registers, scan->in_registers_count, pointer.node);
}

/* Null if the address is in no thread's stack, as it is while a coroutine runs. */
static struct rc_span *stack_at(const struct rc_heap_scan *scan, uint64_t address)
{
	size_t low = 0;

	for (size_t high = scan->stack_count; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (scan->stacks[middle].end <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low < scan->stack_count && scan->stacks[low].start <= address ? &scan->stacks[low]
									     : NULL;
}

/*
 * Once `main` has returned and `exit` has run, no frame below that call holds anything. Returns the
 * slot of its return address, or 0. It cannot be a stale one, as `exit` never returns.
 */
static uint64_t find_exit_after_main(struct rc_heap_scan *scan,
				     const struct rc_thread_state *thread)
{
	struct rc_space *space = scan->context.space;
	const struct rc_span *stack = stack_at(scan, thread->stack_pointer);

	if (!stack || stack != &scan->stacks[scan->stack_count - 1] ||
	    !rc_thread_is_in_system_call(space, thread) ||
	    rc_thread_system_call(thread) != SYS_exit_group)
		return 0;
	for (uint64_t slot = thread->stack_pointer;
	     slot < rc_lesser(stack->end, thread->stack_pointer + EXIT_FRAME_BYTES); slot += 8)
		if (rc_arch_exits_after_main(space, rc_space_word(space, slot)))
			return slot;
	return 0;
}

static void label_thread(struct rc_heap_scan *scan, const struct rc_thread_state *thread,
			 struct rc_span locals, bool *stacks_read)
{
	struct rc_root root = { .name = thread_name(scan->context.graph, thread),
				.kind = RC_ROOT_STACK };
	bool is_running = !rc_thread_is_in_system_call(scan->context.space, thread);
	const struct rc_span *stack = stack_at(scan, thread->stack_pointer);
	/* It may be on a signal's stack or a coroutine's, and will come back to its own. */
	uint64_t lowest = stack ? thread->stack_pointer - RED_ZONE_BYTES : 0;
	uint64_t exit_call = find_exit_after_main(scan, thread);

	scan->main_has_returned |= exit_call != 0;
	lowest = exit_call ?: lowest;
	stack = stack ?: stack_at(scan, thread->thread_pointer);
	for (size_t i = 0; i < RC_REGISTERS && !exit_call; i++)
		label_register(scan, thread->registers[i], &root, is_running);
	label_register(scan, thread->stack_pointer, &root, false);
	if (stack) {
		struct rc_span used = { rc_greater(stack->start, lowest), stack->end };

		if (locals.end > used.start && locals.start < used.end) {
			used.end = rc_lesser(locals.start + rc_heap_doubtful_locals(), locals.end);
			locals = (struct rc_span){ used.end, stack->end };
		}
		label_area(scan, (struct rc_root_area){ used, .root = root, .idle = thread->idle },
			   label);
		stacks_read[stack - scan->stacks] = true;
	}
	root.kind = RC_ROOT_THREAD_LOCAL;
	label_area(scan, (struct rc_root_area){ locals, .root = root }, label);
}

/*
 * glibc keeps the stacks of threads that have ended, whose control blocks point to their results.
 * The rest is dead, unless the threads vanished in a fork or could not be read.
 */
static void label_ended_thread(struct rc_heap_scan *scan, const struct rc_span *stack,
			       uint64_t bytes)
{
	struct rc_root root = { .name = rc_graph_intern(scan->context.graph, "an ended thread"),
				.kind = RC_ROOT_THREAD_LOCAL };
	struct rc_span top = rc_heap_ended_thread(scan->context.space, *stack, bytes);
	bool is_main = stack == &scan->stacks[scan->stack_count - 1];

	if (is_main || !scan->context.space->has_all_threads || top.start <= stack->start) {
		top = *stack;
		root.kind = RC_ROOT_STACK;
	}
	label_area(scan, (struct rc_root_area){ top, .root = root }, label);
}

static void label_threads(struct rc_heap_scan *scan)
{
	const struct rc_space *space = scan->context.space;
	RC_AUTO_FREE bool *stacks_read = rc_calloc(scan->stack_count, sizeof(*stacks_read));
	uint64_t bytes = rc_heap_thread_local_bytes(space);

	for (size_t i = 0; i < space->thread_count; i++)
		label_thread(scan, &space->threads[i],
			     rc_heap_thread_locals(space, space->threads[i].thread_pointer, bytes),
			     stacks_read);
	for (size_t i = 0; scan->exact && i < scan->stack_count; i++)
		if (!stacks_read[i])
			label_ended_thread(scan, &scan->stacks[i], bytes);
}

/* Vector registers, shared memory, and what the process has given the kernel to keep. */
static void label_outside_words(struct rc_heap_scan *scan)
{
	const struct rc_space *space = scan->context.space;
	struct rc_graph *graph = scan->context.graph;

	for (size_t i = 0; i < space->outside_count; i++) {
		const struct rc_outside_word *word = &space->outside[i];
		struct rc_pointer pointer = rc_heap_pointer_of(scan, word->value);

		if (pointer.node == RC_NONE || rc_set_has(scan->settled, pointer.node))
			continue;
		label(scan, pointer,
		      &(struct rc_root){
			      .name = rc_graph_intern(graph, word->holder ?: "a running thread"),
			      .kind = word->holder ? RC_ROOT_RUNTIME : RC_ROOT_STACK });
	}
}

static struct rc_root mapping_root(struct rc_graph *graph, uint32_t node, uint64_t address)
{
	RC_AUTO_FREE char *name = rc_format("%#" PRIx64, address);

	return (struct rc_root){ node, rc_graph_intern(graph, name), RC_ROOT_MAPPING };
}

/* The objects of a pool are never traced, and freed ones leave stale words there. */
static void label_from_pool(struct rc_heap_scan *scan, struct rc_pointer pointer, void *root)
{
	if (scan->origins[pointer.node].extent && !rc_set_has(scan->settled, pointer.node))
		label(scan, pointer, root);
}

/*
 * A mapping is never lost, as the kernel joins neighbours and a program may compute their
 * addresses. Only an object that points to one takes it along when it is leaked.
 */
static void label_mappings(struct rc_heap_scan *scan)
{
	struct rc_graph *graph = scan->context.graph;

	for (size_t i = 0; i < scan->pool_count; i++) {
		struct rc_root root = mapping_root(graph, RC_NONE, scan->pools[i].start);

		label_area(scan, (struct rc_root_area){ scan->pools[i], .root = root },
			   label_from_pool);
	}
	if (!scan->any_mapping)
		return;
	for (uint32_t i = 0; i < graph->edge_count; i++) {
		const struct rc_edge *edge = &graph->edges[i];

		if (!rc_set_has(scan->objects, edge->to) && rc_set_has(scan->objects, edge->from))
			scan->origins[edge->to].pointed_to = true;
	}
	for (uint32_t node = 0; node < graph->node_count; node++)
		if (scan->origins[node].mapping && !scan->origins[node].pointed_to)
			rc_graph_add_root(graph,
					  mapping_root(graph, node, graph->nodes[node].address));
}

/* Whatever could not be read may point to any of them. */
static void keep_traced_nodes(struct rc_graph *graph)
{
	for (uint32_t node = 0; node < graph->node_count; node++)
		if (graph->nodes[node].flags & RC_NODE_TRACED)
			rc_graph_add_root(graph, (struct rc_root){ node, 0, RC_ROOT_UNKNOWN });
}

void rc_heap_label_roots(struct rc_heap_scan *scan)
{
	const struct rc_space *space = scan->context.space;

	for (size_t i = 0; i < space->module_count; i++)
		for (size_t j = 0; j < space->modules[i]->segment_count; j++)
			label_module(scan, space->modules[i],
				     rc_heap_variables(space, space->modules[i], j));
	label_threads(scan);
	label_outside_words(scan);
	if (scan->exact)
		label_mappings(scan);
	else
		keep_traced_nodes(scan->context.graph);
}
