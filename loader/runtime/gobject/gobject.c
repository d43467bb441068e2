/* GObject's entry points, and the functions that only lead to them. */
#include "runtime/gobject/gobject.h"

#include <string.h>

#include "base/alloc.h"
#include "target/calls.h"

#define CONSTRUCTOR "g_object_new (inner part)"

enum {
	WEAK_GET = 2
};

/* A GParamSpec is no GObject, but it is made and freed by the same two functions. */
static const struct rc_entry entries[] = {
	{ "g_object_ref", .point = { .events = RC_RETAINS, .count_offset = GOBJECT_COUNT } },
	{ "g_object_unref", .point = { .events = RC_RELEASES, .count_offset = GOBJECT_COUNT } },
	[WEAK_GET] = { "g_weak_ref_get", .point = { .events = RC_RETAINS,
						    .subject = RC_SUBJECT_WEAK_SLOT,
						    .count_offset = GOBJECT_COUNT } },
	{ "g_param_spec_ref",
	  .point = { .events = RC_RETAINS, .count_offset = GPARAM_SPEC_COUNT } },
	{ "g_param_spec_unref",
	  .point = { .events = RC_RELEASES, .count_offset = GPARAM_SPEC_COUNT } },
	{ "g_type_create_instance",
	  .point = { .events = RC_ALLOCS, .subject = RC_SUBJECT_TYPE, .may_throw = true } },
	{ "g_type_free_instance", .point = { .events = RC_FREES } },
};

static const struct rc_related related[] = {
	{ "g_object_ref_sink", RC_IN_RETAIN, RC_SUBJECT_OBJECT },
	{ "g_weak_ref_get", RC_IN_WEAK, RC_SUBJECT_NONE },
	{ "g_weak_ref_set", RC_IN_WEAK, RC_SUBJECT_NONE },
	{ "g_object_weak_ref", RC_IN_WEAK, RC_SUBJECT_OBJECT },
	{ "g_object_weak_unref", RC_IN_WEAK, RC_SUBJECT_OBJECT },
	/* g_object_ref calls it, but so does every G_IS_OBJECT. */
	{ "g_type_check_instance_is_fundamentally_a", RC_ELSEWHERE, RC_SUBJECT_NONE },
};

static bool detect(const struct rc_module *module)
{
	return rc_module_exported_function(module, "g_type_create_instance").address;
}

static bool is_ref(const char *symbol)
{
	return !strcmp(symbol, "g_object_ref");
}

/* Since GLib 2.80, g_weak_ref_get takes its reference without calling g_object_ref. */
static void locate(struct rc_module *module, struct rc_located *located)
{
	struct rc_binaries binaries = { 0 };
	struct rc_binary *binary = rc_binary_of(&binaries, 0, module);
	struct rc_function *weak = &located->functions[WEAK_GET];

	rc_runtime_find_exports(&rc_gobject_ops, module, located);
	if (!binary || rc_find_branch(binary, *weak, weak->address, RC_CALL, is_ref))
		weak->address = 0;
	rc_binaries_destroy(&binaries);
}

static bool creates(const char *symbol)
{
	return !strcmp(symbol, "g_type_create_instance");
}

static bool constructs(struct rc_binary *binary, struct rc_function function)
{
	return rc_find_branch(binary, function, function.address, RC_CALL, creates);
}

/* Names the functions between g_object_new and the allocation in a stripped library. */
static void recover_symbols(struct rc_binary *binary)
{
	if (detect(binary->file))
		rc_binary_name_functions(binary, CONSTRUCTOR, constructs);
}

static unsigned classify(const char *symbol)
{
	static const char *const forwarders[] = {
		"g_object_new*",
		"g_object_constructor*",
		"g_object_take_ref",
		"g_clear_object",
		"g_set_object",
		"g_object_unref.*",
		"g_param_spec_ref_sink",
		"g_param_spec_sink",
		"g_param_spec_internal",
		"glib_auto*",
		NULL,
	};

	return rc_matches_any(symbol, forwarders) ? RC_RULE_FORWARDS : 0;
}

static enum rc_role role(const char *executable_name)
{
	return strcmp(executable_name, "gio-launch-desktop") ? RC_ROLE_PROGRAM : RC_ROLE_LAUNCHER;
}

static const char *const libraries[] = { "*/libglib-2.0.so*", "*/libgobject-2.0.so*",
					 "*/libgio-2.0.so*", "*/libgmodule-2.0.so*", NULL };

const struct rc_runtime_ops rc_gobject_ops = {
	.name = "gobject",
	.title = "GObject",
	.entries = entries,
	.entry_count = RC_LENGTH(entries),
	.related = related,
	.related_count = RC_LENGTH(related),
	.shares_helpers = true,
	.layout = {
		.pointer_mask = ~7ULL, /* a weak reference keeps a lock in its lowest bit */
		/* The class would be cheaper, but a plugin's is freed and its address used again. */
		.header = RC_HEADER_CLASS,
		.capture = RC_CAPTURE_GTYPE,
		.strong_mask = UINT32_MAX,
	},
	.detect = detect,
	.locate = locate,
	.name_type = rc_gtype_name,
	.superclass = rc_gtype_parent,
	.find_anchors = rc_gtype_find_anchors,
	.role = role,
	.type_source = rc_gtype_source,
	.libraries = libraries,
	.classify = classify,
	.recover_symbols = recover_symbols,
	.heap = &rc_gobject_heap_ops,
};
