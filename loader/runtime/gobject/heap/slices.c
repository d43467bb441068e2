/*
 * GSlice, through which GLib allocates small things up to 2.74. It cuts blocks from malloc, its
 * slabs, into chunks of one size. A free chunk is on its slab's list, or in a magazine: a list that
 * belongs to a thread or to the shared depot.
 */
#include "base/alloc.h"
#include "runtime/gobject/heap/state.h"
#include "target/registers.h"

/* In its static Allocator, which is recognised by the three sizes. */
#define SMALLEST_SLAB 128
#define LARGEST_SLAB 8
#define LARGEST_CHUNK 48
#define DEPOT 64
#define SLAB_RINGS 104
#define ALLOCATOR_BYTES 120

/* SlabInfo lies this far before the end of its slab. */
#define INFO_BYTES 48
#define INFO_NEXT 16
#define CHUNK_STEP 16
#define CHUNK_DATA 8
#define FEWEST_CHUNKS 8
#define MAGAZINE_BYTES 16
/* The depot keeps its own links in `data` of a magazine's first chunks. */
#define DEPOT_CHUNKS 4
#define NEXT_MAGAZINE_CHUNK 2
/* Where glibc's thread control block has the values of the first thread-specific keys. */
#define CONTROL_BLOCK_BYTES 2304

struct slab {
	uint64_t key; /* its address */
	uint32_t chunk_size;
	uint32_t first; /* the offset of its first chunk, or RC_NONE while no chunk is known */
	uint32_t free;	/* a bit for each chunk; no slab has more than 16 */
	bool split;
};

static uint64_t slab_bytes(uint64_t chunk_size)
{
	uint64_t bytes = SMALLEST_SLAB;

	while (bytes < FEWEST_CHUNKS * chunk_size + INFO_BYTES)
		bytes *= 2;
	return bytes;
}

static struct slab *slab_at(const struct gobject_heap *heap, uint64_t address)
{
	uint32_t number = rc_index_find(&heap->slabs, &address);

	return number == RC_NOT_FOUND ? NULL : rc_index_at(&heap->slabs, number);
}

/* False if it is no chunk of that size, or was marked before: the list is then not to be trusted.
 */
static bool mark_free(struct gobject_heap *heap, uint64_t chunk, uint32_t size)
{
	uint64_t offset = chunk % slab_bytes(size);
	struct slab *slab = slab_at(heap, chunk - offset);

	if (!slab || slab->chunk_size != size || slab->free & 1U << offset / size ||
	    (slab->first != RC_NONE && slab->first != offset % size))
		return false;
	slab->first = offset % size;
	slab->free |= 1U << offset / size;
	return true;
}

static void mark_list(struct gobject_heap *heap, uint64_t chunk, uint32_t size)
{
	while (mark_free(heap, chunk, size))
		chunk = gobject_word(heap, chunk);
}

/* Each chunk's `data` may start a further list. */
static void mark_magazine(struct gobject_heap *heap, uint64_t chunk, uint32_t size, int skipped)
{
	for (; mark_free(heap, chunk, size); chunk = gobject_word(heap, chunk))
		if (skipped-- <= 0)
			mark_list(heap, gobject_word(heap, chunk + CHUNK_DATA), size);
}

static void read_slabs(struct gobject_heap *heap, uint64_t info, uint32_t size)
{
	uint64_t usable = slab_bytes(size) - INFO_BYTES;

	for (bool added = true; info % slab_bytes(size) == usable && gobject_step(heap);
	     info = gobject_word(heap, info + INFO_NEXT)) {
		struct slab *slab =
			rc_index_item(&heap->slabs, &(uint64_t){ info - usable }, &added);

		if (!added)
			break;
		slab->chunk_size = size;
		/* Spare room is spread at random before the first chunk, in steps. */
		slab->first = usable % size <= CHUNK_STEP ? 0 : RC_NONE;
		mark_list(heap, gobject_word(heap, info), size);
	}
}

static void read_depot(struct gobject_heap *heap, uint64_t first, uint32_t size)
{
	for (uint64_t chunk = first; chunk && gobject_step(heap);) {
		mark_magazine(heap, chunk, size, DEPOT_CHUNKS);
		for (int i = 0; i < NEXT_MAGAZINE_CHUNK; i++)
			chunk = gobject_word(heap, chunk);
		chunk = gobject_word(heap, chunk + CHUNK_DATA);
		if (chunk == first)
			break;
	}
}

