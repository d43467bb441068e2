#include "heap/live/tracker.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "base/alloc.h"
#include "base/priority.h"
#include "base/progress.h"
#include "target/remote_open.h"

/* Older headers lack these. */
#define FEATURE_UNPOPULATED (1 << 13)
#define FEATURE_ASYNC (1 << 15)
#define ADVICE_COLLAPSE 25

/* The target's mmap() waits for each step. */
#define STEP_PAGES 4096
#define TURN_MICROSECONDS 100
#define COLLAPSE_ATTEMPTS 5

/* In this mode it needs no privilege. Writes by the kernel are noted all the same. */
static const struct rc_syscall opening = { SYS_userfaultfd, { O_CLOEXEC | UFFD_USER_MODE_ONLY } };

/* It replaces a whole page table. */
static uint64_t huge_page_size(void)
{
	return getpagesize() / sizeof(uint64_t) * getpagesize();
}

/* A step is a multiple of a huge page, so that none is split. */
static struct rc_span first_step(struct rc_span span)
{
	uint64_t step = rc_round_up((uint64_t)STEP_PAGES * getpagesize(), huge_page_size());

	return (struct rc_span){ span.start,
				 rc_lesser(span.end, rc_round_up(span.start + 1, step)) };
}

static struct uffdio_range range_of(struct rc_span span)
{
	return (struct uffdio_range){ span.start, span.end - span.start };
}

static bool enable(int fd)
{
	return !ioctl(
		fd, UFFDIO_API,
		&(struct uffdio_api){ UFFD_API, .features = FEATURE_ASYNC | FEATURE_UNPOPULATED });
}

static bool register_span(int fd, struct rc_span span)
{
	return !ioctl(fd, UFFDIO_REGISTER,
		      &(struct uffdio_register){ range_of(span), .mode = UFFDIO_REGISTER_MODE_WP });
}

struct rc_error *rc_tracker_check_thread(const struct rc_image *image, pid_t thread)
{
	return rc_remote_check_open(image, thread, &opening, "userfaultfd");
}

struct rc_error *rc_tracker_open(struct rc_tracker *tracker, pid_t thread)
{
	RC_TRY(rc_remote_open(tracker->image, thread, &opening, "userfaultfd", &tracker->fd));
	return enable(tracker->fd) ? NULL
				   : rc_error_new(errno, NULL, "cannot set up its userfaultfd");
}

/* A hugetlb page that is discarded and then read comes back as zeros, but still protected. */
bool rc_can_track(const struct rc_copied_mapping *mapping)
{
	return !(mapping->anonymous && mapping->has_file);
}

static bool is_tracked(const struct rc_tracker *tracker, struct rc_span span)
{
	struct rc_page_ranges ranges = { 0 };

	rc_pagemap_scan(
		tracker->pagemap, (struct rc_span){ span.start, span.start + getpagesize() },
		(struct rc_page_query){ RC_PAGES_TRACKED, .reported = RC_PAGES_TRACKED }, &ranges);
	free(ranges.items);
	return ranges.count;
}

/*
 * Registering only a part of a mapping would split it, and make an mremap() of it fail. That is why
 * the process must be stopped. A mapping that the kernel refuses is simply never unchanged.
 */
struct rc_error *rc_tracker_register(struct rc_tracker *tracker,
				     const struct rc_copied_mappings *mappings)
{
	for (size_t i = 0; i < mappings->count; i++) {
		struct rc_span span = mappings->items[i].span;

		if (!rc_can_track(&mappings->items[i]))
			continue;

		bool was_tracked = is_tracked(tracker, span);

		if (register_span(tracker->fd, span)) {
			if (!was_tracked)
				RC_PUSH(tracker->fresh, tracker->fresh_count, span);
		} else if (errno == EBUSY) {
			return rc_error_new(0, NULL, "another userfaultfd watches its memory");
		}
	}
	return NULL;
}

void rc_tracker_unprotect(const struct rc_tracker *tracker, struct rc_span span)
{
	for (; span.start < span.end; span.start = first_step(span).end)
		ioctl(tracker->fd, UFFDIO_WRITEPROTECT,
		      &(struct uffdio_writeprotect){ .range = range_of(first_step(span)) });
}

/* Telling a file's page from a written one costs a cache miss for each. */
static uint64_t reported_for(const struct rc_copied_mapping *mapping)
{
	return RC_PAGES_TRACKED | RC_PAGES_WRITTEN | RC_PAGES_PRESENT | RC_PAGES_ZERO |
	       RC_PAGES_HUGE | (mapping->has_file ? RC_PAGES_OF_FILE : 0);
}

