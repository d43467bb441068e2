#include "model/graph/fixtures.h"

#include "base/alloc.h"
#include "model/graph/components.h"

/* Only a cycle whose counts are all explained: a fixture may rightly hold anything else. */
static void mark_fixture_cycle(void *context, const uint32_t *members, uint32_t count,
			       const uint32_t *component RC_UNUSED)
{
	struct rc_reach *reach = context;
	bool counted = false;

	for (uint32_t i = 0; i < count; i++) {
		const struct rc_node *node = &reach->graph->nodes[members[i]];

		if (node->flags & RC_NODE_FIXTURE || (node->strong && node->flags & RC_NODE_TRACED))
			return;
		counted |= node->strong != 0;
	}
	for (uint32_t i = 0; counted && i < count; i++)
		reach->flags[members[i]] |= RC_IN_CYCLE;
}

void rc_leak_fixture_cycles(struct rc_reach *reach)
{
	if (!reach->has_fixtures)
		return;
	rc_reach_search(reach, true);
	rc_visit_leaked_cycles(reach, mark_fixture_cycle, reach);
	rc_reach_search(reach, false);
}
