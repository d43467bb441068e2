/* Prints the man pages, docs/commands.md and the completions' data from rcprobe's commands. */
#pragma once

#include "cli/commands.h"

/* The page of one command, or of rc_overview. */
void print_page(const struct rc_command *command, const char *date);
void print_markdown(void);
void print_bash(void);
void print_zsh(void);
