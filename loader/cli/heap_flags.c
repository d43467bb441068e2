#include <string.h>

#include "cli/flags.h"
#include "cli/values.h"

static const char *parse_core(struct rc_options *options, const char *value)
{
	options->heap.core = value;
	return NULL;
}

static const char *parse_why(struct rc_options *options, const char *value)
{
	options->heap.why = value;
	if (!strncasecmp(value, "0x", 2) &&
	    (!value[2] || value[2 + strspn(value + 2, "0123456789abcdefABCDEF")]))
		return "give a type, or an address such as 0x55d0c8a012a0";
	return NULL;
}

static const char *parse_leaks(struct rc_options *options, const char *value RC_UNUSED)
{
	options->heap.leaks = true;
	return NULL;
}

static const char *parse_values(struct rc_options *options, const char *value RC_UNUSED)
{
	options->heap.values = true;
	return NULL;
}

static const char *parse_no_values(struct rc_options *options, const char *value RC_UNUSED)
{
	options->heap.no_values = true;
	return NULL;
}

static const char *parse_objects(struct rc_options *options, const char *value RC_UNUSED)
{
	options->heap.all_objects = true;
	return NULL;
}

static const char *parse_suppress(struct rc_options *options, const char *value)
{
	RC_PUSH(options->heap.suppressions, options->heap.suppression_count, value);
	return *value ? NULL : "it is empty";
}

static const char *parse_max_live(struct rc_options *options, const char *value)
{
	struct rc_live_budget budget;
	const char *problem = rc_parse_live_budget(value, &budget);

	if (!problem)
		RC_PUSH(options->heap.budgets, options->heap.budget_count, budget);
	return problem;
}

const struct rc_flag rc_heap_flags[] = {
	{ "core", 0, "FILE", RC_FOR_SNAPSHOTS, parse_core,
	  .help = "Read a core file, in place of a process", .once = true },
	{ "why", 0, "TYPE|ADDRESS", RC_FOR_HEAP | RC_FOR_HEAP_REPORT, parse_why,
	  .help = "The shortest strong paths from a root to those objects", .once = true },
	{ "leaks", 0, NULL, RC_FOR_HEAP_REPORT, parse_leaks,
	  .help = "For `report`: answer as `leaks` does, with its exit status" },
	{ "suppress", 0, "GLOB", RC_FOR_GRAPHS, parse_suppress,
	  .help = "Accept the cycles that such a type is part of; repeatable" },
	{ "max-live", 0, "'GLOB=N'", RC_FOR_GRAPHS, parse_max_live,
	  .help = "Fail with status 3 if more than N such objects are alive; repeatable" },
	{ "values", 0, NULL, RC_FOR_GRAPHS | RC_FOR_HEAP_DIFF, parse_values,
	  .help = "Show dictionary keys and the members of sets; every file then has mode 0600" },
	{ "no-values", 0, NULL, RC_FOR_GRAPHS | RC_FOR_HEAP_DIFF, parse_no_values,
	  .help = "Leave the fields' numbers and strings out of the exports too, for sharing" },
	{ "objects", 0, NULL, RC_FOR_GRAPHS, parse_objects,
	  .help = "Put every object and reference in --json and --dot" },
	{ "text", 0, "FILE", RC_FOR_GRAPHS, .export = RC_EXPORT_TEXT,
	  .help = "Export each object with its fields and references" },
	{ "dot", 0, "FILE", RC_FOR_GRAPHS, .export = RC_EXPORT_DOT,
	  .help = "Export the cycles, holders or paths for Graphviz" },
	{ "hprof", 0, "FILE", RC_FOR_GRAPHS, .export = RC_EXPORT_HPROF,
	  .help = "Export the heap for VisualVM and other JVM tools" },
	{ 0 },
};

void rc_heap_options_destroy(struct rc_heap_options *options)
{
	for (size_t i = 0; i < options->budget_count; i++)
		free(options->budgets[i].glob);
	free(options->budgets);
	free(options->suppressions);
	*options = (struct rc_heap_options){ 0 };
}
