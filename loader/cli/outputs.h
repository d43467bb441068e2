/* The table and the exports of one command. One that fails is reported, and the others go on. */
#pragma once

#include "cli/options.h"
#include "output/destination.h"
#include "output/html/format.h"

struct rc_output {
	struct rc_destination destination;
	struct rc_sink sink; /* its stream is null if this output was not asked for */
	bool failed;
};

struct rc_outputs {
	struct rc_output items[RC_MAX_FORMATS];
	struct rc_web_page page;
	bool stdout_taken; /* by an export */
	bool failed;
};

/* Returns an exit status, and has said why if that is not 0. Close them either way. */
int rc_outputs_open(struct rc_outputs *outputs, const struct rc_options *options, unsigned parts);
/* Null if it was not asked for, or has failed. */
struct rc_sink *rc_outputs_sink(struct rc_outputs *outputs, enum rc_format_id id);
/* Whether any has not failed. */
bool rc_outputs_remain(struct rc_outputs *outputs);
/* Sends what the readers have room for. True if that was all. */
bool rc_outputs_flush(struct rc_outputs *outputs);
/* Puts one file in place now; what is written later is appended to it. */
void rc_outputs_publish(struct rc_outputs *outputs, enum rc_format_id id);
/* Puts one file in place now; what is written later makes the next. */
void rc_outputs_replace(struct rc_outputs *outputs, enum rc_format_id id);
/* Puts the files in place, and waits for the readers. */
void rc_outputs_commit(struct rc_outputs *outputs);
void rc_outputs_close(struct rc_outputs *outputs);
