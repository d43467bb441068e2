/* Which flags a command takes, and which values. The parser is asked, so it cannot disagree. */
#include <string.h>

#include "cli/heap_answering.h"
#include "reference.h"

#define CHOOSE "choose from: "
#define HEAPS (RC_FOR_GRAPHS | RC_FOR_HEAP_DIFF)

const struct rc_command *next_command(const struct rc_command *previous)
{
	const struct rc_command *next = previous ? previous + 1 : rc_commands;

	return next < rc_commands + rc_command_count ? next : NULL;
}

const struct rc_flag *next_flag(const struct rc_flag *previous, unsigned uses)
{
	bool past = !previous;

	for (size_t i = 0; i < rc_flag_group_count; i++) {
		for (const struct rc_flag *flag = rc_flag_groups[i].flags; flag->name; flag++) {
			if (past && (flag->uses & uses))
				return flag;
			past |= flag == previous;
		}
	}
	return NULL;
}

static struct rc_error *check_counts(const struct rc_options *options)
{
	return rc_options_view(options, false, &(struct rc_view_options){ 0 });
}

static struct rc_error *check_samples(const struct rc_options *options)
{
	return rc_options_view(options, true, &(struct rc_view_options){ 0 });
}

static struct rc_error *check_heaps(const struct rc_options *options)
{
	return rc_answering_ask(options, &(struct rc_questions){ 0 });
}

/* Some values can be judged only once it is known what will be shown. */
static const struct subject {
	unsigned uses;
	struct rc_error *(*check)(const struct rc_options *options);
} subjects[] = {
	{ ~(unsigned)(RC_FOR_SAMPLE | HEAPS), check_counts },
	{ RC_FOR_SAMPLE | RC_FOR_COUNTS_REPORT, check_samples },
	{ HEAPS, check_heaps },
};

/* The remedy that the user would get for this value, or null if it is accepted. */
static char *objection(const struct subject *subject, const struct rc_flag *flag, const char *value)
{
	struct rc_options options = { .command = rc_commands };
	const char *problem = flag->parse(&options, value);
	struct rc_error *error = problem ? NULL : subject->check(&options);
	char *remedy = problem || error ? rc_strdup(problem ?: error->remedy ?: "") : NULL;

	rc_error_free(error);
	rc_options_destroy(&options);
	return remedy;
}

static void add_choices(const struct subject *subject, const struct rc_flag *flag, char **choices)
{
	RC_AUTO_FREE char *remedy = objection(subject, flag, "?");

	if (!remedy || strncmp(remedy, CHOOSE, strlen(CHOOSE)) != 0)
		return;
	for (char *rest = remedy + strlen(CHOOSE), *word; (word = strtok_r(rest, ", ", &rest));) {
		RC_AUTO_FREE char *refused = objection(subject, flag, word);
		RC_AUTO_FREE char *known = rc_format(" %s ", *choices ?: "");
		RC_AUTO_FREE char *spaced = rc_format(" %s ", word);

		if (!refused && !strstr(known, spaced))
			rc_append(choices, "%s%s", *choices ? " " : "", word);
	}
}

char *list_choices(const struct rc_command *command, const struct rc_flag *flag)
{
	char *choices = NULL;

	for (size_t i = 0; flag->value && flag->parse && i < RC_LENGTH(subjects); i++)
		if (subjects[i].uses & command->uses & flag->uses)
			add_choices(&subjects[i], flag, &choices);
	return choices;
}
