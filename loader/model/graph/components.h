/* The strongly connected components of the leaked objects. */
#pragma once

#include "model/graph/reach.h"

/* `component` gives the same number for the members, and another for every other node. */
typedef void rc_component_visitor(void *context, const uint32_t *members, uint32_t count,
				  const uint32_t *component);

/* Visits each component that has a cycle. */
void rc_visit_leaked_cycles(const struct rc_reach *reach, rc_component_visitor *visit,
			    void *context);
