#include "cli/heap_flags.h"

#include <string.h>

#include "cli/values.h"

static const char *parse_why(struct rc_options *options, const char *value)
{
	options->heap.why = value;
	if (!strncasecmp(value, "0x", 2) &&
	    (!value[2] || value[2 + strspn(value + 2, "0123456789abcdefABCDEF")]))
		return "give a type, or an address such as 0x55d0c8a012a0";
	return NULL;
}

static const char *parse_suppress(struct rc_options *options, const char *value)
{
	RC_PUSH(options->heap.suppressions, options->heap.suppression_count, value);
	return *value ? NULL : "it is empty";
}

static const char *parse_max_live(struct rc_options *options, const char *value)
{
	struct rc_budget budget;
	const char *problem = rc_parse_live_budget(value, &budget);

	if (!problem)
		RC_PUSH(options->budgets, options->budget_count, budget);
	return problem;
}

static const char *parse_max_lost(struct rc_options *options, const char *value)
{
	options->heap.caps_lost = true;
	return rc_parse_size(value, &options->heap.most_lost);
}

static const char *parse_snapshot(struct rc_options *options, const char *value)
{
	static const char *const modes[] = {
		[RC_SNAPSHOT_AUTO] = "auto",
		[RC_SNAPSHOT_STOP] = "stop",
		[RC_SNAPSHOT_LIVE] = "live",
	};
	int mode = rc_find_word(value, modes, RC_LENGTH(modes));

	if (mode < 0)
		return "choose from: auto, stop, live";
	options->heap.snapshot = mode;
	return NULL;
}

const struct rc_flag rc_snapshot_flag =
	RC_FLAG("snapshot", 0, "MODE", RC_GROUP_TARGET, parse_snapshot, .choices = "auto stop live",
		.help = "How to copy a running process: stop (all in one pause), live (nearly all "
			"before it), or auto (default): live wherever that works and helps");
const struct rc_flag rc_why_flag =
	RC_FLAG("why", 0, "TYPE|ADDRESS", RC_GROUP_HEAP, parse_why, .parts = RC_PART_HEAP,
		.once = true, .help = "The shortest strong paths from a root to those objects");
const struct rc_flag rc_suppress_flag = RC_FLAG(
	"suppress", 0, "GLOB", RC_GROUP_HEAP, parse_suppress, .parts = RC_PART_HEAP,
	.help = "Accept the leaks of such a type, and the abandoned tasks with such a function in their stack; repeatable");
const struct rc_flag rc_max_live_flag =
	RC_FLAG("max-live", 0, "'GLOB=N'", RC_GROUP_BUDGET, parse_max_live, .parts = RC_PART_HEAP,
		.help = "A cap on how many such objects are alive; repeatable");
const struct rc_flag rc_max_lost_flag = RC_FLAG(
	"max-lost", 0, "SIZE", RC_GROUP_BUDGET, parse_max_lost, .parts = RC_PART_HEAP, .once = true,
	.help = "A cap on the bytes of lost blocks that are no runtime's objects, such as 64k");
const struct rc_flag rc_values_flag =
	RC_FLAG("values", 0, NULL, RC_GROUP_HEAP, RC_STORE(heap.values), .parts = RC_PART_HEAP,
		.help = "Show dictionary keys and the members of sets; every file then has "
			"mode 0600");
const struct rc_flag rc_no_values_flag = RC_FLAG(
	"no-values", 0, NULL, RC_GROUP_HEAP, RC_STORE(heap.no_values), .parts = RC_PART_HEAP,
	.help = "Leave the fields' numbers and strings out of the exports too, for "
		"sharing");
const struct rc_flag rc_objects_flag = RC_FLAG(
	"objects", 0, NULL, RC_GROUP_HEAP, RC_STORE(heap.all_objects), .parts = RC_PART_HEAP,
	.help = "Put every object and each of its references in --json and --dot");
const struct rc_flag rc_tree_flag =
	RC_FLAG("tree", 0, NULL, RC_GROUP_HEAP, RC_STORE(heap.task_tree), .parts = RC_PART_HEAP,
		.help = "Show the tasks' parents and children too");

int rc_heap_order(const char *key)
{
	static const char *const orders[] = {
		[RC_MOST_BYTES] = "bytes",
		[RC_MOST_RETAINED] = "retained",
		[RC_MOST_OBJECTS] = "count",
		[RC_IN_NAME_ORDER] = "name",
		"objects", /* the column's heading */
	};
	int order = rc_find_word(key ?: "bytes", orders, RC_LENGTH(orders));

	return order > RC_IN_NAME_ORDER ? RC_MOST_OBJECTS : order;
}

static bool can_list_objects(const struct rc_options *options)
{
	for (size_t id = 0; id < RC_MAX_FORMATS; id++)
		if (options->exports[id] && rc_formats[id].objects == RC_OBJECTS_ON_REQUEST)
			return true;
	return false;
}

struct rc_error *rc_heap_query_from_options(const struct rc_options *options, unsigned parts,
					    struct rc_heap_query *query)
{
	const struct rc_heap_options *heap = &options->heap;
	int order = rc_heap_order(options->sort);

	*query = (struct rc_heap_query){
		.leaks = heap->leaks,
		.tasks = heap->tasks || heap->task_tree,
		.task_tree = heap->task_tree,
		.all_objects = heap->all_objects,
		.by_module = options->view.grouping == RC_BY_MODULE,
		.order = order < 0 ? RC_MOST_BYTES : order,
		.why = heap->why,
		.types = options->view.type_globs,
		.type_count = options->view.type_glob_count,
		.suppressions = heap->suppressions,
		.suppression_count = heap->suppression_count,
	};
	if (order < 0 && !(parts & RC_PART_COUNTS))
		return rc_error_new(0, "choose from: bytes, retained, count, name",
				    "cannot use '%s' for --sort", options->sort);
	if (options->view.grouping >= RC_BY_SITE && !(parts & RC_PART_COUNTS))
		return rc_error_new(0, "choose from: type, module", "a heap has no sites");
	if (heap->values && heap->no_values)
		return rc_error_new(0, "give one of them", "--values cannot go with --no-values");
	if (heap->why && heap->leaks)
		return rc_error_new(0, "ask one at a time", "--why cannot go with --leaks");
	if (query->tasks && (heap->why || heap->leaks))
		return rc_error_new(0, "ask one at a time", "--%s cannot go with --%s",
				    heap->why ? "why" : "leaks", heap->tasks ? "tasks" : "tree");
	if (heap->all_objects && !can_list_objects(options))
		return rc_error_new(0, "to read the objects, use --text -",
				    "--objects needs --json or --dot");
	return NULL;
}

bool rc_lists_objects(const struct rc_options *options, enum rc_format_id id)
{
	return rc_formats[id].objects == RC_OBJECTS_ALWAYS ||
	       (rc_formats[id].objects == RC_OBJECTS_ON_REQUEST && options->heap.all_objects);
}

enum rc_graph_contents rc_contents_wanted(const struct rc_options *options)
{
	const struct rc_heap_options *heap = &options->heap;

	for (size_t id = 0; !heap->no_values && id < RC_MAX_FORMATS; id++)
		if (options->exports[id] && rc_lists_objects(options, id))
			return heap->values ? RC_CONTENTS_ALL : RC_CONTENTS_FIELDS;
	return heap->values ? RC_CONTENTS_KEYS : RC_CONTENTS_NONE;
}
