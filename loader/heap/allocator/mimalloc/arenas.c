/*
 * mimalloc 3. A page's record is at its start or, from 3.3, in the header of its arena. Arenas and
 * records both say where their memory came from, and are recognised by that.
 */
#include "base/order.h"
#include "heap/allocator/mimalloc/page.h"

#define RECORD_FREE 8
#define RECORD_USED 16
#define RECORD_CAPACITY 18
#define RECORD_RESERVED 20
#define RECORD_LOCAL_FREE 24
#define RECORD_THREAD_FREE 32
#define RECORD_BLOCK_SIZE 40
#define RECORD_START 48

/* An origin is an arena with a first slice and a count, or a mapping with a size; then its kind. */
#define ORIGIN_SLICE 8
#define ORIGIN_SLICE_COUNT 12
#define ORIGIN_SIZE 8
#define ORIGIN_KIND 16
#define FROM_SYSTEM 4
#define FROM_HUGE_PAGES 5
#define SMALLEST_ARENA (32ULL << 20)
/* An arena's header, with a record for each slice, takes less than this. */
#define HEADER_BYTES(size) ((size) / 256 + (1 << 20))

struct layout {
	unsigned origin;
	bool start_is_relative; /* in words, from the record */
};

static const struct layout layouts[] = {
	{ 96, false }, /* 3.0 to 3.3 */
	{ 88, true },  /* 3.4 */
};

struct mimalloc {
	struct rc_allocator_reader *reader;
	struct rc_span arena; /* the current one */
	struct rc_mimalloc_page *pages;
	size_t page_count;
	uint64_t record_count;
};

static struct rc_mimalloc_page page_at(struct rc_space *space, const struct layout *layout,
				       uint64_t record)
{
	uint64_t start = rc_space_word(space, record + RECORD_START);

	return (struct rc_mimalloc_page){
		.start = layout->start_is_relative ? record + (uint32_t)start * 8ULL : start,
		.block_size = rc_space_word(space, record + RECORD_BLOCK_SIZE),
		.record = record,
		.used = rc_space_number(space, record + RECORD_USED, 2),
		.capacity = rc_space_number(space, record + RECORD_CAPACITY, 2),
		.reserved = rc_space_number(space, record + RECORD_RESERVED, 2),
		.free = rc_space_word(space, record + RECORD_FREE),
		.local_free = rc_space_word(space, record + RECORD_LOCAL_FREE),
		.thread_free = rc_space_word(space, record + RECORD_THREAD_FREE),
	};
}

/* The mapping that an origin gives, if it is the system's and has the address; else empty. */
static struct rc_span mapping_of(struct rc_space *space, uint64_t origin, uint64_t address)
{
	uint64_t start = rc_space_word(space, origin);
	struct rc_span span = { start, start + rc_space_word(space, origin + ORIGIN_SIZE) };
	uint64_t kind = rc_space_number(space, origin + ORIGIN_KIND, 4);

	if ((kind != FROM_SYSTEM && kind != FROM_HUGE_PAGES) || !start ||
	    (span.start | span.end) % RC_MIN_PAGE || !rc_span_has(span, address) || span.end >> 48)
		return (struct rc_span){ 0 };
	return span;
}

/* A page that was freed leaves its record behind, with no block in use. */
static bool add_page(struct mimalloc *mimalloc, const struct layout *layout, uint64_t record,
		     struct rc_span memory)
{
	struct rc_mimalloc_page page = page_at(mimalloc->reader->space, layout, record);

	if (page.start < memory.start || !rc_mimalloc_page_is_valid(&page, memory.end))
		return false;
	mimalloc->record_count++;
	if (page.used)
		RC_PUSH(mimalloc->pages, mimalloc->page_count, page);
	return true;
}

static void try_origin(void *context, uint64_t origin, uint64_t word)
{
	struct mimalloc *mimalloc = context;
	struct rc_space *space = mimalloc->reader->space;

	if (word != mimalloc->arena.start)
		return;

	uint64_t start = word + rc_space_number(space, origin + ORIGIN_SLICE, 4) * MIMALLOC_SLICE;
	uint64_t count = rc_space_number(space, origin + ORIGIN_SLICE_COUNT, 4);
	struct rc_span slices = { start, start + count * MIMALLOC_SLICE };

	for (size_t i = 0;
	     start > word && slices.end <= mimalloc->arena.end && i < RC_LENGTH(layouts); i++) {
		uint64_t record = origin - layouts[i].origin;

		if (record <= start && add_page(mimalloc, &layouts[i], record, slices))
			return;
	}
}

static void read_arena(struct mimalloc *mimalloc, struct rc_span arena)
{
	struct rc_allocator_reader *reader = mimalloc->reader;
	uint64_t header_end =
		arena.start + rc_round_up(HEADER_BYTES(arena.end - arena.start), MIMALLOC_SLICE);
	uint64_t before = mimalloc->record_count;

	mimalloc->arena = arena;
	rc_visit_words(reader->space, (struct rc_span){ arena.start, header_end }, try_origin,
		       mimalloc);
	for (uint64_t slice = header_end;
	     (slice = rc_reader_next_page(reader, slice, MIMALLOC_SLICE)) < arena.end; slice++)
		rc_visit_words(reader->space,
			       (struct rc_span){ slice, slice + layouts[0].origin + 8 }, try_origin,
			       mimalloc);
	if (mimalloc->record_count > before)
		rc_reader_add_region(reader, arena.start, arena.end);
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

static void read_mimalloc(struct rc_allocator_reader *reader)
{
	struct mimalloc mimalloc = { .reader = reader };

	for (uint64_t at = 0; (at = rc_reader_next_page(reader, at, MIMALLOC_SLICE)) != RC_NO_PAGE;)
		at = read_mapping(&mimalloc, at) ?: at + 1;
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
