/* The limits of the cgroups that we are in. */
#pragma once

#include <stdint.h>

/* The number after `label` on the first line of the file that starts with it. */
uint64_t rc_number_in(const char *directory, const char *name, const char *label,
		      uint64_t otherwise);

typedef uint64_t rc_cgroup_measure(const char *directory, const void *context);

/*
 * The least measure of our group and those above it, or UINT64_MAX. `marker` is what precedes the
 * path in /proc/self/cgroup.
 */
uint64_t rc_cgroup_least(const char *marker, const char *mount, rc_cgroup_measure *measure,
			 const void *context);

/* How many whole cores our quota of CPU time comes to; UINT64_MAX if there is none. */
uint64_t rc_cgroup_cores(void);
