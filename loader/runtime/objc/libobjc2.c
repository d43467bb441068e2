/* Runtimes that export objc_retain and objc_release, as libobjc2 does. */
#include "base/alloc.h"
#include "objc_abi.h"
#include "runtime/objc/objc.h"

/* A class that overrides -retain goes on to objc_retain_fast_np, so that would count twice. */
static const struct rc_entry entries[] = {
	{ "objc_retain", .point = { .events = RC_RETAINS } },
	{ "objc_release", .point = { .events = RC_RELEASES } },
	{ "class_createInstance", .point = { .events = RC_ALLOCS, .subject = RC_SUBJECT_TYPE } },
	{ "object_dispose", .point = { .events = RC_FREES } },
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

static void locate(struct rc_module *module, struct rc_located *located)
{
	rc_runtime_find_exports(&rc_libobjc2_ops, module, located);
}

const struct rc_runtime_ops rc_libobjc2_ops = {
	.name = "objc",
	.title = "libobjc2",
	.entries = entries,
	.entry_count = RC_LENGTH(entries),
	.caveat = "only calls of objc_retain and objc_release are counted. -retain and "
		  "-release messages, objc_storeStrong, returned values, weak loads and "
		  "autorelease pools may change counts without them",
	.related = related,
	.related_count = RC_LENGTH(related),
	.shares_helpers = true,
	.layout = { .pointer_mask = ~0ULL,
		    .header = RC_HEADER_TYPE,
		    .tag_mask = OBJC_TAG_MASK,
		    .capture = RC_CAPTURE_OBJC },
	.detect = detect,
	.locate = locate,
	.name_type = rc_objc_name_type,
	.superclass = rc_objc_superclass,
	.find_anchors = rc_objc_find_anchors,
	.type_source = rc_objc_type_source,
	.libraries = rc_objc_libraries,
	.needed_by_types = OBJC_LIBRARY,
};
