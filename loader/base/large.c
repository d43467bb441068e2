#include "base/large.h"

#include <malloc.h>
#include <stdint.h>
#include <sys/mman.h>

#include "base/spill.h"

#define HUGE_PAGE (2 << 20)

void rc_prefer_huge_pages(void *block)
{
	size_t size = malloc_usable_size(block);
	size_t before = (uintptr_t)block % getpagesize();

	/* Advise the whole mapping: realloc would have to copy one that madvise had split. */
	if (size >= HUGE_PAGE && !rc_has_spilled())
		madvise((char *)block - before, before + size, MADV_HUGEPAGE);
}

void *rc_calloc_large(size_t count, size_t size)
{
	void *block = rc_calloc(count, size);

	rc_prefer_huge_pages(block);
	return block;
}
