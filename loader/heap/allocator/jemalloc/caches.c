/* The threads' caches of freed blocks, which their slabs still count as allocated. */
#include "heap/allocator/jemalloc/jemalloc.h"

/* A thread's cache has a bin for each class up to 8 MiB at most. Their stacks share one block. */
#define BIN_BYTES 24ULL
#define MAX_BINS 80
#define SMALLEST_STACKS 1024
#define STORAGE_REACH 8192ULL
/* In 5.3 a bin has its stack's head, and the low bits of its ends. A mark precedes the first. */
#define BIN_FULL 18
#define BIN_EMPTY 20
#define STACKS_MARK 0x7a7a7a7a7a7a7a7aULL
#define SLOW_PART_ARENA 40
/* In 5.2 it has a count and its stack's end. Other fields lie between small and large bins. */
#define OLD_FIRST_BIN 16
#define OLD_BIN_COUNT 4
#define OLD_BIN_END 16
#define OLD_ARENA 72
#define OLD_FILL_DIVISORS 84

/*
 * The entries from `head` to the stack's end are free. While a thread fills or flushes the bin,
 * any entry may be free or in use: blocks change hands before the head moves.
 */
static void drop_bin(struct jemalloc *jemalloc, uint64_t bin, struct rc_span stack, uint64_t head)
{
	struct rc_allocator_reader *reader = jemalloc->reader;
	bool held = rc_reader_is_held(reader, bin, BIN_BYTES) ||
		    rc_reader_is_held(reader, stack.start, stack.end - stack.start + 1);
	struct rc_allocation *newest =
		rc_reader_block(reader, rc_space_word(reader->space, head - 8));

	/* A thread may move the head before it reads the entry. It holds its own storage's address.
	 */
	if (newest && rc_reader_is_held(reader, bin - STORAGE_REACH, 2 * STORAGE_REACH))
		newest->in_transit = true;
	for (uint64_t slot = held ? stack.start : head; slot < stack.end; slot += 8) {
		struct rc_allocation *block =
			rc_reader_block(reader, rc_space_word(reader->space, slot));

		if (block && held)
			block->in_transit = true;
		else if (block)
			block->size = 0;
	}
}

static struct rc_span stack_of(struct rc_space *space, uint64_t bin)
{
	uint64_t head = rc_space_word(space, bin);

	return (struct rc_span){
		head - (uint16_t)(head - rc_space_number(space, bin + BIN_FULL, 2)),
		head + (uint16_t)(rc_space_number(space, bin + BIN_EMPTY, 2) - head),
	};
}

/* These return where the stacks start if `bins` is the first bin of a cache in use; else 0. */
static uint64_t drop_cache(struct jemalloc *jemalloc, uint64_t bins)
{
	struct rc_space *space = jemalloc->reader->space;
	uint64_t first = stack_of(space, bins).start;

	if (rc_space_word(space, first - 8) != STACKS_MARK ||
	    stack_of(space, bins + BIN_BYTES).start != stack_of(space, bins).end ||
	    !is_in_base(jemalloc,
			rc_space_word(space, rc_space_word(space, bins - 8) + SLOW_PART_ARENA), 8))
		return 0;
	rc_reader_ignore_slots(jemalloc->reader,
			       (struct rc_span){ bins, bins + MAX_BINS * BIN_BYTES });
	for (uint64_t bin = bins, next = first; bin < bins + MAX_BINS * BIN_BYTES;
	     bin += BIN_BYTES) {
		struct rc_span stack = stack_of(space, bin);

		if (stack.start == next && stack.end >= next) {
			drop_bin(jemalloc, bin, stack, rc_space_word(space, bin));
			next = stack.end;
		}
	}
	return first - 8;
}

static uint64_t drop_old_cache(struct jemalloc *jemalloc, uint64_t bins)
{
	struct rc_space *space = jemalloc->reader->space;
	uint64_t small_bins = (jemalloc->quantum == 16 ? 36 : 39) +
			      4 * __builtin_ctzll(jemalloc->page / RC_MIN_PAGE);
	uint64_t after = bins + small_bins * BIN_BYTES;
	uint64_t large = rc_round_up(after + OLD_FILL_DIVISORS + small_bins, 8);

	if (!is_in_base(jemalloc, rc_space_word(space, after + OLD_ARENA), 8))
		return 0;

	const struct rc_allocation *block = rc_allocation_at(
		&jemalloc->reader->found, rc_space_word(space, bins + OLD_BIN_END));

	if (!block || block->size < SMALLEST_STACKS)
		return 0;
	/* The first pass only checks that the stacks follow each other in the block. */
	for (int drops = 0; drops < 2; drops++) {
		struct rc_span stack = { 0, block->address };

		if (drops)
			rc_reader_ignore_slots(
				jemalloc->reader,
				(struct rc_span){ bins, large + MAX_BINS * BIN_BYTES });

		for (uint64_t i = 0; i < MAX_BINS; i++) {
			uint64_t bin = i < small_bins ? bins + i * BIN_BYTES
						      : large + (i - small_bins) * BIN_BYTES;
			uint64_t bytes = rc_space_number(space, bin + OLD_BIN_COUNT, 4) * 8;

			stack = (struct rc_span){ stack.end,
						  rc_space_word(space, bin + OLD_BIN_END) };
			if (stack.end <= stack.start || bytes > stack.end - stack.start ||
			    stack.end > block->address + block->size) {
				if (i < small_bins)
					return 0;
				break;
			}
			if (drops)
				drop_bin(jemalloc, bin, stack, stack.end - bytes);
		}
	}
	return block->address;
}

/* Any word that points to jemalloc's memory may be the first bin's pointer to its stack. */
static void try_cache(void *context, uint64_t slot, uint64_t word)
{
	struct jemalloc *jemalloc = context;
	uint64_t next = rc_space_word(jemalloc->reader->space, slot + BIN_BYTES);

	if (word % 8 || word < RC_MIN_PAGE || next - word > UINT16_MAX)
		return;

	uint64_t stacks =
		drop_cache(jemalloc, slot) ?: drop_old_cache(jemalloc, slot - OLD_BIN_END);
	struct rc_allocation *block = stacks ? rc_reader_block(jemalloc->reader, stacks) : NULL;

	if (block)
		block->size = 0;
}

/* A thread's cache is in its thread-local storage. One that the program asks for is a block. */
void rc_jemalloc_drop_caches(struct jemalloc *jemalloc)
{
	struct rc_allocator_reader *reader = jemalloc->reader;
	struct rc_allocations *found = &reader->found;
	uint64_t from = 0;

	found->region_count = rc_join_spans(found->regions, found->region_count);
	for (size_t i = 0; i <= found->region_count; i++) {
		bool is_last = i == found->region_count;

		rc_visit_words(
			reader->space,
			(struct rc_span){ from, is_last ? UINT64_MAX : found->regions[i].start },
			try_cache, jemalloc);
		from = is_last ? 0 : found->regions[i].end;
	}
	for (size_t i = 0; i < found->count; i++) {
		struct rc_span block = { found->blocks[i].address,
					 found->blocks[i].address + found->blocks[i].size };

		if (block.end - block.start < LARGE_PAGES * RC_MIN_PAGE)
			continue;
		if (rc_space_word(reader->space, block.start) != STACKS_MARK)
			block.end = block.start + OLD_FIRST_BIN + BIN_BYTES;
		rc_visit_words(reader->space, block, try_cache, jemalloc);
	}
}
