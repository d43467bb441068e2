/* From an address to its node in constant time, for a bit and a half per 16 bytes of the copy. */
#include "base/alloc.h"
#include "heap/scan.h"

static uint64_t place_of(struct rc_space *space, const uint8_t *bytes)
{
	return (uint64_t)(bytes - space->buffer) / RC_OBJECT_ALIGNMENT;
}

void rc_heap_index_nodes(struct rc_heap_scan *scan)
{
	struct rc_space *space = scan->context.space;
	const struct rc_graph *graph = scan->context.graph;
	size_t words = space->length / RC_OBJECT_ALIGNMENT / 64;

	free(scan->starts);
	free(scan->ranks);
	scan->starts = rc_calloc(words, sizeof(*scan->starts));
	scan->ranks = rc_calloc(words, sizeof(*scan->ranks));
	for (uint32_t node = graph->node_count; node--;) {
		uint64_t place = place_of(space, rc_space_at(space, graph->nodes[node].address, 1));

		scan->starts[place / 64] |= 1ULL << place % 64;
		scan->ranks[place / 64] = node;
	}
}

uint32_t rc_heap_node_at(const struct rc_heap_context *context, uint64_t address)
{
	const struct rc_heap_scan *scan = (const struct rc_heap_scan *)context;
	const uint8_t *bytes = address % RC_OBJECT_ALIGNMENT || address < RC_MIN_PAGE
				       ? NULL
				       : rc_space_at(context->space, address, 1);

	if (!bytes)
		return RC_NONE;

	uint64_t place = place_of(context->space, bytes);
	uint64_t word = scan->starts[place / 64];
	uint64_t bit = 1ULL << place % 64;

	return word & bit ? scan->ranks[place / 64] + __builtin_popcountll(word & (bit - 1))
			  : RC_NONE;
}

void rc_heap_visit_pointers(struct rc_heap_scan *scan, struct rc_span span,
			    rc_pointer_visitor *visit, void *context)
{
	const struct rc_space *space = scan->context.space;
	const struct rc_graph *graph = scan->context.graph;

	if (!graph->node_count)
		return;

	uint64_t lowest = graph->nodes[0].address;
	uint64_t extent = graph->nodes[graph->node_count - 1].address - lowest;

	for (size_t i = rc_space_run_from(space, span.start);
	     i < space->run_count && space->runs[i].start < span.end; i++) {
		const struct rc_run *run = &space->runs[i];
		uint64_t end = rc_lesser(run->end, span.end);

		for (uint64_t slot = rc_round_up(rc_greater(run->start, span.start), 8);
		     slot + 8 <= end; slot += 8) {
			uint64_t word =
				rc_load_word(space->buffer + run->offset + (slot - run->start));
			uint64_t address = word & scan->pointer_mask;
			uint32_t node = address - lowest <= extent
						? rc_heap_node_at(&scan->context, address)
						: RC_NONE;

			if (node != RC_NONE)
				visit(scan, slot, node, context);
		}
	}
}
