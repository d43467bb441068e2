#pragma once

#include "cli/command.h"

/* Prints the help of a command or of rc_overview, or with `brief` only its usage. */
void rc_print_help(const struct rc_command *command, bool brief);
