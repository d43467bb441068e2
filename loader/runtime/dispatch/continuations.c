/*
 * Each thread keeps the continuations that it has run, to use them again. They still point to what
 * they ran, which would keep a lost object or an abandoned task looking alive.
 */
#include "base/alloc.h"
#include "model/graph/select.h"
#include "runtime/dispatch/state.h"

#define MAX_CACHED 1024
#define MAX_SLACK 32

/* One in a cache has its depth where one in use has its priority. */
static bool is_cached(struct dispatch_heap *heap, uint64_t address)
{
	const uint8_t *bytes = rc_space_at(heap->space, address, CONTINUATION_SIZE);

	if (!bytes)
		return false;

	uint64_t flags = rc_load_word(bytes);
	uint32_t depth = (uint32_t)rc_load_word(bytes + CONTINUATION_CACHE_DEPTH);
	uint64_t next = rc_load_word(bytes + OBJECT_NEXT);
	uint64_t function = rc_load_word(bytes + CONTINUATION_FUNCTION);

	if (!depth || depth > MAX_CACHED ||
	    (depth == 1 ? next != 0
			: dispatch_u32(heap, next + CONTINUATION_CACHE_DEPTH) != depth - 1))
		return false;
	return flags <= CONTINUATION_MAX_FLAGS
		       ? flags & CONTINUATION_IS_ALLOCATED &&
				 rc_space_module_at(heap->space, function, PF_X)
		       : rc_span_has(heap->library, flags) && !function;
}

/* One that a thread has just taken from its cache is filled before its priority is set. */
static bool is_in_register(const struct rc_space *space, uint64_t address)
{
	for (size_t i = 0; i < space->thread_count; i++)
		for (size_t j = 0; j < RC_REGISTERS; j++)
			if (space->threads[i].registers[j] == address)
				return true;
	return false;
}

void dispatch_claim_spent_continuations(struct dispatch_heap *heap)
{
	const struct rc_heap_context *context = heap->context;
	struct rc_numbers blocks = rc_nodes_of_kind(heap->graph, RC_OBJECT_BLOCK);
	RC_AUTO_FREE uint32_t *nodes = blocks.items;

	for (size_t i = 0; i < blocks.count; i++) {
		uint32_t node = nodes[i];
		uint64_t address = heap->graph->nodes[node].address;

		if (heap->graph->nodes[node].size - CONTINUATION_SIZE > MAX_SLACK ||
		    !is_cached(heap, address) || is_in_register(heap->space, address))
			continue;

		struct rc_block_claim claim = { context->block_type(context, CONTINUATION_TYPE),
						.words = RC_WORDS_MAY_POINT };

		if (context->claim(context, node, claim))
			context->ignore(context, (struct rc_span){ address + CONTINUATION_CONTEXT,
								   address + CONTINUATION_SIZE });
	}
}
