/* Arrays of millions of items that are read in no order, which small pages make slow. */
#pragma once

#include "base/alloc.h"

/* For memory from malloc, before it is first written. It does nothing for a small block. */
void rc_prefer_huge_pages(void *block);
/* As rc_calloc(). */
void *rc_calloc_large(size_t count, size_t size) __attribute__((returns_nonnull));
