/* What the command line asked for, and the exit statuses. */
#pragma once

#include "heap/snapshot.h"
#include "output/formats.h"
#include "session/session.h"

enum rc_status {
	RC_SUCCESS,
	RC_FAILURE,
	RC_USAGE,
	RC_FINDING,
};

struct rc_heap_options {
	const char *core;
	enum rc_snapshot_mode snapshot;
	const char *why;
	bool leaks;
	bool tasks;
	bool task_tree;
	bool values; /* dictionary keys too */
	bool no_values;
	bool all_objects;
	const char **suppressions;
	size_t suppression_count;
	bool caps_lost;
	uint64_t most_lost; /* bytes of plain blocks */
};

struct rc_options {
	const struct rc_command *command;
	const struct rc_command *const *commands; /* all of them, and then null */
	const char **given;			  /* the names of the flags */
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
	int width;	  /* 0 for no limit */
	const char *sort; /* its keys depend on what is shown; null for the default */
	struct rc_view_options view;
	const char **own_globs;
	size_t own_glob_count;
	bool provenance;
	bool allow_incomplete;
	const char *exports[RC_MAX_FORMATS]; /* their paths */
	uint32_t metric_types;

	struct rc_budget *budgets;
	size_t budget_count;
	const char *per; /* the unit of work, as typed; may be null */
	struct rc_growth_limit growth;
	struct rc_heap_options heap;
	struct rc_object_choice object; /* whose timeline a history shows */
	uint32_t max_objects;
};

/* With the defaults. */
void rc_options_init(struct rc_options *options);
void rc_options_destroy(struct rc_options *options);

/* Fails unless the flags name one target: a process, a program to start, or a core file. */
RC_MUST_CHECK struct rc_error *rc_options_check_target(const struct rc_options *options);
/* How much of each stack the flags need. */
enum rc_depth rc_options_depth(const struct rc_options *options);
/* The view of counts or of samples that the flags ask for. */
RC_MUST_CHECK struct rc_error *rc_options_view(const struct rc_options *options,
					       const struct rc_measures *measures,
					       struct rc_view_options *view);
/* Gives the report a history, with the flags' object and limit. */
void rc_options_add_history(const struct rc_options *options, struct rc_report *report);

/* The status of a report, given that of its checks. An incomplete one is no success. */
int rc_status_of_report(const struct rc_options *options, int status, bool incomplete);
/* Reports the error, if there is one, and returns `status`; or else RC_SUCCESS. */
int rc_status_of(struct rc_error *error, enum rc_status status);
