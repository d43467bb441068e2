/*
 * Our memory in a target: the region, within a jump's reach of the runtime, and the table.
 *
 * Neither is ever unmapped, as a thread may be in a signal handler that will return into a stub.
 * The table's name gives the region's address, so the next run finds both and uses them again.
 */
#pragma once

#include "engine/inline/stubs.h"
#include "target/remote.h"

struct region {
	uint64_t address;
	uint64_t table;	      /* 0 until it is mapped */
	uint64_t table_bytes; /* with what follows it */
};

#define WHOLE_PAGES(bytes) (((bytes) + WIPED_BYTES - 1) & ~(WIPED_BYTES - 1ULL))
#define TABLE_BYTES WHOLE_PAGES(sizeof(struct rc_inline_table))

struct address_space {
	struct region *regions; /* of earlier runs */
	size_t region_count;
	uint64_t free_address; /* for a new one; 0 if none is in reach */
};

/* `planned` are the addresses of regions that may not be mapped yet. */
void region_scan_maps(pid_t pid, const struct rc_runtime_copy *copy, const uint64_t *planned,
		      size_t planned_count, struct address_space *space);
bool region_in_reach(const struct rc_runtime_copy *copy, uint64_t address);
/* The one whose code has the address, or null. */
const struct region *region_at(const struct address_space *space, uint64_t address);

/* Maps whatever is missing, with a new and empty table, of which it returns our descriptor. */
RC_MUST_CHECK struct rc_error *region_map(struct rc_remote *remote, struct region *region,
					  int *table_fd);

/* Gives back the memory of the table's first `bytes`. They stay mapped, and read as zeros. */
void region_empty_table(int table_fd, uint64_t bytes);
