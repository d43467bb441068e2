/* Prints the man pages and the completions' data from the tables that rcprobe parses by. */
#pragma once

#include "cli/commands.h"

/* The command after `previous`, which may be null. Null after the last. */
const struct rc_command *next_command(const struct rc_command *previous);

/* The flag after `previous`, which may be null, that is for one of `uses`. Null after the last. */
const struct rc_flag *next_flag(const struct rc_flag *previous, unsigned uses);

/* A flag's values with spaces between, or null if they are not a fixed set. */
char *list_choices(const struct rc_command *command, const struct rc_flag *flag);

/* The page of one command; or if that is null, of them all. */
void print_page(const struct rc_command *command, const char *date);
void print_bash(void);
void print_zsh(void);
