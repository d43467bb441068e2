#include "cli/options.h"

#include <argp.h>
#include <limits.h>
#include <string.h>

#include "base/version.h"
#include "cli/values.h"
#include "engine/kernel/sampler.h"

#define DEFAULT_TOP 20
#define MOST_SAMPLES 100000
#define MOST_TYPES (1U << 24)

const char *argp_program_version = "rcprobe " RC_VERSION;

/* The first is the default. */
static const struct rc_command commands[] = {
	{ "count", rc_run_count, true, NULL },
	{ "sample", rc_run_count, true, &rc_sampler_ops },
	{ "doctor", rc_run_doctor, false, NULL },
};

enum key {
	KEY_EXE = UCHAR_MAX + 1,
	KEY_WAIT,
	KEY_USER,
	KEY_ENGINE,
	KEY_MAX_TYPES,
	KEY_SORT,
	KEY_TYPE,
	KEY_BY,
	KEY_CSV,
	KEY_JSON,
};

static const struct argp_option flags[] = {
	{ .doc = "Target:", .group = 1 },
	{ "pid", 'p', "PID", .doc = "A running process, or a script that started one" },
	{ "exe", KEY_EXE, "GLOB",
	  .doc = "The processes with this executable name: among COMMAND's, under PID, or among all" },
	{ "wait", KEY_WAIT, .doc = "Wait for the target to start, and follow its restarts" },
	{ "user", KEY_USER, "NAME", .doc = "Who runs COMMAND (default: whoever called sudo)" },
	{ .doc = "Counting:", .group = 2 },
	{ "duration", 'd', "TIME", .doc = "Stop after TIME: 10, 10s, 1.5m, 500ms, 2h" },
	{ "interval", 'i', "TIME", .doc = "Also report each interval of TIME" },
	{ "engine", KEY_ENGINE, "NAME",
	  .doc = "How to count: uprobe (default), or inline, which is nearly free and patches the target" },
	{ "frequency", 'F', "HZ", .doc = "Samples a second, for `sample` (default 997)" },
	{ "max-types", KEY_MAX_TYPES, "N", .doc = "Room for N types at once (default 131072)" },
	{ .doc = "Output:", .group = 3 },
	{ "top", 'n', "N", .doc = "Rows in the table, or all (default 20); exports have all" },
	{ "sort", KEY_SORT, "KEY",
	  .doc = "total (retains plus releases; default), retains, releases, allocs, frees or name; for `sample`: total, retain, release, allocation, weak or name" },
	{ "type", KEY_TYPE, "GLOB", .doc = "Only these types, in exports too; repeatable" },
	{ "by", KEY_BY, "WHAT", .doc = "Group the table by type (default) or module" },
	{ "csv", KEY_CSV, "FILE",
	  .doc = "Export CSV; - is standard output, in place of the table" },
	{ "json", KEY_JSON, "FILE", .doc = "Export JSON, likewise" },
	{ 0 },
};

static const char usage[] = "[count] -p PID\n"
			    "[count] --exe GLOB [--wait]\n"
			    "[count] -- COMMAND [ARG...]\n"
			    "sample -p PID | --exe GLOB | -- COMMAND\n"
			    "doctor [-p PID]";

static const char help[] =
	"Count the retains, releases, allocs and frees of a running Swift process, by type. "
	"`sample` shows the share of CPU time that they take, and changes nothing in the target. "
	"`doctor` shows what works on this kernel and on a target.\v"
	"Examples:\n"
	"  sudo rcprobe -p 1234                      until Ctrl-C or the target's exit\n"
	"  sudo rcprobe -p 1234 -d 10 --csv out.csv  for ten seconds, exported\n"
	"  sudo rcprobe -p 1234 -i 1 --type 'App.*'  your own types, every second\n"
	"  sudo rcprobe -p 1234 --engine inline      the same counts, without the traps\n"
	"  sudo rcprobe sample -p 1234 -d 30         where the time goes\n"
	"  sudo rcprobe --exe server --wait          by name, through restarts\n"
	"  sudo rcprobe -- ./app input.txt           from its first instruction\n"
	"  sudo env \"PATH=$PATH\" rcprobe -- swift test\n"
	"\n"
	"With the default engine each call costs the target a microsecond or two, which can slow a busy "
	"program 50-fold. On a live service, use `sample` or --engine inline.\n"
	"\n"
	"Exit status: 0 success, 1 failure, 2 usage; or that of a COMMAND that fails.";

