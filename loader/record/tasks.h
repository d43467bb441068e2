/* The tasks in a heap's recording. See docs/recording-format.md. */
#pragma once

#include "model/graph.h"
#include "record/chunks.h"

/* After the graph's texts and nodes. */
void rc_tasks_record(struct rc_chunk_writer *writer, const struct rc_graph *graph);

struct rc_record_kinds rc_task_record_kinds(struct rc_graph *graph);
/* Once all is read. False if the tasks refer to what is not there. */
bool rc_tasks_finish_loading(struct rc_graph *graph, unsigned minor_version);
