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

/* Whether the first word is the name, or has it as in `[count]` and `heap|leaks`. */
static bool starts_with_name(const char *line, const struct rc_command *command)
{
	RC_AUTO_FREE char *first = rc_format("%.*s", (int)strcspn(line, " "), line);

	for (char *rest = first, *word; (word = strtok_r(rest, "[|]", &rest));)
		if (!strcmp(word, command->name))
			return true;
	return false;
}

static void print_synopsis(const struct rc_command *command)
{
	RC_AUTO_FREE char *lines = rc_strdup(rc_usage);
	bool has_target = false;

	puts(".SH SYNOPSIS\n.nf");
	for (char *rest = lines, *line; (line = strtok_r(rest, "\n", &rest));) {
		if (command && !starts_with_name(line, command))
			continue;

		int first = (int)strcspn(line, " ");
		RC_AUTO_FREE char *text = command && *line != '['
						  ? rc_format("`rcprobe %s` [OPTION...]%s",
							      command->name, line + first)
						  : rc_format("`rcprobe %.*s` [OPTION...]%s", first,
							      line, line + first);

		print_line(text);
		has_target |= strstr(line, "TARGET") != NULL;
	}
	puts(".fi");
	if (has_target) {
		puts(".PP");
		print_line("TARGET is `-p` PID, `--exe` GLOB, or `--` COMMAND [ARG...].");
	}
}

static void print_flag(const struct rc_flag *flag)
{
	RC_AUTO_FREE char *tag = flag->letter ? rc_format("`-%c`, ", flag->letter) : NULL;

	rc_append(&tag, "`--%s`%s%s", flag->name, flag->value ? " " : "", flag->value ?: "");
	puts(".TP");
	print_line(tag);
	print_line(flag->help);
}

static void print_options(unsigned uses)
{
	puts(".SH OPTIONS");
	for (size_t i = 0; i < rc_flag_group_count; i++) {
		const char *heading = rc_flag_groups[i].heading;

		for (const struct rc_flag *flag = rc_flag_groups[i].flags; flag->name; flag++) {
			if (!(flag->uses & uses))
				continue;
			if (heading)
				printf(".SS \"%.*s\"\n", (int)strcspn(heading, ":"), heading);
			heading = NULL;
			print_flag(flag);
		}
	}
	puts(".SS General");
	print_flag(&(struct rc_flag){ "help", '?', .help = "Show the flags and examples" });
	print_flag(&(struct rc_flag){ "usage", .help = "Show the flags in short" });
	print_flag(&(struct rc_flag){ "version", 'V', .help = "Show the version" });
}

static const struct rc_command *command_in(const char *example)
{
	const char *arguments = strstr(example, "rcprobe ");

	for (const struct rc_command *command = NULL; (command = next_command(command));)
		if (arguments && starts_with_name(arguments + strlen("rcprobe "), command))
			return command;
	return rc_commands;
}

/* In the help, two spaces part an example from its comment. */
static void print_example(char *line, bool first)
{
	char *gap = strstr(line, "  ");

	if (gap)
		*gap++ = '\0';
	if (gap || !first)
		puts(gap ? ".TP" : ".PP");

	RC_AUTO_FREE char *bold = rc_format("`%s`", line);

	print_line(bold);
	if (gap)
		print_line(gap + strspn(gap, " "));
}

static void print_examples(const struct rc_command *command)
{
	RC_AUTO_FREE char *lines = rc_strdup(strchr(rc_help, '\v'));
	bool any = false;

	for (char *rest = lines, *line; (line = strtok_r(rest, "\n", &rest));) {
		if (*line != ' ' || (command && command_in(line) != command))
			continue;
		if (!any)
			puts(".SH EXAMPLES");
		print_example(line + strspn(line, " "), !any);
		any = true;
	}
}

/* The paragraphs of the help that follow its examples. */
static void print_notes(void)
{
	RC_AUTO_FREE char *lines = rc_strdup(strstr(strchr(rc_help, '\v'), "\n\n"));

	for (char *rest = lines, *line; (line = strtok_r(rest, "\n", &rest));) {
		puts(".PP");
		print_line(line);
	}
}

static void print_overview(void)
{
	RC_AUTO_FREE char *introduction = rc_format("%.*s", (int)strcspn(rc_help, "\v"), rc_help);

	print_line(introduction);
	print_notes();
	puts(".SH COMMANDS");
	for (const struct rc_command *command = NULL; (command = next_command(command));) {
		printf(".TP\n.BR rcprobe\\-%s (1)\n", command->name);
		print_line(command->summary);
	}
}

static void print_description(const struct rc_command *command)
{
	RC_AUTO_FREE char *sentence =
		rc_format("%c%s.", toupper(*command->summary), command->summary + 1);

	print_line(sentence);
	print_line("Results go to standard output, and all else to standard error.");
}

void print_page(const struct rc_command *command, const char *date)
{
	RC_AUTO_FREE char *name =
		rc_format("rcprobe%s%s", command ? "-" : "", command ? command->name : "");
	RC_AUTO_FREE char *purpose = rc_format(
		"%s - %s", name,
		command ? command->summary : "profile reference counting, and find leaks");

	printf(".TH ");
	for (const char *letter = name; *letter; letter++)
		putchar(toupper(*letter));
	/* Hyphenation would break flags. */
	printf(" 1 %s \"rcprobe " RC_VERSION "\"\n.nh\n.ad l\n.SH NAME\n", date);
	print_line(purpose);
	print_synopsis(command);
	puts(".SH DESCRIPTION");
	if (command)
		print_description(command);
	else
		print_overview();
	print_options(command ? command->uses : ~0U);
	print_examples(command);
	puts(".SH SEE ALSO");
	if (command)
		puts(".BR rcprobe (1),\nwhich has the exit statuses.");
	print_line(
		"The manual is in `share/doc/rcprobe` under the prefix that rcprobe is installed in. "
		"Its page `install.md` lists the capabilities that take the place of root.");
}