struct parse {
	struct rc_options *options;
	const char *counting_flag; /* the first one given */
	const char *sort;
};

static const char *flag_name(int key)
{
	const struct argp_option *flag = flags;

	while (flag->key != key)
		flag++;
	return flag->name;
}

static _Noreturn void refuse(struct rc_error *error)
{
	rc_error_report(error);
	exit(RC_USAGE);
}

static void check_value(int key, const char *value, const char *problem)
{
	if (problem)
		refuse(rc_error_new(0, problem, "cannot use '%s' for --%s", value, flag_name(key)));
}

static int choose(int key, const char *value, const char *const *words, size_t count)
{
	int index = rc_find_word(value, words, count);
	char *remedy = NULL;

	for (size_t i = 0; index < 0 && i < count; i++)
		rc_append(&remedy, "%s%s", i ? ", " : "choose from: ", words[i]);
	check_value(key, value, remedy);
	return index;
}

static enum rc_sort choose_sort(const char *value, bool sampling)
{
	const char *keys[] = { [RC_SORT_TOTAL] = "total", [RC_SORT_NAME] = "name" };

	memcpy(keys, sampling ? rc_activity_names : rc_event_names, sizeof(rc_event_names));
	return choose(KEY_SORT, value, keys, RC_LENGTH(keys));
}

static const struct rc_engine_ops *choose_engine(const char *value)
{
	RC_AUTO_FREE const char **names = rc_calloc(rc_engine_count, sizeof(*names));

	for (size_t i = 0; i < rc_engine_count; i++)
		names[i] = rc_engines[i]->name;
	return rc_engines[choose(KEY_ENGINE, value, names, rc_engine_count)];
}

static uint64_t positive(int key, const char *value, uint64_t most, const char *remedy)
{
	uint64_t number = 0;

	check_value(key, value, rc_parse_count(value, most, &number) || !number ? remedy : NULL);
	return number;
}

/* Silently taking the last one would lose a process or a file that the user asked for. */
static void check_once(int key, const char *value, bool given)
{
	check_value(key, value, given ? "give it only once" : !*value ? "it is empty" : NULL);
}

static bool parse_target_flag(struct rc_target_options *target, int key, const char *value)
{
	switch (key) {
	case 'p':
		check_once(key, value, target->pid);
		target->pid =
			(pid_t)positive(key, value, INT_MAX,
					"give one process id; to choose by name, use --exe NAME");
		return true;
	case KEY_EXE:
		check_once(key, value, target->exe);
		target->exe = value;
		return true;
	default:
		return false;
	}
}

static bool parse_counting_flag(struct parse *parse, int key, const char *value)
{
	struct rc_options *options = parse->options;
	static const char *const groupings[] = { [RC_BY_TYPE] = "type", [RC_BY_MODULE] = "module" };
	uint64_t number = 0;

	switch (key) {
	case KEY_WAIT:
		options->target.wait = true;
		break;
	case KEY_USER:
		options->target.user = value;
		break;
	case 'd':
		check_value(key, value, rc_parse_duration(value, &options->duration));
		break;
	case 'i':
		check_value(key, value, rc_parse_duration(value, &options->interval));
		break;
	case KEY_ENGINE:
		options->engine = choose_engine(value);
		break;
	case 'F':
		check_value(key, value, rc_parse_frequency(value, MOST_SAMPLES, &number));
		options->engine_options.frequency = number;
		break;
	case KEY_MAX_TYPES:
		options->engine_options.max_types =
			positive(key, value, MOST_TYPES, "give a number from 1 to 16777216");
		break;
	case 'n':
		if (strcasecmp(value, "all") != 0)
			check_value(key, value, rc_parse_count(value, SIZE_MAX, &number));
		options->top = number;
		break;
	case KEY_SORT:
		parse->sort = value; /* its keys depend on the command, which may come later */
		break;
	case KEY_TYPE:
		RC_PUSH(options->view.type_globs, options->view.type_glob_count, value);
		break;
	case KEY_BY:
		options->view.grouping = choose(key, value, groupings, RC_LENGTH(groupings));
		break;
	case KEY_CSV:
	case KEY_JSON:
		check_once(key, value, options->exports[key - KEY_CSV]);
		check_value(
			key, value,
			*value == '-' && value[1]
				? "that looks like a flag; give a file, or - for standard output"
				: NULL);
		options->exports[key - KEY_CSV] = value;
		break;
	default:
		return false;
	}
	return true;
}

