/* What the commands that take a snapshot share. */
#pragma once

#include "cli/command.h"

#define RC_SNAPSHOT_WORD_REMEDY                                                                    \
	"put --core before a core file, and -- before a program to run; quote globs"

extern const struct rc_flag rc_core_flag;

int rc_run_snapshot(const struct rc_options *options);
