/* The blocks that a process has allocated, read from its allocators' own structures. */
#pragma once

#include "runtime/heap_ops.h"

/* A block that the program has allocated and not freed. */
struct rc_allocation {
	uint64_t address;
	uint64_t size : 48;	/* usable bytes */
	uint64_t allocator : 8; /* its row in the table */
	/* A thread may be allocating or freeing it, so that nothing need point to it. */
	bool in_transit : 1;
	bool mapped : 1; /* it has its pages to itself */
};

/* What all the allocators of a process hold. It can use several, as libc keeps its own. */
struct rc_allocations {
	struct rc_allocation *blocks; /* ascending */
	size_t count;
	/*
	 * The allocators' memory, ascending and disjoint, which includes some of their variables.
	 * What lies there outside the blocks is free or bookkeeping, and keeps nothing alive.
	 */
	struct rc_span *regions;
	size_t region_count;
	const char *name; /* of the allocator that has the most bytes, or "unknown" */
	/* Null if every block is listed. Otherwise why not; the rest lie outside the regions. */
	char *problem;
};

/* It cannot fail, whatever the memory holds. `stacks` is ascending; no allocator is sought there.
 */
void rc_allocations_read(struct rc_allocations *allocations, struct rc_space *space,
			 const struct rc_span *stacks, size_t stack_count);
void rc_allocations_destroy(struct rc_allocations *allocations);

/* The block that contains the address, or null. */
struct rc_allocation *rc_allocation_at(const struct rc_allocations *allocations, uint64_t address);
/* The index of the first region that ends above the address, or region_count. */
size_t rc_allocations_region_from(const struct rc_allocations *allocations, uint64_t address);
/* What a runtime is told of a block. */
struct rc_block rc_allocation_block(const struct rc_space *space, struct rc_allocation allocation);
