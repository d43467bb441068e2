/* What makes a process's writes impossible to track. Errors speak of the process as "it". */
#pragma once

#include "target/image.h"

/*
 * A device, or the kernel, can write to a pinned page without a page fault. Fails if the process
 * has any means of pinning one, or a userfaultfd of its own, which ours would get in the way of.
 */
RC_MUST_CHECK struct rc_error *rc_check_open_files(const struct rc_image *image);

/* Whether its cgroup is frozen, so that it can be stopped but cannot make a system call. */
bool rc_is_frozen(const struct rc_image *image);
