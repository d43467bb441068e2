/*
 * A process that looks after one image's patches, and takes them out when we ask or when we die.
 *
 * For a running target it also puts them in, and stays attached to the main thread, to hold it at
 * its exit until the last types are named. Being in a session of its own and never waiting on a
 * terminal, it keeps the target's signals flowing when we are suspended or killed.
 */
#pragma once

#include "engine/inline/patch.h"

#define EXIT_HOLD_SECONDS 3

struct guardian {
	pid_t pid;
	int socket; /* readable when it has news */
};

/* If it `applies`, returns once the patches are in, with their table_fd and region set. */
RC_MUST_CHECK struct rc_error *guardian_start(struct guardian *guardian, struct patch *patches,
					      size_t count, bool applies);

enum guardian_news {
	GUARDIAN_QUIET,
	GUARDIAN_HOLDS_EXIT, /* until guardian_allow_exit, or EXIT_HOLD_SECONDS */
	GUARDIAN_GONE,
};

enum guardian_news guardian_news(const struct guardian *guardian);
void guardian_allow_exit(const struct guardian *guardian);

/* Has it restore the code, and waits for its end. */
RC_MUST_CHECK struct rc_error *guardian_finish(struct guardian *guardian);
