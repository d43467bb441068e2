/* From a graph to its outputs and the exit status, wherever the graph came from. */
#pragma once

#include "cli/outputs.h"
#include "model/graph/answers.h"

struct rc_answering {
	const struct rc_options *options;
	struct rc_questions questions;
	struct rc_outputs outputs;
};

/* The questions that the flags put. */
RC_MUST_CHECK struct rc_error *rc_answering_ask(const struct rc_options *options,
						struct rc_questions *questions);

/* These return an exit status, and have said why if that is not 0. Close the outputs either way. */
int rc_answering_open(struct rc_answering *answering, const struct rc_options *options);
int rc_answering_finish(struct rc_answering *answering, const struct rc_graph *graph);

/* How much of the target's data the outputs can show. */
enum rc_graph_contents rc_contents_wanted(const struct rc_options *options);
