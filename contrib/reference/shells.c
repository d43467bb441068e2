/* The data that completion.bash and completion.zsh work from. */
#include <string.h>

#include "reference.h"

/* The values that a shell can list, known by the flag's name or by its value's. */
static const struct source {
	const char *name;
	const char *bash;
	const char *zsh;
} sources[] = {
	{ "FILE", "@files", "_files" },	     { "DIR", "@directories", "_directories" },
	{ "PID", "@pids", "_rcprobe_pids" }, { "exe", "@processes", "_process_names -a" },
	{ "user", "@users", "_users" },
};

static const struct source *source_of(const struct rc_flag *flag)
{
	static const struct source none = { "", "", " " };

	for (size_t i = 0; i < RC_LENGTH(sources); i++)
		if (!strcmp(sources[i].name, flag->name) || !strcmp(sources[i].name, flag->value))
			return &sources[i];
	return &none;
}

static void for_each_flag(const struct rc_command *command,
			  void (*print)(const struct rc_command *, const struct rc_flag *))
{
	RC_AUTO_FREE const struct rc_flag **flags = rc_command_flags(command);

	for (size_t i = 0; flags[i]; i++)
		print(command, flags[i]);
}

static void print_name(const struct rc_command *command RC_UNUSED, const struct rc_flag *flag)
{
	printf("--%s ", flag->name);
}

static void print_if_valued(const struct rc_command *command, const struct rc_flag *flag)
{
	if (flag->value)
		print_name(command, flag);
	if (flag->value && flag->letter)
		printf("-%c ", flag->letter);
}

/* Both shells read these arrays the same way. */
static void print_commands(void)
{
	static const char *const operands[] = {
		[RC_NO_OPERANDS] = "none", [RC_PROGRAM] = "program", [RC_RECORDINGS] = "files"
	};

	puts("\tlocal -a verbs=(");
	for (size_t i = 0; rc_commands[i]; i++)
		printf("\t\t%s\n", rc_commands[i]->name);
	puts("\t)\n\tlocal -A operands=(");
	for (size_t i = 0; rc_commands[i]; i++)
		printf("\t\t[%s]=%s\n", rc_commands[i]->name, operands[rc_commands[i]->operands]);
	printf("\t)\n\tlocal with_values=' ");
	for (size_t i = 0; rc_commands[i]; i++)
		for_each_flag(rc_commands[i], print_if_valued);
	puts("'");
}

static void print_bash_values(const struct rc_command *command, const struct rc_flag *flag)
{
	if (!flag->value)
		return;

	const char *values = flag->choices ?: source_of(flag)->bash;

	printf("\t\t[%s,--%s]='%s'\n", command->name, flag->name, values);
	if (flag->letter)
		printf("\t\t[%s,-%c]='%s'\n", command->name, flag->letter, values);
}

void print_bash(void)
{
	puts("\n_rcprobe() {");
	print_commands();
	puts("\tlocal -A flags=(");
	for (size_t i = 0; rc_commands[i]; i++) {
		printf("\t\t[%s]='", rc_commands[i]->name);
		for_each_flag(rc_commands[i], print_name);
		puts("'");
	}
	puts("\t)\n\tlocal -A values=(");
	for (size_t i = 0; rc_commands[i]; i++)
		for_each_flag(rc_commands[i], print_bash_values);
	puts("\t)\n\t_rcprobe_complete \"$@\"\n}\n\ncomplete -F _rcprobe rcprobe");
}

/* Inside single quotes, and inside a specification for _arguments or _describe. */
static void print_zsh_text(const char *text)
{
	for (; *text; text++) {
		if (*text == '\'')
			printf("'\\''");
		else if (*text != '`')
			printf("%s%c", strchr("[]:\\", *text) ? "\\" : "", *text);
	}
}

static void print_zsh_flag(const struct rc_command *command RC_UNUSED, const struct rc_flag *flag)
{
	const char *equals = flag->value ? "=" : "";

	printf("\t\t\t%s", flag->once || !flag->value ? "" : "'*'");
	if (flag->letter)
		printf("{-%c%s,--%s%s}'[", flag->letter, flag->value ? "+" : "", flag->name,
		       equals);
	else
		printf("'--%s%s[", flag->name, equals);
	print_zsh_text(flag->help);
	printf("]");
	if (flag->value) {
		printf(":");
		print_zsh_text(flag->value);
		printf(flag->choices ? ":(%s)" : ":%s", flag->choices ?: source_of(flag)->zsh);
	}
	puts("'");
}

void print_zsh(void)
{
	puts("\n_rcprobe_flags() {\n\tcase $1 in");
	for (size_t i = 0; rc_commands[i]; i++) {
		printf("\t%s)\n\t\tflags=(\n", rc_commands[i]->name);
		for_each_flag(rc_commands[i], print_zsh_flag);
		puts("\t\t) ;;");
	}
	puts("\tesac\n}\n\n_rcprobe() {");
	print_commands();
	puts("\tlocal -a summaries=(");
	for (size_t i = 0; rc_commands[i]; i++) {
		printf("\t\t'%s:", rc_commands[i]->name);
		print_zsh_text(rc_commands[i]->summary);
		puts("'");
	}
	puts("\t)\n\t_rcprobe_complete\n}\n\n_rcprobe \"$@\"");
}
