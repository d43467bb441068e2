/*
 * The usual way to handle a signal, a listening socket or a heartbeat for good is a source whose
 * handler holds it. That is a leak only once the same handler has been installed again.
 */
#include "runtime/dispatch/state.h"

#define SWIFT_FIRST_FIELD 16
#define MAX_CAPTURE_BYTES 256

static bool wraps(const struct dispatch_heap *heap, uint64_t object, uint64_t source)
{
	return dispatch_word(heap, object + SWIFT_FIRST_FIELD) == source;
}

/* As opposed to an owner of it, which is seldom meant to live for ever. */
static bool captures_source(const struct dispatch_heap *heap, uint64_t context, uint64_t source)
{
	uint32_t node = heap->context->node_at(heap->context, context);

	if (node == RC_NONE || rc_node_type(heap->graph, node)->kind != RC_OBJECT_CLOSURE)
		return wraps(heap, context, source);
	for (uint64_t at = SWIFT_FIRST_FIELD;
	     at < rc_lesser(heap->graph->nodes[node].size, MAX_CAPTURE_BYTES); at += 8)
		if (wraps(heap, dispatch_word(heap, context + at), source))
			return true;
	return false;
}

void dispatch_note_active_source(struct dispatch_heap *heap, uint32_t node, bool is_signal)
{
	uint64_t source = heap->graph->nodes[node].address;
	uint64_t refs = dispatch_word(heap, source + SOURCE_REFS);
	struct rc_dispatch_work work =
		rc_dispatch_work_at(heap->space, dispatch_word(heap, refs + REFS_HANDLERS));
	uint64_t closure = work.is_block ? rc_dispatch_closure_in(heap->space, work.context) : 0;

	if (!closure ||
	    !(is_signal || captures_source(heap, dispatch_word(heap, closure + 8), source)))
		return;

	uint8_t signal = is_signal ? dispatch_u32(heap, refs + REFS_IDENTIFIER) : 0;
	uint64_t key = dispatch_word(heap, closure) << 8 | signal;
	uint64_t earlier;

	rc_words_put(&heap->lasting_sources, key,
		     rc_words_get(&heap->lasting_sources, key, &earlier) ? RC_NONE : node);
}

void dispatch_root_lasting_sources(struct dispatch_heap *heap)
{
	const struct rc_word *sources = heap->lasting_sources.items;

	for (size_t i = 0; i < heap->lasting_sources.count; i++)
		if (sources[i].value != RC_NONE)
			dispatch_keep(
				heap, sources[i].value,
				rc_graph_intern(heap->graph, (uint8_t)sources[i].key
								     ? "signal handler"
								     : "source that holds itself"));
}
