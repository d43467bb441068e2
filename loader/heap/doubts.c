/* What looks leaked in a healthy program. A false leak is worse than a missed one. */
#include <string.h>
#include <sys/syscall.h>

#include "base/alloc.h"
#include "base/text.h"
#include "heap/scan.h"
#include "model/graph/leaks.h"
#include "target/maps.h"
#include "target/registers.h"

/* How many objects of one class may be the locals of functions that never return. */
#define LOCALS_BEFORE_A_LOOP 4
#define LOCALS_BEFORE_AN_END 8
/* Strings, arrays and closures are commoner as locals than any one class is. */
#define VALUES_FOR_EACH_OBJECT 4

/* Optimised code may store a reference before it retains, so for a moment a count is one short. */
static void pin_objects_in_registers(struct rc_heap_scan *scan, struct rc_reach *reach)
{
	struct rc_graph *graph = scan->context.graph;
	uint32_t before = reach->reachable;
	bool pinned = false;

	for (size_t i = 0; i < scan->in_registers_count; i++) {
		if (rc_is_leaked(reach, scan->in_registers[i])) {
			graph->nodes[scan->in_registers[i]].flags |= RC_NODE_PINNED;
			pinned = true;
		}
	}
	if (!pinned)
		return;
	rc_reach_destroy(reach);
	rc_reach_find(reach, graph);

	uint32_t count = reach->reachable - before;

	rc_graph_warn(
		graph,
		"a running thread points to what looks like a leak of %s object%s, so it is taken "
		"to be in use; take another snapshot",
		rc_grouped(count).text, rc_plural(count));
}

/*
 * A compiler neither releases nor keeps the locals of a function that will never return. Any
 * endless loop may be such a place, but `exit` and `dispatchMain` surely are.
 */
static uint32_t dropped_locals(const struct rc_heap_scan *scan)
{
	struct rc_space *space = scan->context.space;
	bool has_main_thread = false;

	if (scan->main_has_returned)
		return 0;
	for (size_t i = 0; i < space->thread_count; i++) {
		const struct rc_thread_state *thread = &space->threads[i];
		uint64_t call = rc_thread_is_in_system_call(space, thread)
					? rc_thread_system_call(thread)
					: UINT64_MAX;

		if (call == SYS_exit_group)
			return LOCALS_BEFORE_AN_END;
		has_main_thread |=
			scan->stack_count && call != SYS_rt_sigsuspend &&
			thread->stack_pointer >= scan->stacks[scan->stack_count - 1].start;
	}
	return has_main_thread ? LOCALS_BEFORE_A_LOOP : LOCALS_BEFORE_AN_END;
}

/* A test runner calls `exit`, but only when the code under test has returned. */
static bool runs_tests(const struct rc_space *space)
{
	for (size_t i = 0; i < space->module_count; i++) {
		const char *name = basename(space->modules[i]->path);

		if (rc_mapped_name_is(name, "libXCTest.so") ||
		    rc_mapped_name_is(name, "libTesting.so"))
			return true;
	}
	return false;
}

static uint32_t locals_like(const struct rc_graph *graph, uint32_t node, uint32_t locals,
			    bool tests_are_over)
{
	if (rc_is_block(graph, node) ||
	    (tests_are_over && rc_is_own_class(graph, rc_node_type(graph, node))))
		return 0;

	uint8_t kind = rc_node_type(graph, node)->kind;

	return kind >= RC_OBJECT_ARRAY && kind <= RC_OBJECT_BOX ? VALUES_FOR_EACH_OBJECT * locals
								: locals;
}

static uint32_t unread_registers(const struct rc_space *space)
{
	uint32_t count = 0;

	for (size_t i = 0; i < space->thread_count; i++)
		count += space->threads[i].has_registers ? 0 : rc_arch_preserved_registers;
	return count;
}

static bool is_first_lost(const struct rc_reach *reach, uint32_t node)
{
	return reach->flags[node] & RC_IS_LOST && reach->via[node] == RC_NONE &&
	       !rc_is_abandoned(reach, node);
}

/* A type with so few lost nodes is taken to be held where nothing can be seen. */
static void spare_few(struct rc_heap_scan *scan, struct rc_reach *reach, uint32_t unread)
{
	struct rc_graph *graph = scan->context.graph;
	uint32_t locals = dropped_locals(scan);
	bool tests_are_over = locals == LOCALS_BEFORE_AN_END && runs_tests(scan->context.space);
	RC_AUTO_FREE uint32_t *counts = rc_calloc(graph->type_count, sizeof(*counts));

	for (uint32_t node = 0; node < graph->node_count; node++)
		if (is_first_lost(reach, node))
			counts[graph->nodes[node].type]++;
	for (uint32_t node = 0; node < graph->node_count; node++) {
		if (!is_first_lost(reach, node))
			continue;

		uint32_t count = counts[graph->nodes[node].type];
		const char *holder =
			count <= unread ? "a sleeping thread"
			: count <= unread + locals_like(graph, node, locals, tests_are_over)
				? "a function that never returns"
				: NULL;

		if (holder)
			rc_graph_add_root(graph,
					  (struct rc_root){ node, rc_graph_intern(graph, holder),
							    RC_ROOT_STACK });
	}
}

