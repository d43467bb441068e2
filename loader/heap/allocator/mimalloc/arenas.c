/*
 * mimalloc 3. A page's record is at its start or, from 3.3, in the header of its arena. Arenas and
 * records both say where their memory came from, and are recognised by that.
 */
#include "base/order.h"
#include "heap/allocator/mimalloc/page.h"

#define RECORD_LOCAL_FREE 24
#define RECORD_START 48

/* An origin is an arena with a first slice and a count, or a mapping with a size; then its kind. */
#define ORIGIN_SLICE 8
#define ORIGIN_SLICE_COUNT 12
#define ORIGIN_SIZE 8
#define ORIGIN_KIND 16
/* Plain and huge pages, whose numbers 3.6 lowered by one. */
#define FIRST_SYSTEM_KIND 3
#define LAST_SYSTEM_KIND 5
#define SMALLEST_ARENA (32ULL << 20)
/* An arena's header, with a record for each slice, takes less than this. */
#define HEADER_BYTES(size) ((size) / 256 + (1 << 20))

/* In 3.6 each such stretch starts with a record for each slice, which points to the one in use. */
#define STRETCH (256ULL << 20)
#define STRETCH_RECORD 128
#define STRETCH_HEADER (STRETCH / MIMALLOC_SLICE * STRETCH_RECORD)

struct layout {
	unsigned free, used, capacity, thread_free, block_size, origin;
	unsigned start_unit; /* of the first block's distance from the record; 0 for an address */
};

static const struct layout layouts[] = {
	{ 8, 16, 18, 32, 40, 96, 0 }, /* 3.0 to 3.3 */
	{ 8, 16, 18, 32, 40, 88, 8 }, /* 3.4 */
};
static const struct layout stretch_layout = { 16, 40, 56, 64, 32, 104, 1 };

struct mimalloc {
	struct rc_allocator_reader *reader;
	struct rc_span arena; /* the current one */
	struct rc_mimalloc_page *pages;
	size_t page_count;
};

/* The mapping that an origin gives, if it is the system's and has the address; else empty. */
static struct rc_span mapping_of(struct rc_space *space, uint64_t origin, uint64_t address)
{
	uint64_t start = rc_space_word(space, origin);
	struct rc_span span = { start, start + rc_space_word(space, origin + ORIGIN_SIZE) };
	uint64_t kind = rc_space_number(space, origin + ORIGIN_KIND, 4);

	if (kind < FIRST_SYSTEM_KIND || kind > LAST_SYSTEM_KIND || !start ||
	    (span.start | span.end) % RC_MIN_PAGE || !rc_span_has(span, address) || span.end >> 48)
		return (struct rc_span){ 0 };
	return span;
}

/* The slices that an origin gives, if they are within the arena; else empty. */
static struct rc_span slices_of(struct rc_space *space, uint64_t origin, struct rc_span arena)
{
	uint64_t first = rc_space_number(space, origin + ORIGIN_SLICE, 4);
	uint64_t count = rc_space_number(space, origin + ORIGIN_SLICE_COUNT, 4);
	uint64_t start = arena.start + first * MIMALLOC_SLICE;

	if (!first || start + count * MIMALLOC_SLICE > arena.end)
		return (struct rc_span){ 0 };
	return (struct rc_span){ start, start + count * MIMALLOC_SLICE };
}

/* A page that was freed leaves its record behind, with no block in use. */
static bool add_page(struct mimalloc *mimalloc, const struct layout *layout, uint64_t record,
		     struct rc_span memory)
{
	struct rc_space *space = mimalloc->reader->space;
	uint64_t start = rc_space_word(space, record + RECORD_START);
	struct rc_mimalloc_page page = {
		.start = layout->start_unit ? record + (start & UINT32_MAX) * layout->start_unit
					    : start,
		.block_size = rc_space_word(space, record + layout->block_size),
		.record = record,
		.used = rc_space_number(space, record + layout->used, 2),
		.capacity = rc_space_number(space, record + layout->capacity, 2),
		.reserved = rc_space_number(space, record + layout->capacity + 2, 2),
		.free = rc_space_word(space, record + layout->free),
		.local_free = rc_space_word(space, record + RECORD_LOCAL_FREE),
		.thread_free = rc_space_word(space, record + layout->thread_free),
	};

	if (page.start < memory.start || !rc_mimalloc_page_is_valid(&page, memory.end))
		return false;
	if (page.used)
		RC_PUSH(mimalloc->pages, mimalloc->page_count, page);
	return true;
}

