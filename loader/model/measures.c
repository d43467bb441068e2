#include "model/measures.h"

const struct rc_measures rc_event_measures = {
	{
		[RC_RETAIN] = { "retains", "Increments of strong counts.", "retains", "count",
				true },
		[RC_RELEASE] = { "releases", "Decrements of strong counts.", "releases", "count",
				 true },
		[RC_ALLOC] = { "allocs", "Objects made.", "allocs", "count", false },
		[RC_FREE] = { "frees", "Objects freed.", "frees", "count", false },
	},
	.count = RC_EVENT_KINDS,
	.total_label = "retains and releases",
	.observation = "call",
};

const struct rc_measures rc_activity_measures = {
	{
		[RC_IN_RETAIN] = { "retain", "retain", "retain samples", "count", true },
		[RC_IN_RELEASE] = { "release", "release", "release samples", "count", true },
		[RC_IN_ALLOCATION] = { "allocation", "allocation", "allocation samples", "count",
				       true },
		[RC_IN_WEAK] = { "weak", "weak and unowned", "weak samples", "count", true },
	},
	.count = RC_ELSEWHERE,
	.total_label = "samples in reference counting",
	.observation = "sample",
	.sampled = true,
};

const struct rc_measures rc_cpu_measures = {
	{ { "cpu", "CPU time", "samples", "count", true } },
	.count = 1,
	.total_label = "samples of CPU time",
	.observation = "sample",
	.sampled = true,
};

const struct rc_measures rc_alloc_measures = {
	{
		[RC_ALLOCATED] = { "allocs", "allocs", "allocations", "count", false },
		[RC_ALLOCATED_BYTES] = { "bytes", "bytes", "bytes allocated", "bytes", true },
		[RC_LIVE] = { "live", "live", "live allocations", "count", false },
		[RC_LIVE_BYTES] = { "live_bytes", "live bytes", "live bytes", "bytes", false },
	},
	.count = RC_LIVE_BYTES + 1,
	.total_label = "bytes allocated",
	.observation = "allocation",
	.pprof_names = { "alloc_objects", "alloc_space", "inuse_objects", "inuse_space" },
};

const struct rc_measures rc_copy_measures = {
	{
		[RC_COPIED] = { "count", "count", "copies", "count", false },
		[RC_COPIED_BYTES] = { "bytes", "bytes", "bytes copied", "bytes", true },
	},
	.count = RC_COPIED_BYTES + 1,
	.total_label = "bytes copied",
	.observation = "copied buffer",
	.pprof_names = { "copies", "copy_space" },
};

const struct rc_measures rc_heap_measures = {
	{
		[RC_HELD] = { "objects", "Live objects or blocks of a type.", "objects and blocks",
			      "count", false },
		[RC_HELD_BYTES] = { "bytes", "Their own bytes, without what they hold.", "bytes",
				    "bytes", true },
	},
	.count = RC_HELD_BYTES + 1,
	.total_label = "bytes",
	.observation = "object",
	.pprof_names = { "inuse_objects", "inuse_space" },
};

uint64_t rc_measures_total(const struct rc_measures *measures, const struct rc_counts *counts)
{
	uint64_t total = 0;

	for (size_t i = 0; i < measures->count; i++)
		total += measures->items[i].in_total ? counts->events[i] : 0;
	return total;
}
