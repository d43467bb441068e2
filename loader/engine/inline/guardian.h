/*
 * The guardian is a child process that removes one image's patches when we ask or when we die. For
 * a running target it also installs them. It traces the target only while it does either.
 *
 * It keeps the target's memory readable after an exit or an exec, until the last types are named.
 */
#pragma once

#include "engine/inline/guardian_job.h"

struct guardian {
	pid_t pid;
	int socket; /* readable once it is gone */
};

/* Unless it only waits, the patches have their table_fd and region set on return. */
RC_MUST_CHECK struct rc_error *guardian_start(struct guardian *guardian,
					      const struct guardian_job *job);

/* Has it write the jumps, close the uprobes' gate and open the patches', all in one stop. */
RC_MUST_CHECK struct rc_error *guardian_take_over(const struct guardian *guardian);

/* Has it leave one of its patches alone from now on. With none left, it stops no thread. */
void guardian_forget(const struct guardian *guardian, size_t patch);

bool guardian_is_gone(const struct guardian *guardian);

/* Has it restore the code, and waits for its end. */
RC_MUST_CHECK struct rc_error *guardian_finish(struct guardian *guardian);