/* A thread's block points to its two arrays of magazines, which follow in it. */
static void read_thread(struct gobject_heap *heap, uint64_t control_block, uint64_t sizes)
{
	for (uint64_t at = control_block; at < control_block + CONTROL_BLOCK_BYTES; at += 8) {
		uint64_t block = gobject_word(heap, at);
		uint64_t magazines = block + 16;

		if (!rc_space_at(heap->space, block, 16) ||
		    gobject_word(heap, block) != magazines ||
		    gobject_word(heap, block + 8) != magazines + sizes * MAGAZINE_BYTES)
			continue;
		for (uint64_t i = 0; i < 2 * sizes; i++)
			mark_magazine(heap, gobject_word(heap, magazines + i * MAGAZINE_BYTES),
				      (i % sizes + 1) * CHUNK_STEP, 0);
	}
}

static void read_allocator(struct gobject_heap *heap, uint64_t allocator)
{
	uint64_t largest_slab = gobject_word(heap, allocator + LARGEST_SLAB);
	uint64_t largest_chunk = (largest_slab - INFO_BYTES) / FEWEST_CHUNKS;
	uint64_t sizes = largest_chunk / CHUNK_STEP;
	uint64_t rings = gobject_word(heap, allocator + SLAB_RINGS);
	uint64_t depot = gobject_word(heap, allocator + DEPOT);

	if (largest_slab < RC_MIN_PAGE || largest_slab > RC_MAX_PAGE || !rings || !depot ||
	    gobject_word(heap, allocator + LARGEST_CHUNK) != largest_chunk)
		return;
	for (uint64_t i = 0; i < sizes; i++) {
		read_slabs(heap, gobject_word(heap, rings + 8 * i), (i + 1) * CHUNK_STEP);
		read_depot(heap, gobject_word(heap, depot + 8 * i), (i + 1) * CHUNK_STEP);
	}
	for (size_t i = 0; i < heap->space->thread_count; i++)
		read_thread(heap,
			    heap->space->threads[i].thread_pointer -
				    (rc_arch_thread_locals_are_below ? 0 : CONTROL_BLOCK_BYTES),
			    sizes);
}

void gobject_read_slices(struct gobject_heap *heap, const struct rc_module *glib)
{
	if (!heap->slabs.key_size)
		heap->slabs = RC_INDEX_OF(struct slab);
	for (size_t i = 0; i < glib->segment_count; i++) {
		struct rc_span data = rc_module_data(glib, i);

		for (uint64_t at = rc_round_up(data.start, 8);
		     at + ALLOCATOR_BYTES <= data.end && gobject_step(heap); at += 8)
			if (gobject_word(heap, at) == SMALLEST_SLAB)
				read_allocator(heap, at);
	}
}

/* A full slab does not say where its chunks start, but an object in it does. */
static uint32_t find_first_chunk(struct gobject_heap *heap, const struct slab *slab)
{
	uint64_t usable = slab_bytes(slab->chunk_size) - INFO_BYTES;
	struct rc_block chunk = { slab->chunk_size, CHUNK_STEP };

	for (uint64_t first = 0; first < usable % chunk.size; first += CHUNK_STEP)
		for (uint64_t at = first; at + chunk.size <= usable; at += chunk.size)
			if (gobject_in_block(heap, slab->key + at, chunk))
				return first;
	return RC_NONE;
}

bool gobject_split_slab(void *reader, uint64_t address, struct rc_block block)
{
	struct gobject_heap *heap = reader;
	struct slab *slab =
		heap->slabs.count && address % SMALLEST_SLAB == 0 ? slab_at(heap, address) : NULL;

	if (!slab)
		return false;

	uint64_t size = slab->chunk_size;
	uint64_t usable = slab_bytes(size) - INFO_BYTES;
	uint64_t first = slab->first == RC_NONE ? find_first_chunk(heap, slab) : slab->first;

	/* Left whole, it keeps alive all that any of its chunks does, which invents no leak. */
	if (first == RC_NONE || block.size < usable)
		return false;
	slab->split = true;
	for (uint64_t at = first; at + size <= usable; at += size)
		if (!(slab->free & 1U << at / size))
			heap->context->add_block(heap->context, address + at,
						 (struct rc_block){ size, CHUNK_STEP });
	return true;
}

void gobject_describe_whole_slabs(struct gobject_heap *heap)
{
	for (uint32_t i = 0; i < heap->slabs.count; i++) {
		const struct slab *slab = rc_index_at(&heap->slabs, i);

		/* Its links to the other slabs hold nothing. */
		if (!slab->split &&
		    gobject_claim(heap, slab->key, "slab of GSlice", RC_WORDS_MAY_OWN))
			gobject_ignore(heap, slab->key + slab_bytes(slab->chunk_size) - INFO_BYTES,
				       INFO_BYTES - CHUNK_STEP);
	}
}
