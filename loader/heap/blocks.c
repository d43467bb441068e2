/* Plain blocks: their names, and what the runtimes say of them. */
#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "heap/scan.h"
#include "model/graph/batches.h"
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

/* The only node that can be an object at the address, or RC_NONE. */
static inline uint32_t candidate_at(const struct rc_address_index *index, bool any_prefix,
				    uint64_t address)
{
	const struct rc_index_piece *piece = rc_piece_at(index, address);
	bool starts;

	if (!piece || address % 8)
		return RC_NONE;

	uint32_t node = rc_node_below(index, piece, address, &starts);

	return starts || any_prefix ? node : RC_NONE;
}

/* Most heaps have no prefixes, which saves them a wait for the node's memory. */
static inline bool is_object_at(const struct rc_heap_scan *scan, uint32_t node, uint64_t address)
{
	return node != RC_NONE && rc_set_has(scan->objects, node) &&
	       (!scan->any_prefix || scan->context.graph->nodes[node].address == address);
}

uint32_t rc_heap_node_at(const struct rc_heap_context *context, uint64_t address)
{
	const struct rc_heap_scan *scan = (const struct rc_heap_scan *)context;
	uint32_t node = candidate_at(&scan->index, scan->any_prefix, address);

	return is_object_at(scan, node, address) ? node : RC_NONE;
}

void rc_heap_find_targets(const struct rc_heap_context *context, struct rc_edge_batch *batch)
{
	const struct rc_heap_scan *scan = (const struct rc_heap_scan *)context;
	const struct rc_address_index index = scan->index;
	const uint64_t *addresses = batch->addresses;
	struct rc_edge *edges = batch->edges;
	uint32_t count = batch->count;
	bool any_unfound = false;

	for (uint32_t i = 0; i < count; i++) {
		uint64_t ahead = addresses[rc_lesser(i + 2 * RC_LOOK_AHEAD, count - 1)];
		const struct rc_index_piece *piece = rc_piece_at(&index, ahead);

		if (piece && piece->cells)
			__builtin_prefetch(rc_cell_at(&index, piece, ahead));

		uint32_t node = edges[i].to = candidate_at(&index, scan->any_prefix, addresses[i]);

		if (node != RC_NONE)
			__builtin_prefetch(&scan->objects[node / 64]);
	}
	for (uint32_t i = 0; i < count; i++) {
		if (!is_object_at(scan, edges[i].to, addresses[i])) {
			edges[i].to = RC_NONE;
			any_unfound = true;
		}
	}
	if (any_unfound)
		rc_batch_drop_unfound(batch);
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
