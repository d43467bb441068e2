/*
 * Taking the object graph of a running process, of a core file, or of a command as it exits. Long
 * work shows a progress line, and what makes a graph less than complete is among its warnings.
 */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "model/graph.h"
#include "target/image.h"

/*
 * These three fill and finish a graph that is initialised and empty. This one stops the process
 * once, for as long as it takes to copy its memory. `debug_directory` may be null.
 */
RC_MUST_CHECK struct rc_error *
rc_heap_of_process(struct rc_image *image, const char *debug_directory, struct rc_graph *graph);
/* For one that we trace, and that stands still at its exit. */
RC_MUST_CHECK struct rc_error *
rc_heap_of_exiting(struct rc_image *image, const char *debug_directory, struct rc_graph *graph);
/* The program and its libraries must be where they were when the core was written. */
RC_MUST_CHECK struct rc_error *rc_heap_of_core(const char *path, const char *debug_directory,
					       struct rc_graph *graph);

struct rc_heap_command {
	char *const *arguments;
	const char *exe;  /* a glob; if null, every program but build tools and what they start */
	const char *user; /* as in struct rc_launch */
	const char *debug_directory;
	bool stdout_taken; /* by an export, so the command must not write there */
};

struct rc_heap_results {
	struct rc_graph *graphs; /* the caller destroys each, and frees the array */
	size_t count;
	int status; /* the command's, as a shell would give it */
};

/*
 * Runs the command to its end, and gives one graph for each of its processes that has a runtime, in
 * the order of their exits. None is an error. `results` is filled even after an error.
 */
RC_MUST_CHECK struct rc_error *rc_heap_of_command(const struct rc_heap_command *command,
						  enum rc_graph_contents contents,
						  struct rc_heap_results *results);
