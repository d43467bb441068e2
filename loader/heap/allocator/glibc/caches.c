/* The lists of freed chunks that stay marked as in use: the fast bins and the threads' caches. */
#include "heap/allocator/glibc/glibc.h"

#define FAST_BIN_COUNT 10
#define LARGEST_FAST_BLOCK 168
/* A cache has a count for each bin, then their heads. glibc 2.42 added bins for large chunks. */
#define ALL_BINS 76
#define CACHE_BYTES(bins) ((bins)*10ULL)
/* Rounding adds this much at most to the size of a cache's own block. */
#define CACHE_SLACK 32
/* A cached block starts with the link, then a key that all in the cache share. */
#define KEY 8

static uint64_t block_size_of_bin(unsigned bin)
{
	return SMALLEST_CHUNK + (uint64_t)bin * CHUNK_HEADER - CHUNK_SIZE;
}

/*
 * Where a block's link points. From glibc 2.32 it is mixed with its own address. A fast bin's links
 * point `before` bytes before the next block.
 */
static uint64_t next_of(const struct rc_allocator_reader *reader, uint64_t block, uint64_t before)
{
	uint64_t word = rc_space_word(reader->space, block);
	uint64_t decoded = word ^ block >> 12;

	if (!decoded || !word)
		return 0;
	return (rc_reader_block(reader, decoded + before) ? decoded : word) + before;
}

/* While it empties a fast bin, a thread alone knows the rest of the list. */
static void mark_lists_in_transit(struct rc_allocator_reader *reader)
{
	for (size_t i = 0; i < reader->held_count; i++) {
		struct rc_allocation *block =
			rc_reader_block(reader, reader->held[i].value + CHUNK_HEADER);

		while (block && block->size <= LARGEST_FAST_BLOCK) {
			struct rc_allocation *next = rc_reader_block(
				reader, next_of(reader, block->address, CHUNK_HEADER));

			if (!next || next->in_transit || next->size != block->size)
				break;
			next->in_transit = true;
			block = next;
		}
	}
}

void rc_glibc_drop_fast_bins(struct rc_allocator_reader *reader, uint64_t bins)
{
	for (unsigned bin = 0; bin < FAST_BIN_COUNT; bin++) {
		uint64_t head = rc_space_word(reader->space, bins + bin * 8ULL);

		for (uint64_t address = head ? head + CHUNK_HEADER : 0; address;) {
			struct rc_allocation *block = rc_reader_block(reader, address);

			if (!block || block->size != block_size_of_bin(bin)) {
				block = rc_allocation_at(&reader->found, address);
				if (!block || !block->in_transit)
					rc_reader_note_damage(reader, bins);
				break;
			}
			address = next_of(reader, address, CHUNK_HEADER);
			block->size = 0;
		}
	}
}

struct cache {
	uint64_t address;
	unsigned bins;
	uint64_t depth; /* from glibc 2.42 a bin counts its free slots, down from this */
	uint64_t key;
};

static uint64_t head_of(struct rc_space *space, const struct cache *cache, unsigned bin)
{
	return rc_space_word(space, cache->address + cache->bins * 2ULL + bin * 8ULL);
}

static uint64_t counter_of(struct rc_space *space, const struct cache *cache, unsigned bin)
{
	return rc_space_number(space, cache->address + bin * 2ULL, 2);
}

static uint64_t count_of(struct rc_space *space, const struct cache *cache, unsigned bin)
{
	uint64_t counter = counter_of(space, cache, bin);

	return cache->bins == ALL_BINS ? cache->depth - counter : counter;
}

static struct rc_allocation *block_for_bin(const struct rc_allocator_reader *reader, unsigned bin,
					   uint64_t address)
{
	struct rc_allocation *block = address ? rc_reader_block(reader, address) : NULL;

	if (block && bin >= SMALL_CACHE_BINS)
		return block->size > block_size_of_bin(SMALL_CACHE_BINS - 1) ? block : NULL;
	return block && block->size == block_size_of_bin(bin) ? block : NULL;
}

static struct rc_allocation *entry_at(const struct rc_allocator_reader *reader,
				      const struct cache *cache, unsigned bin, uint64_t address)
{
	struct rc_allocation *block = block_for_bin(reader, bin, address);

	return block && rc_space_word(reader->space, address + KEY) == cache->key ? block : NULL;
}

static bool has_its_count(const struct rc_allocator_reader *reader, const struct cache *cache,
			  unsigned bin)
{
	uint64_t address = head_of(reader->space, cache, bin);
	uint64_t left = count_of(reader->space, cache, bin);

	for (; left && entry_at(reader, cache, bin, address); left--)
		address = next_of(reader, address, 0);
	return !left && !address;
}

/* Nothing but its contents tells a cache from other blocks. An empty one is left as a block. */
static bool is_cache(const struct rc_allocator_reader *reader, struct cache *cache)
{
	struct rc_space *space = reader->space;
	bool any = false;
	bool heads_fit = true;

	for (unsigned bin = 0; bin < cache->bins; bin++) {
		uint64_t head = head_of(space, cache, bin);

		if (head % CHUNK_HEADER || (head && !rc_space_at(space, head, CHUNK_HEADER)))
			return false;
		any |= head;
	}
	for (unsigned bin = 0; any && bin < cache->bins; bin++)
		cache->depth = rc_greater(cache->depth, counter_of(space, cache, bin));
	for (unsigned bin = 0; any && bin < cache->bins; bin++) {
		uint64_t head = head_of(space, cache, bin);

		heads_fit &= head ? count_of(space, cache, bin) && block_for_bin(reader, bin, head)
				  : !count_of(space, cache, bin);
		cache->key = head ? rc_space_word(space, head + KEY) : 0;
		/* Before glibc 2.34 the key is the cache's address; since then it is random. */
		if (cache->key && entry_at(reader, cache, bin, head) &&
		    (cache->key == cache->address || rc_space_word(space, head)) &&
		    (has_its_count(reader, cache, bin) ||
		     rc_reader_is_held(reader, cache->address, CACHE_BYTES(cache->bins))))
			return true;
	}
	/* A write after a free may have broken its only list. */
	return any && heads_fit;
}

/* A list and its count differ while a thread changes them, and while it exits. */
static void drop_entries(struct rc_allocator_reader *reader, const struct cache *cache)
{
	for (unsigned bin = 0; bin < cache->bins; bin++) {
		bool exact = has_its_count(reader, cache, bin);
		uint64_t address = head_of(reader->space, cache, bin);
		struct rc_allocation *block;

		while ((block = entry_at(reader, cache, bin, address))) {
			address = next_of(reader, address, 0);
			block->size = 0;
		}
		if (!exact && !reader->held_count)
			rc_reader_note_damage(reader, cache->address);
	}
}

void rc_glibc_drop_thread_caches(struct rc_allocator_reader *reader)
{
	mark_lists_in_transit(reader);
	for (size_t i = 0; i < reader->found.count; i++) {
		struct rc_allocation *block = &reader->found.blocks[i];

		if (block->size < CACHE_BYTES(SMALL_CACHE_BINS))
			continue;

		struct cache cache = {
			.address = block->address,
			.bins = block->size < CACHE_BYTES(ALL_BINS) ? SMALL_CACHE_BINS : ALL_BINS,
		};

		if ((uint64_t)block->size - CACHE_BYTES(cache.bins) <= CACHE_SLACK &&
		    is_cache(reader, &cache)) {
			drop_entries(reader, &cache);
			block->size = 0;
		}
	}
}
