/* mimalloc 2. An aligned segment starts with a record for each of its slices; pages span slices. */
#include "base/order.h"
#include "heap/allocator/mimalloc/page.h"

/* Segments have been 8, 64 and 32 MiB, each aligned to its size. A huge block's is bigger. */
#define SEGMENT_ALIGNMENT (8ULL << 20)
#define MAX_RECORDS 1024
#define MAX_HEADER_SLICES 4

/* A slice's record starts with the number of slices, which is 0 unless a page starts there. */
#define RECORD_CAPACITY 10
#define RECORD_RESERVED 12
#define RECORD_FREE 16
/* A size of 32 bits stops here, and the block then fills its page. */
#define HUGE_BLOCK (1ULL << 31)

struct record_layout {
	unsigned bytes, local_free, used, used_bytes, block_size, block_size_bytes, start;
	unsigned thread_free, heap;
	unsigned delayed_free; /* in the heap */
};

static const struct record_layout short_records = { 80, 32, 24, 4, 28, 4, 0, 40, 48, 2840 };
static const struct record_layout long_records = { 96, 24, 32, 2, 40, 8, 48, 56, 64, 8 };

struct layout {
	/* The segment's size in slices is followed by its header's. */
	unsigned slices, record_count, records;
	const struct record_layout *record;
	/* If records do not give the first block: small ones start this far in, or else staggered.
	 */
	unsigned indent;
	bool is_staggered;
};

static const struct layout layouts[] = {
	{ 248, 272, 288, &long_records, 0, false },    /* from 2.1.8 */
	{ 224, 248, 264, &long_records, 0, false },    /* 2.1.4 to 2.1.7 */
	{ 224, 248, 264, &short_records, 0, true },    /* 2.1.0 to 2.1.2 */
	{ 224, 248, 264, &short_records, 384, false }, /* 2.0.9 */
	{ 328, 360, 368, &short_records, 128, false }, /* 2.0.3 to 2.0.7 */
	{ 88, 120, 128, &short_records, 0, false },    /* 2.0.0 to 2.0.2 */
};

struct mimalloc {
	struct rc_allocator_reader *reader;
	const struct layout *layout;
	bool adds;	      /* false while a layout is only tried */
	uint64_t exact_pages; /* those whose number of blocks is what the layout predicts */
	uint64_t *heaps;
	size_t heap_count;
};

static uint64_t indent_of(const struct layout *layout, uint64_t block_size)
{
	if (!layout->is_staggered)
		return block_size <= 1024 ? layout->indent : 0;
	return block_size <= 64 ? 3 * block_size : block_size <= 512 ? block_size : 0;
}

static struct rc_mimalloc_page page_at(const struct mimalloc *mimalloc, uint64_t record,
				       struct rc_span slices)
{
	struct rc_space *space = mimalloc->reader->space;
	const struct record_layout *layout = mimalloc->layout->record;
	uint64_t size =
		rc_space_number(space, record + layout->block_size, layout->block_size_bytes);

	return (struct rc_mimalloc_page){
		.start = layout->start ? rc_space_word(space, record + layout->start)
				       : slices.start + indent_of(mimalloc->layout, size),
		.block_size =
			!layout->start && size >= HUGE_BLOCK ? slices.end - slices.start : size,
		.record = record,
		.used = rc_space_number(space, record + layout->used, layout->used_bytes),
		.capacity = rc_space_number(space, record + RECORD_CAPACITY, 2),
		.reserved = rc_space_number(space, record + RECORD_RESERVED, 2),
		.free = rc_space_word(space, record + RECORD_FREE),
		.local_free = rc_space_word(space, record + layout->local_free),
		.thread_free = rc_space_word(space, record + layout->thread_free),
	};
}