/* Only pages that exist: protecting the others would give the target page tables for them. */
bool rc_tracker_protect(struct rc_tracker *tracker, const struct rc_copied_mapping *mapping,
			struct rc_page_ranges *ranges)
{
	struct rc_page_query query = {
		.all_of = RC_PAGES_TRACKED,
		.any_of = RC_PAGES_PRESENT |
			  (tracker->includes_swap && !mapping->has_file ? RC_PAGES_SWAPPED : 0),
		.reported = reported_for(mapping),
		.protects = true
	};
	size_t first = ranges->count;

	for (struct rc_span span = mapping->span; span.start < span.end;
	     span.start = first_step(span).end)
		if (!rc_pagemap_scan(tracker->pagemap, first_step(span), query, ranges))
			return false;
	for (size_t i = first; i < ranges->count; i++)
		if ((ranges->items[i].categories & RC_PAGES_HUGE) && !mapping->has_file &&
		    !rc_pages_are_unchanged(&ranges->items[i]))
			rc_spans_extend(&tracker->huge, &tracker->huge_count,
					ranges->items[i].span);
	return true;
}

/* Asking only for the written pages is faster, but misses those discarded with their page table. */
bool rc_tracker_list(const struct rc_tracker *tracker, const struct rc_copied_mapping *mapping,
		     struct rc_page_ranges *ranges)
{
	struct rc_page_query query = { .any_of = RC_PAGES_PRESENT | RC_PAGES_SWAPPED,
				       .reported = reported_for(mapping) };

	return rc_pagemap_scan(tracker->pagemap, mapping->span, query, ranges);
}

/* The target's page faults wait for each step, so it must get a turn between two. */
static void unregister_in_steps(const struct rc_tracker *tracker, struct rc_span span)
{
	for (; span.start < span.end; span.start = first_step(span).end) {
		struct uffdio_range range = range_of(first_step(span));
		struct rc_priority before = rc_priority_raise();

		ioctl(tracker->fd, UFFDIO_UNREGISTER, &range);
		rc_priority_restore(before);
		usleep(TURN_MICROSECONDS);
	}
}

static bool imports(const struct rc_module *module, const char *function)
{
	size_t strings;
	Elf_Data *symbols = rc_module_symbols(module, SHT_DYNSYM, &strings);
	GElf_Sym symbol;

	for (int i = 0; gelf_getsym(symbols, i, &symbol); i++)
		if (symbol.st_shndx == SHN_UNDEF &&
		    !strcmp(elf_strptr(module->elf, strings, symbol.st_name) ?: "", function))
			return true;
	return false;
}

/* A step splits a mapping for a moment, and mremap() fails across the split. realloc() then copies.
 */
static bool minds_splits(const struct rc_image *image)
{
	for (size_t i = 0; i < image->module_count; i++)
		if (imports(image->modules[i], "mremap"))
			return true;
	/* A static program imports nothing, so it may call anything. */
	return image->module_count == 1;
}

/*
 * The kernel lets one descriptor unprotect, or even unregister, the mappings of another. It refuses
 * to register those, though, and leaves our own as they are.
 */
static bool is_ours(const struct rc_tracker *tracker, struct rc_span span)
{
	return is_tracked(tracker, span) && register_span(tracker->fd, span);
}

/*
 * Closing the descriptor would do it all, but blocks the target's page faults until it has been
 * through every page of the mappings that are still registered.
 */
static void end_protection(struct rc_tracker *tracker)
{
	struct rc_space unused = { 0 };
	struct rc_copied_mappings found = { 0 };
	bool may_split = !minds_splits(tracker->image);

	rc_error_free(rc_pages_find_mappings(tracker->image, &unused, &found));
	for (size_t i = 0; i < found.count; i++) {
		struct rc_span span = found.items[i].span;

		if (!is_ours(tracker, span))
			continue;
		/* This blocks no page fault, and shortens what does. */
		rc_tracker_unprotect(tracker, span);
		if (span.end - span.start >= huge_page_size() &&
		    (may_split || found.items[i].is_break))
			unregister_in_steps(tracker, span);
	}

	struct rc_priority before = rc_priority_raise();

	rc_close_at(&tracker->fd);
	rc_priority_restore(before);
	free(found.items);
	rc_space_destroy(&unused);
}

