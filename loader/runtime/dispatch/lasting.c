/*
 * The usual way to handle a signal or a listening socket for good is a source whose
 * handler holds it. That is a leak only once the same handler has been installed again.
 */
#include "runtime/dispatch/state.h"

#define SWIFT_FIRST_FIELD 16
#define MAX_CAPTURE_BYTES 256
#define MAX_CAPTURE_DEPTH 3

/* A captured variable is in a box, and a local function has a context of its own. */
static bool captures(const struct dispatch_heap *heap, uint64_t object, uint64_t source, int depth)
{
	uint32_t node = heap->context->node_at(heap->context, object);

	if (node == RC_NONE)
		return false;

	enum rc_object_kind kind = rc_node_type(heap->graph, node)->kind;

	if (kind != RC_OBJECT_CLOSURE && kind != RC_OBJECT_BOX)
		return dispatch_word(heap, object + SWIFT_FIRST_FIELD) == source;
	for (uint64_t at = SWIFT_FIRST_FIELD;
	     depth && at < rc_lesser(heap->graph->nodes[node].size, MAX_CAPTURE_BYTES); at += 8)
		if (captures(heap, dispatch_word(heap, object + at), source, depth - 1))
			return true;
	return false;
}

/* Where its code and then its context are, or 0 if the event handler is not Swift's. */
static uint64_t closure_of_handler(const struct dispatch_heap *heap, uint64_t source)
{
	uint64_t refs = dispatch_word(heap, source + SOURCE_REFS);
	struct rc_dispatch_work work =
		rc_dispatch_work_at(heap->space, dispatch_word(heap, refs + REFS_HANDLERS));

	if (!work.is_block)
		return 0;
	return rc_dispatch_closure_in(heap->space,
				      dispatch_work_of_item(heap, work.context) ?: work.context);
}

bool dispatch_handler_captures_source(const struct dispatch_heap *heap, uint64_t source)
{
	uint64_t closure = closure_of_handler(heap, source);

	return closure &&
	       captures(heap, dispatch_word(heap, closure + 8), source, MAX_CAPTURE_DEPTH);
}

void dispatch_note_active_source(struct dispatch_heap *heap, uint32_t node, bool is_signal)
{
	uint64_t source = heap->graph->nodes[node].address;
	uint64_t refs = dispatch_word(heap, source + SOURCE_REFS);
	uint64_t closure = closure_of_handler(heap, source);

	if (!closure || !(is_signal || dispatch_handler_captures_source(heap, source)))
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
