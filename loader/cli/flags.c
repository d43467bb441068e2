#include "cli/flags.h"

#include <limits.h>
#include <string.h>

#include "cli/values.h"

#define MOST_SAMPLES 100000

static const char *parse_pid(struct rc_options *options, const char *value)
{
	uint64_t pid = 0;

	if (rc_parse_count(value, INT_MAX, &pid) || !pid)
		return "give one process id; to choose by name, use --exe NAME";
	options->target.pid = (pid_t)pid;
	return NULL;
}

static const char *parse_exe(struct rc_options *options, const char *value)
{
	options->target.exe = value;
	return NULL;
}

static const char *parse_wait(struct rc_options *options, const char *value RC_UNUSED)
{
	options->target.wait = true;
	return NULL;
}

static const char *parse_no_follow(struct rc_options *options, const char *value RC_UNUSED)
{
	options->target.no_follow = true;
	return NULL;
}

static const char *parse_user(struct rc_options *options, const char *value)
{
	options->target.user = value;
	return NULL;
}

static const char *parse_debug_directory(struct rc_options *options, const char *value)
{
	if (access(value, X_OK))
		return "give a directory that can be read";
	options->engine_options.debug_directory = value;
	return NULL;
}

const struct rc_flag rc_target_flags[] = {
	{ "pid", 'p', "PID", RC_FOR_TARGETS | RC_FOR_DOCTOR, parse_pid,
	  .help = "A running process, or a script that started one", .once = true },
	{ "exe", 0, "GLOB", RC_FOR_TARGETS | RC_FOR_DOCTOR, parse_exe,
	  .help = "The processes with this executable name: among COMMAND's, under PID, or among all",
	  .once = true },
	{ "wait", 0, NULL, RC_FOR_RUNS, parse_wait,
	  .help = "Wait for the target to start, and follow its restarts" },
	{ "no-follow", 0, NULL, RC_FOR_TARGETS | RC_FOR_DOCTOR, parse_no_follow,
	  .help = "With -p, leave out the workers that the process has forked, or forks later" },
	{ "user", 0, "NAME", RC_FOR_TARGETS, parse_user,
	  .help = "Who runs COMMAND (default: whoever called sudo)" },
	{ "debug-dir", 0, "DIR", RC_FOR_TARGETS, parse_debug_directory,
	  .help = "Look for separate debug files here too", .once = true },
	{ 0 },
};

static const char *parse_duration(struct rc_options *options, const char *value)
{
	return rc_parse_duration(value, &options->duration);
}

static const char *parse_interval(struct rc_options *options, const char *value)
{
	return rc_parse_duration(value, &options->interval);
}

static const char *parse_engine(struct rc_options *options, const char *value)
{
	for (size_t i = 0; i < rc_engine_count; i++) {
		options->engine = rc_engines[i];
		if (!rc_find_word(value, &options->engine->name, 1))
			return NULL;
	}
	return "choose from: uprobe, inline";
}

static const char *parse_frequency(struct rc_options *options, const char *value)
{
	uint64_t hertz = 0;
	const char *problem = rc_parse_frequency(value, MOST_SAMPLES, &hertz);

	options->engine_options.frequency = hertz;
	return problem;
}

static const char *parse_sites(struct rc_options *options, const char *value RC_UNUSED)
{
	options->engine_options.depth = options->engine_options.depth ?: RC_SITES;
	return NULL;
}

static const char *parse_stacks(struct rc_options *options, const char *value RC_UNUSED)
{
	options->engine_options.depth = RC_STACKS;
	return NULL;
}

static const char *parse_max_types(struct rc_options *options, const char *value)
{
	return rc_parse_room(value, &options->engine_options.max_types);
}

static const char *parse_max_stacks(struct rc_options *options, const char *value)
{
	return rc_parse_room(value, &options->engine_options.max_stacks);
}

const struct rc_flag rc_counting_flags[] = {
	{ "duration", 'd', "TIME", RC_FOR_RUNS, parse_duration,
	  .help = "Stop after TIME: 10, 10s, 1.5m, 500ms, 2h" },
	{ "interval", 'i', "TIME", RC_FOR_COUNTERS, parse_interval,
	  .help = "Also report each interval of TIME; for `top`, how often to redraw" },
	{ "engine", 0, "NAME", RC_FOR_COUNT | RC_FOR_TOP, parse_engine,
	  .help = "How to count: uprobe, inline (cheap, but patches the target), or auto (default): uprobe until that is too slow" },
	{ "frequency", 'F', "HZ", RC_FOR_SAMPLE, parse_frequency,
	  .help = "Samples a second, for `sample` (default 997)" },
	{ "sites", 0, NULL, RC_FOR_PROFILES, parse_sites,
	  .help = "The function, file and line behind each type's traffic" },
	{ "stacks", 0, NULL, RC_FOR_PROFILES, parse_stacks,
	  .help = "Whole stacks, and the first frame in your own code; not with --engine inline" },
	{ "max-types", 0, "N", RC_FOR_RUNS, parse_max_types,
	  .help = "Room for N types at once (default 131072)" },
	{ "max-stacks", 0, "N", RC_FOR_RUNS, parse_max_stacks,
	  .help = "Room for N pairs of a type and a stack or site (default 1048576)" },
	{ 0 },
};

static const char *parse_top(struct rc_options *options, const char *value)
{
	uint64_t rows = 0;
	const char *problem =
		strcasecmp(value, "all") ? rc_parse_count(value, SIZE_MAX, &rows) : NULL;

	options->top = rows;
	return problem;
}