/* Joining a page with holes, or one that a fork shares, would take more of the target's memory. */
static bool is_whole(const struct rc_tracker *tracker, uint64_t start)
{
	const uint64_t wanted = RC_PAGE_PRESENT | RC_PAGE_EXCLUSIVE;
	uint64_t entries[RC_MAX_PAGE / sizeof(uint64_t)];
	size_t count = huge_page_size() / getpagesize();

	if (!rc_pagemap_read(tracker->pagemap, start, entries, count))
		return false;
	for (size_t i = 0; i < count; i++)
		if ((entries[i] & wanted) != wanted)
			return false;
	return true;
}

/* It fails for a moment if something else is using one of the pages. */
static void collapse(const struct rc_tracker *tracker, uint64_t start)
{
	struct iovec page = { (void *)start, huge_page_size() };

	for (int attempt = 0; attempt < COLLAPSE_ATTEMPTS; attempt++) {
		if (syscall(SYS_process_madvise, tracker->image->pidfd, &page, 1, ADVICE_COLLAPSE,
			    0) >= 0 ||
		    errno != EAGAIN)
			break;
		usleep(TURN_MICROSECONDS);
	}
}

/* A write splits a protected huge page, and khugepaged would take an hour to join a few thousand.
 */
static void join_huge_pages(const struct rc_tracker *tracker)
{
	struct rc_progress_step progress =
		rc_progress_start("Restoring huge pages", tracker->huge_count);
	struct rc_page_query query = { RC_PAGES_PRESENT, .reported = RC_PAGES_HUGE };
	struct rc_page_ranges ranges = { 0 };
	uint64_t size = huge_page_size();

	for (size_t i = 0; i < tracker->huge_count; i++) {
		for (uint64_t at = rc_round_up(tracker->huge[i].start, size);
		     at + size <= tracker->huge[i].end; at += size) {
			ranges.count = 0;
			rc_pagemap_scan(tracker->pagemap, (struct rc_span){ at, at + size }, query,
					&ranges);
			if (ranges.count == 1 && !ranges.items->categories && is_whole(tracker, at))
				collapse(tracker, at);
			rc_progress_show(&progress, i);
		}
	}
	free(ranges.items);
}

void rc_tracker_close(struct rc_tracker *tracker)
{
	if (tracker->fd >= 0)
		end_protection(tracker);
	join_huge_pages(tracker);
	rc_close_at(&tracker->pagemap);
	free(tracker->fresh);
	free(tracker->huge);
}

/* Of four pages, we write one, the kernel writes one, and one is discarded and read. */
static bool notes_our_writes(int fd, volatile uint8_t *pages, size_t page)
{
	struct rc_tracker tracker = { .fd = fd };
	struct rc_copied_mapping mapping = { { (uintptr_t)pages, (uintptr_t)pages + 4 * page },
					     .anonymous = true };
	struct rc_page_ranges ranges = { 0 };
	uint64_t unchanged = 0;

	memset((void *)pages, 1, 4 * page);
	tracker.pagemap = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);

	bool works =
		register_span(fd, mapping.span) && rc_tracker_protect(&tracker, &mapping, &ranges);

	pages[page] = 2;
	ranges.count = 0;
	works = works && syscall(SYS_getrandom, pages + 2 * page, 1, GRND_INSECURE) == 1 &&
		!madvise((void *)(pages + 3 * page), page, MADV_DONTNEED) && !pages[3 * page] &&
		rc_tracker_list(&tracker, &mapping, &ranges);
	for (size_t i = 0; i < ranges.count; i++)
		if (rc_pages_are_unchanged(&ranges.items[i]))
			unchanged += ranges.items[i].span.end - mapping.span.start;
	rc_close_at(&tracker.pagemap);
	free(ranges.items);
	return works && unchanged == page;
}

struct rc_error *rc_tracker_check_kernel(void)
{
	RC_AUTO_CLOSE int fd = (int)syscall(opening.number, opening.arguments[0]);

	if (fd < 0 && errno == EPERM)
		return rc_error_new(0, NULL,
				    "rcprobe may not use userfaultfd, as in most containers");
	if (fd < 0 || !enable(fd))
		return rc_error_new(0, NULL,
				    "this kernel cannot track writes, which needs Linux 6.7 with "
				    "userfaultfd");

	size_t page = getpagesize();
	void *pages =
		mmap(NULL, 4 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	bool works = pages != MAP_FAILED && notes_our_writes(fd, pages, page);

	if (pages != MAP_FAILED)
		munmap(pages, 4 * page);
	return works ? NULL
		     : rc_error_new(0, NULL, "this kernel fails a test of its write tracking");
}
