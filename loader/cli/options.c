#include "cli/options.h"

#include <argp.h>
#include <limits.h>
#include <string.h>

#include "base/version.h"
#include "cli/commands.h"
#include "cli/values.h"
#include "engine/kernel/sampler.h"

#define DEFAULT_TOP 20

const char *argp_program_version = "rcprobe " RC_VERSION;

struct parse {
	struct rc_options *options;
	struct argp_option *table;
	const struct rc_flag **flags; /* beside the table; null for a heading */
	size_t count;
	bool wants_help;
};

int rc_status_of(struct rc_error *error, enum rc_status status)
{
	if (!error)
		return RC_SUCCESS;
	rc_error_report(error);
	return status;
}

int rc_status_of_answer(const struct rc_options *options, int status, bool incomplete)
{
	if (status || !incomplete || options->allow_incomplete)
		return status;
	return rc_status_of(
		rc_error_new(0, "mend what the warnings say, or accept it with --allow-incomplete",
			     "the answer is incomplete"),
		RC_FAILURE);
}

static void refuse(struct rc_error *error)
{
	if (error)
		exit(rc_status_of(error, RC_USAGE));
}

static void add_option(struct parse *parse, struct argp_option option, const struct rc_flag *flag)
{
	parse->table = rc_grow(parse->table, parse->count, sizeof(option));
	parse->table[parse->count] = option;
	RC_PUSH(parse->flags, parse->count, flag);
}

static void build_table(struct parse *parse)
{
	for (size_t group = 0; group < rc_flag_group_count; group++) {
		add_option(parse, (struct argp_option){ .doc = rc_flag_groups[group].heading },
			   NULL);
		for (const struct rc_flag *flag = rc_flag_groups[group].flags; flag->name; flag++)
			add_option(
				parse,
				(struct argp_option){ flag->name,
						      flag->letter ?: UCHAR_MAX + (int)parse->count,
						      flag->value, .doc = flag->help },
				flag);
	}
	add_option(parse, (struct argp_option){ .key = 'h', .flags = OPTION_HIDDEN }, NULL);
	add_option(parse, (struct argp_option){ 0 }, NULL);
}

/* From the help only: a flag of another command is still parsed, to say whose it is. */
static void hide_other_flags(struct parse *parse, unsigned uses)
{
	bool any = false;

	for (size_t i = parse->count; i--;) {
		if (!parse->flags[i]) {
			if (parse->table[i].doc && !any)
				parse->table[i].doc = "";
			any = false;
		} else if (parse->flags[i]->uses & uses) {
			any = true;
		} else {
			parse->table[i].flags |= OPTION_HIDDEN;
		}
	}
}

static const char *take_value(struct rc_options *options, const struct rc_flag *flag,
			      const char *value)
{
	bool once = flag->once || !flag->parse;

	for (size_t i = 0; once && i < options->given_count; i++)
		if (options->given[i] == flag)
			return "give it only once";
	RC_PUSH(options->given, options->given_count, flag);
	if (once && flag->value && !*value)
		return "it is empty";
	if (flag->parse)
		return flag->parse(options, value);
	options->exports[flag->export] = value;
	return *value == '-' && value[1]
		       ? "that looks like a flag; give a file, or - for standard output"
		       : NULL;
}

static struct rc_error *bad_value(const char *flag, const char *value, const char *problem)
{
	return problem ? rc_error_new(0, problem, "cannot use '%s' for --%s", value, flag) : NULL;
}

static bool reads_files(const struct rc_command *command)
{
	return command && (command->uses & (RC_FOR_REPORTS | RC_FOR_DIFFS));
}

static char *remedy_for_word(const struct rc_command *command, const char *word)
{
	const char *extension = strrchr(word, '.') ?: "";
	uint64_t pid;

	if (!rc_parse_count(word, INT_MAX, &pid))
		return rc_strdup("to trace a process, put -p before its id");
	if (!strcmp(extension, ".rcp"))
		return rc_format("to read a recording, write: rcprobe report %s%s", word,
				 command && command->uses == RC_FOR_LEAKS ? " --leaks" : "");
	if (command && (command->uses & RC_FOR_SNAPSHOTS))
		return rc_strdup(
			"put --core before a core file, and -- before a program to run; quote globs");

	char *remedy = rc_strdup("the commands are");

	for (size_t i = 0; i < rc_command_count; i++)
		rc_append(&remedy, "%s %s", i ? "," : "", rc_commands[i].name);
	rc_append(&remedy, "; to run a program, put -- before it; quote globs");
	return remedy;
}

