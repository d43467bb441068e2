/* The flags that several commands take. Those of heaps are in heap_flags.h. */
#pragma once

#include "cli/command.h"

extern const struct rc_flag rc_pid_flag, rc_exe_flag, rc_no_follow_flag, rc_user_flag,
	rc_debug_directory_flag, rc_wait_flag, rc_duration_flag, rc_interval_flag, rc_engine_flag,
	rc_sites_flag, rc_stacks_flag, rc_max_types_flag, rc_max_stacks_flag, rc_object_flag,
	rc_top_flag, rc_width_flag, rc_type_flag, rc_sort_flag, rc_by_flag, rc_own_flag,
	rc_allow_incomplete_flag, rc_metric_types_flag, rc_max_flag;

#define RC_PROCESS_FLAGS &rc_pid_flag, &rc_exe_flag, &rc_no_follow_flag
#define RC_TARGET_FLAGS RC_PROCESS_FLAGS, &rc_user_flag, &rc_debug_directory_flag
#define RC_RESULT_FLAGS &rc_top_flag, &rc_width_flag, &rc_allow_incomplete_flag
#define RC_RUN_FLAGS                                                                               \
	RC_TARGET_FLAGS, RC_RESULT_FLAGS, &rc_wait_flag, &rc_duration_flag, &rc_sites_flag,        \
		&rc_stacks_flag, &rc_max_types_flag, &rc_max_stacks_flag, &rc_own_flag

#define RC_TARGET_USAGE "-p PID\n--exe GLOB\n-- COMMAND [ARG...]"

/* The start of a flag to which a command gives help of its own. */
#define RC_INTERVAL_FLAG "interval", 'i', "TIME", RC_GROUP_COUNTING, RC_STORE(interval)
#define RC_DURATION_FLAG "duration", 'd', "TIME", RC_GROUP_COUNTING, RC_STORE(duration)
#define RC_STACKS_FLAG "stacks", 0, NULL, RC_GROUP_COUNTING, rc_parse_stacks_flag
#define RC_SORT_FLAG "sort", 0, "KEY", RC_GROUP_OUTPUT, RC_STORE(sort)
#define RC_TYPE_FLAG "type", 0, "GLOB", RC_GROUP_OUTPUT, rc_parse_type_flag
#define RC_BY_FLAG "by", 0, "WHAT", RC_GROUP_OUTPUT, rc_parse_by_flag

const char *rc_parse_stacks_flag(struct rc_options *options, const char *value);
const char *rc_parse_type_flag(struct rc_options *options, const char *value);
const char *rc_parse_by_flag(struct rc_options *options, const char *value);
