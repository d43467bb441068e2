/* `heap -- COMMAND`: the graph of each of its programs, taken as it exits. */
#pragma once

#include "model/graph.h"
#include "session/session.h"

struct rc_heap_results {
	struct rc_graph *graphs; /* the caller destroys each, and frees the array */
	size_t count;
	int status; /* the command's, as a shell would give it */
};

/* A run of an engine on the same command. */
struct rc_heap_tracing {
	const struct rc_engine_ops *engine;
	const struct rc_engine_options *options;
	struct rc_profile *profile;
};

/*
 * Runs the command to its end, and gives one graph for each of its processes that has a runtime, in
 * the order of their exits. None is an error. `results` is filled even after an error. `tracing`
 * may be null.
 */
RC_MUST_CHECK struct rc_error *rc_heap_of_command(const struct rc_target_options *target,
						  const char *debug_directory,
						  enum rc_graph_contents contents,
						  const struct rc_heap_tracing *tracing,
						  struct rc_heap_results *results);
