/*
 * libobjc2. Its compiler copies the loops that change a count into a dozen functions, so those
 * loops are the points, wherever they are.
 */
#include <string.h>

#include "base/alloc.h"
#include "objc_abi.h"
#include "runtime/objc/objc.h"
#include "target/calls.h"
#include "target/swaps.h"

/* Before each object: its count less one, and in the top bit whether it has weak references. */
#define COUNT (-8)
/* Set while an object is destroyed, and in a count that has saturated. Neither changes again. */
#define COUNT_IS_FIXED (1ULL << 62)

#define INNER_PART "objc_release (inner part)"

enum {
	CREATE = 2,
	COPY = 4,
	INCREMENT,
	DECREMENT,
	ANY_RETAIN,
	ANY_RELEASE
};

static const struct rc_entry entries[] = {
	{ "objc_retain", .point = { .events = RC_RETAINS, .guard = RC_IF_UNCOUNTED } },
	{ "objc_release", .point = { .events = RC_RELEASES, .guard = RC_IF_UNCOUNTED } },
	[CREATE] = { "class_createInstance", .point = { .events = RC_ALLOCS,
							.subject = RC_SUBJECT_TYPE,
							.may_throw = true } },
	{ "object_dispose", .point = { .events = RC_FREES } },
	[COPY] = { "object_copy", .point = { .events = RC_ALLOCS, .may_throw = true } },
	[INCREMENT] = { "objc_count_increment",
			.point = { .events = RC_RETAINS, .guard = RC_IF_SWAPPED, .inner = true } },
	[DECREMENT] = { "objc_count_decrement", .point = { .events = RC_RELEASES,
							   .guard = RC_UNLESS_DYING,
							   .inner = true,
							   .count_offset = COUNT } },
	/* In place of the first two, for a build whose loops are not found. */
	[ANY_RETAIN] = { "objc_retain", .point = { .events = RC_RETAINS } },
	[ANY_RELEASE] = { "objc_release", .point = { .events = RC_RELEASES } },
};

static const struct rc_related related[] = {
	{ "objc_retain_fast_np", RC_IN_RETAIN, RC_SUBJECT_OBJECT },
	{ "objc_retainAutorelease", RC_IN_RETAIN, RC_SUBJECT_OBJECT },
	{ "objc_retainAutoreleaseReturnValue", RC_IN_RETAIN, RC_SUBJECT_OBJECT },
	{ "objc_retainAutoreleasedReturnValue", RC_IN_RETAIN, RC_SUBJECT_OBJECT },
	{ "objc_storeStrong", RC_IN_RETAIN, RC_SUBJECT_NONE },
	{ "objc_release_fast_np", RC_IN_RELEASE, RC_SUBJECT_OBJECT },
	{ "objc_release_fast_no_destroy_np", RC_IN_RELEASE, RC_SUBJECT_OBJECT },
	{ "objc_autorelease", RC_IN_RELEASE, RC_SUBJECT_OBJECT },
	{ "objc_autoreleaseReturnValue", RC_IN_RELEASE, RC_SUBJECT_OBJECT },
	{ "objc_storeWeak", RC_IN_WEAK, RC_SUBJECT_NONE },
	{ "objc_loadWeakRetained", RC_IN_WEAK, RC_SUBJECT_NONE },
	{ "objc_destroyWeak", RC_IN_WEAK, RC_SUBJECT_NONE },
};

static bool detect(const struct rc_module *module)
{
	return rc_module_exported_function(module, entries[RC_RETAIN].symbol).address;
}

static struct rc_swaps swaps_in(const struct rc_module *module, struct rc_function function)
{
	struct rc_code code;

	rc_module_code(module, function, &code);
	return rc_find_swaps(module, code.bytes, code.size, code.address);
}

/* False if some cannot be probed. The unwind table has the functions that stripping leaves unnamed.
 */
static bool locate_loops(struct rc_binary *binary, struct rc_located *located)
{
	const struct rc_function *all;
	size_t count = rc_binary_functions(binary, &all);
	bool whole = true;

	for (size_t i = 0; i < count; i++) {
		struct rc_function function = rc_module_without_padding(binary->file, all, i);
		struct rc_swaps swaps = swaps_in(binary->file, function);

		whole &= !swaps.incomplete;
		for (const struct rc_swap *swap = swaps.items; swap < swaps.items + swaps.count;
		     swap++)
			whole &= rc_runtime_add_inner(
				located, binary,
				(struct rc_inner_point){ swap->increments ? INCREMENT : DECREMENT,
							 function, swap->start, swap->probed,
							 swap->holder, swap->offset,
							 .swap = swap->result });
		free(swaps.items);
	}
	return whole;
}

