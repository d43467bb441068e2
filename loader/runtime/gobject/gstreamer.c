/* The entry points of GStreamer's mini objects: buffers, events, messages, caps and the like. */
#include "base/alloc.h"
#include "runtime/gobject/gobject.h"
#include "target/flow.h"

/* In the public struct GstMiniObject. */
#define COUNT 8
#define FREE_FUNCTION 40

enum {
	FREE = 3
};

static const struct rc_entry entries[] = {
	{ "gst_mini_object_ref", .point = { .events = RC_RETAINS, .count_offset = COUNT } },
	{ "gst_mini_object_unref", .point = { .events = RC_RELEASES, .count_offset = COUNT } },
	{ "gst_mini_object_init", .point = { .events = RC_ALLOCS,
					     .subject = RC_SUBJECT_TYPE,
					     .argument = 2,
					     .born_in_argument = true } },
	[FREE] = { "gst_mini_object_unref_free", .point = { .events = RC_FREES, .inner = true } },
};

static bool detect(const struct rc_module *module)
{
	return rc_module_exported_function(module, "gst_mini_object_init").address;
}

/*
 * The last unref need not free: a pool takes its buffers back. So a free is where unref, past all
 * that, fetches the object's free function.
 */
static bool locate_free(const struct rc_module *module, struct rc_located *located)
{
	struct rc_function unref = located->functions[RC_RELEASE];
	struct rc_binaries binaries = { 0 };
	struct rc_field_test test;
	struct rc_code code;

	rc_module_code(module, unref, &code);

	bool found =
		rc_find_field_test(code.bytes, code.size, code.address, FREE_FUNCTION, &test) &&
		rc_runtime_add_inner(located, rc_binary_of(&binaries, 0, module),
				     (struct rc_inner_point){ FREE, unref, test.load, test.branch,
							      .holder = test.holder });

	rc_binaries_destroy(&binaries);
	return found;
}

static void locate(struct rc_module *module, struct rc_located *located)
{
	rc_runtime_find_exports(&rc_gstreamer_ops, module, located);
	if (!locate_free(module, located))
		located->gap = "the frees of mini objects are not counted, as the code of "
			       "gst_mini_object_unref is not recognised";
}

static unsigned classify(const char *symbol)
{
	static const char *const forwarders[] = {
		"gst_*_ref",	 "gst_*_unref",	    "gst_object_ref_sink",
		"gst_clear_*",	 "gst_*_replace",   "gst_mini_object_take",
		"gst_*_unref.*", "gst_memory_init", NULL,
	};

	return rc_matches_any(symbol, forwarders) ? RC_RULE_FORWARDS : 0;
}

/* GStreamer starts these by itself, the first whenever its registry is out of date. */
static enum rc_role role(const char *executable_name)
{
	static const char *const helpers[] = { "gst-plugin-scanner", "gst-ptp-helper", NULL };

	return rc_matches_any(executable_name, helpers) ? RC_ROLE_LAUNCHER : RC_ROLE_PROGRAM;
}

static const char *const libraries[] = { "*/libgst*-1.0.so*", "*/libgstcoreelements.so", NULL };

const struct rc_runtime_ops rc_gstreamer_ops = {
	.name = "gobject",
	.title = "GStreamer",
	.entries = entries,
	.entry_count = RC_LENGTH(entries),
	.shares_helpers = true,
	.layout = { .pointer_mask = ~0ULL,
		    .header = RC_HEADER_TYPE,
		    .capture = RC_CAPTURE_GTYPE,
		    .strong_mask = UINT32_MAX },
	.detect = detect,
	.locate = locate,
	.name_type = rc_gtype_name,
	.superclass = rc_gtype_parent,
	.find_anchors = rc_gtype_find_anchors,
	.role = role,
	.type_source = rc_gtype_source,
	.libraries = libraries,
	.classify = classify,
	.heap = &rc_gobject_heap_ops,
};
