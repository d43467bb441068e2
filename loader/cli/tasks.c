/* `rcprobe tasks`. */
#include "cli/flags.h"
#include "cli/heap.h"
#include "cli/heap_flags.h"

static struct rc_error *check(struct rc_options *options)
{
	options->heap.tasks = true;
	return rc_options_check_target(options);
}

const struct rc_command rc_tasks_command = {
	.name = "tasks",
	.summary = "show Swift's tasks, their async stacks and what they wait for",
	.usage = RC_TARGET_USAGE "\n--core FILE",
	.description =
		"Show every Swift task, in groups of like ones: its state, its async stack, and what "
		"it waits for. It ends with findings, such as tasks that nothing can resume. A running "
		"process is paused while its memory is copied, and a COMMAND is read as it exits.",
	.examples = {
		{ "sudo rcprobe tasks -p 1234", "See why a service hangs, or where tasks pile up." },
		{ "sudo rcprobe tasks -p 1234 --tree -o hang.rcp",
		  "See parents and children too, and keep all of it." },
		{ "rcprobe tasks --core core.1234 --json -", "List the tasks of a core file." },
	},
	.flags = RC_FLAG_LIST(RC_TARGET_FLAGS, RC_RESULT_FLAGS, &rc_core_flag, &rc_tree_flag, &rc_own_flag,
			      &rc_snapshot_flag, &rc_suppress_flag, &rc_values_flag, &rc_no_values_flag),
	.parts = RC_PART_HEAP,
	.operands = RC_PROGRAM,
	.word_remedy = RC_SNAPSHOT_WORD_REMEDY,
	.report_flags = "--tasks",
	.check = check,
	.run = rc_run_snapshot,
};