/* False if the word is no command. */
static bool parse_command(struct parse *parse, const char *word)
{
	if (!strcasecmp(word, "version"))
		exit(puts(argp_program_version) < 0);
	if (!strcasecmp(word, "help")) {
		parse->wants_help = true;
		return true;
	}
	for (size_t i = 0; i < rc_command_count; i++) {
		if (!strcasecmp(word, rc_commands[i].name)) {
			parse->options->command = &rc_commands[i];
			hide_other_flags(parse, rc_commands[i].uses);
			return true;
		}
	}
	return false;
}

static void parse_word(struct parse *parse, const char *word, struct argp_state *state)
{
	struct rc_options *options = parse->options;

	if (reads_files(options->command)) {
		options->inputs_follow_output |=
			state->argv[state->next - 2] == options->exports[RC_EXPORT_RECORDING];
		RC_PUSH(options->files, options->file_count, word);
	} else if (state->quoted && state->next > state->quoted) {
		options->target.command = &state->argv[state->next - 1];
		state->next = state->argc;
	} else if (options->command || !parse_command(parse, word)) {
		RC_AUTO_FREE char *remedy = remedy_for_word(options->command, word);

		refuse(rc_error_new(0, remedy, "unexpected '%s'", word));
	}
}

static error_t parse_one(int key, char *value, struct argp_state *state)
{
	struct parse *parse = state->input;

	if (key == 'h' || (key == ARGP_KEY_END && parse->wants_help))
		argp_state_help(state, stdout, ARGP_HELP_STD_HELP);
	if (key == ARGP_KEY_ARG) {
		parse_word(parse, value, state);
		return 0;
	}
	for (size_t i = 0; i < parse->count; i++) {
		const struct rc_flag *flag = parse->flags[i];

		if (flag && parse->table[i].key == key) {
			refuse(bad_value(flag->name, value ?: "",
					 take_value(parse->options, flag, value ?: "")));
			return 0;
		}
	}
	return ARGP_ERR_UNKNOWN;
}

static const char *recordings_for(unsigned uses)
{
	switch (uses) {
	case RC_FOR_COUNTS_REPORT:
	case RC_FOR_COUNTS_DIFF:
		return " on counts";
	case RC_FOR_HEAP_REPORT:
	case RC_FOR_HEAP_DIFF:
		return " on heaps";
	case RC_FOR_HISTORY_REPORT:
		return " on histories";
	default:
		return " on other recordings";
	}
}

struct rc_error *rc_options_check_use(const struct rc_options *options, unsigned uses,
				      const char *who)
{
	for (size_t i = 0; i < options->given_count; i++) {
		const struct rc_flag *flag = options->given[i];
		RC_AUTO_FREE char *takers = NULL;

		if (flag->uses & uses)
			continue;
		for (size_t j = 0; j < rc_command_count; j++)
			if (rc_commands[j].uses & flag->uses)
				rc_append(&takers, "%s%s%s", takers ? ", " : "only ",
					  rc_commands[j].name,
					  rc_commands[j].uses & uses
						  ? recordings_for(flag->uses & rc_commands[j].uses)
						  : "");
		rc_append(&takers, " can take it");
		return rc_error_new(0, takers, "%s does not take --%s", who, flag->name);
	}
	return NULL;
}

struct rc_error *rc_options_view(const struct rc_options *options, bool sampled,
				 struct rc_view_options *view)
{
	const char *keys[] = { [RC_SORT_TOTAL] = "total", [RC_SORT_NAME] = "name" };
	RC_AUTO_FREE char *remedy = NULL;

	memcpy(keys, sampled ? rc_activity_names : rc_event_names, sizeof(rc_event_names));

	int sort = rc_find_word(options->sort ?: "total", keys, RC_LENGTH(keys));

