#include "base/large.h"

#include <malloc.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "base/spill.h"

#define HUGE_PAGE (2 << 20)
#define MALLOC_HEADER 64 /* at most */

void rc_prefer_huge_pages(void *block)
{
	size_t size = malloc_usable_size(block);
	size_t before = (uintptr_t)block % getpagesize();

	/* Advise the whole mapping: realloc would have to copy one that madvise had split. */
	if (size >= HUGE_PAGE && !rc_has_spilled())
		madvise((char *)block - before, before + size, MADV_HUGEPAGE);
}

/*
 * With malloc's header, a whole number of huge pages. The kernel aligns such a mapping, so that its
 * ends have huge pages too, and realloc moves them without splitting them.
 */
static size_t padded(size_t bytes)
{
	return bytes < HUGE_PAGE ? bytes
				 : roundup(bytes + MALLOC_HEADER, HUGE_PAGE) - MALLOC_HEADER;
}

void *rc_calloc_large(size_t count, size_t size)
{
	void *block = rc_calloc(padded(count * size), 1);

	rc_prefer_huge_pages(block);
	return block;
}

static size_t capacity_for(size_t count)
{
	return count < 2 ? count : 1ULL << (64 - __builtin_clzll(count - 1));
}

void *rc_grow_large(void *array, size_t count, size_t more, size_t size)
{
	if (count + more <= capacity_for(count))
		return array;
	array = rc_resize(array, count * size, padded(capacity_for(count + more) * size));
	rc_prefer_huge_pages(array);
	return array;
}
