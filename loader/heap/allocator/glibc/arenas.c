/* Finds glibc's arenas without symbols, and checks what is read against their own counts. */
#include "base/order.h"
#include "heap/allocator/glibc/glibc.h"

/* An arena, from its pointer to the top chunk. What precedes that shrank in glibc 2.43. */
#define TOP_WITH_FAST_BINS 96
#define TOP_WITHOUT_FAST_BINS 8
#define LAST_BIN 2032
#define NEXT_ARENA 2064
#define SYSTEM_BYTES 2088
#define ARENA_END 2104
/* From its start. */
#define ARENA_FLAGS 4
#define NOT_CONTIGUOUS 2
#define FAST_BINS 16
#define MAX_ARENAS 65536

/* An arena's heaps start at multiples of 64 MiB, or of four huge pages if those are asked for. */
#define HEAP_ALIGNMENT (8ULL << 20)
/* A heap starts with its arena, the previous heap, its length, and the most that it has had. */
#define HEAP_LENGTH 16
#define HEAP_PEAK_LENGTH 24

/* The parameters, from where they give the start of the main heap. */
#define MAPPED_COUNT (-36)
#define MAPPED_COUNT_BEFORE_2_35 (-32)
#define MAPPED_BYTES (-16)
#define PEAK_MAPPED_BYTES (-8)
#define CACHE_BINS 8
#define LARGEST_CACHED 16
#define CACHE_DEPTH 24

/* Alignment, and a remainder too small to split off, add less than this to a request. */
#define SLACK 40

struct arena {
	uint64_t address;
	uint64_t top_field;
	uint64_t bytes_read;
	bool is_main;
};

struct glibc {
	struct rc_allocator_reader *reader;
	struct arena *arenas; /* ascending, once all are found */
	size_t arena_count;
	struct arena *main;
	uint64_t main_start;
	uint64_t parameters; /* 0 if they were not found */
	uint64_t mapped_bytes;
	uint64_t mapped_count;
};

static bool is_in_heap_header(struct rc_space *space, uint64_t arena)
{
	return arena % HEAP_ALIGNMENT < RC_MIN_PAGE &&
	       rc_space_word(space, arena - arena % HEAP_ALIGNMENT) == arena && arena;
}

/* An arena's last bin is never used, so it points to itself. The arenas form a ring. */
static void try_main_arena(void *context, uint64_t slot, uint64_t word)
{
	struct glibc *glibc = context;
	struct rc_space *space = glibc->reader->space;

	if (word != slot - CHUNK_HEADER || glibc->arena_count ||
	    rc_space_word(space, slot + 8) != word)
		return;

	uint64_t top = slot - LAST_BIN;
	uint64_t next = rc_space_word(space, top + NEXT_ARENA);
	bool is_alone = next == top - TOP_WITH_FAST_BINS || next == top - TOP_WITHOUT_FAST_BINS;

	/* With libc_malloc_debug.so there are two copies of malloc, and one is unused. */
	if (is_alone ? !rc_space_word(space, top + SYSTEM_BYTES) : !is_in_heap_header(space, next))
		return;

	/* Tell the version by the last bin, which another arena has too. */
	uint64_t last_bin = next + TOP_WITH_FAST_BINS + LAST_BIN;
	uint64_t offset = rc_space_word(space, last_bin) == last_bin - CHUNK_HEADER
				  ? TOP_WITH_FAST_BINS
				  : TOP_WITHOUT_FAST_BINS;

	RC_PUSH(glibc->arenas, glibc->arena_count, (struct arena){ top - offset, top, 0, true });
	for (; next != top - offset; next = rc_space_word(space, next + offset + NEXT_ARENA)) {
		if (!is_in_heap_header(space, next) || glibc->arena_count == MAX_ARENAS) {
			rc_reader_note_damage(glibc->reader, top);
			return;
		}
		RC_PUSH(glibc->arenas, glibc->arena_count,
			(struct arena){ next, next + offset, 0, false });
	}
}

