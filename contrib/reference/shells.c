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

/* Both shells read these arrays the same way. */
static void print_commands(void)
{
	puts("\tlocal -a verbs=(");
	for (const struct rc_command *command = NULL; (command = next_command(command));)
		printf("\t\t%s\n", command->name);
	puts("\t)\n\tlocal -A operands=(");
	for (const struct rc_command *command = NULL; (command = next_command(command));)
		printf("\t\t[%s]=%s\n", command->name,
		       command->uses & RC_FOR_TARGETS			 ? "program"
		       : command->uses & (RC_FOR_REPORTS | RC_FOR_DIFFS) ? "files"
									 : "none");
	printf("\t)\n\tlocal with_values=' ");
	for (const struct rc_flag *flag = NULL; (flag = next_flag(flag, ~0U));) {
		if (flag->value)
			printf("--%s ", flag->name);
		if (flag->value && flag->letter)
			printf("-%c ", flag->letter);
	}
	puts("'");
}

static void print_bash_values(const struct rc_command *command, const struct rc_flag *flag)
{
	RC_AUTO_FREE char *choices = list_choices(command, flag);
	const char *values = choices ?: source_of(flag)->bash;

	printf("\t\t[%s,--%s]='%s'\n", command->name, flag->name, values);
	if (flag->letter)
		printf("\t\t[%s,-%c]='%s'\n", command->name, flag->letter, values);
}

void print_bash(void)
{
	puts("\n_rcprobe() {");
	print_commands();
	puts("\tlocal -A flags=(");
	for (const struct rc_command *command = NULL; (command = next_command(command));) {
		printf("\t\t[%s]='--help --usage --version", command->name);
		for (const struct rc_flag *flag = NULL; (flag = next_flag(flag, command->uses));)
			printf(" --%s", flag->name);
		puts("'");
	}
	puts("\t)\n\tlocal -A values=(");
	for (const struct rc_command *command = NULL; (command = next_command(command));)
		for (const struct rc_flag *flag = NULL; (flag = next_flag(flag, command->uses));)
			if (flag->value)
				print_bash_values(command, flag);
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

static void print_zsh_flag(const struct rc_command *command, const struct rc_flag *flag)
{
	RC_AUTO_FREE char *choices = list_choices(command, flag);
	const char *equals = flag->value ? "=" : "";

	printf("\t\t\t%s", flag->once || !flag->parse || !flag->value ? "" : "'*'");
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
		printf(choices ? ":(%s)" : ":%s", choices ?: source_of(flag)->zsh);
	}
	puts("'");
}

void print_zsh(void)
{
	puts("\n_rcprobe_flags() {\n\tcase $1 in");
	for (const struct rc_command *command = NULL; (command = next_command(command));) {
		printf("\t%s)\n\t\tflags=(\n", command->name);
		for (const struct rc_flag *flag = NULL; (flag = next_flag(flag, command->uses));)
			print_zsh_flag(command, flag);
		puts("\t\t) ;;");
	}
	puts("\tesac\n}\n\n_rcprobe() {");
	print_commands();
	puts("\tlocal -a summaries=(");
	for (const struct rc_command *command = NULL; (command = next_command(command));) {
		printf("\t\t'%s:", command->name);
		print_zsh_text(command->summary);
		puts("'");
	}
	puts("\t)\n\t_rcprobe_complete\n}\n\n_rcprobe \"$@\"");
}
