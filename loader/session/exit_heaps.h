/* `heap -- COMMAND`: the graph of each of its programs, taken as it exits. */
#pragma once

#include "model/graph.h"
#include "session/session.h"

struct rc_heap_results {
	struct rc_graph *graphs; /* the caller destroys each, and frees the array */
	size_t count;
	int status; /* the command's, as a shell would give it */
};

/*
 * Runs the command to its end, and gives one graph for each of its processes that has a runtime, in
 * the order of their exits. None is an error. `results` is filled even after an error.
 */
RC_MUST_CHECK struct rc_error *rc_heap_of_command(const struct rc_target_options *target,
						  const char *debug_directory,
						  enum rc_graph_contents contents,
						  struct rc_heap_results *results);
