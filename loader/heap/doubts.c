/* What looks leaked in a healthy program. A false leak is worse than a missed one. */
#include <sys/syscall.h>

#include "base/alloc.h"
#include "base/text.h"
#include "heap/scan.h"
#include "model/graph/leaks.h"
#include "target/registers.h"

/* How many objects of one type the frames that called `exit` or `dispatchMain` may have held. */
#define LOCALS_OF_A_TYPE 4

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
			return LOCALS_OF_A_TYPE;
		has_main_thread |=
			scan->stack_count && call != SYS_rt_sigsuspend &&
			thread->stack_pointer >= scan->stacks[scan->stack_count - 1].start;
	}
	return has_main_thread ? 1 : LOCALS_OF_A_TYPE;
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
	RC_AUTO_FREE uint32_t *counts = rc_calloc(graph->type_count, sizeof(*counts));

	for (uint32_t node = 0; node < graph->node_count; node++)
		if (is_first_lost(reach, node))
			counts[graph->nodes[node].type]++;
	for (uint32_t node = 0; node < graph->node_count; node++) {
		if (!is_first_lost(reach, node))
			continue;

		uint32_t count = counts[graph->nodes[node].type];
		const char *holder = count <= unread ? "a sleeping thread"
				     : count <= unread + locals && !rc_is_block(graph, node)
					     ? "a function that never returns"
					     : NULL;

		if (holder)
			rc_graph_add_root(graph,
					  (struct rc_root){ node, rc_graph_intern(graph, holder),
							    RC_ROOT_STACK });
	}
}

static bool may_have_lost_object(const struct rc_heap_scan *scan)
{
	const struct rc_graph *graph = scan->context.graph;
	RC_AUTO_FREE uint64_t *labelled =
		rc_calloc(RC_SET_WORDS(graph->node_count), sizeof(*labelled));

	for (uint32_t i = 0; i < graph->root_count; i++)
		rc_set_add(labelled, graph->roots[i].node);
	for (uint32_t node = 0; node < graph->node_count; node++)
		if (rc_set_has(scan->objects, node) && !rc_set_has(scan->settled, node) &&
		    !rc_set_has(labelled, node) && graph->nodes[node].flags & RC_NODE_TRACED)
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
	bool doubts_lost = unread || (!scan->main_has_returned && may_have_lost_object(scan));
	struct rc_reach reach;

	if (!scan->in_registers_count && !doubts_lost)
		return;
	rc_reach_find(&reach, scan->context.graph);
	pin_objects_in_registers(scan, &reach);
	if (unread)
		find_lost_blocks(&reach);
	if (doubts_lost)
		spare_few(scan, &reach, unread);
	rc_reach_destroy(&reach);
}
