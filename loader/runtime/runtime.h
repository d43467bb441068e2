/* Finding the runtimes, and their entry points, in the modules of a process. */
#pragma once

#include "base/error.h"
#include "runtime/ops.h"
#include "runtime/provenance.h"

/* One copy of a runtime in a process. */
struct rc_runtime_copy {
	size_t runtime; /* index in rc_runtimes */
	const struct rc_module *module;
	struct rc_located located;
};

bool rc_runtime_in(const struct rc_module *module);
bool rc_runtime_hooks_in(const struct rc_module *module, enum rc_hook_set hooks);
/* Whether the keys of some types may be addresses in the module. */
bool rc_runtime_types_in(const struct rc_module *module);

/* False unless the module holds that runtime. Free copy->located.functions. */
bool rc_runtime_locate(size_t runtime, struct rc_module *module, struct rc_runtime_copy *copy);

/* For a `locate` whose entries are exported under their own names. */
void rc_runtime_find_exports(const struct rc_runtime_ops *ops, const struct rc_module *module,
			     struct rc_located *located);

/*
 * Works out the point's rule and adds it, so that its entry counts as found. False if it cannot be
 * probed.
 */
bool rc_runtime_add_inner(struct rc_located *located, struct rc_binary *binary,
			  struct rc_inner_point point);

/* What the exported function of that name uses: see rc_arch_sole_use. */
uint64_t rc_runtime_sole_use(const struct rc_module *module, const char *function,
			     enum rc_access use);

size_t rc_runtime_found_count(const struct rc_runtime_copy *copy);

/* Fails unless both retains and releases can be counted: a table without them would mislead. */
RC_MUST_CHECK struct rc_error *rc_runtime_check_usable(const struct rc_runtime_copy *copy);

/* Says what the counts will miss, as for entry points that were not found. Or null. */
char *rc_runtime_describe_missing(const struct rc_runtime_copy *copy);

static inline bool rc_role_is_tool(enum rc_role role)
{
	return role == RC_ROLE_BUILD_TOOL || role == RC_ROLE_LAUNCHER;
}

enum rc_role rc_runtime_role(const char *executable);

/* Every runtime's title, as in "A, B or C". */
char *rc_runtime_titles(void);
