/*
 * jemalloc 5.2 and 5.3. Its metadata is in base blocks of its own, which include the leaves of a
 * radix tree from each page to its extent. An extent is one large block, or a slab of small ones.
 */
#include "heap/allocator/jemalloc/jemalloc.h"

/* A base block starts with its size, the next one, and an extent for its unused part. */
#define BASE_ALIGNMENT (2ULL << 20)
#define BASE_EXTENT 16
#define NO_ARENA 0xfff

/* The tree's root and leaves each take half of a page's number. */
#define ADDRESS_BITS 48
/* An entry has the class, the extent and some flags. */
#define ENTRY_EXTENT 0xffffffffffc0ULL
#define ENTRY_CLASS(entry) ((entry) >> 48)
#define ENTRY_IS_SLAB 1

/* An extent starts with bit fields. Its class follows its state, and precedes its free count. */
#define CLASS_SHIFT_5_2 18
#define CLASS_SHIFT_5_3 20
#define STATE_5_2 (3 << 16)
#define STATE_5_3 (7 << 17)
#define EXTENT_ADDRESS 8
#define EXTENT_SIZE 16
#define EXTENT_FREE_BITS 64
#define EXTENT_BYTES 128
#define MAX_SLAB_BLOCKS(page) ((page) / 8)

/* Multiples of the quantum up to four of them, then four classes to each doubling. */
static uint64_t class_size(unsigned quantum, uint64_t class)
{
	if (quantum == 16 && !class --)
		return 8;
	if (class < 4)
		return (class + 1) * quantum;
	/* No address space has room for the last classes, and the one after them means "free". */
	return class / 4 < 42 ? (uint64_t)quantum * (5 + class % 4) << (class / 4 - 1) : 0;
}

static void find_bases(struct jemalloc *jemalloc)
{
	struct rc_allocator_reader *reader = jemalloc->reader;

	for (uint64_t page = 0;
	     (page = rc_reader_next_page(reader, page, BASE_ALIGNMENT)) != RC_NO_PAGE;) {
		uint64_t size = rc_space_word(reader->space, page);
		uint64_t extent = page + BASE_EXTENT;

		if (size % BASE_ALIGNMENT || !rc_reader_is_mapped(reader, page, size) ||
		    (rc_space_word(reader->space, extent) & NO_ARENA) != NO_ARENA ||
		    rc_space_word(reader->space, extent + EXTENT_ADDRESS) - page > size) {
			page++;
			continue;
		}
		RC_PUSH(jemalloc->bases, jemalloc->base_count,
			(struct rc_span){ page, page + size });
		page += size;
	}
}

static uint64_t leaf_entries(const struct jemalloc *jemalloc)
{
	return 1ULL << (ADDRESS_BITS - __builtin_ctzll(jemalloc->page)) / 2;
}

/* How much of the address space a leaf is for. */
static uint64_t leaf_reach(const struct jemalloc *jemalloc)
{
	return leaf_entries(jemalloc) * jemalloc->page;
}

static struct rc_span span_of(const struct jemalloc *jemalloc, uint64_t extent)
{
	struct rc_space *space = jemalloc->reader->space;
	uint64_t start = rc_space_word(space, extent + EXTENT_ADDRESS) & -jemalloc->page;
	uint64_t size = rc_space_word(space, extent + EXTENT_SIZE) & -jemalloc->page;

	return (struct rc_span){ start, start + size };
}

/* A variable is in the root if it points to entries whose extents start at the right pages. */
static void try_root(void *context, uint64_t slot, uint64_t leaf)
{
	struct jemalloc *jemalloc = context;
	struct rc_space *space = jemalloc->reader->space;
	uint64_t leaf_bytes = 8 * leaf_entries(jemalloc);
	int matches = 0;
	int tries = 0;

	if (jemalloc->root || leaf % 8 || !is_in_base(jemalloc, leaf, leaf_bytes))
		return;
	for (uint64_t at = 0; at < leaf_bytes && tries < 32; at += 8) {
		const uint8_t *entry = rc_space_at(space, leaf + at, 8);
		uint64_t extent = entry ? rc_load_word(entry) & ENTRY_EXTENT : 0;

		/* Most of a leaf has never been written. */
		if (!entry)
			at = ((leaf + at) | (RC_MIN_PAGE - 1)) - 7 - leaf;

		tries += extent != 0;
		if (!is_in_base(jemalloc, extent, EXTENT_BYTES))
			continue;

		uint64_t page = span_of(jemalloc, extent).start;

		if (page && page % leaf_reach(jemalloc) / jemalloc->page == at / 8 &&
		    ++matches == 2) {
			jemalloc->root = slot - page / leaf_reach(jemalloc) * 8;
			return;
		}
	}
}

