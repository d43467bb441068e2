#include "target/pagemap.h"

#include <sys/ioctl.h>

#include "base/alloc.h"

/* The kernel's struct pm_scan_arg. */
struct scan_request {
	uint64_t size;
	uint64_t flags;
	uint64_t start;
	uint64_t end;
	uint64_t walk_end;
	uint64_t ranges;
	uint64_t room;
	uint64_t most_pages;
	uint64_t inverted;
	uint64_t all_of;
	uint64_t any_of;
	uint64_t reported;
};

#define SCAN _IOWR('f', 16, struct scan_request)
#define PROTECT_MATCHING 1
/* No more than the kernel's own buffer holds: some kernels report a wrong end after refilling it.
 */
#define RANGES_AT_ONCE 512

bool rc_pagemap_read(int pagemap, uint64_t address, uint64_t *entries, size_t count)
{
	size_t size = count * sizeof(*entries);

	return pread(pagemap, entries, size, (off_t)(address / getpagesize() * sizeof(*entries))) ==
	       (ssize_t)size;
}

bool rc_pagemap_scan(int pagemap, struct rc_span span, struct rc_page_query query,
		     struct rc_page_ranges *ranges)
{
	struct rc_page_range found[RANGES_AT_ONCE];

	while (span.start < span.end) {
		struct scan_request request = {
			.size = sizeof(request),
			.flags = query.protects ? PROTECT_MATCHING : 0,
			.start = span.start,
			.end = span.end,
			.ranges = (uintptr_t)found,
			.room = RANGES_AT_ONCE,
			.all_of = query.all_of,
			.any_of = query.any_of,
			.reported = query.reported,
		};
		int count = ioctl(pagemap, SCAN, &request);

		if (count < 0)
			return false;
		for (int i = 0; i < count; i++)
			RC_PUSH(ranges->items, ranges->count, found[i]);
		span.start = request.walk_end;
	}
	return true;
}