/* The name of the library that alone handles such objects, or null. */
static const char *private_to(const struct rc_heap_scan *scan, uint32_t node)
{
	if (!scan->origins[node].identified)
		return NULL;

	const struct rc_runtime_reader *runtime = &scan->runtimes[scan->origins[node].runtime];

	return runtime->ops->private_to ? runtime->ops->private_to(runtime->reader, node) : NULL;
}

/* Returns the set of leaked private objects that no other kind of leaked object leads to. */
static uint64_t *find_library_losses(const struct rc_heap_scan *scan, const struct rc_reach *reach)
{
	const struct rc_graph *graph = scan->context.graph;
	uint64_t *losses = rc_calloc(RC_SET_WORDS(graph->node_count), sizeof(*losses));
	RC_AUTO_FREE uint32_t *holders = NULL;
	uint32_t count = 0;

	for (uint32_t node = 0; node < graph->node_count; node++) {
		if (!rc_is_leaked(reach, node) || !rc_set_has(scan->objects, node))
			continue;
		if (private_to(scan, node))
			rc_set_add(losses, node);
		else
			RC_PUSH(holders, count, node);
	}
	while (count) {
		uint32_t node = holders[--count];

		for (uint32_t i = graph->nodes[node].first_edge; i < rc_edges_end(graph, node);
		     i++) {
			uint32_t to = graph->edges[i].to;

			if (rc_set_has(losses, to) && rc_edge_holds(reach, &graph->edges[i])) {
				losses[to / 64] &= ~(1ULL << to % 64);
				RC_PUSH(holders, count, to);
			}
		}
	}
	return losses;
}

/* What a library loses by itself is no fault of the program's, which cannot mend it. */
static void spare_library_losses(struct rc_heap_scan *scan, struct rc_reach *reach)
{
	struct rc_graph *graph = scan->context.graph;
	RC_AUTO_FREE uint64_t *losses = find_library_losses(scan, reach);
	uint32_t roots = graph->root_count;

	for (uint32_t node = 0; node < graph->node_count; node++) {
		if (!rc_set_has(losses, node))
			continue;

		RC_AUTO_FREE char *name =
			rc_format("%s, which has lost it", private_to(scan, node));

		graph->nodes[node].flags |= RC_NODE_PINNED;
		rc_graph_add_root(graph, (struct rc_root){ node, rc_graph_intern(graph, name),
							   RC_ROOT_RUNTIME });
	}
	if (graph->root_count == roots)
		return;
	rc_reach_destroy(reach);
	rc_reach_find(reach, graph);
}

static bool may_have_lost_object(const struct rc_heap_scan *scan)
{
	const struct rc_graph *graph = scan->context.graph;
	RC_AUTO_FREE uint64_t *labelled =
		rc_calloc(RC_SET_WORDS(graph->node_count), sizeof(*labelled));

	for (uint32_t i = 0; i < graph->root_count; i++)
		rc_set_add(labelled, graph->roots[i].node);
	for (uint32_t node = 0; (node = rc_next_outside(scan->settled, node)) < graph->node_count;
	     node++)
		if (rc_set_has(scan->objects, node) && !rc_set_has(labelled, node) &&
		    (graph->nodes[node].flags & RC_NODE_TRACED || private_to(scan, node)))
			return true;
	return false;
}

static void find_lost_blocks(struct rc_reach *reach)
{
	struct rc_census census;
	struct rc_leaks leaks;

	rc_census_init(&census, reach->graph, false, NULL, 0);
	rc_leaks_find(&leaks, &census, reach);
	rc_leaks_destroy(&leaks);
	rc_census_destroy(&census);
}

void rc_heap_spare_doubtful_leaks(struct rc_heap_scan *scan)
{
	uint32_t unread = scan->exact ? unread_registers(scan->context.space) : 0;
	bool doubts_lost = unread || may_have_lost_object(scan);
	struct rc_reach reach;

	if (!scan->in_registers_count && !doubts_lost)
		return;
	rc_reach_find(&reach, scan->context.graph);
	pin_objects_in_registers(scan, &reach);
	if (reach.reachable < scan->context.graph->node_count)
		spare_library_losses(scan, &reach);
	if (unread)
		find_lost_blocks(&reach);
	if (doubts_lost)
		spare_few(scan, &reach, unread);
	rc_reach_destroy(&reach);
}
