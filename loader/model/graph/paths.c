#include "model/graph/paths.h"

#include <string.h>

#include "base/alloc.h"

/* Two equal steps are easier to read than a note that one is repeated. */
#define SHORTEST_RUN 3

struct rc_type_edge rc_type_edge_of(const struct rc_census *census, const struct rc_edge *edge)
{
	return (struct rc_type_edge){
		rc_row_of(census, edge->from),
		rc_row_of(census, edge->to),
		edge->name,
		edge->kind,
	};
}

/* How many edges like the one at `left - 1` come in a row. */
static uint32_t run_length(const struct rc_census *census, const uint32_t *edges, uint32_t left)
{
	struct rc_type_edge first = rc_type_edge_of(census, &census->graph->edges[edges[left - 1]]);
	uint32_t run = 1;

	for (; run < left; run++) {
		struct rc_type_edge link =
			rc_type_edge_of(census, &census->graph->edges[edges[left - 1 - run]]);

		if (memcmp(&link, &first, sizeof(link)) != 0)
			break;
	}
	return run < SHORTEST_RUN ? 1 : run;
}

struct rc_path rc_path_of_edges(const struct rc_census *census, const uint32_t *edges,
				uint32_t length, uint32_t end)
{
	const uint32_t half = RC_PATH_STEPS / 2;
	struct rc_path path = {
		.start = length ? census->graph->edges[edges[length - 1]].from : end,
		.end = end,
		.length = length,
	};

	for (uint32_t left = length; left;) {
		struct rc_step *step = &path.steps[path.step_count++];

		step->edge = &census->graph->edges[edges[left - 1]];
		step->times = run_length(census, edges, left);
		left -= step->times;
		if (path.step_count == half && left > half) {
			step->skipped = left - half;
			left = half;
		}
	}
	return path;
}

struct rc_path rc_path_to(const struct rc_census *census, const struct rc_reach *reach,
			  uint32_t node)
{
	RC_AUTO_FREE uint32_t *edges = NULL;
	uint32_t length = 0;

	for (uint32_t at = node; !rc_starts_path(reach, at); at = rc_edge_to(reach, at)->from)
		RC_PUSH(edges, length, reach->via[at]);
	return rc_path_of_edges(census, edges, length, node);
}
