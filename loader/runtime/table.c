/* The list of runtimes. No other file outside their folders names one. */
#include <assert.h>

#include "runtime/gobject/gobject.h"
#include "runtime/malloc/malloc.h"
#include "runtime/objc/objc.h"
#include "runtime/swift/hooks.h"
#include "runtime/swift/swift.h"

#define HOOK_TABLES 4

const struct rc_runtime_ops *const rc_runtimes[] = {
	&rc_swift_ops,	       &rc_gnustep_ops,	      &rc_libobjc2_ops,
	&rc_gobject_ops,       &rc_gstreamer_ops,     &rc_malloc_hooks,
	&rc_swift_alloc_hooks, &rc_malloc_copy_hooks, &rc_swift_copy_hooks,
};
const size_t rc_runtime_table_count = sizeof(rc_runtimes) / sizeof(void *);
const size_t rc_runtime_count = sizeof(rc_runtimes) / sizeof(void *) - HOOK_TABLES;
static_assert(sizeof(rc_runtimes) / sizeof(void *) <= RC_MAX_RUNTIMES, "the runtimes");