static bool is_create(const char *symbol)
{
	return !strcmp(symbol, entries[CREATE].symbol);
}

static bool calls_create(struct rc_binary *binary, struct rc_function function)
{
	return rc_find_branch(binary, function, function.address, RC_CALL, is_create) ||
	       rc_find_branch(binary, function, function.address, RC_TAIL_JUMP, is_create);
}

static void locate_in(struct rc_binary *binary, struct rc_located *located)
{
	struct rc_function *functions = located->functions;
	struct rc_function alloc = rc_module_exported_function(binary->file, "objc_alloc");

	/* Optimised, it has its own copy of class_createInstance. */
	if (calls_create(binary, functions[COPY]))
		functions[COPY].address = 0;
	if (alloc.address && !calls_create(binary, alloc))
		located->gap = "allocs may be missed, as the code of objc_alloc is not recognised";
	if (!locate_loops(binary, located))
		located->gap = "retains and releases may be missed, as some of the code that "
			       "changes counts is not recognised";
}

static void locate(struct rc_module *module, struct rc_located *located)
{
	struct rc_function *functions = located->functions;
	struct rc_binaries binaries = { 0 };
	struct rc_binary *binary = rc_binary_of(&binaries, 0, module);

	rc_runtime_find_exports(&rc_libobjc2_ops, module, located);
	if (binary)
		locate_in(binary, located);
	rc_binaries_destroy(&binaries);
	if (functions[INCREMENT].address && functions[DECREMENT].address) {
		functions[ANY_RETAIN].address = functions[ANY_RELEASE].address = 0;
		return;
	}
	functions[RC_RETAIN].address = functions[RC_RELEASE].address = 0;
	functions[INCREMENT].address = functions[DECREMENT].address = 0;
	located->inner_count = 0;
	located->gap = "only calls of objc_retain and objc_release are counted, as the code that "
		       "changes counts is not recognised";
}

static bool changes_counts(struct rc_binary *binary, struct rc_function function)
{
	struct rc_swaps swaps = swaps_in(binary->file, function);

	free(swaps.items);
	return swaps.count;
}

/* Names the functions that change counts, such as the pool drain, in a stripped library. */
static void recover_symbols(struct rc_binary *binary)
{
	if (detect(binary->file))
		rc_binary_name_functions(binary, INNER_PART, changes_counts);
}

/* As in GNUstep, what a pool releases is charged to the line that drains it. */
static unsigned classify(const char *symbol)
{
	static const char *const forwarders[] = {
		INNER_PART,
		"objc_alloc",
		"objc_allocWithZone",
		"objc_alloc_init",
		"objc_autoreleasePoolPop",
		"objc_loadWeak",
		"objc_[gs]etProperty*",
		"_ZL9emptyPoolP7arc_tlsPv",
		"_ZL6retainP11objc_object*",
		"_ZL7releaseP11objc_object",
		NULL,
	};

	return rc_matches_any(symbol, forwarders) ? RC_RULE_FORWARDS : 0;
}

const struct rc_runtime_ops rc_libobjc2_ops = {
	.name = "objc",
	.title = "libobjc2",
	.entries = entries,
	.entry_count = RC_LENGTH(entries),
	.related = related,
	.related_count = RC_LENGTH(related),
	.shares_helpers = true,
	.layout = { .pointer_mask = ~0ULL,
		    .header = RC_HEADER_TYPE,
		    .tag_mask = OBJC_TAG_MASK,
		    .capture = RC_CAPTURE_OBJC,
		    .dying_bits = COUNT_IS_FIXED,
		    .strong_mask = UINT32_MAX,
		    .strong_bias = 1,
		    .flags_offset = OBJC_CLASS_FLAGS,
		    .parent_offset = OBJC_CLASS_SUPER,
		    .hidden_flags = OBJC_CLASS_IS_HIDDEN,
		    .uncounted_flags = OBJC_CLASS_IS_META | OBJC_CLASS_HAS_PERMANENT_OBJECTS },
	.detect = detect,
	.locate = locate,
	.name_type = rc_objc_name_type,
	.superclass = rc_objc_superclass,
	.find_anchors = rc_objc_find_anchors,
	.type_source = rc_objc_type_source,
	.libraries = rc_objc_libraries,
	.needed_by_types = OBJC_LIBRARY,
	.classify = classify,
	.recover_symbols = recover_symbols,
};
