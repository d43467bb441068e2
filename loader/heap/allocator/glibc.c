/* glibc's malloc, read from its chunk headers alone. */
#include <string.h>

#include "heap/allocator/allocator.h"

/* A chunk: the previous one's size if that is free, its own size and flags, then the block. */
#define CHUNK_SIZE 8
#define CHUNK_HEADER 16
#define SMALLEST_CHUNK 32
#define PREVIOUS_IN_USE 1
#define MAPPED 2
#define FENCE (CHUNK_HEADER | PREVIOUS_IN_USE)
#define FLAGS 7ULL
/* In the first word of a mapped chunk, from glibc 2.43. */
#define ON_HUGE_PAGES 1ULL
/* Alignment, and a remainder too small to split off, add less than this to a request. */
#define SLACK 40

/* An arena's heaps start at multiples of 64 MiB, or of four huge pages if those are asked for. */
#define HEAP_ALIGNMENT (8ULL << 20)
/* A heap of an arena starts with the arena, the previous heap, and its length. */
#define HEAP_LENGTH 16
#define HEAP_HEADER 32
/* Where brk fails, or huge pages are asked for, the main arena maps pieces of at least this. */
#define SMALLEST_PIECE (128 << 10)

/* The first chunk follows an arena's state, or a static program's thread-local storage. */
#define FIRST_CHUNK_WITHIN (64 << 10)
/* A wrong start fails within a few steps. One that goes further has met real damage. */
#define STEPS_OF_A_WRONG_START 64

static uint64_t size_word(struct rc_space *space, uint64_t chunk)
{
	return rc_space_word(space, chunk + CHUNK_SIZE);
}

/* Only near the end of a region can a chunk be as small as a fencepost. */
static bool is_chunk(uint64_t word, uint64_t max_size, uint64_t to_an_end)
{
	uint64_t size = word & ~FLAGS;

	return !(word & MAPPED) && size && size % CHUNK_HEADER == 0 && size <= max_size &&
	       (size >= SMALLEST_CHUNK || to_an_end <= 2ULL * SMALLEST_CHUNK);
}

/* Steps from chunk to chunk, and returns the address where that stops. */
static uint64_t follow(struct rc_space *space, uint64_t chunk, uint64_t limit, uint64_t *steps)
{
	for (*steps = 0; chunk < limit; ++*steps) {
		uint64_t word = size_word(space, chunk);

		/* A full heap ends with fenceposts: perhaps a bare header, then one of size 0. */
		if (word == PREVIOUS_IN_USE && limit - chunk <= SMALLEST_CHUNK)
			return limit;
		if (!is_chunk(word, limit - chunk, limit - chunk))
			break;
		chunk += word & ~FLAGS;
	}
	return chunk;
}

static bool ends_a_mapping(const struct rc_space *space, uint64_t address)
{
	const struct rc_span *mapping = rc_space_mapping_at(space, address - 1);

	return mapping && mapping->end == address;
}

/* With `open_ended`, the heap may end with any mapping up to the limit. */
static bool find_chunks(struct rc_space *space, struct rc_span within, bool open_ended,
			struct rc_span *chunks)
{
	uint64_t last = rc_lesser(within.start + FIRST_CHUNK_WITHIN, within.end);

	for (uint64_t first = within.start; first < last; first += CHUNK_HEADER) {
		uint64_t steps;

		if (!(size_word(space, first) & PREVIOUS_IN_USE))
			continue;

		uint64_t end = follow(space, first, within.end, &steps);

		if (steps >= 2 && (open_ended ? ends_a_mapping(space, end) : end == within.end)) {
			*chunks = (struct rc_span){ first, end };
			return true;
		}
		if (steps > STEPS_OF_A_WRONG_START)
			break;
	}
	return false;
}

/*
 * Whether a heap starts at the address and its chunks lead exactly to its end. They may not while a
 * thread is within malloc. `chunks` runs from the first chunk to that end.
 */
static bool heap_at(struct rc_space *space, uint64_t address, struct rc_span *chunks)
{
	const struct rc_span *mapping = rc_space_mapping_at(space, address);

	if (!mapping)
		return false;

	uint64_t arena = rc_space_word(space, address);
	uint64_t length = rc_space_word(space, address + HEAP_LENGTH);

	if (address % HEAP_ALIGNMENT == 0 && arena && arena % HEAP_ALIGNMENT < RC_MIN_PAGE &&
	    length && length % rc_space_page_size(space) == 0 && length <= mapping->end - address)
		return find_chunks(space,
				   (struct rc_span){ address + HEAP_HEADER, address + length },
				   false, chunks);

	/* The main heap of a forked process is several mappings. */
	const struct rc_span *end = space->anonymous + space->anonymous_count;
	const struct rc_span *last = mapping;

	for (int more = 0; more < STEPS_OF_A_WRONG_START && last + 1 < end; more++)
		last += last[1].start == last->end;
	return find_chunks(space, (struct rc_span){ address, last->end }, true, chunks);
}

