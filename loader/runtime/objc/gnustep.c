/* GNUstep Base on GCC's runtime, which has no reference counts: Base keeps them. */
#include <string.h>

#include "base/alloc.h"
#include "base/order.h"
#include "runtime/objc/objc.h"
#include "target/calls.h"
#include "target/flow.h"

enum {
	DEALLOCATE = 3,
	DEALLOC_METHOD
};

static const struct rc_entry entries[] = {
	{ "NSIncrementExtraRefCount",
	  .point = { .events = RC_RETAINS, .count_offset = GNUSTEP_COUNT } },
	{ "NSDecrementExtraRefCountWasZero",
	  .point = { .events = RC_RELEASES, .count_offset = GNUSTEP_COUNT } },
	{ "NSAllocateObject",
	  .point = { .events = RC_ALLOCS, .subject = RC_SUBJECT_TYPE, .may_throw = true } },
	[DEALLOCATE] = { "NSDeallocateObject", .point = { .events = RC_FREES } },
	[DEALLOC_METHOD] = { "NSObject_dealloc", .point = { .events = RC_FREES } },
};

static const struct rc_related related[] = {
	{ "-[NSObject retain]", RC_IN_RETAIN, RC_SUBJECT_OBJECT },
	{ "-[NSObject release]", RC_IN_RELEASE, RC_SUBJECT_OBJECT },
	{ "-[NSObject autorelease]", RC_IN_RELEASE, RC_SUBJECT_OBJECT },
	{ "-[NSObject dealloc]", RC_IN_ALLOCATION, RC_SUBJECT_OBJECT },
	{ "+[NSObject alloc]", RC_IN_ALLOCATION, RC_SUBJECT_TYPE },
	{ "+[NSObject allocWithZone:]", RC_IN_ALLOCATION, RC_SUBJECT_NONE },
};

/* Built for libobjc2, it leaves the counts to that. */
static bool detect(const struct rc_module *module)
{
	return rc_module_exported_function(module, entries[RC_RETAIN].symbol).address &&
	       !rc_module_imports(module, "objc_retain") &&
	       !rc_module_imports(module, "objc_retain_fast_np");
}

/*
 * Hardly anything calls the exported retain and release. Each is a jump to an unnamed function that
 * NSObject's methods use too, and through which every change of a count goes.
 */
static void locate_counting(const struct rc_module *module, struct rc_located *located)
{
	RC_AUTO_FREE struct rc_function *all = NULL;
	size_t count = rc_module_list_functions(module, &all);
	struct rc_code code;

	for (size_t i = RC_RETAIN; i <= RC_RELEASE; i++) {
		rc_module_code(module, located->functions[i], &code);

		uint64_t target = rc_forwards_to(code.bytes, code.size, code.address);
		const struct rc_function *found = rc_last_up_to(target, all, count, sizeof(*all));

		located->functions[i] =
			found && found->address == target ? *found : (struct rc_function){ 0 };
	}
}

static bool frees_memory(const char *symbol)
{
	return !strcmp(symbol, "NSZoneFree");
}

static bool deallocates(const char *symbol)
{
	return !strcmp(symbol, entries[DEALLOCATE].symbol);
}

static bool leads_to(struct rc_binary *binary, struct rc_function function,
		     bool (*wanted)(const char *symbol))
{
	return rc_find_branch(binary, function, function.address, RC_CALL, wanted) ||
	       rc_find_branch(binary, function, function.address, RC_TAIL_JUMP, wanted);
}

/* Optimised, the method has its own copy of NSDeallocateObject, and makes nearly all the frees. */
static void locate_dealloc(const struct rc_module *module, struct rc_located *located)
{
	struct rc_binaries binaries = { 0 };
	struct rc_binary *binary =
		rc_program_binary(&(struct rc_program){ .binaries = &binaries }, module);
	struct rc_function method = rc_function_named(binary, "-[NSObject dealloc]");

	if (method.address && leads_to(binary, method, frees_memory))
		located->functions[DEALLOC_METHOD] = method;
	else if (!method.address || !leads_to(binary, method, deallocates))
		located->gap = "most frees may be missed, as -[NSObject dealloc] is not recognised";
	rc_binaries_destroy(&binaries);
}

static void locate(struct rc_module *module, struct rc_located *located)
{
	rc_runtime_find_exports(&rc_gnustep_ops, module, located);
	locate_counting(module, located);
	locate_dealloc(module, located);
}

/* Base starts these daemons when it needs them, and they outlive the program. */
static enum rc_role role(const char *executable_name)
{
	static const char *const daemons[] = { "gdnc", "gpbs", "gdomap", "make_services", NULL };

	return rc_matches_any(executable_name, daemons) ? RC_ROLE_LAUNCHER : RC_ROLE_PROGRAM;
}

const struct rc_runtime_ops rc_gnustep_ops = {
	.name = "objc",
	.title = "Objective-C",
	.entries = entries,
	.entry_count = RC_LENGTH(entries),
	.related = related,
	.related_count = RC_LENGTH(related),
	.shares_helpers = true,
	.layout = { .pointer_mask = ~0ULL,
		    .header = RC_HEADER_TYPE,
		    .capture = RC_CAPTURE_OBJC,
		    .strong_mask = UINT32_MAX,
		    .strong_bias = 1 },
	.detect = detect,
	.locate = locate,
	.name_type = rc_objc_name_type,
	.superclass = rc_objc_superclass,
	.find_anchors = rc_objc_find_anchors,
	.role = role,
	.type_source = rc_objc_type_source,
	.libraries = rc_objc_libraries,
	.needed_by_types = OBJC_LIBRARY,
	.list_types = rc_objc_list_types,
	.list_definitions = rc_objc_list_definitions,
	.demangle = rc_objc_display_name,
	.classify = rc_objc_classify,
	.recover_symbols = rc_objc_recover_symbols,
	.heap = &rc_gnustep_heap_ops,
};
