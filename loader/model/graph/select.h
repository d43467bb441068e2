/* Picking nodes out of millions, on every core. */
#pragma once

#include "base/parallel.h"
#include "model/graph.h"

typedef bool rc_type_test(const struct rc_graph_type *type, const void *context);

/* The nodes of the types that pass, ascending. Free the items. */
struct rc_numbers rc_select_nodes(const struct rc_graph *graph, rc_type_test *test,
				  const void *context);
struct rc_numbers rc_nodes_of_kind(const struct rc_graph *graph, enum rc_object_kind kind);