static void parse_word(struct rc_options *options, const char *word, struct argp_state *state)
{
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

	uint64_t pid;

	refuse(rc_error_new(
		0,
		rc_parse_count(word, INT_MAX, &pid)
			? "the commands are count, sample and doctor; to run a program, put -- "
			  "before it; quote globs"
			: "to trace a process, put -p before its id",
		"unexpected '%s'", word));
}

static void check_combination(const struct parse *parse)
{
	const struct rc_options *options = parse->options;
	const struct rc_target_options *target = &options->target;

	if (!options->command->runs && (parse->counting_flag || target->command))
		refuse(rc_error_new(0, "it takes only -p or --exe", "%s does not take --%s",
				    options->command->name, parse->counting_flag ?: " COMMAND"));
	if (options->command->runs && !target->pid && !target->exe && !target->command)
		refuse(rc_error_new(0, "give -p PID, --exe NAME or -- COMMAND; --help has examples",
				    "no target"));
	if (options->command->engine && options->engine)
		refuse(rc_error_new(0, "engines are ways to count", "%s does not take --engine",
				    options->command->name));
	if (!options->command->engine && options->engine_options.frequency)
		refuse(rc_error_new(0, "write: rcprobe sample -F ...", "only sample takes -F"));
	if (target->command && (target->pid || target->wait))
		refuse(rc_error_new(0, "either attach to a process, or start one",
				    "%s cannot go with -- COMMAND", target->pid ? "-p" : "--wait"));
	if (target->user && !target->command)
		refuse(rc_error_new(0, "it says who runs the command", "--user needs -- COMMAND"));
}

static error_t parse_one(int key, char *value, struct argp_state *state)
{
	struct parse *parse = state->input;
	struct rc_options *options = parse->options;

	if (key == ARGP_KEY_ARG)
		parse_word(options, value, state);
	else if (parse_counting_flag(parse, key, value))
		parse->counting_flag = parse->counting_flag ?: flag_name(key);
	else if (!parse_target_flag(&options->target, key, value))
		return ARGP_ERR_UNKNOWN;
	return 0;
}

void rc_options_parse(int argc, char **argv, struct rc_options *options)
{
	static const struct argp parser = { flags, parse_one, usage, .doc = help };
	struct parse parse = { .options = options, .sort = "total" };

	*options = (struct rc_options){

		.engine_options.max_types = RC_DEFAULT_MAX_TYPES,
		.top = DEFAULT_TOP,

	};
	argp_err_exit_status = RC_USAGE;
	argp_parse(&parser, argc, argv, ARGP_IN_ORDER, NULL, &parse);
	options->command = options->command ?: &commands[0];
	check_combination(&parse);
	options->view.sort = choose_sort(parse.sort, options->command->engine);
	options->engine = options->command->engine ?: options->engine ?: rc_engines[0];
	options->engine_options.frequency =
		options->engine_options.frequency ?: RC_DEFAULT_FREQUENCY;
}

void rc_options_destroy(struct rc_options *options)
{
	free(options->view.type_globs);
}
