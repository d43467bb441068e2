#include "base/cgroup.h"

#include <string.h>
#include <sys/param.h>

#include "base/alloc.h"

static uint64_t numbers_in(const char *directory, const char *name, const char *label,
			   uint64_t otherwise, uint64_t *second)
{
	RC_AUTO_FREE char *path = rc_format("%s/%s", directory, name);
	RC_AUTO_FCLOSE FILE *file = fopen(path, "re");
	RC_AUTO_FREE char *line = NULL;

	for (size_t capacity = 0; file && getline(&line, &capacity, file) > 0;) {
		if (strncmp(line, label, strlen(label)) != 0)
			continue;

		char *end;
		uint64_t number = strtoull(line + strlen(label), &end, 10);

		*second = strtoull(end, NULL, 10);
		return end == line + strlen(label) ? otherwise : number;
	}
	return otherwise;
}

uint64_t rc_number_in(const char *directory, const char *name, const char *label,
		      uint64_t otherwise)
{
	return numbers_in(directory, name, label, otherwise, &(uint64_t){ 0 });
}

uint64_t rc_cgroup_least(const char *marker, const char *mount, rc_cgroup_measure *measure,
			 const void *context)
{
	RC_AUTO_FCLOSE FILE *file = fopen("/proc/self/cgroup", "re");
	RC_AUTO_FREE char *line = NULL;
	uint64_t least = UINT64_MAX;

	for (size_t capacity = 0; file && getline(&line, &capacity, file) > 0;) {
		const char *path = strstr(line, marker);

		if (!path)
			continue;
		path += strlen(marker);

		RC_AUTO_FREE char *directory =
			rc_format("%s%.*s", mount, (int)strcspn(path, "\n"), path);

		/* In a container the group may be mounted as the root, which is tried last. */
		for (; strlen(directory) >= strlen(mount); *strrchr(directory, '/') = '\0') {
			uint64_t value = measure(directory, context);

			least = MIN(least, value);
		}
	}
	return least;
}

/* Without a quota, version 2 says `max`, and version 1 says -1. */
static uint64_t cores_of_group(const char *directory, const void *context RC_UNUSED)
{
	uint64_t period = rc_number_in(directory, "cpu.cfs_period_us", "", 0);
	uint64_t quota = period ? rc_number_in(directory, "cpu.cfs_quota_us", "", UINT64_MAX)
				: numbers_in(directory, "cpu.max", "", UINT64_MAX, &period);

	return quota == UINT64_MAX || !period ? UINT64_MAX : quota / period;
}

uint64_t rc_cgroup_cores(void)
{
	static const char *const hierarchies[][2] = {
		{ "0::", "/sys/fs/cgroup" },
		{ ":cpu:", "/sys/fs/cgroup/cpu" },
		{ ":cpu,cpuacct:", "/sys/fs/cgroup/cpu" },
	};
	uint64_t least = UINT64_MAX;

	for (size_t i = 0; i < RC_LENGTH(hierarchies); i++) {
		uint64_t cores =
			rc_cgroup_least(hierarchies[i][0], hierarchies[i][1], cores_of_group, NULL);

		least = MIN(least, cores);
	}
	return least;
}
