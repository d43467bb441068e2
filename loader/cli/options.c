#include "cli/options.h"

#include <argp.h>
#include <limits.h>
#include <string.h>

#include "base/version.h"
#include "cli/flags.h"
#include "cli/values.h"
#include "engine/kernel/sampler.h"

#define DEFAULT_TOP 20

const char *argp_program_version = "rcprobe " RC_VERSION;

/* The first is the default. */
static const struct rc_command commands[] = {
	{ "count", rc_run_count, RC_FOR_COUNT },     { "sample", rc_run_count, RC_FOR_SAMPLE },
	{ "top", rc_run_top, RC_FOR_TOP },	     { "history", rc_run_count, RC_FOR_HISTORY },
	{ "heap", rc_run_heap, RC_FOR_HEAP },	     { "leaks", rc_run_heap, RC_FOR_LEAKS },
	{ "report", rc_run_report, RC_FOR_REPORTS }, { "diff", rc_run_diff, RC_FOR_DIFFS },
	{ "doctor", rc_run_doctor, RC_FOR_DOCTOR },
};

static const struct rc_flag_group groups[] = {
	{ "Target:", rc_target_flags },
	{ "Counting:", rc_counting_flags },
	{ "Histories:", rc_history_flags },
	{ "Heaps:", rc_heap_flags },
	{ "Output:", rc_output_flags },
	{ "Budgets, which fail with status 3:", rc_budget_flags },
};

static const char usage[] = "[count] -p PID\n"
			    "[count] --exe GLOB [--wait]\n"
			    "[count] -- COMMAND [ARG...]\n"
			    "sample|top|heap|leaks TARGET\n"
			    "history --type GLOB TARGET\n"
			    "report FILE...\n"
			    "diff OLD NEW\n"
			    "doctor [-p PID]";

static const char help[] =
	"Count the retains, releases, allocs and frees of a running Swift process, by type and by "
	"line. `sample` shows the share of CPU time that they take, and `top` is a live view. "
	"`history` follows each object of some types, to find who retained it and never let go. `heap` "
	"shows what is alive and what holds it, and `leaks` finds reference cycles. `report` and "
	"`diff` read recordings. `doctor` shows what works on this kernel and on a target.\v"
	"Examples:\n"
	"  sudo rcprobe -p 1234                      until Ctrl-C or the target's exit\n"
	"  sudo rcprobe -p 1234 -d 10 --csv out.csv  for ten seconds, exported\n"
	"  sudo rcprobe -p 1234 -i 1 --type 'App.*'  your own types, every second\n"
	"  sudo rcprobe -p 1234 --engine inline      the same counts, without the traps\n"
	"  sudo rcprobe -p 1234 --sites              which lines retain each type\n"
	"  sudo rcprobe -p 1234 --stacks --flamegraph arc.svg -o run.rcp\n"
	"  sudo rcprobe sample -p 1234 -d 30         where the time goes\n"
	"  sudo rcprobe history -p 1234 --type 'App.Conn*'\n"
	"  sudo rcprobe leaks -p 1234                cycles, and what holds the most\n"
	"  sudo rcprobe --exe server --wait          by name, through restarts\n"
	"  sudo rcprobe -- ./app input.txt           from its first instruction\n"
	"  sudo env \"PATH=$PATH\" rcprobe -- swift test\n"
	"  rcprobe diff old.rcp new.rcp --max-growth 5%\n"
	"\n"
	"With the default engine each call costs the target a microsecond or two, which can slow a busy "
	"program 50-fold. On a live service, use `sample` or --engine inline.\n"
	"\n"
	"Exit status: 0 success, 1 failure, 2 usage, 3 a leak or a budget exceeded; or that of a "
	"COMMAND that fails.";

struct parse {
	struct rc_options *options;
	struct argp_option *table;
	const struct rc_flag **flags; /* beside the table; null for a heading */
	size_t count;
};

int rc_status_of(struct rc_error *error, enum rc_status status)
{
	if (!error)
		return RC_SUCCESS;
	rc_error_report(error);
	return status;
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
	for (size_t group = 0; group < RC_LENGTH(groups); group++) {
		add_option(parse, (struct argp_option){ .doc = groups[group].heading }, NULL);
		for (const struct rc_flag *flag = groups[group].flags; flag->name; flag++)
			add_option(
				parse,
				(struct argp_option){ flag->name,
						      flag->letter ?: UCHAR_MAX + (int)parse->count,
						      flag->value, .doc = flag->help },
				flag);
	}
	add_option(parse, (struct argp_option){ 0 }, NULL);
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

static void parse_word(struct rc_options *options, const char *word, struct argp_state *state)
{
	uint64_t pid;

	if (reads_files(options->command)) {
		RC_PUSH(options->files, options->file_count, word);
		return;
	}
	if (state->quoted && state->next > state->quoted) {
		options->target.command = &state->argv[state->next - 1];
		state->next = state->argc;
		return;
	}
	for (size_t i = 0; !options->command && i < RC_LENGTH(commands); i++) {
		if (!strcasecmp(word, commands[i].name)) {
			options->command = &commands[i];
			return;
		}
	}

	RC_AUTO_FREE char *remedy = rc_strdup("the commands are");

	for (size_t i = 0; i < RC_LENGTH(commands); i++)
		rc_append(&remedy, "%s %s", i ? "," : "", commands[i].name);
	rc_append(&remedy, "; to run a program, put -- before it; quote globs");
	refuse(rc_error_new(0,
			    rc_parse_count(word, INT_MAX, &pid)
				    ? remedy
				    : "to trace a process, put -p before its id",
			    "unexpected '%s'", word));
}

static error_t parse_one(int key, char *value, struct argp_state *state)
{
	struct parse *parse = state->input;

	if (key == ARGP_KEY_ARG) {
		parse_word(parse->options, value, state);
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

struct rc_error *rc_options_check_use(const struct rc_options *options, unsigned uses,
				      const char *who)
{
	for (size_t i = 0; i < options->given_count; i++) {
		const struct rc_flag *flag = options->given[i];
		RC_AUTO_FREE char *takers = NULL;

		if (flag->uses & uses)
			continue;
		for (size_t j = 0; j < RC_LENGTH(commands); j++)
			if (commands[j].uses & flag->uses)
				rc_append(&takers, "%s%s%s", takers ? ", " : "only ",
					  commands[j].name,
					  commands[j].uses & uses ? " on other recordings" : "");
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
	argp_parse(&(struct argp){ parse.table, parse_one, usage, .doc = help }, argc, argv,
		   ARGP_IN_ORDER, NULL, &parse);
	free(parse.table);
	free(parse.flags);
	options->command = options->command ?: &commands[0];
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
