#include "analysis/allocs/live_sets.h"

#include "base/alloc.h"
#include "base/order.h"
#include "model/graph/births.h"
#include "unwind.h"

/* A runtime may keep this much before an object, in the same block. */
#define LARGEST_PREFIX 64

static void ignore_sums(struct rc_profile *profile RC_UNUSED,
			const struct rc_named_sums *sums RC_UNUSED)
{
}

static int compare_addresses(const void *left, const void *right)
{
	return RC_ASCENDING(((const struct rc_live_allocation *)left)->address,
			    ((const struct rc_live_allocation *)right)->address);
}

static void take_live(struct rc_profile *profile, uint32_t pid,
		      struct rc_live_allocation *allocations, size_t count)
{
	struct rc_live_sets *live = (struct rc_live_sets *)profile;

	/* A node's address has no tag. */
	for (size_t i = 0; i < count; i++)
		allocations[i].address = RC_ADDRESS_OF(allocations[i].address);
	if (count)
		qsort(allocations, count, sizeof(*allocations), compare_addresses);
	RC_PUSH(live->sets, live->count, (struct rc_live_set){ pid, allocations, count });
}

const struct rc_analysis_ops rc_live_sets_ops = {
	.name = "--stacks",
	.depth = RC_STACKS,
	.hooks = RC_HOOKS_ALLOCS,
	.tally = RC_TALLY_ALLOCS,
	.add_sums = ignore_sums,
	.take_live = take_live,
};

void rc_live_sets_init(struct rc_live_sets *live)
{
	*live = (struct rc_live_sets){ 0 };
	rc_profile_init(&live->profile);
	rc_profile_deepen(&live->profile, RC_STACKS);
}

void rc_live_sets_destroy(struct rc_live_sets *live)
{
	for (size_t i = 0; i < live->count; i++)
		free(live->sets[i].allocations);
	free(live->sets);
	rc_profile_destroy(&live->profile);
}

/* An aligned allocation may start inside its block, and an object inside its allocation. */
static uint32_t stack_of(const struct rc_live_set *set, const struct rc_node *node)
{
	const struct rc_live_allocation *found = set->allocations;

	for (size_t left = set->count; left;) {
		bool is_before = found[left / 2].address < node->address;

		found += is_before ? left / 2 + 1 : 0;
		left = is_before ? left - left / 2 - 1 : left / 2;
	}
	if (found < set->allocations + set->count && found->address - node->address < node->size)
		return found->stack;
	if (found == set->allocations)
		return RC_NO_STACK;

	uint64_t prefix = node->address - found[-1].address;

	return prefix < found[-1].size && prefix <= LARGEST_PREFIX &&
			       found[-1].size <= prefix + node->size
		       ? found[-1].stack
		       : RC_NO_STACK;
}

/* `copies` has the graph's number for each of the profile's stacks that it has already. */
static uint32_t copy_stack(struct rc_graph *graph, const struct rc_stacks *stacks, uint32_t stack,
			   uint32_t *copies)
{
	if (stack == RC_NO_STACK || copies[stack])
		return copies[stack];

	const struct rc_stack *inner = rc_stack_at(stacks, stack);
	const struct rc_frame *frame = rc_stack_frame(stacks, stack);
	struct rc_birth_frame copy = {
		.caller = copy_stack(graph, stacks, inner->key.caller, copies),
		.line = frame->line,
		.own = inner->own_site && inner->own_site == inner->place,
	};

	copy.function = rc_graph_intern(graph, rc_frame_function(frame));
	copy.file = rc_graph_intern(graph, frame->file);
	return copies[stack] = rc_births_add_frame(graph, copy);
}

/* The last, as the earlier ones were of programs that the process ran before an exec. */
static const struct rc_live_set *set_of(const struct rc_live_sets *live, pid_t pid)
{
	for (size_t i = live->count; i--;)
		if (live->sets[i].pid == (uint32_t)pid)
			return &live->sets[i];
	return NULL;
}

void rc_live_sets_label(const struct rc_live_sets *live, struct rc_graph *graph)
{
	const struct rc_stacks *stacks = &live->profile.stacks;
	RC_AUTO_FREE uint32_t *copies = rc_calloc(stacks->stacks.count, sizeof(*copies));

	rc_warnings_merge(&graph->warnings, &live->profile.warnings);
	rc_births_cover(graph);
	for (uint32_t i = 0; i < graph->process_count; i++) {
		const struct rc_graph_process *process = &graph->processes[i];
		const struct rc_live_set *set = set_of(live, process->pid);
		uint32_t end =
			i + 1 < graph->process_count ? process[1].first_node : graph->node_count;

		if (!set)
			rc_graph_warn_of_gap(graph, "the allocations of process %d were not traced",
					     process->pid);
		for (uint32_t node = process->first_node; set && node < end; node++)
			graph->births.stacks[node] = copy_stack(
				graph, stacks, stack_of(set, &graph->nodes[node]), copies);
	}
}
