#include "engine/engine.h"

#include <string.h>

#include "base/alloc.h"

bool rc_engine_serves(const struct rc_engine_ops *ops, const struct rc_engine_options *options)
{
	return options->depth <= ops->deepest &&
	       (ops->sends_events || !options->analysis || !options->analysis->sink);
}

struct rc_error *rc_engine_check(const struct rc_engine_ops *ops, struct rc_engine_options *options)
{
	const struct rc_analysis_ops *analysis = options->analysis;

	if (analysis && analysis->depth > options->depth)
		options->depth = analysis->depth;
	if (rc_engine_serves(ops, options))
		return NULL;
	return rc_error_new(0, "use --engine uprobe", "--engine %s cannot deliver what %s needs",
			    ops->name, analysis ? analysis->name : "--stacks");
}

void rc_engine_list_entry_points(struct rc_profile *profile, const struct rc_runtime_copy *copy)
{
	const struct rc_runtime_ops *ops = rc_runtimes[copy->runtime];

	for (size_t i = 0; i < ops->entry_count; i++)
		if (copy->located.functions[i].address)
			rc_profile_entry_point(profile, ops->name, ops->entries[i].symbol)->helper =
				ops->entries[i].helper;
}

struct rc_runtime_copy rc_engine_clone_copy(const struct rc_runtime_copy *copy)
{
	size_t size = rc_runtimes[copy->runtime]->entry_count * sizeof(struct rc_function);
	struct rc_runtime_copy clone = *copy;

	clone.located.functions = memcpy(rc_calloc(size, 1), copy->located.functions, size);
	return clone;
}
