/* Reading /proc/PID/maps. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

struct rc_mapping {
	uint64_t start;
	uint64_t end;
	uint64_t offset;
	uint64_t inode;
	bool readable;
	bool writable;
	bool executable;
	bool shared;
	const char *path; /* until the next is read */
};

struct rc_maps {
	FILE *file; /* null, with errno set, if it could not be opened; it then reads as empty */
	char *line;
	size_t capacity;
};

struct rc_maps rc_maps_open(pid_t pid);
bool rc_maps_next(struct rc_maps *maps, struct rc_mapping *mapping);
void rc_maps_close(struct rc_maps *maps);

/* Whether a mapping's path, or its last part, is `name`, even once the file has been replaced. */
bool rc_mapped_name_is(const char *mapped, const char *name);

#define RC_AUTO_MAPS __attribute__((cleanup(rc_maps_close)))
