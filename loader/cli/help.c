#include "cli/help.h"

#include <argp.h>
#include <limits.h>
#include <string.h>

#include "cli/commands.h"

static struct argp_option *list_options(const struct rc_command *command)
{
	RC_AUTO_FREE const struct rc_flag **flags = rc_command_flags(command);
	struct argp_option *table = NULL;
	size_t count = 0;

	for (int i = 0; flags[i]; i++) {
		const struct rc_flag *flag = flags[i];

		/* argp moves --help and --version to its group -1. */
		if (!i || flag->group != flags[i - 1]->group)
			RC_PUSH(table, count,
				(struct argp_option){
					.doc = rc_flag_headings[flag->group],
					.group = flag->group == RC_GROUP_GENERAL ? -1 : 0 });
		RC_PUSH(table, count,
			(struct argp_option){ flag->name, flag->letter ?: UCHAR_MAX + 1 + i,
					      flag->value, .doc = flag->help });
	}
	RC_PUSH(table, count, (struct argp_option){ 0 });
	return table;
}

/* In argp's form: what follows the \v comes after the flags. */
static char *describe(const struct rc_command *command)
{
	RC_AUTO_FREE char *paragraphs = rc_strdup(command->description);
	char *text = NULL;

	for (char *rest = paragraphs; rest;)
		rc_append(&text, "%s\n%s", text ? "\n" : "", strsep(&rest, "\n"));
	for (size_t i = 0; !command->name && rc_commands[i]; i++)
		rc_append(&text, "%s\n  %-9s%s", i ? "" : "\n\nCommands:", rc_commands[i]->name,
			  rc_commands[i]->summary);
	rc_append(&text, "\vExamples:");
	for (size_t i = 0; i < RC_MAX_EXAMPLES && command->examples[i].line; i++)
		rc_append(&text, "\n  %s\n      %s", command->examples[i].line,
			  command->examples[i].purpose);
	return text;
}

void rc_print_help(const struct rc_command *command, bool brief)
{
	RC_AUTO_FREE struct argp_option *options = list_options(command);
	RC_AUTO_FREE char *text = describe(command);
	RC_AUTO_FREE char *name =
		rc_format("rcprobe%s%s", command->name ? " " : "", command->name ?: "");

	argp_help(&(struct argp){ options, NULL, command->usage, .doc = text }, stdout,
		  brief ? ARGP_HELP_USAGE : ARGP_HELP_STD_HELP, name);
}
