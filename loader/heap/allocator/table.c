/* Asks each allocator for its blocks, and puts their answers together. */
#include <inttypes.h>
#include <string.h>

#include "heap/allocator/reader.h"
#include "target/symbols.h"

/* glibc comes last, as other allocators' blocks may hold what looks like its headers. */
static const struct rc_allocator_ops *const allocators[] = {
	&rc_jemalloc_allocator, &rc_mimalloc2_allocator, &rc_mimalloc3_allocator,
	&rc_musl_allocator,	&rc_glibc_allocator,
};

struct table_reading {
	struct rc_allocations *all;
	struct rc_space *space;
	struct rc_span *taken;
	size_t taken_count;
	uint64_t most_bytes;
};

/* Both lists are ascending. It takes over the second. */
static void merge_blocks(struct rc_allocations *all, struct rc_allocation *blocks, size_t count)
{
	size_t left = all->count;

	all->count += count;
	if (!left) {
		free(all->blocks);
		all->blocks = blocks;
		return;
	}
	all->blocks = rc_resize(all->blocks, left * sizeof(*blocks), all->count * sizeof(*blocks));
	for (size_t to = all->count; count;) {
		bool is_left = left && all->blocks[left - 1].address > blocks[count - 1].address;

		all->blocks[--to] = is_left ? all->blocks[--left] : blocks[--count];
	}
	free(blocks);
}

/* Where one allocator gets its memory from another, the inner one's blocks are the real ones. */
static void drop_blocks_around(const struct rc_allocations *all, struct rc_allocations *found)
{
	for (size_t i = 0; all->region_count && i < found->count; i++) {
		struct rc_allocation *block = &found->blocks[i];
		size_t region = rc_allocations_region_from(all, block->address);

		if (region < all->region_count &&
		    all->regions[region].start < block->address + block->size)
			block->size = rc_greater(all->regions[region].start, block->address) -
				      block->address;
	}
}

static void read_allocator(struct table_reading *reading, size_t row)
{
	struct rc_allocations *all = reading->all;
	struct rc_allocator_reader reader = {
		.space = reading->space,
		.taken = reading->taken,
		.taken_count = rc_join_spans(reading->taken, reading->taken_count),
		.row = row,
	};
	struct rc_allocations *found = &reader.found;

	reading->taken_count = reader.taken_count;
	allocators[row]->read(&reader);
	drop_blocks_around(all, found);

	uint64_t bytes = rc_reader_sort_blocks(&reader);

	if (bytes + !!found->region_count > reading->most_bytes) {
		reading->most_bytes = bytes + 1;
		all->name = allocators[row]->name;
	}
	if (reader.damage && !all->problem)
		all->problem = rc_format(
			"%s's heap is damaged near 0x%" PRIx64
			", so some blocks may be missing and "
			"none is called lost; look for a write beyond a block or after it was freed",
			allocators[row]->name, reader.damage);
	merge_blocks(all, found->blocks, found->count);
	for (size_t i = 0; i < found->region_count; i++) {
		RC_PUSH(reading->taken, reading->taken_count, found->regions[i]);
		RC_PUSH(all->regions, all->region_count, found->regions[i]);
	}
	all->region_count = rc_join_spans(all->regions, all->region_count);
	free(found->regions);
	free(reader.held);
}

static const struct rc_module *module_that_replaces_malloc(const struct rc_space *space)
{
	for (size_t i = 0; i < space->module_count; i++) {
		const struct rc_module *module = space->modules[i];

		if (rc_module_exported_function(module, "malloc").address &&
		    !rc_module_exported_function(module, "gnu_get_libc_version").address &&
		    !rc_module_exported_function(module, "__tls_get_addr").address)
			return module;
	}
	return NULL;
}

static uint64_t unexplained_bytes(struct table_reading *reading)
{
	struct rc_allocator_reader reader = {
		.space = reading->space,
		.taken = reading->taken,
		.taken_count = rc_join_spans(reading->taken, reading->taken_count),
	};
	uint64_t bytes = 0;

	for (uint64_t page = 0;
	     (page = rc_reader_next_page(&reader, page, RC_MIN_PAGE)) != RC_NO_PAGE;
	     page += RC_MIN_PAGE)
		bytes += RC_MIN_PAGE;
	return bytes;
}

/*
 * A library that defines malloc may only pass the calls on, as profilers do. It is an allocator if
 * glibc's is unused, or holds next to nothing beside the memory that no allocator explains.
 */
static void check_for_unknown_allocator(struct table_reading *reading)
{
	struct rc_allocations *all = reading->all;

	if (reading->most_bytes && strcmp(all->name, rc_glibc_allocator.name) != 0)
		return;

	const struct rc_module *module = module_that_replaces_malloc(reading->space);

	if (reading->most_bytes &&
	    (!module || unexplained_bytes(reading) < rc_greater(16 * reading->most_bytes, 1 << 20)))
		return;
	all->name = "unknown";
	free(all->problem);
	all->problem = rc_format(
		"the allocator%s%s cannot be read, so plain blocks are left out and nothing is called "
		"lost; run the program with glibc's malloc, jemalloc 5, mimalloc or musl",
		module ? " in " : "", module ? basename(module->path) : "");
}

void rc_allocations_read(struct rc_allocations *allocations, struct rc_space *space,
			 const struct rc_span *stacks, size_t stack_count)
{
	struct table_reading reading = { .all = allocations, .space = space };

	*allocations = (struct rc_allocations){ 0 };
	for (size_t i = 0; i < stack_count; i++)
		RC_PUSH(reading.taken, reading.taken_count, stacks[i]);
	for (size_t i = 0; i < space->module_count; i++)
		for (size_t j = 0; j < space->modules[i]->segment_count; j++)
			RC_PUSH(reading.taken, reading.taken_count,
				rc_module_data(space->modules[i], j));
	for (size_t row = 0; row < RC_LENGTH(allocators); row++)
		read_allocator(&reading, row);
	check_for_unknown_allocator(&reading);
	free(reading.taken);
}

struct rc_block rc_allocation_block(const struct rc_space *space, struct rc_allocation allocation)
{
	return (struct rc_block){ allocation.size,
				  allocators[allocation.allocator]->slack(space, allocation) };
}
