/*
 * Walks a heap from header to header. A thread that is splitting or joining chunks leaves a header
 * stale for a moment, but holds its address. What is then in doubt becomes a block in transit.
 */
#include "heap/allocator/glibc/glibc.h"

/* In the first word of a mapped chunk, from glibc 2.43. */
#define ON_HUGE_PAGES 1ULL
/* Other data does not look like this many chunks in a row. */
#define CONVINCING_STEPS 16
#define LARGEST_ALIGNMENT (1ULL << 30)

static uint64_t size_word(struct rc_space *space, uint64_t chunk)
{
	return rc_space_word(space, chunk + CHUNK_SIZE);
}

/* A heap that is full ends with up to three bare headers, the last of which may give no size. */
static bool is_fencepost(uint64_t chunk, uint64_t word)
{
	uint64_t to_page_end = -chunk % RC_MIN_PAGE;

	return (word & ~FLAGS) == CHUNK_HEADER
		       ? to_page_end && to_page_end <= 3ULL * CHUNK_HEADER
		       : word == PREVIOUS_IN_USE && to_page_end == CHUNK_HEADER;
}

static bool is_chunk(const struct rc_glibc_heap *heap, uint64_t chunk, uint64_t word)
{
	uint64_t size = word & ~FLAGS;
	uint64_t limit = heap->top > chunk ? rc_lesser(heap->top, heap->limit) : heap->limit;

	return !(word & (heap->is_main ? MAPPED | NOT_MAIN_ARENA : MAPPED)) &&
	       size >= SMALLEST_CHUNK && size % CHUNK_HEADER == 0 && chunk < limit &&
	       size <= limit - chunk;
}

/* The next chunk says so, and repeats the size. */
static bool is_free(struct rc_space *space, uint64_t chunk, uint64_t size)
{
	return !(size_word(space, chunk + size) & PREVIOUS_IN_USE) &&
	       rc_space_word(space, chunk + size) == size;
}

static bool is_in_a_bin(struct rc_space *space, uint64_t chunk)
{
	uint64_t forward = rc_space_word(space, chunk + CHUNK_HEADER);
	uint64_t back = rc_space_word(space, chunk + CHUNK_HEADER + 8);

	return rc_space_word(space, forward + CHUNK_HEADER + 8) == chunk &&
	       rc_space_word(space, back + CHUNK_HEADER) == chunk;
}

static bool chunks_agree(struct rc_space *space, const struct rc_glibc_heap *heap, uint64_t chunk,
			 int steps)
{
	for (int step = 0; step < steps && chunk != heap->top; step++) {
		uint64_t word = size_word(space, chunk);
		uint64_t size = word & ~FLAGS;

		if (step && is_fencepost(chunk, word))
			return true;
		if (!is_chunk(heap, chunk, word))
			return false;
		if (chunk + size != heap->top && !is_free(space, chunk, size) &&
		    !(size_word(space, chunk + size) & PREVIOUS_IN_USE))
			return false;
		chunk += size;
	}
	return true;
}

bool rc_glibc_starts_chunks(struct rc_space *space, const struct rc_glibc_heap *heap)
{
	return chunks_agree(space, heap, heap->start, CONVINCING_STEPS);
}

uint64_t rc_glibc_find_chunks(struct rc_space *space, struct rc_glibc_heap heap)
{
	uint64_t top = heap.top >= heap.start ? heap.top : UINT64_MAX;

	for (size_t run = rc_space_run_from(space, heap.start);
	     run < space->run_count && heap.start < rc_lesser(top, heap.limit); run++) {
		uint64_t end = rc_lesser(space->runs[run].end, rc_lesser(top, heap.limit));

		for (heap.start = rc_greater(heap.start, space->runs[run].start); heap.start < end;
		     heap.start += CHUNK_HEADER)
			if (rc_glibc_starts_chunks(space, &heap))
				return heap.start;
	}
	return rc_lesser(top, heap.limit);
}

struct walk {
	struct rc_allocator_reader *reader;
	struct rc_glibc_heap heap;
	size_t first_block;
	size_t next_held;
	uint64_t region_start;
	uint64_t doubts_end; /* the chunks from the last stale header up to here are marked */
	int doubtful_steps;  /* this many more chunks may be stale ones */
	bool follows_held;
};

static bool is_held(struct walk *walk, uint64_t chunk)
{
	const struct rc_allocator_reader *reader = walk->reader;

	while (walk->next_held < reader->held_count && reader->held[walk->next_held].value < chunk)
		walk->next_held++;
	return walk->next_held < reader->held_count &&
	       reader->held[walk->next_held].value <= chunk + CHUNK_HEADER &&
	       (rc_reader_is_held(reader, chunk, 1) ||
		rc_reader_is_held(reader, chunk + CHUNK_HEADER, 1));
}

