#include "output/graph/profile.h"

#include "output/graph/words.h"

static void start(struct rc_heap_profile *heap, const struct rc_heap_analysis *analysis)
{
	const struct rc_graph *graph = analysis->graph;
	const struct rc_heap_query *query = analysis->query;
	struct rc_profile *profile = &heap->profile;

	rc_profile_init(profile);
	profile->tally = RC_TALLY_HEAP;
	profile->started.tv_sec = graph->time;
	heap->options = (struct rc_view_options){ .sort = query->order == RC_MOST_OBJECTS
								  ? (enum rc_sort)RC_HELD
								  : RC_SORT_TOTAL };
	for (uint32_t i = 0; i < graph->process_count; i++)
		rc_profile_add_process(profile, graph->processes[i].pid,
				       rc_graph_text(graph, graph->processes[i].name));
	for (size_t i = 0; i < graph->warnings.count; i++)
		rc_profile_warn(profile, "%s", graph->warnings.texts[i]);
}

static void finish(struct rc_heap_profile *heap)
{
	rc_view_build(&heap->view, &heap->profile, &heap->options, RC_WHOLE_RUN);
}

static void add(struct rc_profile *profile, const char *runtime, const char *name, uint32_t stack,
		struct rc_amount amount)
{
	struct rc_counts counts = { { [RC_HELD] = amount.count, [RC_HELD_BYTES] = amount.bytes },
				    0,
				    0 };

	rc_profile_count(profile, rc_profile_type(profile, runtime, name, ""), stack, &counts);
}

void rc_heap_profile_by_type(struct rc_heap_profile *heap, const struct rc_heap_analysis *analysis)
{
	start(heap, analysis);
	for (uint32_t i = 0; i < analysis->selection.row_count; i++) {
		const struct rc_census_row *row = &analysis->selection.rows[i];

		add(&heap->profile, rc_graph_text(analysis->graph, row->type->runtime), row->name,
		    RC_NO_STACK, (struct rc_amount){ row->count, row->bytes });
	}
	finish(heap);
}

void rc_heap_profile_destroy(struct rc_heap_profile *heap)
{
	rc_view_destroy(&heap->view);
	rc_profile_destroy(&heap->profile);
}

/* An element or a capture adds no frame, so it is listed beside its collection or closure. */
static uint32_t push_branch(struct rc_profile *profile, const struct rc_heap_analysis *analysis,
			    const struct rc_retainer *branch, uint32_t stack)
{
	const struct rc_graph *graph = analysis->graph;
	RC_AUTO_FREE char *name = branch->kind == RC_RETAINER_OBJECTS
					  ? rc_retainer_field_text(graph, branch)
					  : rc_retainer_text(&analysis->reach, branch);
	struct rc_frame frame = { rc_pool_add(&profile->texts, name), "", "", 0, 0, NULL };

	if (!*name)
		return stack;
	if (branch->field) {
		const struct rc_graph_type *owner = rc_node_type(graph, branch->field->from);

		frame.file = rc_pool_add(&profile->texts, rc_graph_text(graph, owner->file));
		frame.line = owner->line;
		frame.flags = rc_is_own_class(graph, owner) ? RC_FRAME_OWN : 0;
	}
	return rc_stacks_push(&profile->stacks, stack, rc_stacks_frame(&profile->stacks, &frame));
}

static bool is_leak(enum rc_retainer_kind heading)
{
	return heading == RC_RETAINER_CYCLES || heading == RC_RETAINER_LOST ||
	       heading == RC_RETAINER_ABANDONED;
}

void rc_write_heap_paths(const struct rc_sink *sink, const struct rc_heap_analysis *analysis,
			 rc_format_writer *write)
{
	const struct rc_census *selection = &analysis->selection;
	struct rc_retainers tree = rc_retainers_find(analysis, 0);
	uint32_t stacks[RC_RETAINER_LEVELS + 1] = { RC_NO_STACK };
	struct rc_heap_profile heap;
	bool wanted = true;

	start(&heap, analysis);
	rc_profile_deepen(&heap.profile, RC_STACKS);
	for (const struct rc_retainer *it = tree.items + 1; it < tree.items + tree.count; it++) {
		uint32_t row = rc_row_of(selection, it->example);

		if (it->depth == 1)
			wanted = !analysis->query->leaks || is_leak(it->kind);
		if (!wanted)
			continue;
		stacks[it->depth] = push_branch(&heap.profile, analysis, it, stacks[it->depth - 1]);
		if (it->own_nodes && row != RC_NONE)
			add(&heap.profile, "", selection->rows[row].name, stacks[it->depth],
			    (struct rc_amount){ it->own_nodes, it->own_bytes });
	}
	free(tree.items);
	finish(&heap);
	write(sink, &heap.view);
	rc_heap_profile_destroy(&heap);
}
