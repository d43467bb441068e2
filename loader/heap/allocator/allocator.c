#include "heap/allocator/allocator.h"

#include <stdlib.h>

#include "base/order.h"

void rc_allocations_destroy(struct rc_allocations *allocations)
{
	free(allocations->blocks);
	free(allocations->regions);
	free(allocations->problem);
	*allocations = (struct rc_allocations){ 0 };
}

struct rc_allocation *rc_allocation_at(const struct rc_allocations *allocations, uint64_t address)
{
	struct rc_allocation *block =
		rc_last_up_to(address, allocations->blocks, allocations->count, sizeof(*block));

	return block && address - block->address < block->size ? block : NULL;
}

size_t rc_allocations_region_from(const struct rc_allocations *allocations, uint64_t address)
{
	const struct rc_span *region = rc_last_up_to(address, allocations->regions,
						     allocations->region_count, sizeof(*region));

	return region ? (size_t)(region - allocations->regions) + (region->end <= address) : 0;
}
