#include "cli/flags.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <string.h>

#include "cli/values.h"

static const char *parse_pid(struct rc_options *options, const char *value)
{
	uint64_t pid = 0;

	if (rc_parse_count(value, INT_MAX, &pid) || !pid)
		return "give one process id; to choose by name, use --exe NAME";
	options->target.pid = (pid_t)pid;
	return NULL;
}

static const char *parse_debug_directory(struct rc_options *options, const char *value)
{
	options->engine_options.debug_directory = value;
	return access(value, X_OK) ? "give a directory that can be read" : NULL;
}

const struct rc_flag rc_pid_flag =
	RC_FLAG("pid", 'p', "PID", RC_GROUP_TARGET, parse_pid, .once = true,
		.help = "A running process, or a script that started one");
const struct rc_flag rc_exe_flag =
	RC_FLAG("exe", 0, "GLOB", RC_GROUP_TARGET, RC_STORE(target.exe), .once = true,
		.help = "The processes with this executable name: under the target if one is "
			"given, or else among all");
const struct rc_flag rc_wait_flag =
	RC_FLAG("wait", 0, NULL, RC_GROUP_TARGET, RC_STORE(target.wait),
		.help = "Wait for the target to start, and follow its restarts");
const struct rc_flag rc_no_follow_flag =
	RC_FLAG("no-follow", 0, NULL, RC_GROUP_TARGET, RC_STORE(target.no_follow),
		.help = "With -p, leave out the workers that the process has forked, or forks "
			"later");
const struct rc_flag rc_user_flag =
	RC_FLAG("user", 0, "NAME", RC_GROUP_TARGET, RC_STORE(target.user),
		.help = "Who runs COMMAND (default: whoever called sudo)");
const struct rc_flag rc_debug_directory_flag =
	RC_FLAG("debug-dir", 0, "DIR", RC_GROUP_TARGET, parse_debug_directory, .once = true,
		.help = "Look for separate debug files here too");

static const char *parse_engine(struct rc_options *options, const char *value)
{
	for (size_t i = 0; i < rc_engine_count; i++) {
		options->engine = rc_engines[i];
		if (!rc_find_word(value, &options->engine->name, 1))
			return NULL;
	}
	return "choose from: auto, uprobe, inline";
}

static const char *parse_sites(struct rc_options *options, const char *value RC_UNUSED)
{
	options->engine_options.depth = options->engine_options.depth ?: RC_SITES;
	return NULL;
}

const char *rc_parse_stacks_flag(struct rc_options *options, const char *value RC_UNUSED)
{
	options->engine_options.depth = RC_STACKS;
	return NULL;
}

const struct rc_flag rc_duration_flag =
	RC_FLAG(RC_DURATION_FLAG, .help = "Stop after TIME: 10, 10s, 1.5m, 500ms, 2h");
const struct rc_flag rc_interval_flag =
	RC_FLAG(RC_INTERVAL_FLAG, .help = "Also report each interval of TIME");
const struct rc_flag rc_engine_flag = RC_FLAG(
	"engine", 0, "NAME", RC_GROUP_COUNTING, parse_engine, .choices = "auto uprobe inline",
	.help = "How to count: uprobe, inline (cheap, but patches the target and samples "
		"stacks), or auto (default): uprobe until that is too slow");
const struct rc_flag rc_sites_flag =
	RC_FLAG("sites", 0, NULL, RC_GROUP_COUNTING, parse_sites, .parts = RC_PROFILE_PARTS,
		.help = "The function, file and line behind each type's traffic");
const struct rc_flag rc_stacks_flag =
	RC_FLAG(RC_STACKS_FLAG, .parts = RC_PROFILE_PARTS,
		.help = "Whole stacks, and the first frame in your own code");
const struct rc_flag rc_max_types_flag =
	RC_FLAG("max-types", 0, "N", RC_GROUP_COUNTING, RC_STORE(engine_options.max_types),
		.help = "Room for N types at once (default 131072)");
const struct rc_flag rc_max_stacks_flag =
	RC_FLAG("max-stacks", 0, "N", RC_GROUP_COUNTING, RC_STORE(engine_options.max_stacks),
		.help = "Room for N pairs of a type and a stack or site (default 1048576)");

static const char *parse_object(struct rc_options *options, const char *value)
{
	struct rc_object_choice *object = &options->object;
	char *end;

	errno = 0;
	object->address = strtoull(value, &end, 16);
	if (errno || !isxdigit((unsigned char)*value) || !object->address ||
	    (*end &&
	     (*end != '@' || rc_parse_count(end + 1, UINT64_MAX, &object->id) || !object->id)))
		return "give an address as the report prints it: 0x55d0c8a012c0, or 0x55d0c8a012c0@17";
	return NULL;
}

