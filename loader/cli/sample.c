/* `rcprobe sample`: a count whose engine is the sampler. */
#include "cli/count.h"
#include "cli/flags.h"
#include "cli/values.h"
#include "engine/kernel/sampler.h"

#define MAX_FREQUENCY 100000

static const char *parse_frequency(struct rc_options *options, const char *value)
{
	uint64_t hertz = 0;
	const char *problem = rc_parse_frequency(value, MAX_FREQUENCY, &hertz);

	options->engine_options.frequency = hertz;
	return problem;
}

static const struct rc_flag frequency_flag =
	RC_FLAG("frequency", 'F', "HZ", RC_GROUP_COUNTING, parse_frequency,
		.help = "Samples a second (default 997)");
static const struct rc_flag sort_flag =
	RC_FLAG(RC_SORT_FLAG, .choices = "total retain release allocation weak name",
		.help = "By total (default), retain, release, allocation, weak or name");

static struct rc_error *check(struct rc_options *options)
{
	options->engine = &rc_sampler_ops;
	return rc_count_check(options);
}

const struct rc_command rc_sample_command = {
	.name = "sample",
	.summary = "show where CPU time goes, by cause and by line",
	.usage = RC_TARGET_USAGE,
	.description =
		"Show the share of CPU time that goes to reference counting, by type, and to "
		"allocation, copying, casts and other causes. With `--by own`, charge all of it to "
		"the lines of your own code. It samples the CPU, so its cost does not grow with the "
		"number of calls.",
	.examples = {
		{ "sudo rcprobe sample -p 1234 -d 30", "See where the time goes, over 30 seconds." },
		{ "sudo rcprobe sample -p 1234 -d 30 --by own", "See which of your lines take it." },
		{ "sudo rcprobe sample --by own --flamegraph cpu.svg -- ./app",
		  "Draw the stacks behind all CPU time." },
	},
	.flags = RC_FLAG_LIST(RC_RUN_FLAGS, &rc_interval_flag, &frequency_flag, &sort_flag,
			      &rc_type_flag, &rc_by_flag, &rc_metric_types_flag),
	.parts = RC_PART_COUNTS,
	.operands = RC_PROGRAM,
	.check = check,
	.run = rc_count_run,
};
