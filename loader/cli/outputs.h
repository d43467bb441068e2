/* The table and the exports of one run. One that fails is reported, and the others go on. */
#pragma once

#include "cli/options.h"
#include "output/destination.h"
#include "output/format.h"

struct rc_output {
	rc_format_writer *write;
	struct rc_destination destination;
	struct rc_sink sink;
	struct rc_view_options view;
	bool failed;
};

struct rc_outputs {
	struct rc_output items[1 + RC_EXPORT_KINDS];
	size_t count;
	bool stdout_taken; /* by an export */
	bool failed;
};

/* Returns an exit status, and has said why if that is not 0. */
int rc_outputs_open(struct rc_outputs *outputs, const struct rc_options *options);
/* Writing the whole run also puts the files in place. */
void rc_outputs_write(struct rc_outputs *outputs, const struct rc_profile *profile,
		      enum rc_span span);
/* Sends what the readers have room for. True if that was all. */
bool rc_outputs_flush(struct rc_outputs *outputs);
void rc_outputs_close(struct rc_outputs *outputs);