const struct rc_flag rc_object_flag =
	RC_FLAG("object", 0, "ADDRESS", RC_GROUP_HISTORY, parse_object, .parts = RC_PART_HISTORY,
		.once = true, .help = "One object's timeline, in place of the survivors");

static const char *parse_top(struct rc_options *options, const char *value)
{
	uint64_t rows = 0;
	const char *problem =
		strcasecmp(value, "all") ? rc_parse_count(value, SIZE_MAX, &rows) : NULL;

	options->top = rows;
	return problem;
}

static const char *parse_width(struct rc_options *options, const char *value)
{
	uint64_t columns = 0;

	if (strcasecmp(value, "all") != 0 &&
	    (rc_parse_count(value, RC_WIDEST, &columns) || (columns && columns < RC_NARROWEST)))
		return "give a number of columns from 40 to 10000, or all";
	options->width = (int)columns;
	return NULL;
}

const char *rc_parse_type_flag(struct rc_options *options, const char *value)
{
	RC_PUSH(options->view.type_globs, options->view.type_glob_count, value);
	return NULL;
}

const char *rc_parse_by_flag(struct rc_options *options, const char *value)
{
	static const char *const groupings[] = { [RC_BY_TYPE] = "type",
						 [RC_BY_MODULE] = "module",
						 [RC_BY_SITE] = "site",
						 [RC_BY_OWN] = "own" };
	int grouping = rc_find_word(value, groupings, RC_LENGTH(groupings));

	options->view.grouping = grouping;
	return grouping < 0 ? "choose from: type, module, site, own" : NULL;
}

static const char *parse_own(struct rc_options *options, const char *value)
{
	RC_PUSH(options->own_globs, options->own_glob_count, value);
	return NULL;
}

static const char *parse_max(struct rc_options *options, const char *value)
{
	struct rc_budget budget;
	const char *problem = rc_parse_budget(value, &budget);

	if (!problem)
		RC_PUSH(options->budgets, options->budget_count, budget);
	return problem;
}

const struct rc_flag rc_top_flag =
	RC_FLAG("top", 'n', "N", RC_GROUP_OUTPUT, parse_top,
		.help = "Rows in the table, or all (default 20); exports have all");
const struct rc_flag rc_width_flag = RC_FLAG(
	"width", 0, "N", RC_GROUP_OUTPUT, parse_width,
	.help = "Columns of the table, or all for whole names (default: the terminal's; all in a pipe)");
const struct rc_flag rc_sort_flag =
	RC_FLAG(RC_SORT_FLAG, .parts = RC_PART_COUNTS | RC_PART_BYTES,
		.choices = "total retains releases allocs frees name",
		.help = "By total (retains plus releases; default), retains, releases, "
			"allocs, frees or name");
const struct rc_flag rc_type_flag =
	RC_FLAG(RC_TYPE_FLAG, .help = "Only these types, in exports too; repeatable");
const struct rc_flag rc_by_flag = RC_FLAG(
	RC_BY_FLAG, .parts = RC_PART_COUNTS | RC_PART_HEAP, .choices = "type module site own",
	.help = "Group the table by type (default), module, site, or own: the innermost "
		"line of your own code");
const struct rc_flag rc_own_flag =
	RC_FLAG("own", 0, "GLOB", RC_GROUP_OUTPUT, parse_own,
		.help = "The modules that are your own code; repeatable (default: all but the "
			"toolchain's, the system's and SwiftPM's checkouts)");
const struct rc_flag rc_allow_incomplete_flag =
	RC_FLAG("allow-incomplete", 0, NULL, RC_GROUP_OUTPUT, RC_STORE(allow_incomplete),
		.help = "Do not fail with status 1 if the answer lacks something that was "
			"asked for");
const struct rc_flag rc_metric_types_flag =
	RC_FLAG("metric-types", 0, "N", RC_GROUP_OUTPUT, RC_STORE(metric_types),
		.parts = RC_PART_COUNTS | RC_PART_HEAP,
		.help = "Types with metrics of their own (default 400); the rest are summed");
const struct rc_flag rc_max_flag =
	RC_FLAG("max", 0, "'GLOB:retains=N'", RC_GROUP_BUDGET, parse_max, .parts = RC_PART_COUNTS,
		.help = "A cap on those types' retains, releases, allocs or frees; repeatable");
