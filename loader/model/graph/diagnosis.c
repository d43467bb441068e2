#include "model/graph/diagnosis.h"

/* A cause matters from this share of the three together, or of their growth. */
#define SMALLEST_SHARE 0.1
/* A leak of this size matters beside any heap. */
#define LARGE_LEAK (1 << 20)
/* Every allocator keeps some memory at hand. */
#define USUAL_FREE_BYTES (4 << 20)
#define USUAL_FREE_SHARE 0.25

static void add_causes(int64_t bytes[static RC_HEAP_CAUSES],
		       const struct rc_heap_analysis *analysis, int64_t sign)
{
	uint64_t leaked = rc_leaked_bytes(analysis, false);

	bytes[RC_CAUSE_IN_USE] +=
		sign * (int64_t)(analysis->bytes - leaked - rc_leaked_bytes(analysis, true));
	bytes[RC_CAUSE_LEAK] += sign * (int64_t)leaked;
	bytes[RC_CAUSE_FRAGMENTATION] += sign * (int64_t)analysis->graph->memory.free;
}

/* Blocks need not be resident, but what the allocator keeps is counted only if it is. */
static double resident_share(const struct rc_heap_analysis *analysis)
{
	uint64_t resident = analysis->graph->memory.objects + analysis->graph->memory.blocks;

	return resident < analysis->bytes ? (double)resident / (double)analysis->bytes : 1;
}

static bool matters(enum rc_heap_cause cause, double bytes, double total)
{
	if (cause == RC_CAUSE_FRAGMENTATION)
		return bytes >= USUAL_FREE_BYTES && bytes >= USUAL_FREE_SHARE * total;
	return bytes > 0 &&
	       (bytes >= SMALLEST_SHARE * total || (cause == RC_CAUSE_LEAK && bytes >= LARGE_LEAK));
}

struct rc_diagnosis rc_diagnose(const struct rc_heap_analysis *analysis,
				const struct rc_heap_analysis *before)
{
	struct rc_diagnosis diagnosis = { 0 };
	double weights[RC_HEAP_CAUSES];
	double total = 0;

	if (!analysis->graph->memory.resident || (before && !before->graph->memory.resident))
		return diagnosis;
	add_causes(diagnosis.bytes, analysis, 1);
	if (before)
		add_causes(diagnosis.bytes, before, -1);
	for (int cause = 0; cause < RC_HEAP_CAUSES; cause++) {
		weights[cause] = (double)diagnosis.bytes[cause] *
				 (cause == RC_CAUSE_FRAGMENTATION ? 1 : resident_share(analysis));
		if (cause == RC_CAUSE_FRAGMENTATION && weights[cause] < USUAL_FREE_BYTES)
			continue;
		total += weights[cause] > 0 ? weights[cause] : 0;
	}
	for (int cause = 0; cause < RC_HEAP_CAUSES; cause++) {
		if (!matters(cause, weights[cause], total))
			continue;

		size_t place = diagnosis.cause_count++;

		for (; place && weights[diagnosis.causes[place - 1]] < weights[cause]; place--)
			diagnosis.causes[place] = diagnosis.causes[place - 1];
		diagnosis.causes[place] = cause;
	}
	return diagnosis;
}
