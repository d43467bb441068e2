/* glibc's malloc, read from its chunk headers alone. */
#include <string.h>

#include "heap/allocator/reader.h"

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

/* The last chunk is the top, and free. */
static void add_chunks(struct rc_allocator_reader *reader, struct rc_span chunks)
{
	for (uint64_t chunk = chunks.start, size; chunk < chunks.end; chunk += size) {
		size = size_word(reader->space, chunk) & ~FLAGS;
		if (!size || size >= chunks.end - chunk)
			break;
		if (size >= SMALLEST_CHUNK &&
		    (size_word(reader->space, chunk + size) & PREVIOUS_IN_USE))
			rc_reader_add_block(reader,
					    (struct rc_allocation){ .address = chunk + CHUNK_HEADER,
								    .size = size - CHUNK_SIZE });
	}
}

static uint64_t add_mapped_chunk(struct rc_allocator_reader *reader, uint64_t page)
{
	uint64_t word = size_word(reader->space, page);
	uint64_t size = mapping_size(reader->space, word);

	if (!size || (word != size + MAPPED && word != size - CHUNK_HEADER + MAPPED) ||
	    (rc_space_word(reader->space, page) & ~ON_HUGE_PAGES) ||
	    size > rc_space_mapping_at(reader->space, page)->end - page)
		return page + RC_MIN_PAGE;
	rc_reader_add_block(reader, (struct rc_allocation){ .address = page + CHUNK_HEADER,
							    .size = size - CHUNK_HEADER,
							    .mapped = true });
	rc_reader_add_region(reader, (struct rc_span){ page, page + size });
	return page + size;
}

static void read_glibc(struct rc_allocator_reader *reader)
{
	const struct rc_span *last = NULL;
	uint64_t tried = 0;

	for (uint64_t page = 0; (page = rc_reader_next_page(reader, page)) != UINT64_MAX;) {
		const struct rc_span *mapping = rc_space_mapping_at(reader->space, page);
		bool may_be_heap = mapping != last || page % HEAP_ALIGNMENT == 0;
		struct rc_span chunks;

		last = mapping;
		if ((may_be_heap && heap_at(reader->space, page, &chunks)) ||
		    piece_at(reader->space, page, &tried, &chunks)) {
			add_chunks(reader, chunks);
			rc_reader_add_region(reader, chunks);
			page = chunks.end;
		} else {
			page = add_mapped_chunk(reader, page);
		}
	}
}

/* A block is mapped on its own if it is big, but also when its arena cannot grow. */
static uint64_t slack(const struct rc_space *space, struct rc_allocation block)
{
	return SLACK + (block.mapped ? rc_space_page_size(space) : 0);
}

const struct rc_allocator_ops rc_glibc_allocator = {
	.name = "glibc",
	.read = read_glibc,
	.slack = slack,
};
