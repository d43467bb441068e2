#include "runtime/runtime.h"

#include <string.h>

#include "base/alloc.h"
#include "model/profile.h"
#include "target/calls.h"

bool rc_runtime_in(const struct rc_module *module)
{
	for (size_t i = 0; i < rc_runtime_count; i++)
		if (rc_runtimes[i]->detect(module))
			return true;
	return false;
}

bool rc_runtime_hooks_in(const struct rc_module *module, enum rc_hook_set hooks)
{
	for (size_t i = rc_runtime_count; i < rc_runtime_table_count; i++)
		if (rc_runtimes[i]->hooks == hooks && rc_runtimes[i]->detect(module))
			return true;
	return false;
}

bool rc_runtime_types_in(const struct rc_module *module)
{
	for (size_t i = 0; i < rc_runtime_count; i++) {
		const struct rc_runtime_ops *ops = rc_runtimes[i];

		if (ops->needed_by_types &&
		    (rc_module_needs(module, ops->needed_by_types) || ops->detect(module)))
			return true;
	}
	return false;
}

bool rc_runtime_locate(size_t runtime, struct rc_module *module, struct rc_runtime_copy *copy)
{
	const struct rc_runtime_ops *ops = rc_runtimes[runtime];

	if (!ops->detect(module))
		return false;

	struct rc_function *functions = rc_calloc(ops->entry_count, sizeof(*functions));

	*copy = (struct rc_runtime_copy){ runtime, module, { .functions = functions } };
	ops->locate(module, &copy->located);

	for (size_t i = 0; i < ops->entry_count; i++) {
		const GElf_Phdr *segment = rc_module_segment_at(module, functions[i].address);

		/* A breakpoint outside code would corrupt data. */
		if (!segment || !(segment->p_flags & PF_X))
			functions[i].address = 0;
		/* A linker may fold identical functions; one call must not count twice. */
		for (size_t earlier = 0; earlier < i && !ops->entries[i].point.inner; earlier++)
			if (functions[earlier].address == functions[i].address &&
			    !ops->entries[earlier].point.inner)
				functions[i].address = 0;
	}
	return true;
}

void rc_runtime_find_exports(const struct rc_runtime_ops *ops, const struct rc_module *module,
			     struct rc_located *located)
{
	for (size_t i = 0; i < ops->entry_count; i++)
		located->functions[i] = rc_module_exported_function(module, ops->entries[i].symbol);
}

bool rc_runtime_add_inner(struct rc_located *located, struct rc_binary *binary,
			  struct rc_inner_point point)
{
	const GElf_Phdr *segment = binary ? rc_module_segment_at(binary->file, point.probed) : NULL;

	if (!segment || !(segment->p_flags & PF_X) || located->inner_count == RC_MAX_INNER_POINTS)
		return false;
	point.rule = rc_rule_at(binary, point.start, &(uint64_t){ 0 });
	if ((point.rule.end_offset < 8 && !(point.rule.flags & RC_RULE_LINKED)) ||
	    point.rule.frame_slot > point.rule.end_offset / 8)
		return false;
	located->inner[located->inner_count++] = point;
	located->functions[point.entry] = point.function;
	return true;
}

uint64_t rc_runtime_sole_use(const struct rc_module *module, const char *function,
			     enum rc_access use)
{
	struct rc_function found = rc_module_exported_function(module, function);
	struct rc_code code;

	if (!found.address)
		return 0;
	rc_module_code(module, found, &code);
	return rc_arch_sole_use(code.bytes, code.size, code.address, use);
}

size_t rc_runtime_found_count(const struct rc_runtime_copy *copy)
{
	size_t count = 0;

	for (size_t i = 0; i < rc_runtimes[copy->runtime]->entry_count; i++)
		count += copy->located.functions[i].address != 0;
	return count;
}

/* A table may list a function twice, for builds in which its calls mean different things. */
static bool has_found(const struct rc_runtime_copy *copy, const char *symbol)
{
	const struct rc_runtime_ops *ops = rc_runtimes[copy->runtime];

	for (size_t i = 0; i < ops->entry_count; i++)
		if (copy->located.functions[i].address && !strcmp(ops->entries[i].symbol, symbol))
			return true;
	return false;
}

struct rc_error *rc_runtime_check_usable(const struct rc_runtime_copy *copy)
{
	const struct rc_runtime_ops *ops = rc_runtimes[copy->runtime];

	if (copy->located.refusal)
		return rc_error_new(0, "docs/limits.md lists the allocators that work", "%s %s",
				    copy->module->path, copy->located.refusal);
	for (size_t i = RC_RETAIN; i <= RC_RELEASE; i++)
		if (!has_found(copy, ops->entries[i].symbol))
			return rc_error_new(
				0,
				copy->located.guessed
					? "trace a build that is not stripped"
					: "docs/runtimes.md lists the builds that work",
				"%s has the %s runtime inside, but %s cannot be found in it",
				copy->module->path, ops->title, ops->entries[i].symbol);
	return NULL;
}

char *rc_runtime_describe_missing(const struct rc_runtime_copy *copy)
{
	const struct rc_runtime_ops *ops = rc_runtimes[copy->runtime];
	RC_AUTO_FREE char *list = NULL;

	if (copy->located.gap)
		return rc_format("%s: %s", basename(copy->module->path), copy->located.gap);
	for (int event = 0; copy->located.guessed && event < RC_EVENT_KINDS; event++) {
		RC_AUTO_FREE char *names = NULL;

		for (size_t i = 0; i < ops->entry_count; i++)
			if (!copy->located.functions[i].address &&
			    (ops->entries[i].point.events & RC_EVENT_BIT(event)))
				rc_append(&names, "%s%s", names ? ", " : "",
					  ops->entries[i].symbol);
		if (names)
			rc_append(&list, "%s%s by %s", list ? "; " : "", rc_event_name(event),
				  names);
	}
	if (!list)
		return NULL;
	return rc_format("%s is stripped, and %zu of %zu entry points were recognised. The linker "
			 "drops those that a program never calls; if it does call the others, "
			 "these are missed: %s",
			 basename(copy->module->path), rc_runtime_found_count(copy),
			 ops->entry_count, list);
}

enum rc_role rc_runtime_role(const char *executable)
{
	for (size_t i = 0; i < rc_runtime_count; i++) {
		enum rc_role role = rc_runtimes[i]->role
					    ? rc_runtimes[i]->role(basename(executable))
					    : RC_ROLE_PROGRAM;

		if (role != RC_ROLE_PROGRAM)
			return role;
	}
	return RC_ROLE_PROGRAM;
}

char *rc_runtime_titles(void)
{
	const char *last = rc_runtimes[rc_runtime_count - 1]->name;
	char *titles = rc_strdup(rc_runtimes[0]->title);

	for (size_t i = 1; i < rc_runtime_count; i++)
		if (strcmp(rc_runtimes[i]->name, rc_runtimes[i - 1]->name) != 0)
			rc_append(&titles, "%s%s",
				  strcmp(rc_runtimes[i]->name, last) ? ", " : " or ",
				  rc_runtimes[i]->title);
	return titles;
}