static bool is_stale(struct walk *walk, uint64_t chunk, uint64_t size)
{
	struct rc_space *space = walk->reader->space;

	if (is_in_a_bin(space, chunk))
		return !is_free(space, chunk, size);

	uint64_t next = chunk + size;
	uint64_t word = size_word(space, next);

	return next != walk->heap.top && next != walk->heap.limit && !is_fencepost(next, word) &&
	       !is_chunk(&walk->heap, next, word) && !rc_reader_is_held(walk->reader, next, 1);
}

/* Stale headers within a free chunk can lead to its end, where its true size is repeated. */
static void doubt_blocks_before(struct walk *walk, uint64_t chunk)
{
	struct rc_allocations *found = &walk->reader->found;
	uint64_t size = rc_space_word(walk->reader->space, chunk);

	if (size % CHUNK_HEADER || size > chunk - walk->heap.start)
		return;
	for (size_t i = found->count; i > walk->first_block; i--) {
		if (found->blocks[i - 1].address < rc_greater(chunk - size, walk->doubts_end))
			break;
		found->blocks[i - 1].in_transit = true;
	}
	walk->doubts_end = chunk;
}

static void add_chunk(struct walk *walk, uint64_t chunk, uint64_t size, bool held)
{
	struct rc_allocator_reader *reader = walk->reader;
	struct rc_space *space = reader->space;
	uint64_t next = chunk + size;
	uint64_t word = size_word(space, next);
	bool in_transit = (held && rc_reader_is_held(reader, chunk, 1)) || walk->doubtful_steps;

	/* These are an old top chunk that awaits its fenceposts, and a wide fencepost. */
	if (next == walk->heap.limit ||
	    (word == PREVIOUS_IN_USE && next + CHUNK_HEADER == walk->heap.limit))
		return;
	if (next != walk->heap.top && !(word & PREVIOUS_IN_USE)) {
		bool agrees = rc_space_word(space, next) == size;

		if (agrees && (!held || is_in_a_bin(space, chunk)))
			return;
		if (!agrees && reader->held_count)
			doubt_blocks_before(walk, next);
		else if (!agrees)
			rc_reader_note_damage(reader, next);
		in_transit = true;
	}
	rc_reader_add_block(reader, chunk + CHUNK_HEADER, size - CHUNK_SIZE, in_transit);
}

/* Returns where chunks start again. */
static uint64_t skip_unreadable(struct walk *walk, uint64_t chunk, bool is_busy)
{
	struct rc_allocator_reader *reader = walk->reader;
	struct rc_glibc_heap rest = walk->heap;

	rest.start = chunk + CHUNK_HEADER;

	uint64_t next = rc_glibc_find_chunks(reader->space, rest);

	if (is_busy && next == rest.limit && rest.is_main) {
		/* An old top chunk awaits its fenceposts, and other memory follows it. */
		walk->heap.limit = chunk;
		return chunk;
	}
	if (is_busy) {
		if (next > rest.start)
			rc_reader_add_block(reader, rest.start, next - rest.start, true);
	} else {
		rc_reader_note_damage(reader, chunk);
		rc_reader_add_region(reader, walk->region_start, chunk + CHUNK_SIZE);
		walk->region_start = next;
	}
	walk->doubtful_steps = CONVINCING_STEPS;
	return next;
}

/* Its size is out of date while the heap grows or shrinks. */
static uint64_t end_of_top(struct walk *walk, uint64_t word)
{
	uint64_t top = walk->heap.top;
	uint64_t size = word & ~FLAGS;

	if ((word & FLAGS) == PREVIOUS_IN_USE && size && size <= walk->heap.limit - top &&
	    (top + size) % RC_MIN_PAGE == 0)
		return top + size;
	if (!walk->reader->held_count)
		rc_reader_note_damage(walk->reader, top);
	return rc_round_up(top + 1, RC_MIN_PAGE);
}

/*
 * Nearly all chunks are sound, and far from the heap's end and from any that a thread holds. This
 * adds those as add_chunk() would, and returns the first that needs more care.
 */
