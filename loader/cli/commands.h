/* The commands and their help. The man pages and completions are generated from these too. */
#pragma once

#include "cli/flags.h"

extern const struct rc_command rc_commands[]; /* the first is the default */
extern const size_t rc_command_count;
extern const struct rc_flag_group rc_flag_groups[];
extern const size_t rc_flag_group_count;

/* In argp's form. After the help's \v come indented examples, an empty line, and notes. */
extern const char rc_usage[];
extern const char rc_help[];
