/* `rcprobe allocs` and `rcprobe copies`: runs that hook the allocator, and count bytes. */
#include "analysis/allocs/allocs.h"

#include "analysis/copies/copies.h"
#include "cli/count.h"
#include "cli/flags.h"
#include "cli/values.h"

#define SHARED_FLAGS                                                                               \
	RC_TARGET_FLAGS, RC_RESULT_FLAGS, &rc_wait_flag, &rc_duration_flag, &rc_max_stacks_flag,   \
		&rc_type_flag, &rc_own_flag

static const char *parse_every(struct rc_options *options, const char *value)
{
	uint64_t *every = &options->engine_options.every;
	const char *problem = rc_parse_size(value, every);

	return problem
		       ?: *every && *every <= RC_LARGEST_EVERY ? NULL
							       : "give a size from 1 to 1GiB";
}

static const struct rc_flag every_flag = RC_FLAG(
	"every", 0, "SIZE", RC_GROUP_COUNTING, parse_every,
	.help = "Take a stack once in so many bytes, on average (default 512k); 1 takes all");
static const struct rc_flag allocs_sort_flag =
	RC_FLAG(RC_SORT_FLAG, .choices = "bytes allocs live live_bytes name",
		.help = "By bytes (default), allocs, live, live_bytes or name");
static const struct rc_flag copies_sort_flag = RC_FLAG(RC_SORT_FLAG, .choices = "bytes count name",
						       .help = "By bytes (default), count or name");

static struct rc_error *check_allocs(struct rc_options *options)
{
	options->engine_options.analysis = &rc_allocs_ops;
	options->engine_options.every = options->engine_options.every ?: RC_DEFAULT_EVERY;
	options->target.any_program = true;
	return rc_count_check(options);
}

static struct rc_error *check_copies(struct rc_options *options)
{
	options->engine_options.analysis = &rc_copies_ops;
	return rc_count_check(options);
}

const struct rc_command rc_allocs_command = {
	.name = "allocs",
	.summary = "show which stacks allocate, and how much of that is still alive",
	.usage = RC_TARGET_USAGE,
	.description =
		"For each stack and type, show the allocations, their bytes, and how much of that "
		"is still alive at the end. It covers Swift objects, and malloc with its relatives "
		"under glibc, jemalloc and mimalloc, in any program.\n"
		"It patches the allocator in the target and takes few stacks, so it is cheap enough "
		"for production.",
	.examples = {
		{ "sudo rcprobe allocs -p 1234 -d 60 --sort live_bytes",
		  "See which lines made the process grow over a minute." },
		{ "rcprobe allocs --every 1 --pprof heap.pb.gz -- ./app",
		  "Count every allocation of a program, and export it for pprof." },
	},
	.flags = RC_FLAG_LIST(SHARED_FLAGS, &every_flag, &allocs_sort_flag),
	.parts = RC_PART_BYTES,
	.operands = RC_PROGRAM,
	.check = check_allocs,
	.run = rc_count_run,
};

const struct rc_command rc_copies_command = {
	.name = "copies",
	.summary = "show copy-on-write copies, by type and by line",
	.usage = RC_TARGET_USAGE,
	.description =
		"Show the copies that a Swift program makes because it changes a shared Array, "
		"Dictionary, Set, String, Data or buffer of its own, with their bytes, on the line "
		"of your own code. Growth is not a copy.\n"
		"It patches the runtime in the target, and is cheap enough for production.",
	.examples = {
		{ "sudo rcprobe copies -p 1234 -d 10", "See which lines copy the most bytes." },
		{ "rcprobe copies --sort count --flamegraph copies.svg -- ./app",
		  "Draw the stacks that copy most often." },
	},
	.flags = RC_FLAG_LIST(SHARED_FLAGS, &copies_sort_flag),
	.parts = RC_PART_BYTES,
	.operands = RC_PROGRAM,
	.check = check_copies,
	.run = rc_count_run,
};
