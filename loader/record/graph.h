/* A heap's graph as a recording. See docs/recording-format.md. */
#pragma once

#include "model/graph.h"
#include "record/chunks.h"

/* The graph must be finished. Write errors are left on the stream. */
void rc_graph_record(FILE *stream, const struct rc_graph *graph);

/* Fills and finishes a graph that is initialised and empty. Destroy it even if this fails. */
RC_MUST_CHECK struct rc_error *rc_graph_load(struct rc_chunk_reader *reader,
					     struct rc_graph *graph);
