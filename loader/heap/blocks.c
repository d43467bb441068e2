/* Plain blocks: their names, and what the runtimes say of them. */
#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "heap/scan.h"
#include "target/words.h"

/* Blocks up to this size are named by it exactly, and bigger ones by the next power of two. */
#define LARGEST_EXACT_SIZE 2048

uint32_t rc_heap_block_type(const struct rc_heap_context *context, const char *name)
{
	struct rc_heap_scan *scan = (struct rc_heap_scan *)context;
	struct rc_graph_type type = { .name = rc_graph_intern(context->graph, name),
				      .superclass = RC_NONE,
				      .kind = RC_OBJECT_BLOCK };
	uint64_t index;

	if (!rc_words_get(&scan->block_types, type.name, &index)) {
		index = rc_graph_add_type(context->graph, type);
		rc_words_put(&scan->block_types, type.name, index);
	}
	return index;
}

static char *size_class_name(uint64_t size)
{
	if (size <= LARGEST_EXACT_SIZE)
		return rc_format("%" PRIu64 "-byte block", size);

	int unit = (63 - __builtin_clzll(size)) / 10;

	return rc_format("block of up to %" PRIu64 " %ciB", size >> 10 * unit, " KMGTPE"[unit]);
}

uint32_t rc_heap_size_class_type(struct rc_heap_scan *scan, uint64_t size)
{
	uint64_t type;

	if (size > LARGEST_EXACT_SIZE)
		size = 1ULL << (64 - __builtin_clzll(size - 1));
	if (!rc_words_get(&scan->size_types, size, &type)) {
		RC_AUTO_FREE char *name = size_class_name(size);

		type = rc_heap_block_type(&scan->context, name);
		rc_words_put(&scan->size_types, size, type);
	}
	return type;
}

uint32_t rc_heap_node_at(const struct rc_heap_context *context, uint64_t address)
{
	const struct rc_heap_scan *scan = (const struct rc_heap_scan *)context;
	const struct rc_index_piece *piece = rc_piece_at(&scan->index, address);
	bool starts;
	uint32_t node = piece && address % 8 == 0
				? rc_node_below(&scan->index, piece, address, &starts)
				: RC_NONE;

	if (node == RC_NONE || !rc_set_has(scan->objects, node))
		return RC_NONE;
	/* Most heaps have no prefixes, and this saves them a wait for the node's memory. */
	if (!scan->any_prefix)
		return starts ? node : RC_NONE;
	return context->graph->nodes[node].address == address ? node : RC_NONE;
}

uint32_t rc_heap_node_around(const struct rc_heap_context *context, uint64_t address)
{
	const struct rc_heap_scan *scan = (const struct rc_heap_scan *)context;
	const struct rc_index_piece *piece = rc_piece_at(&scan->index, address);
	bool starts;
	uint32_t node = piece ? rc_node_below(&scan->index, piece, address, &starts) : RC_NONE;

	return node != RC_NONE && (starts || address < rc_heap_span_of(scan, node).end) ? node
											: RC_NONE;
}

bool rc_heap_claim(const struct rc_heap_context *context, uint32_t node,
		   struct rc_block_claim claim)
{
	struct rc_heap_scan *scan = (struct rc_heap_scan *)context;

	if (node == RC_NONE || !scan->origins[node].unclaimed)
		return false;
	scan->origins[node].unclaimed = false;
	scan->origins[node].owned = claim.owned;
	scan->origins[node].words = claim.words;
	if (claim.type != RC_NONE)
		context->graph->nodes[node].type = claim.type;
	if (!rc_is_block(context->graph, node)) {
		struct rc_memory_rows *rows = &context->graph->memory;
		uint64_t bytes = rc_lesser(context->graph->nodes[node].size, rows->blocks);

		rc_set_add(scan->objects, node);
		rows->blocks -= bytes;
		rows->objects += bytes;
	}
	return true;
}

void rc_heap_set_words(const struct rc_heap_context *context, uint32_t node, enum rc_words words)
{
	((struct rc_heap_scan *)context)->origins[node].words = words;
}

void rc_heap_ignore(const struct rc_heap_context *context, struct rc_span span)
{
	struct rc_heap_scan *scan = (struct rc_heap_scan *)context;

	RC_PUSH(scan->ignored, scan->ignored_count, span);
}

void rc_heap_erase_ignored(struct rc_heap_scan *scan)
{
	struct rc_space *space = scan->context.space;

	for (size_t i = 0; i < scan->ignored_count; i++) {
		struct rc_span span = scan->ignored[i];

		for (size_t run = rc_space_run_from(space, span.start);
		     run < space->run_count && space->runs[run].start < span.end; run++) {
			uint64_t start = rc_greater(span.start, space->runs[run].start);
			uint64_t end = rc_lesser(span.end, space->runs[run].end);

			if (start < end)
				memset(rc_space_at(space, start, end - start), 0, end - start);
		}
	}
}
