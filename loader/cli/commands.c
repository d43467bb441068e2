#include "cli/commands.h"

/* Each is defined in the file of its name; `leaks` is in heap.c, and `copies` in allocs.c. */
extern const struct rc_command rc_count_command, rc_sample_command, rc_top_command,
	rc_history_command, rc_heap_command, rc_leaks_command, rc_tasks_command, rc_report_command,
	rc_diff_command, rc_doctor_command, rc_allocs_command, rc_copies_command;

const struct rc_command *const rc_commands[] = {
	&rc_count_command,
	&rc_sample_command,
	&rc_top_command,
	&rc_history_command,
	&rc_allocs_command,
	&rc_copies_command,
	&rc_heap_command,
	&rc_leaks_command,
	&rc_tasks_command,
	&rc_report_command,
	&rc_diff_command,
	&rc_doctor_command,
	NULL,
};

const struct rc_command rc_overview = {
	.summary = "profile reference counting, and find leaks",
	.usage = "[count] TARGET\nNAME ...",
	.description =
		"Profile the reference counting of a Swift, Objective-C or GObject program, and "
		"find its leaks. TARGET is `-p` PID, `--exe` GLOB, or `--` COMMAND [ARG...]. NAME "
		"is one of the commands below, and `rcprobe NAME --help` describes it.\n"
		"Exit status: 0 success, 1 failure or an incomplete answer, 2 usage, 3 a leak or a "
		"budget exceeded; or that of a COMMAND that fails.",
	.examples = {
		{ "sudo rcprobe -p 1234 -d 10", "Count a running process's events for ten seconds." },
		{ "sudo rcprobe leaks -- ./app", "Run a program, and look for leaks at its exit." },
	},
};
