/*
 * jemalloc 5.2 and 5.3. Its metadata is in base blocks of its own, which include the leaves of a
 * radix tree from each page to its extent. An extent is one large block, or a slab of small ones.
 */
#include "heap/allocator/jemalloc/jemalloc.h"

/* A base block starts with its size, the next one, and an extent for its unused part. */
#define BASE_ALIGNMENT (2ULL << 20)
#define BASE_EXTENT 16
#define NO_ARENA 0xfff

/* The tree's root has a leaf for each GiB. An entry has the class, the extent and some flags. */
#define LEAF_SHIFT 30
#define LEAF_BYTES (8ULL << 18)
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
#define MAX_SLAB_BLOCKS 512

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

static struct rc_span span_of(struct rc_space *space, uint64_t extent)
{
	uint64_t start = rc_space_word(space, extent + EXTENT_ADDRESS) & -PAGE;

	return (struct rc_span){ start,
				 start + (rc_space_word(space, extent + EXTENT_SIZE) & -PAGE) };
}

/* A variable is in the root if it points to entries whose extents start at the right pages. */
static void try_root(void *context, uint64_t slot, uint64_t leaf)
{
	struct jemalloc *jemalloc = context;
	struct rc_space *space = jemalloc->reader->space;
	int matches = 0;
	int tries = 0;

	if (jemalloc->root || leaf % 8 || !is_in_base(jemalloc, leaf, LEAF_BYTES))
		return;
	for (uint64_t at = 0; at < LEAF_BYTES && tries < 32; at += 8) {
		const uint8_t *entry = rc_space_at(space, leaf + at, 8);
		uint64_t extent = entry ? rc_load_word(entry) & ENTRY_EXTENT : 0;

		/* Most of a leaf has never been written. */
		if (!entry)
			at = ((leaf + at) | (RC_MIN_PAGE - 1)) - 7 - leaf;

		tries += extent != 0;
		if (!is_in_base(jemalloc, extent, EXTENT_BYTES))
			continue;

		uint64_t page = span_of(space, extent).start;

		if (page && page % (1ULL << LEAF_SHIFT) / PAGE == at / 8 && ++matches == 2) {
			jemalloc->root = slot - (page >> LEAF_SHIFT) * 8;
			return;
		}
	}
}

static void add_extent(void *context, uint64_t slot, uint64_t entry)
{
	struct jemalloc *jemalloc = context;
	struct rc_space *space = jemalloc->reader->space;
	uint64_t leaf = rc_space_word(space, jemalloc->root + (jemalloc->leaf >> LEAF_SHIFT) * 8);
	uint64_t page = jemalloc->leaf + (slot - leaf) / 8 * PAGE;

	if (is_in_base(jemalloc, entry & ENTRY_EXTENT, EXTENT_BYTES) &&
	    span_of(space, entry & ENTRY_EXTENT).start == page)
		RC_PUSH(jemalloc->extents, jemalloc->extent_count, (struct extent){ page, entry });
}

static void list_extents(struct jemalloc *jemalloc)
{
	struct rc_space *space = jemalloc->reader->space;

	for (size_t i = 0; i < space->anonymous_count; i++) {
		for (uint64_t index = space->anonymous[i].start >> LEAF_SHIFT;
		     index <= (space->anonymous[i].end - 1) >> LEAF_SHIFT && index < LEAF_BYTES / 8;
		     index++) {
			uint64_t leaf = rc_space_word(space, jemalloc->root + index * 8);
			uint64_t first = index << LEAF_SHIFT;
			uint64_t from = rc_greater(space->anonymous[i].start, first) - first;
			uint64_t to =
				rc_lesser(space->anonymous[i].end - first, 1ULL << LEAF_SHIFT);

			jemalloc->leaf = first;
			if (is_in_base(jemalloc, leaf, LEAF_BYTES))
				rc_visit_words(space,
					       (struct rc_span){ leaf + from / PAGE * 8,
								 leaf + to / PAGE * 8 },
					       add_extent, jemalloc);
		}
	}
}

/* A slab is the least number of pages that its blocks fill. */
static bool fits_slab(uint64_t block_size, uint64_t slab_size)
{
	return block_size && block_size < SMALLEST_LARGE &&
	       slab_size == block_size / rc_lesser(block_size & -block_size, PAGE) * PAGE;
}

static void learn_build_options(struct jemalloc *jemalloc)
{
	struct rc_space *space = jemalloc->reader->space;
	int64_t votes_for_8 = 0;
	int64_t votes_for_5_2 = 0;

	for (size_t i = 0; i < jemalloc->extent_count; i++) {
		uint64_t entry = jemalloc->extents[i].entry;
		struct rc_span span = span_of(space, entry & ENTRY_EXTENT);
		uint64_t bits = rc_space_word(space, entry & ENTRY_EXTENT);

		votes_for_5_2 += ((uint8_t)(bits >> CLASS_SHIFT_5_2) == ENTRY_CLASS(entry)) -
				 ((uint8_t)(bits >> CLASS_SHIFT_5_3) == ENTRY_CLASS(entry));
		if (entry & ENTRY_IS_SLAB)
			votes_for_8 += fits_slab(class_size(8, ENTRY_CLASS(entry)),
						 span.end - span.start) -
				       fits_slab(class_size(16, ENTRY_CLASS(entry)),
						 span.end - span.start);
		else if (rc_space_word(space, (entry & ENTRY_EXTENT) + EXTENT_ADDRESS) % PAGE)
			jemalloc->large_pad = PAGE;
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
	uint64_t free_bits[MAX_SLAB_BLOCKS / 64] = { 0 };
	uint64_t count = (span.end - span.start) / size;
	uint64_t free_count = 0;
	bool held = rc_reader_is_held(reader, extent, EXTENT_BYTES);

	rc_space_read(reader->space, extent + EXTENT_FREE_BITS, free_bits, sizeof(free_bits));
	for (uint64_t i = 0; i < count; i++) {
		if (free_bits[i / 64] >> i % 64 & 1)
			free_count++;
		else
			rc_reader_add_block(reader, span.start + i * size, size, held);
	}
	if (!held && (bits >> (jemalloc->class_shift + 8) & 0x3ff) != free_count)
		rc_reader_note_damage(reader, extent);
}

static void read_extent(struct jemalloc *jemalloc, size_t index)
{
	struct rc_allocator_reader *reader = jemalloc->reader;
	uint64_t entry = jemalloc->extents[index].entry;
	uint64_t extent = entry & ENTRY_EXTENT;
	struct rc_span span = span_of(reader->space, extent);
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
	} else if (fits_slab(size, span.end - span.start)) {
		read_slab(jemalloc, entry, span, size);
	} else if (!held) {
		rc_reader_note_damage(reader, extent);
	}
}

static void read_jemalloc(struct rc_allocator_reader *reader)
{
	struct jemalloc jemalloc = { .reader = reader };

	find_bases(&jemalloc);
	if (jemalloc.base_count)
		rc_visit_variables(reader->space, try_root, &jemalloc);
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