static void try_origin(void *context, uint64_t origin, uint64_t word)
{
	struct mimalloc *mimalloc = context;

	if (word != mimalloc->arena.start)
		return;

	struct rc_span slices = slices_of(mimalloc->reader->space, origin, mimalloc->arena);

	for (size_t i = 0; i < RC_LENGTH(layouts); i++) {
		uint64_t record = origin - layouts[i].origin;

		if (record <= slices.start && add_page(mimalloc, &layouts[i], record, slices)) {
			rc_reader_add_region(mimalloc->reader, word, mimalloc->arena.end);
			return;
		}
	}
}

static void read_arena(struct mimalloc *mimalloc, struct rc_span arena)
{
	struct rc_allocator_reader *reader = mimalloc->reader;
	uint64_t header_end =
		arena.start + rc_round_up(HEADER_BYTES(arena.end - arena.start), MIMALLOC_SLICE);

	mimalloc->arena = arena;
	rc_visit_words(reader->space, (struct rc_span){ arena.start, header_end }, try_origin,
		       mimalloc);
	for (uint64_t slice = header_end;
	     (slice = rc_reader_next_page(reader, slice, MIMALLOC_SLICE)) < arena.end; slice++)
		rc_visit_words(reader->space,
			       (struct rc_span){ slice, slice + layouts[0].origin + 8 }, try_origin,
			       mimalloc);
}

/* Returns where the memory ends if an arena, or a page with a mapping of its own, starts here. */
static uint64_t read_mapping(struct mimalloc *mimalloc, uint64_t address)
{
	struct rc_space *space = mimalloc->reader->space;
	struct rc_span mapping = mapping_of(space, address, address);

	if (mapping.end - mapping.start >= SMALLEST_ARENA) {
		read_arena(mimalloc, (struct rc_span){ address, mapping.end });
		return mapping.end;
	}
	for (size_t i = 0; i < RC_LENGTH(layouts); i++) {
		mapping = mapping_of(space, address + layouts[i].origin, address);
		if (mapping.end && add_page(mimalloc, &layouts[i], address, mapping)) {
			rc_reader_add_region(mimalloc->reader, mapping.start, mapping.end);
			return mapping.end;
		}
	}
	return 0;
}

static void try_stretch_record(void *context, uint64_t slot, uint64_t record)
{
	struct mimalloc *mimalloc = context;
	struct rc_space *space = mimalloc->reader->space;
	uint64_t slice = slot - slot % STRETCH + slot % STRETCH / STRETCH_RECORD * MIMALLOC_SLICE;

	if (slot % STRETCH_RECORD || (record != slot && record != slice))
		return;

	uint64_t origin = record + stretch_layout.origin;
	struct rc_span mapping = mapping_of(space, origin, record);
	struct rc_span memory = mapping;

	if (!mapping.end) {
		uint64_t arena = rc_space_word(space, origin);

		mapping = mapping_of(space, arena, record);
		memory = slices_of(space, origin,
				   (struct rc_span){ arena - STRETCH_HEADER, mapping.end });
	}
	if (add_page(mimalloc, &stretch_layout, record, memory))
		rc_reader_add_region(mimalloc->reader, mapping.start, mapping.end);
}

static void read_mimalloc(struct rc_allocator_reader *reader)
{
	struct mimalloc mimalloc = { .reader = reader };
	struct rc_space *space = reader->space;

	for (uint64_t at = 0; (at = rc_reader_next_page(reader, at, MIMALLOC_SLICE)) != RC_NO_PAGE;)
		at = read_mapping(&mimalloc, at) ?: at + 1;
	for (size_t i = 0; i < space->run_count; i++) {
		struct rc_run run = space->runs[i];

		for (uint64_t at = run.start - run.start % STRETCH; at < run.end && at < 1ULL << 48;
		     at += STRETCH)
			rc_visit_words(space,
				       (struct rc_span){ rc_greater(at, run.start),
							 rc_lesser(at + STRETCH_HEADER, run.end) },
				       try_stretch_record, &mimalloc);
	}
	if (!mimalloc.pages)
		return;
	rc_reader_find_busy_threads(reader);
	qsort(mimalloc.pages, mimalloc.page_count, sizeof(*mimalloc.pages), rc_compare_addresses);
	for (size_t i = 0; i < mimalloc.page_count; i++)
		rc_mimalloc_read_page(reader, &mimalloc.pages[i]);
	free(mimalloc.pages);
}

const struct rc_allocator_ops rc_mimalloc3_allocator = {
	.name = "mimalloc",
	.read = read_mimalloc,
	.slack = rc_mimalloc_slack,
};