	for (size_t i = 0; sort < 0 && i < RC_LENGTH(keys); i++)
		rc_append(&remedy, "%s%s", i ? ", " : "choose from: ", keys[i]);
	*view = options->view;
	view->sort = sort;
	return bad_value("sort", options->sort, remedy);
}

static struct rc_error *check_target(const struct rc_options *options)
{
	const struct rc_target_options *target = &options->target;
	const struct rc_command *command = options->command;
	bool named = target->pid || target->exe || target->command;

	if (target->no_follow && !target->pid)
		return rc_error_new(0, "to choose among processes, use --exe GLOB",
				    "--no-follow needs -p");
	if (!(command->uses & RC_FOR_TARGETS))
		return target->command ? rc_error_new(0, "it takes only -p or --exe",
						      "%s does not take -- COMMAND", command->name)
				       : NULL;
	if (named && options->heap.core)
		return rc_error_new(0, "give either a core file or a process",
				    "--core cannot go with another target");
	if (!named && !options->heap.core)
		return rc_error_new(0, "give -p PID, --exe NAME or -- COMMAND; --help has examples",
				    "no target");
	if (target->command && (target->pid || target->wait))
		return rc_error_new(0, "either attach to a process, or start one",
				    "%s cannot go with -- COMMAND", target->pid ? "-p" : "--wait");
	if (target->user && !target->command)
		return rc_error_new(0, "it says who runs the command", "--user needs -- COMMAND");
	return NULL;
}

/* An output that shows stacks or sites asks for them. */
static struct rc_error *settle_run(struct rc_options *options)
{
	struct rc_engine_options *engine = &options->engine_options;
	const char *const *exports = options->exports;
	bool sampling = options->command->uses == RC_FOR_SAMPLE;

	if (options->command->uses == RC_FOR_HISTORY)
		RC_TRY(rc_history_settle(options));
	options->engine = sampling ? &rc_sampler_ops : options->engine ?: rc_engines[0];
	if (options->engine->unavailable)
		return rc_error_new(0, "count with --engine uprobe", "%s",
				    options->engine->unavailable);
	if (exports[RC_EXPORT_FLAMEGRAPH] || exports[RC_EXPORT_FOLDED] || exports[RC_EXPORT_PPROF])
		engine->depth = engine->depth ?: options->engine->deepest;
	if (options->view.grouping == RC_BY_SITE || options->command->uses == RC_FOR_TOP)
		engine->depth = engine->depth ?: RC_SITES;
	if (engine->depth > options->engine->deepest)
		return rc_error_new(0, "use --sites, --engine uprobe or `rcprobe sample`",
				    "--engine %s cannot take --stacks", options->engine->name);
	engine->provenance =
		exports[RC_EXPORT_RECORDING] || exports[RC_EXPORT_CSV] || exports[RC_EXPORT_JSON];
	engine->inventory = exports[RC_EXPORT_RECORDING] || options->budget_count;
	return rc_options_view(options, sampling, &options->view);
}

void rc_options_parse(int argc, char **argv, struct rc_options *options)
{
	struct parse parse = { .options = options };

	*options = (struct rc_options){
		.engine_options = { .max_types = RC_DEFAULT_MAX_TYPES,
				    .max_stacks = RC_DEFAULT_MAX_STACKS,
				    .frequency = RC_DEFAULT_FREQUENCY },
		.top = DEFAULT_TOP,
	};
	build_table(&parse);
	argp_err_exit_status = RC_USAGE;
	argp_parse(&(struct argp){ parse.table, parse_one, rc_usage, .doc = rc_help }, argc, argv,
		   ARGP_IN_ORDER, NULL, &parse);
	free(parse.table);
	free(parse.flags);
	options->command = options->command ?: &rc_commands[0];
	refuse(rc_options_check_use(options, options->command->uses, options->command->name));
	refuse(check_target(options));
	if (options->command->uses & RC_FOR_RUNS)
		refuse(settle_run(options));
}

void rc_options_destroy(struct rc_options *options)
{
	for (size_t i = 0; i < options->budget_count; i++)
		free(options->budgets[i].glob);
	rc_heap_options_destroy(&options->heap);
	free(options->budgets);
	free(options->given);
	free(options->files);
	free(options->view.type_globs);
}
