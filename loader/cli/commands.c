#include "cli/commands.h"

const struct rc_command rc_commands[] = {
	{ "count", rc_run_count, RC_FOR_COUNT,
	  "count retains, releases, allocs and frees, by type and by line" },
	{ "sample", rc_run_count, RC_FOR_SAMPLE,
	  "show the share of CPU time that reference counting takes" },
	{ "top", rc_run_top, RC_FOR_TOP, "show the busiest types, live" },
	{ "history", rc_run_count, RC_FOR_HISTORY,
	  "follow each object of some types, to find who never let go" },
	{ "heap", rc_run_heap, RC_FOR_HEAP, "show what is alive, and what holds it" },
	{ "leaks", rc_run_heap, RC_FOR_LEAKS,
	  "find reference cycles that nothing else holds, and then end with status 3" },
	{ "report", rc_run_report, RC_FOR_REPORTS, "render and merge recordings" },
	{ "diff", rc_run_diff, RC_FOR_DIFFS, "compare two recordings" },
	{ "doctor", rc_run_doctor, RC_FOR_DOCTOR,
	  "show what works on this kernel and on a target" },
};
const size_t rc_command_count = RC_LENGTH(rc_commands);

const struct rc_flag_group rc_flag_groups[] = {
	{ "Target:", rc_target_flags },
	{ "Counting:", rc_counting_flags },
	{ "Histories:", rc_history_flags },
	{ "Heaps:", rc_heap_flags },
	{ "Output:", rc_output_flags },
	{ "Budgets, which fail with status 3:", rc_budget_flags },
};
const size_t rc_flag_group_count = RC_LENGTH(rc_flag_groups);

const char rc_usage[] = "[count] -p PID\n"
			"[count] --exe GLOB [--wait]\n"
			"[count] -- COMMAND [ARG...]\n"
			"sample|top|heap|leaks TARGET\n"
			"heap|leaks --core FILE\n"
			"history --type GLOB TARGET\n"
			"report FILE...\n"
			"diff OLD NEW\n"
			"doctor [-p PID | --exe GLOB]";

const char rc_help[] =
	"Count the retains, releases, allocs and frees of a Swift, Objective-C or GObject program, by type and by "
	"line. `sample` shows the share of CPU time that they take, and `top` is a live view. "
	"`history` follows each object of some types, to find who retained it and never let go. `heap` "
	"shows what is alive and what holds it, and `leaks` finds reference cycles. `report` and "
	"`diff` read recordings. `doctor` shows what works on this kernel and on a target.\v"
	"Examples:\n"
	"  sudo rcprobe -p 1234                      until Ctrl-C or the target's exit\n"
	"  sudo rcprobe -p 1234 -d 10 --csv out.csv  for ten seconds, exported\n"
	"  sudo rcprobe -p 1234 -i 1 --type 'App.*'  your own types, every second\n"
	"  sudo rcprobe -p 1234 --engine inline      the same counts, without the traps\n"
	"  sudo rcprobe -p 1234 --sites              which lines retain each type\n"
	"  sudo rcprobe -p 1234 --stacks --flamegraph arc.svg -o run.rcp\n"
	"  sudo rcprobe sample -p 1234 -d 30         where the time goes\n"
	"  sudo rcprobe history -p 1234 --type 'App.Conn*'\n"
	"  sudo rcprobe heap -p 1234 --why Session   what keeps those objects alive\n"
	"  sudo rcprobe leaks -p 1234                cycles, and what holds the most\n"
	"  sudo rcprobe --exe server --wait          by name, through restarts\n"
	"  sudo rcprobe -- ./app input.txt           from its first instruction\n"
	"  sudo env \"PATH=$PATH\" rcprobe -- swift test\n"
	"  rcprobe diff old.rcp new.rcp --max-growth 5%\n"
	"\n"
	"With the default engine each call costs the target a microsecond or two, which can slow a busy "
	"program 50-fold. On a live service, use `sample` or --engine inline.\n"
	"\n"
	"Exit status: 0 success, 1 failure or an incomplete answer, 2 usage, 3 a leak or a budget "
	"exceeded; or that of a COMMAND that fails.";