/* Returns how many slices the page has, or 0 if none starts at that record. */
static uint64_t read_page(struct mimalloc *mimalloc, struct rc_span segment, uint64_t index)
{
	struct rc_space *space = mimalloc->reader->space;
	const struct layout *layout = mimalloc->layout;
	uint64_t record = segment.start + layout->records + index * layout->record->bytes;
	uint64_t count = rc_space_number(space, record, 4);
	uint64_t start = segment.start + index * MIMALLOC_SLICE;
	struct rc_span slices = { start, start + count * MIMALLOC_SLICE };

	if (!count || slices.end > segment.end)
		return 0;

	struct rc_mimalloc_page page = page_at(mimalloc, record, slices);

	if (page.start < slices.start || !rc_mimalloc_page_is_valid(&page, slices.end))
		return 0;
	mimalloc->exact_pages += page.reserved == (slices.end - page.start) / page.block_size;
	if (mimalloc->adds) {
		rc_mimalloc_read_page(mimalloc->reader, &page);
		RC_PUSH(mimalloc->heaps, mimalloc->heap_count,
			rc_space_word(space, record + layout->record->heap));
	}
	return count;
}

/* Returns where the next segment may start. */
static uint64_t read_segment(struct mimalloc *mimalloc, uint64_t address)
{
	struct rc_space *space = mimalloc->reader->space;
	const struct layout *layout = mimalloc->layout;
	uint64_t slices = rc_space_word(space, address + layout->slices);
	uint64_t header = rc_space_word(space, address + layout->slices + 8);
	uint64_t records = rc_space_word(space, address + layout->record_count);
	struct rc_span segment = { address, address + slices * MIMALLOC_SLICE };
	bool is_used = false;

	if (!header || header > MAX_HEADER_SLICES || records <= header || records > MAX_RECORDS ||
	    slices < records || slices > UINT32_MAX ||
	    rc_space_number(space, address + layout->records, 4) != header)
		return address + 1;
	for (uint64_t index = header; index < records;) {
		uint64_t count = read_page(mimalloc, segment, index);

		is_used |= count != 0;
		index += count ?: 1;
	}
	if (mimalloc->adds)
		rc_reader_add_region(mimalloc->reader, segment.start, segment.end);
	/* Newer segments may lie within one that was freed. */
	return is_used ? segment.end : address + 1;
}

static void read_segments(struct mimalloc *mimalloc)
{
	for (uint64_t at = 0;
	     (at = rc_reader_next_page(mimalloc->reader, at, SEGMENT_ALIGNMENT)) != RC_NO_PAGE;)
		at = rc_greater(read_segment(mimalloc, at), at + 1);
}

/* The first block that another thread frees in a full page goes on a list of the page's heap. */
static void drop_delayed_blocks(struct mimalloc *mimalloc)
{
	struct rc_allocator_reader *reader = mimalloc->reader;

	for (size_t i = 0; i < mimalloc->heap_count; i++) {
		uint64_t link = mimalloc->heaps[i] + mimalloc->layout->record->delayed_free;
		struct rc_allocation *block;

		while ((block = rc_reader_block(reader, rc_space_word(reader->space, link)))) {
			block->size = 0;
			link = block->address;
		}
	}
}

static void read_mimalloc(struct rc_allocator_reader *reader)
{
	struct mimalloc mimalloc = { .reader = reader, .adds = true };
	uint64_t most = 0;

	for (size_t i = 0; i < RC_LENGTH(layouts); i++) {
		struct mimalloc trial = { .reader = reader, .layout = &layouts[i] };

		read_segments(&trial);
		if (trial.exact_pages > most) {
			most = trial.exact_pages;
			mimalloc.layout = trial.layout;
		}
	}
	if (!mimalloc.layout)
		return;
	rc_reader_find_busy_threads(reader);
	read_segments(&mimalloc);
	drop_delayed_blocks(&mimalloc);
	free(mimalloc.heaps);
}

const struct rc_allocator_ops rc_mimalloc2_allocator = {
	.name = "mimalloc",
	.read = read_mimalloc,
	.slack = rc_mimalloc_slack,
};