static const char *parse_sort(struct rc_options *options, const char *value)
{
	options->sort = value;
	return NULL;
}

static const char *parse_type(struct rc_options *options, const char *value)
{
	RC_PUSH(options->view.type_globs, options->view.type_glob_count, value);
	return NULL;
}

static const char *parse_by(struct rc_options *options, const char *value)
{
	static const char *const groupings[] = {
		[RC_BY_TYPE] = "type", [RC_BY_MODULE] = "module", [RC_BY_SITE] = "site"
	};
	int grouping = rc_find_word(value, groupings, RC_LENGTH(groupings));

	options->view.grouping = grouping;
	return grouping < 0 ? "choose from: type, module, site" : NULL;
}

static const char *parse_provenance(struct rc_options *options, const char *value RC_UNUSED)
{
	options->provenance = true;
	return NULL;
}

static const char *parse_allow_incomplete(struct rc_options *options, const char *value RC_UNUSED)
{
	options->allow_incomplete = true;
	return NULL;
}

static const char *parse_metric_types(struct rc_options *options, const char *value)
{
	return rc_parse_room(value, &options->metric_types);
}

const struct rc_flag rc_output_flags[] = {
	{ "top", 'n', "N", RC_FOR_RESULTS, parse_top,
	  .help = "Rows in the table, or all (default 20); exports have all" },
	{ "sort", 0, "KEY",
	  RC_FOR_COUNTERS | RC_FOR_COUNTS_REPORT | RC_FOR_COUNTS_DIFF | RC_FOR_GRAPHS, parse_sort,
	  .help = "For counts: total (retains plus releases; default), retains, releases, allocs, frees or name; for `sample`: total, retain, release, allocation, weak or name; for heaps: bytes (default), retained, count or name" },
	{ "type", 0, "GLOB", RC_FOR_RESULTS, parse_type,
	  .help = "Only these types, in exports too, though no leaked cycle is hidden; repeatable" },
	{ "by", 0, "WHAT", RC_FOR_COUNT | RC_FOR_SAMPLE | RC_FOR_COUNTS_REPORT | RC_FOR_GRAPHS,
	  parse_by, .help = "Group the table by type (default), module or, but for heaps, site" },
	{ "provenance", 0, NULL, RC_FOR_COUNTS_REPORT, parse_provenance,
	  .help = "For `report`: where each type came from, in place of the counts" },
	{ "allow-incomplete", 0, NULL, RC_FOR_RESULTS, parse_allow_incomplete,
	  .help = "Do not fail with status 1 if the answer lacks something that was asked for" },
	{ "csv", 0, "FILE", RC_FOR_RESULTS, .export = RC_EXPORT_CSV,
	  .help = "Export CSV; - is standard output, in place of the table" },
	{ "json", 0, "FILE", RC_FOR_RESULTS, .export = RC_EXPORT_JSON,
	  .help = "Export JSON; - is standard output, as for every export" },
	{ "flamegraph", 0, "FILE", RC_FOR_PROFILES, .export = RC_EXPORT_FLAMEGRAPH,
	  .help = "Export a flame graph as SVG" },
	{ "folded", 0, "FILE", RC_FOR_PROFILES, .export = RC_EXPORT_FOLDED,
	  .help = "Export folded stacks" },
	{ "pprof", 0, "FILE", RC_FOR_PROFILES, .export = RC_EXPORT_PPROF,
	  .help = "Export a profile for pprof" },
	{ "openmetrics", 0, "FILE", RC_FOR_COUNTERS | RC_FOR_COUNTS_REPORT,
	  .export = RC_EXPORT_OPENMETRICS,
	  .help = "Export metrics for Prometheus; with -i, rewritten at each interval" },
	{ "metric-types", 0, "N", RC_FOR_COUNTERS | RC_FOR_COUNTS_REPORT, parse_metric_types,
	  .help = "Types with metrics of their own (default 400); the rest are summed" },
	{ "output", 'o', "FILE", RC_FOR_TARGETS | RC_FOR_COUNTS_REPORT | RC_FOR_GRAPHS,
	  .export = RC_EXPORT_RECORDING, .help = "Write a recording, for `report` and `diff`" },
	{ 0 },
};

static const char *parse_max(struct rc_options *options, const char *value)
{
	struct rc_budget budget;
	const char *problem = rc_parse_budget(value, &budget);

	if (!problem)
		RC_PUSH(options->budgets, options->budget_count, budget);
	return problem;
}

static const char *parse_max_growth(struct rc_options *options, const char *value)
{
	options->growth.given = true;
	return rc_parse_percentage(value, &options->growth.percent);
}

static const char *parse_min_delta(struct rc_options *options, const char *value)
{
	return rc_parse_amount(value, &options->growth.min_delta);
}

const struct rc_flag rc_budget_flags[] = {
	{ "max", 0, "'GLOB:retains=N'", RC_FOR_COUNT | RC_FOR_COUNTS_REPORT, parse_max,
	  .help = "A cap on those types' retains, releases, allocs or frees; repeatable" },
	{ "max-growth", 0, "PERCENT", RC_FOR_DIFFS, parse_max_growth,
	  .help = "For `diff`: a cap on the growth of any type's count, such as 5%", .once = true },
	{ "min-delta", 0, "N", RC_FOR_DIFFS, parse_min_delta,
	  .help = "For `diff`: leave out changes of less than N", .once = true },
	{ 0 },
};
