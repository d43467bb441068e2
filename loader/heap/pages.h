/* Which pages of a live process hold anything that its files do not. */
#pragma once

#include "target/image.h"
#include "target/space.h"

/* Listing a mapping takes a millisecond for each GiB. Only sanitizers reserve more than this. */
#define RC_MAX_MAPPING (512ULL << 30)

struct rc_copied_mapping {
	struct rc_span span;
	bool anonymous;
	bool has_file; /* even if it is anonymous: hugetlb pages, or /dev/zero */
	bool is_break; /* the heap that brk() grows */
};

struct rc_copied_mappings {
	struct rc_copied_mapping *items; /* ascending */
	size_t count;
	size_t too_big; /* how many are left out */
};

/* The steps of rc_pages_list. This replaces the space's mappings, and leaves it no runs. */
RC_MUST_CHECK struct rc_error *rc_pages_find_mappings(const struct rc_image *image,
						      struct rc_space *space,
						      struct rc_copied_mappings *found);
RC_MUST_CHECK struct rc_error *rc_pages_open_map(pid_t pid, int *pagemap);
/* Adds the runs of a part of such a mapping. False if the process is gone. */
bool rc_pages_list_span(int pagemap, struct rc_span span, struct rc_space *space);

/* Replaces the space's runs and mappings, copying nothing. Counts the mappings over the limit. */
RC_MUST_CHECK struct rc_error *rc_pages_list(const struct rc_image *image, struct rc_space *space,
					     size_t *too_big);

/*
 * Reserves the buffer and touches its unused part: page faults would make a pause much longer. The
 * snapshot's own process may start no threads.
 */
RC_MUST_CHECK struct rc_error *rc_pages_make_room(struct rc_space *space, uint64_t capacity,
						  bool in_parallel);

/* Fills the buffer. What cannot be read becomes zeros, and is counted in `lost`, in bytes. */
RC_MUST_CHECK struct rc_error *rc_pages_copy(pid_t thread, struct rc_space *space, uint64_t *lost);

/* Whether a private mapping with this path is plain memory, though the kernel gives it a file. */
bool rc_path_is_anonymous(const char *path);