/* The main arena is a variable, and points to the top chunk. */
static bool is_in_a_variable(struct rc_space *space, uint64_t value)
{
	for (size_t i = 0; i < space->module_count; i++) {
		for (size_t j = 0; j < space->modules[i]->segment_count; j++) {
			struct rc_span data = rc_module_data(space->modules[i], j);

			for (size_t run = rc_space_run_from(space, data.start);
			     run < space->run_count && space->runs[run].start < data.end; run++) {
				uint64_t start = rc_greater(data.start, space->runs[run].start);
				uint64_t size = rc_lesser(data.end, space->runs[run].end) - start;

				if (memmem(rc_space_at(space, start, size), size, &value,
					   sizeof(value)))
					return true;
			}
		}
	}
	return false;
}

/*
 * Like heap_at, for a piece that the main arena has mapped, which may lie anywhere in a mapping.
 * `tried` is where the last long walk failed, so that it is not repeated from each of its pages.
 */
static bool piece_at(struct rc_space *space, uint64_t page, uint64_t *tried, struct rc_span *chunks)
{
	if (page < *tried || size_word(space, page) % CHUNK_HEADER != PREVIOUS_IN_USE ||
	    rc_space_word(space, page))
		return false;

	const struct rc_span *mapping = rc_space_mapping_at(space, page);
	struct rc_span last = { page, page };
	uint64_t page_size = rc_space_page_size(space);
	uint64_t chunk = page;
	uint64_t steps = 0;

	/* Other memory may follow in the mapping, so the piece must show its own end. */
	for (uint64_t word; mapping && is_chunk(word = size_word(space, chunk),
				       mapping->end - chunk, page_size - chunk % page_size);
	     steps++) {
		uint64_t next = chunk + (word & ~FLAGS);

		if (next % page_size == 0 && next - page >= SMALLEST_PIECE) {
			last = (struct rc_span){ chunk, next };
			if (word == FENCE &&
			    (size_word(space, chunk - CHUNK_HEADER) | PREVIOUS_IN_USE) == FENCE) {
				*chunks = (struct rc_span){ page, next };
				return true;
			}
		}
		chunk = next;
	}
	if (steps > STEPS_OF_A_WRONG_START)
		*tried = chunk;
	*chunks = (struct rc_span){ page, last.end };
	return last.start > page && is_in_a_variable(space, last.start);
}

/* The size word of a mapped chunk has the mapping's size; from glibc 2.43, less a header. */
static uint64_t mapping_size(const struct rc_space *space, uint64_t word)
{
	return rc_round_up(word & ~FLAGS, rc_space_page_size(space));
}

/* A block is mapped on its own if it is big, but also when its arena cannot grow. */
static struct rc_block block_of(const struct rc_space *space, uint64_t word)
{
	if (word & MAPPED)
		return (struct rc_block){ mapping_size(space, word) - CHUNK_HEADER,
					  SLACK + rc_space_page_size(space) };
	return (struct rc_block){ (word & ~FLAGS) - CHUNK_SIZE, SLACK };
}

/* Chunks in the tcache and the fast bins count as in use. The last chunk is the top, and free. */
static void visit_chunks(struct rc_block_search *search, struct rc_span chunks)
{
	for (uint64_t chunk = chunks.start, size; chunk < chunks.end; chunk += size) {
		uint64_t word = size_word(search->space, chunk);

		size = word & ~FLAGS;
		if (!size || size >= chunks.end - chunk)
			break;
		if (size >= SMALLEST_CHUNK &&
		    (size_word(search->space, chunk + size) & PREVIOUS_IN_USE))
			search->visit(search, chunk + CHUNK_HEADER, block_of(search->space, word));
	}
}

/* Other data can look like a mapped chunk's header, so only one with an object is believed. */
static uint64_t visit_mapped_chunk(struct rc_block_search *search, uint64_t page)
{
	uint64_t word = size_word(search->space, page);
	uint64_t size = mapping_size(search->space, word);

	if (!size || (word != size + MAPPED && word != size - CHUNK_HEADER + MAPPED) ||
	    (rc_space_word(search->space, page) & ~ON_HUGE_PAGES))
		return 0;

	const struct rc_span *mapping = rc_space_mapping_at(search->space, page);

	if (!mapping || size > mapping->end - page)
		return 0;
	return search->visit(search, page + CHUNK_HEADER, block_of(search->space, word))
		       ? page + size
		       : 0;
}

static uint64_t visit_region(struct rc_block_search *search, uint64_t page)
{
	bool may_be_heap = page == search->first_page || page % HEAP_ALIGNMENT == 0;
	struct rc_span chunks;

	if (!(may_be_heap && heap_at(search->space, page, &chunks)) &&
	    !piece_at(search->space, page, &search->state, &chunks))
		return visit_mapped_chunk(search, page);
	/* The walk may have started beyond a chunk that malloc was changing. */
	rc_visit_possible_blocks(search, (struct rc_span){ page, chunks.start });
	visit_chunks(search, chunks);
	return chunks.end;
}

static struct rc_block block_at(struct rc_space *space, uint64_t address)
{
	return block_of(space, size_word(space, address - CHUNK_HEADER));
}

const struct rc_allocator_ops rc_glibc_allocator = {
	.visit_region = visit_region,
	.block_at = block_at,
};
