/* /proc/PID/pagemap: the state of each page, and from Linux 6.7, of ranges of pages. */
#pragma once

#include "target/space.h"

/* The bits of a page's entry. */
#define RC_PAGE_PRESENT (1ULL << 63)
#define RC_PAGE_SWAPPED (1ULL << 62)
#define RC_PAGE_OF_FILE (1ULL << 61)
#define RC_PAGE_GUARD (1ULL << 58)
#define RC_PAGE_EXCLUSIVE (1ULL << 56)

bool rc_pagemap_read(int pagemap, uint64_t address, uint64_t *entries, size_t count);

/* The categories of PAGEMAP_SCAN, which older headers lack. */
enum {
	RC_PAGES_TRACKED = 1 << 0, /* their mapping has a userfaultfd that notes writes */
	RC_PAGES_WRITTEN = 1 << 1, /* or rather, not protected */
	RC_PAGES_OF_FILE = 1 << 2,
	RC_PAGES_PRESENT = 1 << 3,
	RC_PAGES_SWAPPED = 1 << 4,
	RC_PAGES_ZERO = 1 << 5, /* the kernel's one page of zeros */
	RC_PAGES_HUGE = 1 << 6,
};

struct rc_page_range {
	struct rc_span span;
	uint64_t categories;
};

struct rc_page_ranges {
	struct rc_page_range *items;
	size_t count;
};

struct rc_page_query {
	uint64_t all_of;
	uint64_t any_of;
	uint64_t reported;
	bool protects; /* the pages that it lists, in one step with listing them */
};

/* Appends the ranges that match. The target's mmap() waits meanwhile. Sets errno if it fails. */
bool rc_pagemap_scan(int pagemap, struct rc_span span, struct rc_page_query query,
		     struct rc_page_ranges *ranges);
