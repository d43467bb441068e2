/* An allocator is one file that fills in a table. It reads a snapshot, and knows no runtime. */
#pragma once

#include "base/large.h"
#include "base/parallel.h"
#include "base/progress.h"
#include "heap/allocator/allocator.h"

#define RC_NO_PAGE UINT64_MAX

struct rc_held_word {
	uint64_t value;
	uint64_t slot; /* 0 for a register */
};

/* The state of reading one allocator. */
struct rc_allocator_reader {
	struct rc_space *space;
	/* Where no heap is: variables, stacks and the earlier allocators' regions. Ascending. */
	const struct rc_span *taken;
	size_t taken_count;
	/* Regions may overlap, and come in any order. A block whose size is set to 0 is dropped. */
	struct rc_allocations found;
	uint8_t row; /* the allocator's, in the table */
	uint64_t last_address;
	bool is_unsorted;
	uint64_t damage;	   /* the first address where the structures make no sense, or 0 */
	struct rc_held_word *held; /* ascending; see rc_reader_find_busy_threads */
	size_t held_count;
};

struct rc_allocator_ops {
	const char *name;
	/* Finds nothing if the process does not use this allocator. */
	void (*read)(struct rc_allocator_reader *reader);
	/* A block's size exceeds what was asked for by less than this. */
	uint64_t (*slack)(const struct rc_space *space, struct rc_allocation block);
};

extern const struct rc_allocator_ops rc_glibc_allocator;
extern const struct rc_allocator_ops rc_jemalloc_allocator;
extern const struct rc_allocator_ops rc_mimalloc2_allocator;
extern const struct rc_allocator_ops rc_mimalloc3_allocator;
extern const struct rc_allocator_ops rc_musl_allocator;

/* Adding them in ascending order saves a sort. */
static inline void rc_reader_add_block(struct rc_allocator_reader *reader, uint64_t address,
				       uint64_t size, bool in_transit)
{
	struct rc_allocations *found = &reader->found;

	/* It is full at each power of two. */
	if (!(found->count & (found->count - 1)))
		found->blocks =
			rc_grow_large(found->blocks, found->count, 1, sizeof(*found->blocks));
	if (found->count && found->count % RC_SLICE_ITEMS == 0)
		rc_progress_reading("blocks", found->count);
	reader->is_unsorted |= address < reader->last_address;
	reader->last_address = address;
	found->blocks[found->count++] =
		(struct rc_allocation){ address, size, reader->row, .in_transit = in_transit };
}

/*
 * Puts the blocks in order, without those that are empty or overlap an earlier one. Returns their
 * bytes.
 */
uint64_t rc_reader_sort_blocks(struct rc_allocator_reader *reader);
/* Once they are in order: the block that starts at the address, or null. */
struct rc_allocation *rc_reader_block(const struct rc_allocator_reader *reader, uint64_t address);

void rc_reader_add_region(struct rc_allocator_reader *reader, uint64_t start, uint64_t end);
void rc_reader_note_damage(struct rc_allocator_reader *reader, uint64_t address);

/* The first page from this one on that is in the copy, anonymous and not taken; or RC_NO_PAGE. */
uint64_t rc_reader_next_page(const struct rc_allocator_reader *reader, uint64_t page,
			     uint64_t alignment);
/* Whether the first and last bytes are in anonymous mappings. */
bool rc_reader_is_mapped(const struct rc_allocator_reader *reader, uint64_t start, uint64_t size);

/* It is given the address of a word and its value. */
typedef void rc_word_visitor(void *context, uint64_t slot, uint64_t word);
/* These visit the words that are in the copy and not zero. */
void rc_visit_words(struct rc_space *space, struct rc_span span, rc_word_visitor *visit,
		    void *context);
void rc_visit_variables(struct rc_space *space, rc_word_visitor *visit, void *context);

/*
 * Collects the registers and innermost frames of each thread that may be inside the allocator: one
 * that runs, changes mappings, or waits for a mutex or on the regions that have been added so far.
 */
void rc_reader_find_busy_threads(struct rc_allocator_reader *reader);
/* A thread's own variables lie next to its frames. This says that those are such variables. */
void rc_reader_ignore_slots(struct rc_allocator_reader *reader, struct rc_span slots);
/* Whether such a thread holds an address within these bytes. */
bool rc_reader_is_held(const struct rc_allocator_reader *reader, uint64_t start, uint64_t size);

/* Sorts the spans and joins those that touch. Returns how many are left. */
size_t rc_join_spans(struct rc_span *spans, size_t count);

/* The slack where classes are 16 bytes apart, or four to each doubling if that is more. */
uint64_t rc_slack_of_size_class(const struct rc_space *space, struct rc_allocation block);
