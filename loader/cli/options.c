#include "cli/options.h"

#include "cli/values.h"
#include "model/series.h"

#define DEFAULT_TOP 20

void rc_options_init(struct rc_options *options)
{
	*options = (struct rc_options){
		.engine_options = { .max_types = RC_DEFAULT_MAX_TYPES,
				    .max_stacks = RC_DEFAULT_MAX_STACKS,
				    .frequency = RC_DEFAULT_FREQUENCY },
		.top = DEFAULT_TOP,
		.width = RC_DETECT_WIDTH,
		.metric_types = RC_DEFAULT_METRIC_TYPES,
		.max_objects = RC_DEFAULT_MAX_OBJECTS,
	};
}

void rc_options_destroy(struct rc_options *options)
{
	for (size_t i = 0; i < options->budget_count; i++)
		free(options->budgets[i].glob);
	free(options->budgets);
	free(options->heap.suppressions);
	free(options->given);
	free(options->files);
	free(options->view.type_globs);
	free(options->own_globs);
}

struct rc_error *rc_options_check_target(const struct rc_options *options)
{
	const struct rc_target_options *target = &options->target;
	bool named = target->pid || target->exe || target->command;

	if (target->no_follow && !target->pid)
		return rc_error_new(0, "to choose among processes, use --exe GLOB",
				    "--no-follow needs -p");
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

enum rc_depth rc_options_depth(const struct rc_options *options)
{
	if (options->view.grouping == RC_BY_OWN)
		return RC_STACKS;
	return options->engine_options.depth ?: options->view.grouping == RC_BY_SITE;
}

struct rc_error *rc_options_view(const struct rc_options *options,
				 const struct rc_measures *measures, struct rc_view_options *view)
{
	static const char *const others[] = { "total", "name" };
	const char *key = options->sort ?: "total";
	int measure = rc_find_measure(key, measures);

	if (measures->sampled && options->view.grouping == RC_BY_OWN &&
	    (options->view.type_glob_count || measure >= 0))
		return rc_error_new(0, "for reference counting alone, use --stacks",
				    "--by own shows all CPU time, so it cannot go with --%s",
				    measure >= 0 ? "sort" : "type");

	int other = rc_find_word(key, others, RC_LENGTH(others));

	*view = options->view;
	view->sort = measure >= 0 ? measure : other > 0 ? RC_SORT_NAME : RC_SORT_TOTAL;
	if (measure >= 0 || other >= 0)
		return NULL;

	RC_AUTO_FREE char *remedy = rc_strdup("choose from: ");

	for (size_t i = 0; i < measures->count; i++)
		rc_append(&remedy, "%s, ", measures->items[i].name);
	rc_append(&remedy, "total, name");
	return rc_error_new(0, remedy, "cannot use '%s' for --sort", key);
}

void rc_options_add_history(const struct rc_options *options, struct rc_report *report)
{
	rc_history_init(&report->history, &report->profile);
	report->history.choice = options->object;
	report->history.max_objects = options->max_objects;
}

int rc_status_of(struct rc_error *error, enum rc_status status)
{
	if (!error)
		return RC_SUCCESS;
	rc_error_report(error);
	return status;
}

int rc_status_of_report(const struct rc_options *options, int status, bool incomplete)
{
	if (status || !incomplete || options->allow_incomplete)
		return status;
	return rc_status_of(
		rc_error_new(0, "mend what the warnings say, or accept it with --allow-incomplete",
			     "the answer is incomplete"),
		RC_FAILURE);
}
