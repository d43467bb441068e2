/* Tasks in the reports on a heap, and as a report of their own. */
#pragma once

#include "output/fields.h"
#include "output/graph/formats.h"

rc_heap_writer rc_write_tasks_table;
rc_heap_writer rc_write_task_tree;
/* The sections of `heap` and `leaks`. */
rc_heap_writer rc_write_task_sections;
rc_growth_writer rc_write_task_growth_table;

rc_heap_writer rc_write_tasks_csv;

/* These close the list that the stream is in, and leave their own last one open. */
void rc_write_tasks_json(FILE *stream, const struct rc_heap_analysis *analysis);
void rc_write_task_growth_json(FILE *stream, const struct rc_growth *growth);
