/* Starting a command as the right user, traced from before its exec. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <sys/resource.h>

#include "base/error.h"

/* What we change in ourselves, and a command must not inherit. */
struct rc_inherited {
	sigset_t signal_mask;
	struct sigaction on_broken_pipe;
	struct sigaction on_file_too_big;
	struct sigaction on_child;
	struct rlimit open_files;
};

struct rc_launch {
	char *const *arguments;
	const char *user;      /* a name or an id; null for whoever called sudo */
	bool stdout_to_stderr; /* standard output is taken by an export */
	const struct rc_inherited *inherited;
};

/* Returns once the command has exec'd. It is then seized with `ptrace_options`. */
RC_MUST_CHECK struct rc_error *rc_launch(const struct rc_launch *launch, long ptrace_options,
					 pid_t *pid);

/* The exit status that a shell would give. Says so if a signal ended the command. */
int rc_command_status(int wait_status);
