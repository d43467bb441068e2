/* CoreFoundation's objects, which have a Swift header and then a C structure, and Timer. */
#include "runtime/swift/heap/state.h"

#define CF_TYPE_ID 17
#define CF_FIELDS 24
#define CF_STORAGE 48 /* a mutable array's; a table's values, and then a dictionary's keys */

enum cf_type {
	CF_SET = 17,
	CF_DICTIONARY,
	CF_ARRAY,
	CF_RUN_LOOP = 43,
	CF_RUN_LOOP_MODE,
	CF_RUN_LOOP_TIMER = 47
};

/* Of the types that share the class __NSCFType. */
static const char *const type_names[] = {
	[2] = "CFAllocator",
	[4] = "CFBag",
	[31] = "CFBundle",
	[38] = "CFReadStream",
	[39] = "CFWriteStream",
	[CF_RUN_LOOP] = "CFRunLoop",
	[CF_RUN_LOOP_MODE] = "CFRunLoopMode",
	[45] = "CFRunLoopObserver",
	[46] = "CFRunLoopSource",
	[CF_RUN_LOOP_TIMER] = "CFRunLoopTimer",
	[48] = "CFTimeZone",
	[49] = "CFCalendar",
	[55] = "CFLocale",
	[56] = "CFDateFormatter",
	[57] = "CFNumberFormatter",
	[61] = "CFSocket",
};

static uint8_t type_id(const struct swift_heap *heap, uint64_t object)
{
	return rc_space_number(heap->space, object + CF_TYPE_ID, 1);
}

static void name_type(struct swift_heap *heap, uint32_t node, uint8_t id)
{
	struct rc_graph *graph = heap->graph;
	uint64_t known;

	if (id >= RC_LENGTH(type_names) || !type_names[id])
		return;
	if (!rc_words_get(&heap->core_foundation_types, id, &known)) {
		struct rc_graph_type type = *rc_node_type(graph, node);

		type.name = rc_graph_intern(graph, type_names[id]);
		known = rc_graph_add_type(graph, type);
		rc_words_put(&heap->core_foundation_types, id, known);
	}
	graph->nodes[node].type = known;
}

/* Its callbacks say whether a collection retains what it holds, so its edges are guesses. */
static void describe_storage(struct swift_heap *heap, uint32_t node, uint64_t offset,
			     enum rc_edge_kind kind)
{
	const struct rc_heap_context *context = heap->context;
	uint64_t address = swift_word(heap, heap->graph->nodes[node].address + offset);
	uint32_t block = context->node_around(context, address);
	struct swift_walk walk = { heap, { .from = node, .kind = kind }, false };

	if (block == RC_NONE || heap->graph->nodes[block].address != address ||
	    !context->claim(context, block,
			    (struct rc_block_claim){
				    context->block_type(context, "storage of a CF collection"),
				    RC_WORDS_MAY_POINT, .owned = true }))
		return;
	rc_graph_add_edge(
		heap->graph,
		(struct rc_edge){ node, block, .name = rc_graph_intern(heap->graph, "storage") });
	swift_guess_span(&walk,
			 (struct rc_span){ address, address + heap->graph->nodes[block].size }, 0);
}

/*
 * A run loop and its modes own the collections that they point to, and these own the modes. Left
 * as guesses, one stale word elsewhere would take all the timers away from their run loop.
 */
static void confirm_edges(struct swift_heap *heap, uint32_t first_edge, uint8_t least, uint8_t most,
			  const char *name)
{
	struct rc_graph *graph = heap->graph;

	for (struct rc_edge *edge = graph->edges + first_edge;
	     edge < graph->edges + graph->edge_count; edge++) {
		uint64_t target = graph->nodes[edge->to].address;
		const struct swift_shape *shape =
			edge->guessed ? swift_shape_of(heap, swift_word(heap, target), target)
				      : NULL;

		if (!shape || shape->family != FAMILY_CORE_FOUNDATION ||
		    type_id(heap, target) < least || type_id(heap, target) > most)
			continue;
		edge->guessed = false;
		if (name)
			*edge = (struct rc_edge){ edge->from, edge->to,
						  .name = rc_graph_intern(graph, name) };
	}
}

void swift_describe_core_foundation(struct swift_heap *heap, uint32_t node, uint32_t first_edge)
{
	uint8_t id = type_id(heap, heap->graph->nodes[node].address);

	name_type(heap, node, id);
	if (id == CF_RUN_LOOP || id == CF_RUN_LOOP_MODE)
		confirm_edges(heap, first_edge, CF_SET, CF_ARRAY,
			      id == CF_RUN_LOOP ? "modes" : "items");
	if (id == CF_ARRAY || id == CF_SET)
		describe_storage(heap, node, CF_STORAGE, RC_EDGE_MEMBER);
	if (id == CF_SET)
		confirm_edges(heap, first_edge, CF_RUN_LOOP_MODE, CF_RUN_LOOP_MODE, NULL);
	if (id == CF_DICTIONARY) {
		describe_storage(heap, node, CF_STORAGE, RC_EDGE_VALUE);
		describe_storage(heap, node, CF_STORAGE + SWIFT_WORD, RC_EDGE_KEY);
	}
}

/* Foundation loses some of CoreFoundation's objects, such as one for each attributed string. */
const char *swift_private_to(void *reader, uint32_t node)
{
	struct swift_heap *heap = reader;
	uint64_t address = heap->graph->nodes[node].address;
	const struct swift_shape *shape = swift_shape_of(heap, swift_word(heap, address), address);

	return shape && shape->family == FAMILY_CORE_FOUNDATION ? "Foundation" : NULL;
}

/*
 * A Timer retains itself for its CF timer, and never undoes that. No program can fix it, so a timer
 * that nothing else holds is put down to Foundation rather than called a leak.
 */
void swift_describe_timer(struct swift_heap *heap, const struct swift_shape *shape, uint32_t node)
{
	const struct swift_member *field = swift_field_named(heap, shape, "_timerStorage");
	struct rc_graph *graph = heap->graph;
	uint64_t timer = graph->nodes[node].address;
	uint64_t address = field ? swift_word(heap, timer + field->offset) : 0;
	uint32_t inner = heap->context->node_at(heap->context, address);

	if (inner == RC_NONE || type_id(heap, address) != CF_RUN_LOOP_TIMER)
		return;
	for (uint64_t at = CF_FIELDS; at < rc_lesser(graph->nodes[inner].size, RC_MIN_PAGE);
	     at += SWIFT_WORD) {
		if (swift_word(heap, address + at) == timer) {
			rc_graph_add_edge(
				graph, (struct rc_edge){ inner, node,
							 .name = rc_graph_intern(graph, "info") });
			break;
		}
	}
	if (graph->nodes[node].strong > 1 || graph->nodes[inner].strong > 1)
		return;
	graph->nodes[node].flags |= RC_NODE_PINNED | RC_NODE_FIXTURE;
	rc_graph_add_root(
		graph,
		(struct rc_root){ node,
				  rc_graph_intern(graph, "Foundation, which never frees a Timer"),
				  RC_ROOT_RUNTIME });
}
