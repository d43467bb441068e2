/* Plain blocks: their names, and what the runtimes say of them. */
#include "base/alloc.h"
#include "heap/scan.h"
#include "target/words.h"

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
