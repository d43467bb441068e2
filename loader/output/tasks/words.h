/* How tasks are put into words. The texts are not yet escaped for any format. */
#pragma once

#include "model/graph/analysis.h"

extern const char *const rc_task_state_names[RC_TASK_STATES];
extern const char *const rc_task_finding_names[RC_TASK_FINDING_KINDS];

/* The function that heads its stack. */
const char *rc_task_function(const struct rc_graph *graph, const struct rc_task *task);
/* `App.serve() at /src/main.swift:12` */
char *rc_task_frame_text(const struct rc_graph *graph, uint32_t stack);
/* `lead`, and the next few own functions after the head; or empty. */
char *rc_task_callers_text(const struct rc_graph *graph, uint32_t stack, const char *lead);
/* `sleep`, `task in App.serve()`, `actor App.Gate`; or null. */
char *rc_task_wait_text(const struct rc_graph *graph, const struct rc_task *task);
/* The path to its continuation, or to a finished task; or null. */
char *rc_task_holder_text(const struct rc_heap_analysis *analysis, const struct rc_task *task);
/* `suspended, cancelled, named "sync"` */
char *rc_task_state_text(const struct rc_graph *graph, const struct rc_task *task);
char *rc_task_finding_text(const struct rc_task_summary *summary,
			   const struct rc_task_finding *finding);
