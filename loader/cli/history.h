/* `rcprobe history` is a count with stacks whose reporting also keeps a history. */
#pragma once

#include "model/history/objects.h"
#include "record/chunks.h"

struct rc_options;
struct rc_reporting;

struct rc_history_options {
	struct rc_object_choice object;
	uint32_t max_objects; /* 0 for the default */
};

RC_MUST_CHECK struct rc_error *rc_history_settle(struct rc_options *options);

/* Gives the reporting a history: for a live run, of the types that were asked for. */
void rc_history_open(struct rc_reporting *reporting);
/* Loads it from a recording that has read only its header. Returns an exit status. */
int rc_history_replay(struct rc_reporting *reporting, struct rc_chunk_reader *reader);
/* Fails if --object names none. */
RC_MUST_CHECK struct rc_error *rc_history_check_object(const struct rc_history *history);
