#include "analysis/report.h"

#include "model/view.h"

void rc_report_init(struct rc_report *report)
{
	*report = (struct rc_report){ 0 };
	rc_profile_init(&report->profile);
}

void rc_report_destroy(struct rc_report *report)
{
	rc_heap_analysis_destroy(&report->heap);
	rc_graph_destroy(&report->graph);
	rc_history_destroy(&report->history);
	rc_profile_destroy(&report->profile);
}

bool rc_report_is_incomplete(const struct rc_report *report)
{
	return report->profile.warnings.incomplete_count || report->graph.warnings.incomplete_count;
}

struct rc_error *rc_report_spent(const struct rc_report *report, const struct rc_budget *budget,
				 uint64_t *spent)
{
	return budget->live ? rc_heap_count_objects(&report->heap, budget->glob, spent)
			    : rc_budget_spent(budget, &report->profile, spent);
}

void rc_report_add_subclasses(const struct rc_report *report, const char *glob, const char ***globs,
			      size_t *count)
{
	const struct rc_graph *graph = &report->graph;
	RC_AUTO_FREE bool *counted = rc_budget_covers(&report->profile, glob);
	RC_AUTO_FREE bool *alive = rc_types_covered(graph, glob);

	for (const struct rc_type *type = report->profile.types; type; type = type->hh.next)
		if (counted[type->number] && !rc_globs_select(*globs, *count, type))
			RC_PUSH(*globs, *count, type->name);
	for (uint32_t i = 0; i < graph->type_count; i++)
		if (alive[i] && !rc_type_matches_any(graph, &graph->types[i], *globs, *count))
			RC_PUSH(*globs, *count, rc_graph_text(graph, graph->types[i].name));
}
