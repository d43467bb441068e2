/* Prints the man pages and the completions' data from the commands that rcprobe parses by. */
#pragma once

#include "cli/commands.h"

/* The page of one command, or of rc_overview. */
void print_page(const struct rc_command *command, const char *date);
void print_bash(void);
void print_zsh(void);
