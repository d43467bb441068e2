/* Opening a file that only the target itself can open. target/remote.c implements it. */
#pragma once

#include "target/blocking.h"
#include "target/image.h"

/*
 * Makes a ptrace-stopped thread run `call`, which returns a descriptor, and moves that to us. The
 * thread closes its own even if we die. Errors call the file `name`, and the process "it".
 */
RC_MUST_CHECK struct rc_error *rc_remote_open(const struct rc_image *image, pid_t thread,
					      const struct rc_syscall *call, const char *name,
					      int *fd);
/* Only the checks that come first, which change nothing. */
RC_MUST_CHECK struct rc_error *rc_remote_check_open(const struct rc_image *image, pid_t thread,
						    const struct rc_syscall *call,
						    const char *name);
