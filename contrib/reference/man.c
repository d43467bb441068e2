/* Man pages, from the same text as --help. */
#include <ctype.h>
#include <string.h>

#include "base/version.h"
#include "reference.h"

/* One line of text, in which `this` is bold. */
static void print_line(const char *text)
{
	bool bold = false;

	if (*text == '.')
		printf("\\&");
	for (; *text; text++) {
		if (*text == '`')
			printf("\\f%c", (bold = !bold) ? 'B' : 'R');
		else if (*text == '\'')
			printf("\\(aq");
		else if (*text == '\\')
			printf("\\e");
		else
			printf("%s%c", *text == '-' ? "\\" : "", *text);
	}
	putchar('\n');
}

static void print_synopsis(const struct rc_command *command)
{
	RC_AUTO_FREE char *lines = rc_strdup(command->usage);

	puts(".SH SYNOPSIS\n.nf");
	for (char *rest = lines; rest;) {
		RC_AUTO_FREE char *text =
			rc_format("`rcprobe%s%s` [OPTION...] %s", command->name ? " " : "",
				  command->name ?: "", strsep(&rest, "\n"));

		print_line(text);
	}
	puts(".fi");
}

static void print_description(const struct rc_command *command)
{
	RC_AUTO_FREE char *paragraphs = rc_strdup(command->description);

	puts(".SH DESCRIPTION");
	for (char *rest = paragraphs; rest;) {
		print_line(strsep(&rest, "\n"));
		puts(".PP");
	}
	print_line("Results go to standard output, and all else to standard error.");
	for (size_t i = 0; !command->name && rc_commands[i]; i++) {
		printf("%s.TP\n.BR rcprobe\\-%s (1)\n", i ? "" : ".SH COMMANDS\n",
		       rc_commands[i]->name);
		print_line(rc_commands[i]->summary);
	}
}

static void print_options(const struct rc_command *command)
{
	RC_AUTO_FREE const struct rc_flag **flags = rc_command_flags(command);

	puts(".SH OPTIONS");
	for (size_t i = 0; flags[i]; i++) {
		const struct rc_flag *flag = flags[i];
		const char *heading = rc_flag_headings[flag->group];
		RC_AUTO_FREE char *tag = flag->letter ? rc_format("`-%c`, ", flag->letter) : NULL;

		if (!i || flag->group != flags[i - 1]->group)
			printf(".SS \"%.*s\"\n", (int)strcspn(heading, ":"), heading);
		rc_append(&tag, "`--%s`%s%s", flag->name, flag->value ? " " : "",
			  flag->value ?: "");
		puts(".TP");
		print_line(tag);
		print_line(flag->help);
	}
}

static void print_examples(const struct rc_command *command)
{
	puts(".SH EXAMPLES");
	for (size_t i = 0; i < RC_MAX_EXAMPLES && command->examples[i].line; i++) {
		RC_AUTO_FREE char *bold = rc_format("`%s`", command->examples[i].line);

		puts(".TP");
		print_line(bold);
		print_line(command->examples[i].purpose);
	}
}

void print_page(const struct rc_command *command, const char *date)
{
	RC_AUTO_FREE char *name =
		rc_format("rcprobe%s%s", command->name ? "-" : "", command->name ?: "");
	RC_AUTO_FREE char *purpose = rc_format("%s - %s", name, command->summary);

	printf(".TH ");
	for (const char *letter = name; *letter; letter++)
		putchar(toupper(*letter));
	/* Hyphenation would break flags. */
	printf(" 1 %s \"rcprobe " RC_VERSION "\"\n.nh\n.ad l\n.SH NAME\n", date);
	print_line(purpose);
	print_synopsis(command);
	print_description(command);
	print_options(command);
	print_examples(command);
	puts(".SH SEE ALSO");
	if (command->name)
		puts(".BR rcprobe (1),\nwhich has the exit statuses.");
	print_line(
		"The manual is in `share/doc/rcprobe` under the prefix that rcprobe is installed in. "
		"Its page `install.md` lists the capabilities that take the place of root.");
}
