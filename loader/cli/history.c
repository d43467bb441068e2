/* `rcprobe history`: a count with stacks, whose report also has each object's events. */
#include "analysis/history/sink.h"

#include <string.h>

#include "cli/count.h"
#include "cli/flags.h"
#include "cli/values.h"

/* What 4k means, before it is rounded up. */
#define SMALLEST_BUFFER 4000

static const char *parse_buffer(struct rc_options *options, const char *value)
{
	RC_AUTO_FREE char *amount = rc_strdup(value);
	uint64_t bytes = 0;
	uint32_t size = RC_SMALLEST_EVENT_RING;

	/* 64MB and 64MiB are 64M, as both round up to the same. */
	for (size_t length = strlen(amount); length && strchr("BbiI", amount[length - 1]);)
		amount[--length] = '\0';
	if (rc_parse_amount(amount, &bytes) || bytes < SMALLEST_BUFFER ||
	    bytes > RC_LARGEST_EVENT_RING)
		return "give a size from 4k to 1G, such as 256M";
	while (size < bytes)
		size *= 2;
	options->engine_options.event_ring_bytes = size;
	return NULL;
}

static const struct rc_flag type_flag =
	RC_FLAG(RC_TYPE_FLAG, .help = "The types to follow; required, and repeatable");
static const struct rc_flag max_objects_flag =
	RC_FLAG("max-objects", 0, "N", RC_GROUP_HISTORY, RC_STORE(max_objects),
		.help = "Room for N live objects (default 1048576)");
static const struct rc_flag buffer_flag =
	RC_FLAG("buffer", 0, "SIZE", RC_GROUP_HISTORY, parse_buffer,
		.help = "The buffer of events (default 32M)");

static struct rc_error *check(struct rc_options *options)
{
	options->engine_options.analysis = &rc_history_ops;
	RC_TRY(rc_count_check(options));
	if (options->view.type_glob_count)
		return NULL;
	return rc_error_new(0, "add --type GLOB; --type '*' follows every object",
			    "history needs to know which types to follow");
}

const struct rc_command rc_history_command = {
	.name = "history",
	.summary = "follow each object of some types, to find who never let go",
	.usage = "--type GLOB -p PID\n--type GLOB --exe GLOB\n--type GLOB -- COMMAND [ARG...]",
	.description =
		"Follow every retain and release of the objects of some types, with its stack. For "
		"the objects that survive, show which retains were never undone.\n"
		"Under uprobes every call costs the target a microsecond or more. Under the inline "
		"engine only the calls on those types are dear.",
	.examples = {
		{ "sudo rcprobe history --type 'App.Conn*' -p 1234",
		  "Find who retains connections and never lets go." },
		{ "sudo rcprobe history --type Session -o run.rcp -- ./app",
		  "Keep every event, to look at one object's timeline later." },
	},
	.flags = RC_FLAG_LIST(RC_RUN_FLAGS, &type_flag, &rc_engine_flag, &rc_object_flag, &max_objects_flag,
			      &buffer_flag),
	.parts = RC_PART_HISTORY,
	.operands = RC_PROGRAM,
	.check = check,
	.run = rc_count_run,
};
