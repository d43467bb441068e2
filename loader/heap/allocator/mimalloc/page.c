#include "heap/allocator/mimalloc/page.h"

#include <string.h>

/* The list that other threads add to keeps flags in its low bits. */
#define LIST_FLAGS 3ULL
#define RECORD_BYTES 64
#define LARGEST_CLASS (64ULL << 10)

bool rc_mimalloc_page_is_valid(const struct rc_mimalloc_page *page, uint64_t limit)
{
	return page->block_size && page->block_size % 8 == 0 && page->reserved &&
	       page->capacity <= page->reserved && page->start < limit &&
	       page->block_size <= (limit - page->start) / page->reserved;
}

/* Returns how many blocks it adds. A list may run into another while they are being joined. */
static uint64_t mark_list(struct rc_space *space, const struct rc_mimalloc_page *page,
			  uint64_t block, uint64_t *is_free, bool *is_broken)
{
	uint64_t count = 0;

	for (; block; block = rc_space_word(space, block), count++) {
		uint64_t index = (block - page->start) / page->block_size;

		if (index >= page->capacity || block != page->start + index * page->block_size ||
		    is_free[index / 64] >> index % 64 & 1)
			break;
		is_free[index / 64] |= 1ULL << index % 64;
	}
	*is_broken |= block != 0;
	return count;
}

void rc_mimalloc_read_page(struct rc_allocator_reader *reader, const struct rc_mimalloc_page *page)
{
	uint64_t is_free[(UINT16_MAX + 1) / 64];
	bool held = rc_reader_is_held(reader, page->record, RECORD_BYTES);
	bool is_broken = false;

	if (!page->used && !held)
		return;
	memset(is_free, 0, rc_round_up(page->capacity, 64) / 8);

	uint64_t unused = mark_list(reader->space, page, page->free, is_free, &is_broken) +
			  mark_list(reader->space, page, page->local_free, is_free, &is_broken);

	mark_list(reader->space, page, page->thread_free & ~LIST_FLAGS, is_free, &is_broken);

	bool agrees = !is_broken && page->capacity - unused == page->used;

	if (!agrees && !held)
		rc_reader_note_damage(reader, page->start);
	for (uint64_t i = 0; i < page->capacity; i++)
		if (!(is_free[i / 64] >> i % 64 & 1))
			rc_reader_add_block(reader, page->start + i * page->block_size,
					    page->block_size,
					    !agrees || (held && page->reserved == 1));
}

/* A big block takes whole slices, or what the system gives. */
uint64_t rc_mimalloc_slack(const struct rc_space *space, struct rc_allocation block)
{
	return rc_slack_of_size_class(space, block) +
	       (block.size > LARGEST_CLASS ? MIMALLOC_SLICE : 0);
}
