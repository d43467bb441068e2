#include "runtime/runtime.h"

#include <string.h>

#include "base/alloc.h"
#include "model/profile.h"
#include "runtime/swift/swift.h"

const struct rc_runtime_ops *const rc_runtimes[] = { &rc_swift_ops };
const size_t rc_runtime_count = sizeof(rc_runtimes) / sizeof(void *);

bool rc_runtime_in(const struct rc_module *module)
{
	for (size_t i = 0; i < rc_runtime_count; i++)
		if (rc_runtimes[i]->detect(module))
			return true;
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
		for (size_t earlier = 0; earlier < i; earlier++)
			if (functions[earlier].address == functions[i].address)
				functions[i].address = 0;
	}
	return true;
}

size_t rc_runtime_found_count(const struct rc_runtime_copy *copy)
{
	size_t count = 0;

	for (size_t i = 0; i < rc_runtimes[copy->runtime]->entry_count; i++)
		count += copy->located.functions[i].address != 0;
	return count;
}

struct rc_error *rc_runtime_check_usable(const struct rc_runtime_copy *copy)
{
	const struct rc_runtime_ops *ops = rc_runtimes[copy->runtime];

	for (size_t i = RC_RETAIN; i <= RC_RELEASE; i++)
		if (!copy->located.functions[i].address)
			return rc_error_new(
				0, "trace a build that is not stripped",
				"%s has a %s runtime inside, but %s cannot be found in it",
				copy->module->path, ops->title, ops->entries[i].symbol);
	return NULL;
}

char *rc_runtime_describe_missing(const struct rc_runtime_copy *copy)
{
	const struct rc_runtime_ops *ops = rc_runtimes[copy->runtime];
	RC_AUTO_FREE char *list = NULL;

	for (int event = 0; copy->located.guessed && event < RC_EVENT_KINDS; event++) {
		RC_AUTO_FREE char *names = NULL;

		for (size_t i = 0; i < ops->entry_count; i++)
			if (!copy->located.functions[i].address &&
			    (ops->entries[i].point.events & RC_EVENT_BIT(event)))
				rc_append(&names, "%s%s", names ? ", " : "",
					  ops->entries[i].symbol);
		if (names)
			rc_append(&list, "%s%s by %s", list ? "; " : "", rc_event_names[event],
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
		enum rc_role role = rc_runtimes[i]->role(basename(executable));

		if (role != RC_ROLE_PROGRAM)
			return role;
	}
	return RC_ROLE_PROGRAM;
}

char *rc_runtime_titles(void)
{
	char *titles = NULL;

	for (size_t i = 0; i < rc_runtime_count; i++)
		rc_append(&titles, "%s%s", i ? " or " : "", rc_runtimes[i]->title);
	return titles;
}