static void add_extent(void *context, uint64_t slot, uint64_t entry)
{
	struct jemalloc *jemalloc = context;
	struct rc_space *space = jemalloc->reader->space;
	uint64_t leaf =
		rc_space_word(space, jemalloc->root + jemalloc->leaf / leaf_reach(jemalloc) * 8);
	uint64_t page = jemalloc->leaf + (slot - leaf) / 8 * jemalloc->page;

	if (is_in_base(jemalloc, entry & ENTRY_EXTENT, EXTENT_BYTES) &&
	    span_of(jemalloc, entry & ENTRY_EXTENT).start == page)
		RC_PUSH(jemalloc->extents, jemalloc->extent_count, (struct extent){ page, entry });
}

static void list_extents(struct jemalloc *jemalloc)
{
	struct rc_space *space = jemalloc->reader->space;
	uint64_t reach = leaf_reach(jemalloc);

	for (size_t i = 0; i < space->anonymous_count; i++) {
		for (uint64_t index = space->anonymous[i].start / reach;
		     index <= (space->anonymous[i].end - 1) / reach &&
		     index < leaf_entries(jemalloc);
		     index++) {
			uint64_t leaf = rc_space_word(space, jemalloc->root + index * 8);
			uint64_t first = index * reach;
			uint64_t from = rc_greater(space->anonymous[i].start, first) - first;
			uint64_t to = rc_lesser(space->anonymous[i].end - first, reach);

			jemalloc->leaf = first;
			if (is_in_base(jemalloc, leaf, 8 * leaf_entries(jemalloc)))
				rc_visit_words(space,
					       (struct rc_span){ leaf + from / jemalloc->page * 8,
								 leaf + to / jemalloc->page * 8 },
					       add_extent, jemalloc);
		}
	}
}

/* A slab is the least number of pages that its blocks fill. */
static bool fits_slab(const struct jemalloc *jemalloc, uint64_t block_size, uint64_t slab_size)
{
	uint64_t page = jemalloc->page;

	return block_size && block_size < LARGE_PAGES * page &&
	       slab_size == block_size / rc_lesser(block_size & -block_size, page) * page;
}

static void learn_build_options(struct jemalloc *jemalloc)
{
	struct rc_space *space = jemalloc->reader->space;
	int64_t votes_for_8 = 0;
	int64_t votes_for_5_2 = 0;

	for (size_t i = 0; i < jemalloc->extent_count; i++) {
		uint64_t entry = jemalloc->extents[i].entry;
		struct rc_span span = span_of(jemalloc, entry & ENTRY_EXTENT);
		uint64_t bits = rc_space_word(space, entry & ENTRY_EXTENT);

		votes_for_5_2 += ((uint8_t)(bits >> CLASS_SHIFT_5_2) == ENTRY_CLASS(entry)) -
				 ((uint8_t)(bits >> CLASS_SHIFT_5_3) == ENTRY_CLASS(entry));
		if (entry & ENTRY_IS_SLAB)
			votes_for_8 += fits_slab(jemalloc, class_size(8, ENTRY_CLASS(entry)),
						 span.end - span.start) -
				       fits_slab(jemalloc, class_size(16, ENTRY_CLASS(entry)),
						 span.end - span.start);
		else if (rc_space_word(space, (entry & ENTRY_EXTENT) + EXTENT_ADDRESS) %
			 jemalloc->page)
			jemalloc->large_pad = jemalloc->page;
	}
	jemalloc->class_shift = votes_for_5_2 > 0 ? CLASS_SHIFT_5_2 : CLASS_SHIFT_5_3;
	jemalloc->quantum = votes_for_8 > 0 ? 8 : 16;
}

