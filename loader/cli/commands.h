#pragma once

#include "cli/command.h"

/* The first is the default, and null follows the last. */
extern const struct rc_command *const rc_commands[];
/* What `rcprobe --help` and `man rcprobe` say. It has no name, and cannot be run. */
extern const struct rc_command rc_overview;