static uint64_t add_ordinary_chunks(struct walk *walk, uint64_t chunk)
{
	struct rc_allocator_reader *reader = walk->reader;
	const uint8_t *header = rc_space_at(reader->space, chunk, CHUNK_HEADER);

	if (!header || walk->doubtful_steps || is_held(walk, chunk))
		return chunk;

	uint64_t wrong_bits = walk->heap.is_main ? MAPPED | NOT_MAIN_ARENA : MAPPED;
	uint64_t end = rc_lesser(reader->space->runs[rc_last_run].end, walk->heap.limit);

	if (walk->heap.top >= chunk)
		end = rc_lesser(end, walk->heap.top);
	if (walk->next_held < reader->held_count)
		end = rc_lesser(end, reader->held[walk->next_held].value);
	for (uint64_t word = rc_load_word(header + CHUNK_SIZE);;) {
		uint64_t size = word & ~FLAGS;

		if (word & wrong_bits || size < SMALLEST_CHUNK || size % CHUNK_HEADER ||
		    size > end - chunk || end - chunk - size <= CHUNK_HEADER)
			return chunk;
		header += size;
		rc_read_ahead(header);
		word = rc_load_word(header + CHUNK_SIZE);
		if (word & PREVIOUS_IN_USE)
			rc_reader_add_block(reader, chunk + CHUNK_HEADER, size - CHUNK_SIZE, false);
		else if (rc_load_word(header) != size)
			return chunk;
		walk->follows_held = false;
		chunk += size;
	}
}

uint64_t rc_glibc_read_heap(struct rc_allocator_reader *reader, struct rc_glibc_heap heap)
{
	struct walk walk = { .reader = reader,
			     .heap = heap,
			     .first_block = reader->found.count,
			     .region_start = heap.start };
	uint64_t chunk = heap.start;

	while (chunk < walk.heap.limit) {
		chunk = add_ordinary_chunks(&walk, chunk);

		uint64_t word = size_word(reader->space, chunk);
		uint64_t size = word & ~FLAGS;
		bool held = is_held(&walk, chunk);

		if (chunk == heap.top || is_fencepost(chunk, word)) {
			chunk = chunk == heap.top ? end_of_top(&walk, word)
						  : rc_round_up(chunk + 1, RC_MIN_PAGE);
			break;
		}
		if (is_chunk(&heap, chunk, word) && !(held && is_stale(&walk, chunk, size))) {
			add_chunk(&walk, chunk, size, held);
			walk.doubtful_steps -= walk.doubtful_steps > 0;
			chunk += size;
		} else {
			chunk = skip_unreadable(&walk, chunk,
						held || walk.follows_held || walk.doubtful_steps);
		}
		walk.follows_held = held;
	}
	rc_reader_add_region(reader, walk.region_start, chunk);
	return chunk;
}

/* The mapping's size, if a mapped chunk's header lies that far into it. */
static uint64_t mapping_size(struct rc_space *space, uint64_t page, uint64_t offset)
{
	uint64_t word = size_word(space, page + offset);
	uint64_t size = rc_round_up(offset + (word & ~FLAGS), rc_space_page_size(space));
	/* From glibc 2.43 the size leaves out a header. */
	uint64_t unused = size - offset - (word & ~FLAGS);

	if ((word & FLAGS) != MAPPED || word < SMALLEST_CHUNK ||
	    (rc_space_word(space, page + offset) & ~ON_HUGE_PAGES) != offset)
		return 0;
	return size > offset && (!unused || unused == CHUNK_HEADER) ? size : 0;
}

/* An aligned block has a second header, and realloc then updates only that one. */
static uint64_t offset_of_header(struct rc_space *space, uint64_t page, uint64_t size)
{
	/* Before glibc 2.43, a whole chunk must fit in front. */
	if (mapping_size(space, page, SMALLEST_CHUNK + CHUNK_HEADER))
		return SMALLEST_CHUNK + CHUNK_HEADER;
	for (uint64_t alignment = SMALLEST_CHUNK; alignment <= rc_lesser(size, LARGEST_ALIGNMENT);
	     alignment *= 2) {
		uint64_t offset = rc_round_up(page + CHUNK_HEADER, alignment) - CHUNK_HEADER - page;

		if (mapping_size(space, page, offset))
			return offset;
	}
	return 0;
}

uint64_t rc_glibc_read_mapped_chunk(struct rc_allocator_reader *reader, uint64_t page)
{
	struct rc_space *space = reader->space;
	uint64_t size = mapping_size(space, page, 0);

	if (!size)
		return 0;

	uint64_t offset = offset_of_header(space, page, size);
	uint64_t address = page + offset + CHUNK_HEADER;
	bool held = rc_reader_is_held(reader, page, address - page);

	size = mapping_size(space, page, offset);
	/* The program may have protected the pages of a block that it has aligned. */
	if (!rc_reader_is_mapped(reader, page, size) && (!offset || held || size >> 47))
		return 0;

	uint64_t chunk_size = size_word(space, page + offset) & ~FLAGS;
	bool leaves_out_header = offset + chunk_size < size;

	rc_reader_add_block(reader, address,
			    chunk_size - (leaves_out_header ? CHUNK_SIZE : CHUNK_HEADER), held);
	reader->found.blocks[reader->found.count - 1].mapped = true;
	rc_reader_add_region(reader, page, page + size);
	return size;
}