/* The parameters are a variable near the main arena, and say where its first heap starts. */
static void try_parameters(void *context, uint64_t slot, uint64_t word)
{
	struct glibc *glibc = context;
	struct rc_space *space = glibc->reader->space;
	uint64_t mapped = rc_space_word(space, slot + MAPPED_BYTES) |
			  rc_space_word(space, slot + PEAK_MAPPED_BYTES);
	uint64_t bins = rc_space_word(space, slot + CACHE_BINS);
	uint64_t largest = rc_space_word(space, slot + LARGEST_CACHED);

	if (glibc->parameters || mapped % CHUNK_HEADER || !bins || bins > SMALL_CACHE_BINS ||
	    largest < (bins - 1) * CHUNK_HEADER || largest > 1 << 24 ||
	    rc_space_word(space, slot + CACHE_DEPTH) > UINT16_MAX)
		return;
	if (rc_space_mapping_at(space, word) &&
	    rc_space_word(space, rc_round_up(word, CHUNK_HEADER) + CHUNK_SIZE) % CHUNK_HEADER ==
		    PREVIOUS_IN_USE) {
		glibc->parameters = slot;
		glibc->main_start = rc_round_up(word, CHUNK_HEADER);
	}
}

static uint64_t top_of(const struct glibc *glibc, const struct arena *arena)
{
	return rc_space_word(glibc->reader->space, arena->top_field);
}

static uint64_t system_bytes(const struct glibc *glibc, const struct arena *arena)
{
	return rc_space_word(glibc->reader->space, arena->top_field + SYSTEM_BYTES);
}

static bool is_contiguous(const struct glibc *glibc)
{
	return !(rc_space_number(glibc->reader->space, glibc->main->address + ARENA_FLAGS, 4) &
		 NOT_CONTIGUOUS);
}

static void find_main_heap(struct glibc *glibc)
{
	struct rc_space *space = glibc->reader->space;
	uint64_t address = glibc->main->address;
	uint64_t top = top_of(glibc, glibc->main);

	for (size_t i = 0; i < space->module_count; i++) {
		for (size_t j = 0; j < space->modules[i]->segment_count; j++) {
			struct rc_span data = rc_module_data(space->modules[i], j);

			if (rc_span_has(data, address))
				rc_visit_words(space,
					       (struct rc_span){ rc_greater(data.start,
									    address - RC_MIN_PAGE),
								 address + 2ULL * RC_MIN_PAGE },
					       try_parameters, glibc);
		}
	}
	if (!glibc->parameters)
		glibc->main_start =
			rc_round_up(top + (rc_space_word(space, top + CHUNK_SIZE) & ~FLAGS) -
					    system_bytes(glibc, glibc->main),
				    CHUNK_HEADER);
}

/* Forking, or advice on some pages, splits a heap into several mappings. */
static uint64_t end_of_mappings(const struct rc_space *space, uint64_t address)
{
	const struct rc_span *mapping = rc_space_mapping_at(space, address);

	while (mapping && mapping + 1 < space->anonymous + space->anonymous_count &&
	       mapping[1].start == mapping->end)
		mapping++;
	return mapping ? mapping->end : address;
}

/* Where the program has moved the break itself, its memory lies between stretches of chunks. */
static uint64_t read_first_main_heap(struct glibc *glibc)
{
	struct rc_allocator_reader *reader = glibc->reader;
	uint64_t top = top_of(glibc, glibc->main);
	bool leads_to_top = is_contiguous(glibc) && top >= glibc->main_start;
	struct rc_glibc_heap heap = {
		.start = glibc->main_start,
		.limit = end_of_mappings(reader->space, leads_to_top ? top : glibc->main_start),
		.top = top,
		.is_main = true,
	};
	uint64_t end = rc_glibc_read_heap(reader, heap);

	while (leads_to_top && end <= top && end > heap.start) {
		heap.start = end;
		heap.start = rc_glibc_find_chunks(reader->space, heap);
		end = rc_glibc_read_heap(reader, heap);
	}
	glibc->main->bytes_read += end - glibc->main_start;
	return end;
}

/* Where brk fails, or huge pages are asked for, the main arena maps pieces. */
static uint64_t read_main_piece(struct glibc *glibc, uint64_t page)
{
	struct rc_space *space = glibc->reader->space;

	if (rc_space_word(space, page) ||
	    rc_space_word(space, page + CHUNK_SIZE) % CHUNK_HEADER != PREVIOUS_IN_USE ||
	    is_contiguous(glibc))
		return 0;

	struct rc_glibc_heap heap = { page, end_of_mappings(space, page),
				      top_of(glibc, glibc->main), true };

	if (!rc_glibc_starts_chunks(space, &heap))
		return 0;

	uint64_t end = rc_glibc_read_heap(glibc->reader, heap);

	glibc->main->bytes_read += end - page;
	return end;
}

