/* The command line. A flag means the same in every command that takes it. */
#pragma once

#include "cli/heap_flags.h"
#include "cli/history.h"
#include "model/budget.h"
#include "model/view.h"
#include "session/session.h"

enum rc_status {
	RC_SUCCESS,
	RC_FAILURE,
	RC_USAGE,
	RC_FINDING,
};

enum rc_export {
	RC_EXPORT_CSV,
	RC_EXPORT_JSON,
	RC_EXPORT_FOLDED,
	RC_EXPORT_FLAMEGRAPH,
	RC_EXPORT_PPROF,
	RC_EXPORT_OPENMETRICS,
	RC_EXPORT_DOT,
	RC_EXPORT_TEXT,
	RC_EXPORT_HPROF,
	RC_EXPORT_RECORDING,
	RC_EXPORT_TABLE, /* on standard output, unless an export goes there */
	RC_EXPORT_KINDS,
};

/* Who takes a flag. What `report` and `diff` take depends on what their files hold. */
enum rc_use {
	RC_FOR_COUNT = 1 << 0,
	RC_FOR_SAMPLE = 1 << 1,
	RC_FOR_TOP = 1 << 2,
	RC_FOR_HEAP = 1 << 3,
	RC_FOR_LEAKS = 1 << 4,
	RC_FOR_DOCTOR = 1 << 5,
	RC_FOR_COUNTS_REPORT = 1 << 6,
	RC_FOR_COUNTS_DIFF = 1 << 7,
	RC_FOR_HEAP_REPORT = 1 << 8,
	RC_FOR_HEAP_DIFF = 1 << 9,
	RC_FOR_HISTORY = 1 << 10,
	RC_FOR_HISTORY_REPORT = 1 << 11,

	RC_FOR_COUNTERS = RC_FOR_COUNT | RC_FOR_SAMPLE | RC_FOR_TOP,
	RC_FOR_RUNS = RC_FOR_COUNTERS | RC_FOR_HISTORY,
	RC_FOR_HISTORIES = RC_FOR_HISTORY | RC_FOR_HISTORY_REPORT,
	RC_FOR_PROFILES = RC_FOR_COUNTERS | RC_FOR_COUNTS_REPORT | RC_FOR_HISTORIES,
	RC_FOR_SNAPSHOTS = RC_FOR_HEAP | RC_FOR_LEAKS,
	RC_FOR_GRAPHS = RC_FOR_SNAPSHOTS | RC_FOR_HEAP_REPORT,
	RC_FOR_TARGETS = RC_FOR_RUNS | RC_FOR_SNAPSHOTS,
	RC_FOR_REPORTS = RC_FOR_COUNTS_REPORT | RC_FOR_HEAP_REPORT | RC_FOR_HISTORY_REPORT,
	RC_FOR_DIFFS = RC_FOR_COUNTS_DIFF | RC_FOR_HEAP_DIFF,
	RC_FOR_RESULTS = RC_FOR_TARGETS | RC_FOR_REPORTS | RC_FOR_DIFFS,
};

struct rc_options {
	const struct rc_command *command;
	const struct rc_flag **given;
	size_t given_count;
	const char **files;
	size_t file_count;
	bool inputs_follow_output; /* as when the shell expands `-o *.rcp` */

	struct rc_target_options target;
	const struct rc_engine_ops *engine;
	struct rc_engine_options engine_options;
	double duration; /* 0 for no limit */
	double interval; /* 0 for none */

	size_t top;
	const char *sort; /* its keys depend on what is shown; null for the default */
	struct rc_view_options view;
	bool provenance;
	bool allow_incomplete;
	const char *exports[RC_EXPORT_KINDS];
	uint32_t metric_types; /* 0 for the default */

	struct rc_budget *budgets;
	size_t budget_count;
	struct rc_growth_limit growth;
	struct rc_heap_options heap;
	struct rc_history_options history;
};

struct rc_command {
	const char *name;
	int (*run)(const struct rc_options *options); /* returns the exit status */
	unsigned uses;
	const char *summary;
};

int rc_run_count(const struct rc_options *options);
int rc_run_top(const struct rc_options *options);
int rc_run_report(const struct rc_options *options);
int rc_run_diff(const struct rc_options *options);
int rc_run_doctor(const struct rc_options *options);

/* Exits after --help, --version or a usage error. */
void rc_options_parse(int argc, char **argv, struct rc_options *options);
void rc_options_destroy(struct rc_options *options);

/* Fails if a flag was given that is for none of `uses`. `who` is for the message. */
RC_MUST_CHECK struct rc_error *rc_options_check_use(const struct rc_options *options, unsigned uses,
						    const char *who);
/* The view of counts or of samples that the flags ask for. */
RC_MUST_CHECK struct rc_error *rc_options_view(const struct rc_options *options, bool sampled,
					       struct rc_view_options *view);
/* The status of an answer, given that of its checks. An incomplete one is no success. */
int rc_status_of_answer(const struct rc_options *options, int status, bool incomplete);
/* Reports the error, if there is one, and returns `status`; or else RC_SUCCESS. */
int rc_status_of(struct rc_error *error, enum rc_status status);
