#include "cli/work.h"

#include <math.h>
#include <string.h>

#include "cli/values.h"

const struct rc_flag rc_per_flag =
	RC_FLAG("per", 0, "N|TYPE", RC_GROUP_BUDGET, RC_STORE(per), .once = true,
		.help = "Divide by this much work: a number (OLD,NEW for diff), or the allocs of a "
			"type, such as one made for each request");

/* No type's name starts so. */
static bool is_number(const char *text)
{
	return strchr("0123456789+-.,", text[strspn(text, " ")]);
}

static struct rc_error *read_number(const char *flag, const char *text, uint64_t *work)
{
	const char *problem = rc_parse_amount(text, work);

	if (problem || !*work)
		return rc_error_new(0, problem ?: "the work must be more than 0",
				    "cannot use '%s' for --per", flag);
	return NULL;
}

struct rc_error *rc_work_check(const struct rc_options *options)
{
	uint64_t work;

	for (size_t i = 0; !options->per && i < options->budget_count; i++)
		if (options->budgets[i].most != floor(options->budgets[i].most))
			return rc_error_new(0, "give a whole number, or a unit of work with --per",
					    "the budget of %s is a fraction",
					    options->budgets[i].glob);
	if (!options->per)
		return NULL;
	if (!options->budget_count)
		return rc_error_new(0, "give one with --max or --max-live", "--per needs a budget");
	return is_number(options->per) ? read_number(options->per, options->per, &work) : NULL;
}

struct rc_error *rc_work_of(const struct rc_options *options, const struct rc_report *report,
			    bool live, uint64_t *work)
{
	struct rc_budget made = { (char *)options->per, live, RC_ALLOC, 0 };

	*work = 1;
	if (!options->per)
		return NULL;
	if (is_number(options->per))
		return read_number(options->per, options->per, work);
	if (!live && report->profile.tally == RC_TALLY_ALLOCS)
		made.event = (enum rc_event)RC_ALLOCATED;
	if (!live && (report->profile.frequency || report->profile.tally == RC_TALLY_COPIES))
		return rc_error_new(0, "give the work as numbers: --per OLD,NEW",
				    "%s do not say how many of %s were made",
				    report->profile.tally ? "copies" : "samples", options->per);

	struct rc_error *error = rc_report_spent(report, &made, work);

	if (!error && *work)
		return NULL;
	rc_error_free(error);
	return rc_error_new(
		0, "name a class that the work makes, in its letter case, or give a number",
		"cannot use '%s' for --per: no such object %s", options->per,
		live ? "is alive" : "was made");
}

struct rc_error *rc_work_of_both(const struct rc_options *options,
				 const struct rc_report reports[static 2], uint64_t work[static 2])
{
	const char *per = options->per;
	const char *comma = per ? strchr(per, ',') : NULL;

	if (!per)
		return NULL;
	if (!is_number(per))
		return rc_work_of(options, &reports[0], reports->parts == RC_PART_HEAP, &work[0])
			       ?: rc_work_of(options, &reports[1], reports->parts == RC_PART_HEAP,
					     &work[1]);
	if (!comma || strchr(comma + 1, ','))
		return rc_error_new(0, "give each run's work, with no other comma: --per 1000,4300",
				    "cannot use '%s' for --per", per);

	RC_AUTO_FREE char *old = rc_format("%.*s", (int)(comma - per), per);

	return read_number(per, old, &work[0]) ?: read_number(per, comma + 1, &work[1]);
}
