/* Flags as data: who takes each, and how its value is read. */
#pragma once

#include "cli/options.h"

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): in the order that tables read best */
struct rc_flag {
	const char *name; /* null after a group's last */
	int letter;
	const char *value; /* its name in the help; null if it takes none */
	unsigned uses;
	/* Returns null, or what is wrong and how to mend it. An export's flag has none. */
	const char *(*parse)(struct rc_options *options, const char *value);
	const char *help;
	bool once; /* as silently taking the last would lose a process or a file */
	enum rc_export export;
};

struct rc_flag_group {
	const char *heading;
	const struct rc_flag *flags;
};

extern const struct rc_flag rc_target_flags[];
extern const struct rc_flag rc_counting_flags[];
extern const struct rc_flag rc_output_flags[];
extern const struct rc_flag rc_budget_flags[];
extern const struct rc_flag rc_heap_flags[];
extern const struct rc_flag rc_history_flags[];
