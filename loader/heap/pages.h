/* Which pages of a live process hold anything that its files do not. */
#pragma once

#include "target/image.h"
#include "target/space.h"

/* Listing a mapping takes a millisecond for each GiB. Only sanitizers reserve more than this. */
#define RC_MAX_MAPPING (512ULL << 30)

/* Replaces the space's runs and mappings, copying nothing. Counts the mappings over the limit. */
RC_MUST_CHECK struct rc_error *rc_pages_list(const struct rc_image *image, struct rc_space *space,
					     size_t *too_big);

/* Fills the buffer. What cannot be read becomes zeros, and is counted in `lost`, in bytes. */
RC_MUST_CHECK struct rc_error *rc_pages_copy(pid_t thread, struct rc_space *space, uint64_t *lost);

/* Whether a private mapping with this path is plain memory, though the kernel gives it a file. */
bool rc_path_is_anonymous(const char *path);
