/* Choosing among running processes. */
#pragma once

#include "target/image.h"

struct rc_target_options {
	pid_t pid;
	const char *exe; /* a glob */
	bool wait;
	bool no_follow; /* leave out the workers that `pid` has forked, or forks later */
	char *const *command;
	const char *user;
	/* May be null. It follows the command too, which is then never asked to end. */
	const struct rc_observer *observer;
	bool any_program;  /* it needs no runtime that counts references */
	bool stdout_taken; /* by an export, so a command must not write there */
};

struct rc_found {
	struct rc_image **images;
	size_t count;
	bool are_workers; /* of the process that -p names, which has no runtime itself */
};

/* Whether to leave a process out without looking at it. */
typedef bool rc_skip_process(void *context, pid_t pid);

/*
 * The processes that -p and --exe mean and that have a runtime; possibly none. Fails where that is
 * ambiguous, or the process that -p names cannot be inspected.
 */
RC_MUST_CHECK struct rc_error *rc_find_targets(const struct rc_target_options *target,
					       rc_skip_process *skip, void *context,
					       struct rc_found *found);
void rc_found_destroy(struct rc_found *found);

/* Why none was found. `offer_wait` is for a command that has --wait and was not given it. */
struct rc_error *rc_no_target_error(const struct rc_target_options *target, bool offer_wait);
