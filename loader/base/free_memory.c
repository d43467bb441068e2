#include "base/free_memory.h"

#include <errno.h>
#include <inttypes.h>
#include <stdbool.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/cgroup.h"

#define MEGABYTE 1000000
/* Left for whoever shares the limit with us. */
#define RESERVE (UINT64_C(16) * MEGABYTE)

struct hierarchy {
	const char *marker; /* what precedes the path in /proc/self/cgroup */
	const char *mount;
	const char *limits[2]; /* above the second, the kernel slows all of the group */
	const char *usage;
	const char *caches[2]; /* in memory.stat: what the kernel would take back first */
};

static const struct hierarchy hierarchies[] = {
	{ "0::",
	  "/sys/fs/cgroup",
	  { "memory.max", "memory.high" },
	  "memory.current",
	  { "inactive_file ", "active_file " } },
	{ ":memory:",
	  "/sys/fs/cgroup/memory",
	  { "memory.limit_in_bytes" },
	  "memory.usage_in_bytes",
	  { "total_inactive_file ", "total_active_file " } },
};

static uint64_t available_in_group(const char *directory, const void *context)
{
	const struct hierarchy *hierarchy = context;
	uint64_t limit = UINT64_MAX;
	uint64_t used = rc_number_in(directory, hierarchy->usage, "", 0);

	for (size_t i = 0; i < RC_LENGTH(hierarchy->limits) && hierarchy->limits[i]; i++) {
		uint64_t bytes = rc_number_in(directory, hierarchy->limits[i], "", UINT64_MAX);

		limit = MIN(limit, bytes);
	}
	for (size_t i = 0; i < RC_LENGTH(hierarchy->caches); i++) {
		uint64_t cached = rc_number_in(directory, "memory.stat", hierarchy->caches[i], 0);

		used = used > cached ? used - cached : 0;
	}
	return limit > used ? limit - used : 0;
}

static uint64_t available_in_cgroups(void)
{
	uint64_t least = UINT64_MAX;

	for (size_t i = 0; i < RC_LENGTH(hierarchies); i++) {
		uint64_t available = rc_cgroup_least(hierarchies[i].marker, hierarchies[i].mount,
						     available_in_group, &hierarchies[i]);

		least = MIN(least, available);
	}
	return least;
}

static uint64_t available_in_machine(void)
{
	return rc_number_in("/proc", "meminfo", "MemAvailable:", UINT64_MAX / 1024) * 1024;
}

uint64_t rc_free_memory(void)
{
	uint64_t machine = available_in_machine();
	uint64_t cgroup = available_in_cgroups();

	return MIN(machine, cgroup);
}

struct rc_error *rc_require_free_memory(uint64_t bytes, const char *what)
{
	uint64_t machine = available_in_machine();
	uint64_t cgroup = available_in_cgroups();
	bool confined = cgroup < machine;
	uint64_t available = confined ? cgroup : machine;

	if (available >= RESERVE && bytes <= available - RESERVE)
		return NULL;

	struct rc_error *error = rc_error_new(
		0,
		confined ? "raise the limit, or run rcprobe from outside the container"
			 : "free some memory, or write a core file with gcore and use --core on a "
			   "bigger machine",
		"%s will not fit in memory: it needs %" PRIu64 " MB, and %s has %" PRIu64
		" MB left",
		what, (bytes + RESERVE) / MEGABYTE + 1,
		confined ? "rcprobe's cgroup" : "the machine", available / MEGABYTE);

	error->code = ENOMEM;
	return error;
}