/* The tree keeps the class of an extent that has been freed. */
static bool is_in_use(const struct jemalloc *jemalloc, uint64_t entry)
{
	uint64_t bits = rc_space_word(jemalloc->reader->space, entry & ENTRY_EXTENT);

	return !(bits & (jemalloc->class_shift == CLASS_SHIFT_5_2 ? STATE_5_2 : STATE_5_3)) &&
	       (uint8_t)(bits >> jemalloc->class_shift) == ENTRY_CLASS(entry);
}

static void read_slab(struct jemalloc *jemalloc, uint64_t entry, struct rc_span span, uint64_t size)
{
	struct rc_allocator_reader *reader = jemalloc->reader;
	uint64_t extent = entry & ENTRY_EXTENT;
	uint64_t bits = rc_space_word(reader->space, extent);
	uint64_t free_bits[MAX_SLAB_BLOCKS(RC_MAX_PAGE) / 64] = { 0 };
	uint64_t count = (span.end - span.start) / size;
	uint64_t free_count = 0;
	bool held = rc_reader_is_held(reader, extent, EXTENT_BYTES);

	rc_space_read(reader->space, extent + EXTENT_FREE_BITS, free_bits,
		      rc_round_up(count, 64) / 8);
	for (uint64_t i = 0; i < count; i++) {
		if (free_bits[i / 64] >> i % 64 & 1)
			free_count++;
		else
			rc_reader_add_block(reader, span.start + i * size, size, held);
	}
	if (!held && (bits >> (jemalloc->class_shift + 8) &
		      (2 * MAX_SLAB_BLOCKS(jemalloc->page) - 1)) != free_count)
		rc_reader_note_damage(reader, extent);
}

static void read_extent(struct jemalloc *jemalloc, size_t index)
{
	struct rc_allocator_reader *reader = jemalloc->reader;
	uint64_t entry = jemalloc->extents[index].entry;
	uint64_t extent = entry & ENTRY_EXTENT;
	struct rc_span span = span_of(jemalloc, extent);
	uint64_t size =
		is_in_use(jemalloc, entry) ? class_size(jemalloc->quantum, ENTRY_CLASS(entry)) : 0;
	bool held = rc_reader_is_held(reader, extent, EXTENT_BYTES);

	/* Extents overlap for a moment when one is split, or two are joined. */
	if (index + 1 < jemalloc->extent_count)
		span.end = rc_lesser(span.end, jemalloc->extents[index + 1].page);
	if (size && !rc_reader_is_mapped(reader, span.start, span.end - span.start)) {
		if (!held)
			rc_reader_note_damage(reader, extent);
		return;
	}
	rc_reader_add_region(reader, span.start, span.end);
	if (!size)
		return;
	if (!(entry & ENTRY_IS_SLAB)) {
		uint64_t address = rc_space_word(reader->space, extent + EXTENT_ADDRESS);
		/* From 5.3.1 a large block may be smaller than its class. */
		uint64_t room =
			rc_lesser(span.end - span.start - jemalloc->large_pad, span.end - address);

		rc_reader_add_block(reader, address,
				    held ? span.end - address : rc_lesser(size, room), held);
	} else if (fits_slab(jemalloc, size, span.end - span.start)) {
		read_slab(jemalloc, entry, span, size);
	} else if (!held) {
		rc_reader_note_damage(reader, extent);
	}
}

static void read_jemalloc(struct rc_allocator_reader *reader)
{
	struct jemalloc jemalloc = { .reader = reader };

	find_bases(&jemalloc);
	for (uint64_t page = RC_MIN_PAGE;
	     jemalloc.base_count && !jemalloc.root && page <= RC_MAX_PAGE; page *= 4) {
		jemalloc.page = page;
		rc_visit_variables(reader->space, try_root, &jemalloc);
	}
	if (jemalloc.root) {
		for (size_t i = 0; i < jemalloc.base_count; i++)
			rc_reader_add_region(reader, jemalloc.bases[i].start,
					     jemalloc.bases[i].end);
		rc_reader_find_busy_threads(reader);
		list_extents(&jemalloc);
		learn_build_options(&jemalloc);
		for (size_t i = 0; i < jemalloc.extent_count; i++)
			read_extent(&jemalloc, i);
		rc_jemalloc_drop_caches(&jemalloc);
	}
	free(jemalloc.bases);
	free(jemalloc.extents);
}

const struct rc_allocator_ops rc_jemalloc_allocator = {
	.name = "jemalloc",
	.read = read_jemalloc,
	.slack = rc_slack_of_size_class,
};