static uint64_t read_arena_heap(struct glibc *glibc, uint64_t page)
{
	struct rc_allocator_reader *reader = glibc->reader;
	uint64_t address = rc_space_word(reader->space, page);
	uint64_t length = rc_space_word(reader->space, page + HEAP_LENGTH);
	uint64_t peak = rc_space_word(reader->space, page + HEAP_PEAK_LENGTH);
	struct arena *arena = bsearch(&address, glibc->arenas, glibc->arena_count, sizeof(*arena),
				      rc_compare_addresses);

	if (!arena || arena->is_main || length % RC_MIN_PAGE ||
	    !rc_reader_is_mapped(reader, page, length))
		return 0;

	/* The arena follows the header of its first heap, and so gives a header's size. */
	uint64_t header = address % HEAP_ALIGNMENT;
	uint64_t start = address == page + header
				 ? rc_round_up(arena->top_field + ARENA_END, CHUNK_HEADER)
				 : page + header;
	uint64_t end =
		page + (peak > length && rc_reader_is_mapped(reader, page, peak) ? peak : length);

	rc_reader_add_region(reader, page, start);
	rc_reader_add_region(
		reader,
		rc_glibc_read_heap(reader, (struct rc_glibc_heap){ start, page + length,
								   top_of(glibc, arena), false }),
		end);
	arena->bytes_read += length;
	return end;
}

static void read_heaps(struct glibc *glibc)
{
	struct rc_allocator_reader *reader = glibc->reader;

	for (uint64_t page = 0;
	     (page = rc_reader_next_page(reader, page, RC_MIN_PAGE)) != RC_NO_PAGE;) {
		uint64_t end = 0;

		if (glibc->main_start - page < RC_MIN_PAGE)
			end = read_first_main_heap(glibc);
		else if (page % HEAP_ALIGNMENT == 0)
			end = read_arena_heap(glibc, page);
		end = end ?: read_main_piece(glibc, page);
		if (!end) {
			end = page + rc_glibc_read_mapped_chunk(reader, page);
			glibc->mapped_bytes += end - page;
			glibc->mapped_count += end > page;
		}
		page = rc_greater(end, page + RC_MIN_PAGE);
	}
}

/* glibc 2.43's sum of bytes drifts with each mremap, so the number of chunks is compared too. */
static bool lacks_mapped_chunks(const struct glibc *glibc)
{
	struct rc_space *space = glibc->reader->space;
	uint64_t at = glibc->parameters;

	return at && glibc->mapped_bytes < rc_space_word(space, at + MAPPED_BYTES) &&
	       glibc->mapped_count != rc_space_number(space, at + MAPPED_COUNT, 4) &&
	       glibc->mapped_count != rc_space_number(space, at + MAPPED_COUNT_BEFORE_2_35, 4);
}

/* A thread that is inside malloc updates these counts a little before or after the memory. */
static void check_counts(struct glibc *glibc)
{
	struct rc_allocator_reader *reader = glibc->reader;

	for (struct arena *arena = glibc->arenas; arena < glibc->arenas + glibc->arena_count;
	     arena++) {
		uint64_t expected = system_bytes(glibc, arena);
		bool is_busy = arena->is_main ? reader->held_count && arena->bytes_read
					      : rc_reader_is_held(reader, arena->address, 1);

		if (arena->bytes_read + RC_MIN_PAGE <= expected && !is_busy)
			rc_reader_note_damage(reader, arena->address);
	}
	if (!reader->held_count && lacks_mapped_chunks(glibc))
		rc_reader_note_damage(reader, glibc->parameters);
}

static void read_glibc(struct rc_allocator_reader *reader)
{
	struct glibc glibc = { .reader = reader };

	rc_visit_variables(reader->space, try_main_arena, &glibc);
	if (!glibc.arenas)
		return;
	qsort(glibc.arenas, glibc.arena_count, sizeof(*glibc.arenas), rc_compare_addresses);
	glibc.main = glibc.arenas;
	for (struct arena *arena = glibc.arenas; arena < glibc.arenas + glibc.arena_count;
	     arena++) {
		rc_reader_add_region(reader, arena->address, arena->top_field + ARENA_END);
		if (arena->is_main)
			glibc.main = arena;
	}
	rc_reader_find_busy_threads(reader);
	find_main_heap(&glibc);
	read_heaps(&glibc);
	check_counts(&glibc);
	for (struct arena *arena = glibc.arenas; arena < glibc.arenas + glibc.arena_count; arena++)
		if (arena->top_field - arena->address == TOP_WITH_FAST_BINS)
			rc_glibc_drop_fast_bins(reader, arena->address + FAST_BINS);
	rc_glibc_drop_thread_caches(reader);
	free(glibc.arenas);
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
