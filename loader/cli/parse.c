#include "cli/parse.h"

#include <argp.h>
#include <limits.h>
#include <string.h>

#include "base/version.h"
#include "cli/commands.h"
#include "cli/help.h"
#include "cli/values.h"

/* It knows the flags of every command, so as to say whose a misplaced one is. */
struct parser {
	struct rc_options *options;
	struct argp_option *table;
	const struct rc_flag **flags; /* in the order of the table */
	size_t count;
	bool wants_help;
};

static void refuse(struct rc_error *error)
{
	if (error)
		exit(rc_status_of(error, RC_USAGE));
}

static void add_flag(struct parser *parser, const struct rc_flag *flag)
{
	for (size_t i = 0; i < parser->count; i++)
		if (!strcmp(parser->flags[i]->name, flag->name))
			return;
	parser->table = rc_grow(parser->table, parser->count, sizeof(*parser->table));
	parser->table[parser->count] = (struct argp_option){
		flag->name, flag->letter ?: UCHAR_MAX + 1 + (int)parser->count, .arg = flag->value
	};
	RC_PUSH(parser->flags, parser->count, flag);
}

static void build_table(struct parser *parser)
{
	for (const struct rc_command *const *command = rc_commands; *command; command++) {
		RC_AUTO_FREE const struct rc_flag **flags = rc_command_flags(*command);

		for (size_t i = 0; flags[i]; i++)
			add_flag(parser, flags[i]);
	}

	size_t length = parser->count;

	RC_PUSH(parser->table, length, (struct argp_option){ .key = '?' });
	RC_PUSH(parser->table, length, (struct argp_option){ 0 });
}

static const char *store(struct rc_options *options, const struct rc_flag *flag, const char *value)
{
	void *member = (char *)options + flag->offset;

	switch (flag->type) {
	case RC_FLAG_CUSTOM:
		return flag->parse(options, value);
	case RC_FLAG_DURATION:
		return rc_parse_duration(value, member);
	case RC_FLAG_LIMIT:
		return rc_parse_limit(value, member);
	case RC_FLAG_AMOUNT:
		return rc_parse_amount(value, member);
	case RC_FLAG_SWITCH:
		*(bool *)member = true;
		return NULL;
	default:
		*(const char **)member = value;
		return flag->type == RC_FLAG_EXPORT && *value == '-' && value[1]
			       ? "that looks like a flag; give a file, or - for standard output"
			       : NULL;
	}
}

static const char *take_value(struct rc_options *options, const struct rc_flag *flag,
			      const char *value)
{
	for (size_t i = 0; flag->once && i < options->given_count; i++)
		if (options->given[i] == flag->name)
			return "give it only once";
	RC_PUSH(options->given, options->given_count, flag->name);
	return flag->once && !*value ? "it is empty" : store(options, flag, value);
}

static void parse_flag(struct rc_options *options, const struct rc_flag *flag, const char *value)
{
	if (flag->group == RC_GROUP_GENERAL) {
		if (flag == &rc_version_flag)
			exit(puts("rcprobe " RC_VERSION) < 0);
		rc_print_help(options->command ?: &rc_overview, flag == &rc_usage_flag);
		exit(RC_SUCCESS);
	}

	const char *problem = take_value(options, flag, value);

	if (problem)
		refuse(rc_error_new(0, problem, "cannot use '%s' for --%s", value, flag->name));
}

static char *remedy_for_word(const struct rc_command *command, const char *word)
{
	uint64_t pid;

	if (!rc_parse_count(word, INT_MAX, &pid))
		return rc_strdup("to trace a process, put -p before its id");
	if (!strcmp(strrchr(word, '.') ?: "", ".rcp"))
		return rc_format("to read a recording, write: rcprobe report %s%s%s", word,
				 command->report_flags ? " " : "", command->report_flags ?: "");
	if (command->word_remedy)
		return rc_strdup(command->word_remedy);

	char *remedy = rc_strdup("the commands are");

	for (size_t i = 0; rc_commands[i]; i++)
		rc_append(&remedy, "%s %s", i ? "," : "", rc_commands[i]->name);
	rc_append(&remedy, "; to run a program, put -- before it; quote globs");
	return remedy;
}

/* False if the word is no command. */
static bool parse_command(struct parser *parser, const char *word)
{
	if (!strcasecmp(word, "version"))
		parse_flag(parser->options, &rc_version_flag, "");
	if (!strcasecmp(word, "help")) {
		parser->wants_help = true;
		return true;
	}
	for (const struct rc_command *const *command = rc_commands; *command; command++)
		if (!strcasecmp(word, (*command)->name))
			parser->options->command = *command;
	return parser->options->command;
}

static void parse_word(struct parser *parser, const char *word, struct argp_state *state)
{
	struct rc_options *options = parser->options;
	const struct rc_command *command = options->command ?: rc_commands[0];

	if (command->operands == RC_RECORDINGS) {
		options->inputs_follow_output |=
			state->argv[state->next - 2] == options->exports[RC_FORMAT_RECORDING];
		RC_PUSH(options->files, options->file_count, word);
	} else if (state->quoted && state->next > state->quoted) {
		options->target.command = &state->argv[state->next - 1];
		state->next = state->argc;
	} else if (options->command || !parse_command(parser, word)) {
		RC_AUTO_FREE char *remedy = remedy_for_word(command, word);

		refuse(rc_error_new(0, remedy, "unexpected '%s'", word));
	}
}

static error_t parse_one(int key, char *value, struct argp_state *state)
{
	struct parser *parser = state->input;

	if (key == '?' || (key == ARGP_KEY_END && parser->wants_help))
		parse_flag(parser->options, &rc_help_flag, "");
	if (key == ARGP_KEY_ARG) {
		parse_word(parser, value, state);
		return 0;
	}
	for (size_t i = 0; i < parser->count; i++) {
		if (parser->table[i].key == key) {
			parse_flag(parser->options, parser->flags[i], value ?: "");
			return 0;
		}
	}
	return ARGP_ERR_UNKNOWN;
}

void rc_options_parse(int argc, char **argv, struct rc_options *options)
{
	struct parser parser = { .options = options };

	rc_options_init(options);
	build_table(&parser);
	argp_err_exit_status = RC_USAGE;
	argp_parse(&(struct argp){ parser.table, .parser = parse_one }, argc, argv,
		   ARGP_IN_ORDER | ARGP_NO_HELP, NULL, &parser);
	free(parser.table);
	free(parser.flags);
	options->commands = rc_commands;
	options->command = options->command ?: rc_commands[0];
	refuse(rc_command_check_flags(options, RC_REPORT_PARTS, options->command->name)
		       ?: options->command->check(options));
}
