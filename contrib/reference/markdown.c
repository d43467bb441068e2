/* docs/commands.md, from the same text as --help. */
#include <string.h>

#include "reference.h"

/* Commands may word a flag differently, and each wording has a row. */
struct row {
	const struct rc_flag *flag;
	uint64_t takers; /* a bit for each of rc_commands */
};

struct rows {
	struct row *items;
	size_t count;
};

static void add_flag(struct rows *rows, const struct rc_flag *flag, size_t command)
{
	size_t at = 0;

	while (at < rows->count && (strcmp(rows->items[at].flag->name, flag->name) != 0 ||
				    strcmp(rows->items[at].flag->help, flag->help) != 0))
		at++;
	if (at == rows->count)
		RC_PUSH(rows->items, rows->count, (struct row){ .flag = flag });
	rows->items[at].takers |= 1ULL << command;
}

static int compare_rows(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	if (a->flag->group != b->flag->group)
		return (int)a->flag->group - (int)b->flag->group;
	return strcmp(a->flag->name, b->flag->name)
		       ?: __builtin_ctzll(a->takers) - __builtin_ctzll(b->takers);
}

/* In a table, a bar ends the cell even inside a literal. */
static void print_escaped(const char *text, const char *special)
{
	for (; *text; text++)
		printf("%s%c", strchr(special, *text) ? "\\" : "", *text);
}

static void print_takers(uint64_t takers, size_t commands)
{
	size_t count = __builtin_popcountll(takers);
	bool by_exception = commands - count + 2 < count;
	const char *separator = by_exception ? " but " : "";

	if (by_exception)
		printf("all");
	for (size_t i = 0; i < commands; i++) {
		if ((bool)(takers >> i & 1) == by_exception)
			continue;
		printf("%s%s", separator, rc_commands[i]->name);
		separator = ", ";
	}
}

static void print_row(const struct row *row, size_t commands)
{
	const struct rc_flag *flag = row->flag;

	printf("| `");
	if (flag->letter)
		printf("-%c, ", flag->letter);
	printf("--%s%s", flag->name, flag->value ? " " : "");
	print_escaped(flag->value ?: "", "|");
	printf("` | ");
	print_escaped(flag->help, "|*<");
	printf(" | ");
	print_takers(row->takers, commands);
	puts(" |");
}

void print_markdown(void)
{
	struct rows rows = {};
	size_t commands = 0;

	puts("<!-- Generated from the help by `make commands-page`. -->\n# Commands\n\n"
	     "Each has a help and a man page with examples, as in `rcprobe leaks --help`.\n"
	     "[Usage](usage.md) covers targets, values and exit statuses.\n\n"
	     "| Command | Use it to |\n|---|---|");
	for (; rc_commands[commands]; commands++) {
		const struct rc_command *command = rc_commands[commands];
		RC_AUTO_FREE const struct rc_flag **flags = rc_command_flags(command);

		printf("| `rcprobe %s` | %s |\n", command->name, command->summary);
		for (size_t i = 0; flags[i]; i++)
			add_flag(&rows, flags[i], commands);
	}
	if (rows.count)
		qsort(rows.items, rows.count, sizeof(*rows.items), compare_rows);
	for (size_t i = 0; i < rows.count; i++) {
		enum rc_flag_group group = rows.items[i].flag->group;
		const char *heading = rc_flag_headings[group];

		if (!i || group != rows.items[i - 1].flag->group)
			printf("\n## %.*s\n\n| Flag | Meaning | Commands |\n|---|---|---|\n",
			       (int)strcspn(heading, ":"), heading);
		print_row(&rows.items[i], commands);
	}
	free(rows.items);
}
