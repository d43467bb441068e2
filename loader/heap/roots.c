#include "base/alloc.h"
#include "heap/survey.h"
#include "target/registers.h"

/* A coroutine's stack is a block in a heap, whose end is not known. */
#define MAX_STACK (64ULL << 20)

static void label_variable(struct rc_survey *survey, uint64_t slot, uint32_t node, void *module)
{
	const struct rc_heap_ops *ops = survey->runtimes[survey->findings[node].runtime].ops;
	RC_AUTO_FREE char *name = rc_name_at(&survey->scene.program, module, slot, NULL);
	const char *member = ops->static_name ? ops->static_name(name) : NULL;

	rc_graph_add_root(survey->scene.graph,
			  (struct rc_root){ node,
					    rc_graph_intern(survey->scene.graph, member ?: name),
					    member ? RC_ROOT_STATIC : RC_ROOT_GLOBAL });
}

static void label_stack(struct rc_survey *survey, uint64_t slot RC_UNUSED, uint32_t node,
			void *context)
{
	const rc_text_id *name = context;

	rc_graph_add_root(survey->scene.graph, (struct rc_root){ node, *name, RC_ROOT_STACK });
}

static void label_thread(struct rc_survey *survey, const struct rc_thread_state *thread)
{
	const struct rc_span *stack =
		rc_space_mapping_at(survey->scene.space, thread->stack_pointer);
	RC_AUTO_FREE char *text = rc_format("thread %d", thread->id);
	rc_text_id name = rc_graph_intern(survey->scene.graph, text);

	for (size_t i = 0; i < RC_REGISTERS; i++) {
		uint32_t node = rc_survey_node_at(&survey->scene,
						  thread->registers[i] & survey->pointer_mask);

		if (node != RC_NONE)
			label_stack(survey, 0, node, &name);
	}
	if (!stack)
		return;

	struct rc_span used = { rc_greater(stack->start, thread->stack_pointer - rc_arch_red_zone),
				rc_lesser(stack->end, thread->stack_pointer + MAX_STACK) };

	/* Its control block ends it, where the mapping goes on with other threads' stacks. */
	if (thread->thread_pointer > used.start && thread->thread_pointer < used.end)
		used.end = rc_lesser(used.end, thread->thread_pointer + RC_PAGE);
	rc_survey_scan(survey, used, label_stack, &name);
}

void rc_survey_label_roots(struct rc_survey *survey)
{
	const struct rc_space *space = survey->scene.space;

	for (size_t i = 0; i < space->module_count; i++)
		for (size_t j = 0; j < space->modules[i]->segment_count; j++)
			rc_survey_scan(survey, rc_module_data(space->modules[i], j), label_variable,
				       space->modules[i]);
	for (size_t i = 0; i < space->thread_count; i++)
		label_thread(survey, &space->threads[i]);
}
