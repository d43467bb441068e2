/*
 * A word that looks like a pointer may be stale, borrowed or unowned. It becomes an edge only where
 * it explains a part of a strong count that nothing surer does. Without it the object is a root, so
 * doubt can hide a leak but not make one up.
 */
#include "base/alloc.h"
#include "heap/survey.h"

struct account {
	int64_t unexplained; /* strong references */
	uint32_t unowned;    /* known edges of that strength */
	uint32_t guesses;    /* from fields */
	uint32_t last_task;  /* plus 1 */
};

static bool is_guess(const struct rc_edge *edge)
{
	return edge->guessed && edge->strength == RC_EDGE_STRONG;
}

static void count_edges(const struct rc_graph *graph, struct account *accounts)
{
	for (uint32_t node = 0; node < graph->node_count; node++)
		accounts[node].unexplained = graph->nodes[node].strong;
	for (const struct rc_edge *edge = graph->edges; edge < graph->edges + graph->edge_count;
	     edge++) {
		if (is_guess(edge))
			accounts[edge->to].guesses += edge->kind != RC_EDGE_FRAME;
		else if (edge->strength == RC_EDGE_STRONG)
			accounts[edge->to].unexplained--;
		else if (edge->strength == RC_EDGE_UNOWNED)
			accounts[edge->to].unowned++;
	}
}

static void count_labels(const struct rc_graph *graph, struct account *accounts, bool stacks)
{
	for (uint32_t i = 0; i < graph->root_count; i++)
		if ((graph->roots[i].kind == RC_ROOT_STACK) == stacks)
			accounts[graph->roots[i].node].unexplained--;
}

/* A frame has several copies of what it holds once. */
static void settle_frames(struct rc_graph *graph, struct account *accounts)
{
	for (struct rc_edge *edge = graph->edges; edge < graph->edges + graph->edge_count; edge++) {
		struct account *account = &accounts[edge->to];

		if (!is_guess(edge) || edge->kind != RC_EDGE_FRAME)
			continue;
		if (account->unexplained > 0 && edge->to != edge->from &&
		    account->last_task != edge->from + 1) {
			account->unexplained--;
			account->last_task = edge->from + 1;
		} else {
			edge->to = RC_NONE;
		}
	}
}

/* If any of the guesses at an object must be wrong, there is no telling which. */
static bool are_borne_out(const struct rc_survey *survey, uint32_t node,
			  const struct account *account)
{
	const struct rc_surveyed_runtime *runtime =
		&survey->runtimes[survey->findings[node].runtime];
	uint64_t address = survey->scene.graph->nodes[node].address;

	return account->guesses <= account->unexplained &&
	       (!runtime->ops->unowned_count ||
		runtime->ops->unowned_count(runtime->reader, address) <= account->unowned);
}

static bool has_guesses(const struct rc_graph *graph)
{
	for (uint32_t i = 0; i < graph->edge_count; i++)
		if (is_guess(&graph->edges[i]))
			return true;
	return false;
}

void rc_survey_settle_guesses(struct rc_survey *survey)
{
	struct rc_graph *graph = survey->scene.graph;

	if (!has_guesses(graph))
		return;

	RC_AUTO_FREE struct account *accounts = rc_calloc(graph->node_count, sizeof(*accounts));
	uint32_t kept = 0;

	count_edges(graph, accounts);
	count_labels(graph, accounts, false);
	/* Before stacks, where a thread that once ran the task has left the same words. */
	settle_frames(graph, accounts);
	count_labels(graph, accounts, true);
	for (uint32_t i = 0; i < graph->edge_count; i++) {
		struct rc_edge edge = graph->edges[i];

		if (edge.to == RC_NONE)
			continue;
		if (is_guess(&edge) && edge.kind != RC_EDGE_FRAME &&
		    !are_borne_out(survey, edge.to, &accounts[edge.to])) {
			if (!survey->runtimes[survey->findings[edge.from].runtime]
				     .ops->keeps_doubtful_fields)
				continue;
			edge.strength = RC_EDGE_UNOWNED;
		}
		graph->edges[kept++] = edge;
	}
	graph->edge_count = kept;
}
