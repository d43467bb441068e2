#include "heap/glibc.h"

/* A chunk: the previous one's size if that is free, its own size and flags, then the block. */
#define CHUNK_SIZE 8
#define CHUNK_HEADER 16
#define SMALLEST_CHUNK 32
#define PREVIOUS_IN_USE 1
#define MAPPED 2
#define FLAGS 7ULL

/* A heap of an arena starts with the arena, the previous heap, and its length. */
#define HEAP_LENGTH 16
#define HEAP_HEADER 32

/* The first chunk follows an arena's state, or a static program's thread-local storage. */
#define FIRST_CHUNK_WITHIN (64 << 10)
/* A wrong start fails within a few steps. One that goes further has met real damage. */
#define STEPS_OF_A_WRONG_START 64

static uint64_t size_word(struct rc_space *space, uint64_t chunk)
{
	return rc_space_word(space, chunk + CHUNK_SIZE);
}

/* Where the chunks lead, and in how many steps. */
static uint64_t follow(struct rc_space *space, uint64_t chunk, uint64_t limit, uint64_t *steps)
{
	for (*steps = 0; chunk < limit; ++*steps) {
		uint64_t word = size_word(space, chunk);
		uint64_t size = word & ~FLAGS;

		/* A full heap ends with a fence: perhaps a bare header, then one of size 0. */
		if (word == PREVIOUS_IN_USE && limit - chunk <= SMALLEST_CHUNK)
			return limit;
		if ((word & MAPPED) || !size || size % CHUNK_HEADER || size > limit - chunk ||
		    (size < SMALLEST_CHUNK && limit - chunk > 2ULL * SMALLEST_CHUNK))
			break;
		chunk += size;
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

bool rc_glibc_heap_at(struct rc_space *space, uint64_t address, struct rc_span *chunks)
{
	const struct rc_span *mapping = rc_space_mapping_at(space, address);

	if (!mapping)
		return false;

	uint64_t arena = rc_space_word(space, address);
	uint64_t length = rc_space_word(space, address + HEAP_LENGTH);

	if (address % RC_GLIBC_HEAP_ALIGNMENT == 0 && arena &&
	    arena % RC_GLIBC_HEAP_ALIGNMENT < RC_PAGE && length && length % RC_PAGE == 0 &&
	    length <= rc_lesser(RC_GLIBC_HEAP_ALIGNMENT, mapping->end - address))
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

bool rc_glibc_next_block(struct rc_space *space, struct rc_span *chunks, struct rc_span *block)
{
	while (chunks->start < chunks->end) {
		uint64_t chunk = chunks->start;
		uint64_t size = size_word(space, chunk) & ~FLAGS;

		/* The last chunk is the part that is yet to be handed out. */
		if (!size || size >= chunks->end - chunk)
			break;
		chunks->start += size;
		if (size >= SMALLEST_CHUNK && (size_word(space, chunks->start) & PREVIOUS_IN_USE)) {
			*block = (struct rc_span){ chunk + CHUNK_HEADER,
						   chunks->start + CHUNK_SIZE };
			return true;
		}
	}
	return false;
}

bool rc_glibc_mapped_block(struct rc_space *space, uint64_t page, struct rc_span *block)
{
	uint64_t word = size_word(space, page);

	if (word % RC_PAGE != MAPPED || word < RC_PAGE || rc_space_word(space, page))
		return false;

	const struct rc_span *mapping = rc_space_mapping_at(space, page);

	*block = (struct rc_span){ page + CHUNK_HEADER, page + word - MAPPED };
	return mapping && word - MAPPED <= mapping->end - page;
}

uint64_t rc_glibc_block_size(struct rc_space *space, uint64_t block)
{
	uint64_t word = size_word(space, block - CHUNK_HEADER);

	return (word & ~FLAGS) - (word & MAPPED ? CHUNK_HEADER : CHUNK_SIZE);
}
