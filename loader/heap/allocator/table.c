/* Asks each allocator for its blocks, and puts their answers together. */
#include <string.h>

#include "base/order.h"
#include "heap/allocator/reader.h"

static const struct rc_allocator_ops *const allocators[] = { &rc_glibc_allocator };

/* Sorts the spans and joins those that touch. Returns how many are left. */
static size_t join_spans(struct rc_span *spans, size_t count)
{
	size_t kept = 0;

	if (count)
		qsort(spans, count, sizeof(*spans), rc_compare_addresses);
	for (size_t i = 0; i < count; i++) {
		if (spans[i].start >= spans[i].end)
			continue;
		if (kept && spans[i].start <= spans[kept - 1].end)
			spans[kept - 1].end = rc_greater(spans[kept - 1].end, spans[i].end);
		else
			spans[kept++] = spans[i];
	}
	return kept;
}

/* Both lists are ascending. It takes over the second. */
static void merge_blocks(struct rc_allocations *all, struct rc_allocation *blocks, size_t count)
{
	size_t left = all->count;

	if (!left || !count) {
		free(left ? blocks : all->blocks);
		all->blocks = left ? all->blocks : blocks;
		all->count += count;
		return;
	}
	all->count += count;
	all->blocks = rc_allocated(reallocarray(all->blocks, all->count, sizeof(*blocks)));
	for (size_t to = all->count; count;)
		all->blocks[--to] =
			left && all->blocks[left - 1].address > blocks[count - 1].address
				? all->blocks[--left]
				: blocks[--count];
	free(blocks);
}

void rc_allocations_read(struct rc_allocations *allocations, struct rc_space *space,
			 const struct rc_span *stacks, size_t stack_count)
{
	RC_AUTO_FREE struct rc_span *taken = NULL;
	size_t taken_count = 0;
	uint64_t most = 0;

	*allocations = (struct rc_allocations){ .name = "unknown" };
	for (size_t i = 0; i < stack_count; i++)
		RC_PUSH(taken, taken_count, stacks[i]);
	for (size_t i = 0; i < space->module_count; i++)
		for (size_t j = 0; j < space->modules[i]->segment_count; j++)
			RC_PUSH(taken, taken_count, rc_module_data(space->modules[i], j));
	for (size_t i = 0; i < RC_LENGTH(allocators); i++) {
		taken_count = join_spans(taken, taken_count);

		struct rc_allocator_reader reader = { space, taken, taken_count, { 0 } };
		uint64_t bytes = 0;

		allocators[i]->read(&reader);
		for (size_t j = 0; j < reader.found.count; j++) {
			reader.found.blocks[j].allocator = i;
			bytes += reader.found.blocks[j].size;
		}
		if (bytes > most) {
			most = bytes;
			allocations->name = allocators[i]->name;
		}
		merge_blocks(allocations, reader.found.blocks, reader.found.count);
		for (size_t j = 0; j < reader.found.region_count; j++) {
			RC_PUSH(taken, taken_count, reader.found.regions[j]);
			RC_PUSH(allocations->regions, allocations->region_count,
				reader.found.regions[j]);
		}
		free(reader.found.regions);
	}
	allocations->region_count = join_spans(allocations->regions, allocations->region_count);
}

struct rc_block rc_allocation_block(const struct rc_space *space, struct rc_allocation allocation)
{
	return (struct rc_block){ allocation.size,
				  allocators[allocation.allocator]->slack(space, allocation) };
}
