/*
 * Learning which pages a running process writes. They are write-protected through a userfaultfd in
 * its asynchronous mode: the kernel lifts a page's protection at its first write, and waits for
 * nobody. Only we hold the descriptor, so our death ends all protection.
 */
#pragma once

#include "heap/pages.h"
#include "target/pagemap.h"

/* Errors speak of the process as "it". */
struct rc_tracker {
	const struct rc_image *image;
	int fd; /* or -1 */
	int pagemap;
	bool includes_swap;    /* rc_tracker_protect takes pages in swap too */
	struct rc_span *fresh; /* registered since the last rc_tracker_protect */
	size_t fresh_count;
	struct rc_span *huge; /* transparent huge pages that have been protected */
	size_t huge_count;
};

/* Tries the whole mechanism on our own memory. */
RC_MUST_CHECK struct rc_error *rc_tracker_check_kernel(void);
/* Whether a ptrace-stopped thread could open a tracker. It changes nothing. */
RC_MUST_CHECK struct rc_error *rc_tracker_check_thread(const struct rc_image *image, pid_t thread);

/* These two need the whole process stopped. The caller sets `image` and `pagemap`. */
RC_MUST_CHECK struct rc_error *rc_tracker_open(struct rc_tracker *tracker, pid_t thread);
RC_MUST_CHECK struct rc_error *rc_tracker_register(struct rc_tracker *tracker,
						   const struct rc_copied_mappings *mappings);

/* Whether rc_tracker_register takes such a mapping. */
bool rc_can_track(const struct rc_copied_mapping *mapping);

/* Appends the pages that are tracked and present, as they were, and protects them. */
bool rc_tracker_protect(struct rc_tracker *tracker, const struct rc_copied_mapping *mapping,
			struct rc_page_ranges *ranges);
/* For a stopped process: appends all pages that are present or in swap. */
bool rc_tracker_list(const struct rc_tracker *tracker, const struct rc_copied_mapping *mapping,
		     struct rc_page_ranges *ranges);
/* Makes pages count as written. */
void rc_tracker_unprotect(const struct rc_tracker *tracker, struct rc_span span);

/* Leaves the process as it was, in steps too short for it to notice. */
void rc_tracker_close(struct rc_tracker *tracker);

static inline bool rc_pages_are_unchanged(const struct rc_page_range *range)
{
	return (range->categories & (RC_PAGES_TRACKED | RC_PAGES_WRITTEN)) == RC_PAGES_TRACKED;
}
