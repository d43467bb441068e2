#include "cli/flags.h"

static const char *parse_core(struct rc_options *options, const char *value)
{
	options->heap.core = value;
	return NULL;
}

const struct rc_flag rc_heap_flags[] = {
	{ "core", 0, "FILE", RC_FOR_SNAPSHOTS, parse_core,
	  .help = "Read a core file, in place of a process", .once = true },
	{ 0 },
};

void rc_heap_options_destroy(struct rc_heap_options *options)
{
	*options = (struct rc_heap_options){ 0 };
}
