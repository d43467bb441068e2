/* The list of runtimes. No other file outside their folders names one. */
#include <assert.h>

#include "cpu.h"
#include "runtime/gobject/gobject.h"
#include "runtime/objc/objc.h"
#include "runtime/swift/swift.h"

const struct rc_runtime_ops *const rc_runtimes[] = {
	&rc_swift_ops,
#if RC_HAS_ALL_RUNTIMES
	&rc_gnustep_ops, &rc_libobjc2_ops, &rc_gobject_ops, &rc_gstreamer_ops,
#endif
};
const size_t rc_runtime_count = sizeof(rc_runtimes) / sizeof(void *);
static_assert(sizeof(rc_runtimes) / sizeof(void *) <= RC_MAX_RUNTIMES, "the runtimes");
