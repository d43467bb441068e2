/* The command line. A flag means the same in every command that takes it. */
#pragma once

#include "model/view.h"
#include "session/session.h"

enum rc_status {
	RC_SUCCESS,
	RC_FAILURE,
	RC_USAGE,
};

enum rc_export {
	RC_EXPORT_CSV,
	RC_EXPORT_JSON,
	RC_EXPORT_KINDS,
};

struct rc_options {
	const struct rc_command *command;
	struct rc_target_options target;
	const struct rc_engine_ops *engine;
	struct rc_engine_options engine_options;
	double duration; /* 0 for no limit */
	double interval; /* 0 for none */
	size_t top;
	struct rc_view_options view;
	const char *exports[RC_EXPORT_KINDS];
};

struct rc_command {
	const char *name;
	int (*run)(const struct rc_options *options); /* returns the exit status */
	bool runs; /* it needs a target, and takes the flags for a run and its output */
	const struct rc_engine_ops *engine; /* if it has one of its own */
};

int rc_run_count(const struct rc_options *options);
int rc_run_doctor(const struct rc_options *options);

/* Exits after --help, --version or a usage error. */
void rc_options_parse(int argc, char **argv, struct rc_options *options);
void rc_options_destroy(struct rc_options *options);
