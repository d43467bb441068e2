#include <string.h>

#include "reference.h"

static const struct rc_command *command_named(const char *name)
{
	for (size_t i = 0; rc_commands[i]; i++)
		if (!strcmp(rc_commands[i]->name, name))
			return rc_commands[i];
	return NULL;
}

int main(int argc, char **argv)
{
	const char *what = argc > 1 ? argv[1] : "";

	if (!strcmp(what, "bash")) {
		print_bash();
	} else if (!strcmp(what, "zsh")) {
		print_zsh();
	} else if (!strcmp(what, "markdown")) {
		print_markdown();
	} else if (!strcmp(what, "commands")) {
		for (size_t i = 0; rc_commands[i]; i++)
			puts(rc_commands[i]->name);
	} else if (!strcmp(what, "man") && (argc == 3 || (argc == 4 && command_named(argv[3])))) {
		print_page(argc == 4 ? command_named(argv[3]) : &rc_overview, argv[2]);
	} else {
		fputs("Usage: reference bash | zsh | markdown | commands | man DATE [COMMAND]\n",
		      stderr);
		return RC_USAGE;
	}
	return fflush(stdout) ? RC_FAILURE : RC_SUCCESS;
}
