/* Queues, sources and groups: the work that they hold, and when Dispatch itself keeps them. */
#include <string.h>

#include "base/alloc.h"
#include "runtime/dispatch/state.h"

#define MAX_LABEL 128
#define SUSPENSION_COUNT 2
#define ARMED_COUNT 3

struct list {
	struct dispatch_heap *heap;
	struct rc_edge edge; /* to the next item */
	rc_text_id root;     /* in place of an edge, for a queue that is no node */
	bool retains_queues;
};

/* A suspended queue retains itself, but only a holder of it can resume it. */
uint32_t dispatch_queue_count(const struct dispatch_heap *heap, uint64_t queue, uint32_t count)
{
	return dispatch_word(heap, queue + QUEUE_STATE) & STATE_SUSPENDED &&
			       count > SUSPENSION_COUNT
		       ? count - SUSPENSION_COUNT
		       : count;
}

static rc_text_id queue_name(struct dispatch_heap *heap, uint64_t queue)
{
	uint64_t text = dispatch_word(heap, queue + QUEUE_LABEL);
	char label[MAX_LABEL] = "";

	for (size_t i = 0; i + 1 < sizeof(label); i++)
		if (!(label[i] = (char)rc_space_number(heap->space, text + i, 1)))
			break;

	RC_AUTO_FREE char *name = rc_format("queue%s%s", *label ? " " : "", label);

	return rc_graph_intern(heap->graph, name);
}

void dispatch_keep(struct dispatch_heap *heap, uint32_t node, rc_text_id name)
{
	heap->graph->nodes[node].flags |= RC_NODE_PINNED;
	rc_graph_add_root(heap->graph, (struct rc_root){ node, name, RC_ROOT_DISPATCH });
}

/* A function's argument is whatever the program passed, so it may not be counted. */
static void add_work(struct dispatch_heap *heap, struct rc_edge edge, struct rc_dispatch_work work)
{
	edge.guessed = !work.is_block;
	if (work.continuation)
		dispatch_add_edge(heap, edge, work.context);
}

static bool add_item(void *context, struct rc_dispatch_work work)
{
	struct list *list = context;
	struct dispatch_heap *heap = list->heap;
	const struct rc_heap_context *scan = heap->context;
	uint32_t held = work.continuation ? scan->node_at(scan, work.context) : RC_NONE;

	scan->claim(scan, scan->node_around(scan, work.continuation),
		    (struct rc_block_claim){ scan->block_type(scan, CONTINUATION_TYPE),
					     .words = RC_WORDS_MAY_POINT });
	if (!list->root)
		add_work(heap, list->edge, work);
	else if (held != RC_NONE)
		rc_graph_add_root(heap->graph,
				  (struct rc_root){ held, list->root, RC_ROOT_DISPATCH });
	if (list->retains_queues && work.continuation)
		dispatch_add_field(heap, list->edge.from, "queue",
				   dispatch_word(heap, work.continuation + CONTINUATION_DATA));
	list->edge.key++;
	return --heap->steps_left >= 0;
}

static void add_specifics(struct dispatch_heap *heap, uint32_t node, uint64_t specifics)
{
	for (uint64_t entry = specifics ? dispatch_word(heap, specifics + SPECIFICS_FIRST) : 0;
	     entry && --heap->steps_left >= 0; entry = dispatch_word(heap, entry + SPECIFIC_NEXT)) {
		dispatch_own_block(heap, node, "specifics", "Dispatch queue specific", entry);
		/* Without a destructor, the queue has no way to release it. */
		if (dispatch_word(heap, entry + SPECIFIC_DESTRUCTOR))
			dispatch_guess_field(heap, node, "specific",
					     dispatch_word(heap, entry + SPECIFIC_VALUE));
	}
}

void dispatch_describe_queue(struct dispatch_heap *heap, uint32_t node)
{
	uint64_t queue = heap->graph->nodes[node].address;
	struct list items = { heap, .edge = { node, .kind = RC_EDGE_INDEX } };

	rc_dispatch_visit_queue(heap->space, queue, add_item, &items);
	add_specifics(heap, node, dispatch_word(heap, queue + QUEUE_SPECIFICS));

	uint64_t state = dispatch_word(heap, queue + QUEUE_STATE);

	/* It has work to do, or a thread is handing it some. */
	if (state & STATE_BUSY || (items.edge.key && !(state & STATE_SUSPENDED)))
		dispatch_keep(heap, node, queue_name(heap, queue));
}

/* Its handler will hear when the other side closes, and that is when such a source is cancelled. */
static bool watches_connection(const struct dispatch_heap *heap, uint64_t source)
{
	const struct rc_space *space = heap->space;
	struct rc_dispatch_kind kind = rc_dispatch_source_kind(heap->space, source);
	uint32_t descriptor =
		dispatch_u32(heap, dispatch_word(heap, source + SOURCE_REFS) + REFS_IDENTIFIER);

	if (strcmp(kind.name, "read") != 0 && strcmp(kind.name, "write") != 0)
		return false;
	/* One that was not seen may have been open only during the pause. */
	return descriptor >= space->descriptor_count ||
	       space->descriptors[descriptor] != RC_DESCRIPTOR_OTHER;
}

/*
 * Why Dispatch keeps a source that the program may have forgotten, or null. Most of these run a
 * handler once more, which may well end a cycle. A repeating timer is excused only if its handler
 * captures it, which a program does in order to cancel it from there.
 */
static const char *reason_to_keep(struct dispatch_heap *heap, uint64_t source)
{
	uint64_t state = dispatch_word(heap, source + QUEUE_STATE);
	struct rc_dispatch_timer timer = { 0 };
	bool is_timer = rc_dispatch_timer_at(heap->space, source, &timer);

	if (timer.is_after)
		return "asyncAfter";
	if (state & STATE_BUSY || !dispatch_external_count(heap, source))
		return "busy source";
	if (state & STATE_SUSPENDED)
		return NULL;
	if (dispatch_u32(heap, source + QUEUE_FLAGS) & FLAG_CANCELLED &&
	    dispatch_u32(heap, source + OBJECT_INTERNAL_COUNT))
		return "cancelled source";
	/* The count that arming adds stays until the handler is queued; the flag goes sooner. */
	if (is_timer && dispatch_u32(heap, source + OBJECT_INTERNAL_COUNT) >= ARMED_COUNT &&
	    (!timer.repeats || dispatch_handler_captures_source(heap, source)))
		return "timer";
	if (!(dispatch_u32(heap, source + QUEUE_FLAGS) & FLAG_CANCELLED) &&
	    watches_connection(heap, source))
		return "source on an open connection";

	struct rc_dispatch_work handler = rc_dispatch_work_at(
		heap->space,
		dispatch_word(heap, dispatch_word(heap, source + SOURCE_REFS) + REFS_HANDLERS));

	/* C code, such as Dispatch's monitor of its threads, starts a source and drops the pointer.
	 */
	return handler.function && !handler.is_block ? "source with a C handler" : NULL;
}

void dispatch_describe_source(struct dispatch_heap *heap, uint32_t node)
{
	static const char *const handlers[] = { "eventHandler", "cancelHandler",
						"registrationHandler" };
	uint64_t source = heap->graph->nodes[node].address;
	uint64_t refs = dispatch_word(heap, source + SOURCE_REFS);
	const char *reason = reason_to_keep(heap, source);
	struct rc_dispatch_kind kind = rc_dispatch_source_kind(heap->space, source);
	/* Until its queue gets to it, a new handler waits among the source's own items. */
	struct list items = { heap, .edge = { node, .kind = RC_EDGE_INDEX } };

	if (reason)
		dispatch_keep(heap, node, rc_graph_intern(heap->graph, reason));
	if (!*kind.name)
		return;
	if (!(dispatch_word(heap, source + QUEUE_STATE) & STATE_SUSPENDED))
		dispatch_note_active_source(heap, node, !strcmp(kind.name, "signal"));
	rc_dispatch_visit_queue(heap->space, source, add_item, &items);
	/* Dispatch's lists of timers and descriptors lead here too, but own nothing. */
	dispatch_own_block(heap, node, "state", "Dispatch source state", refs);
	for (size_t i = 0; i < RC_LENGTH(handlers); i++) {
		struct rc_dispatch_work work = rc_dispatch_work_at(
			heap->space, dispatch_word(heap, refs + REFS_HANDLERS + 8 * i));

		add_work(heap,
			 (struct rc_edge){ node, .name = rc_graph_intern(heap->graph, handlers[i]),
					   .kind = RC_EDGE_FIELD },
			 work);
		dispatch_own_block(heap, node, "continuation", CONTINUATION_TYPE,
				   work.continuation);
	}
}

void dispatch_describe_group(struct dispatch_heap *heap, uint32_t node)
{
	uint64_t group = heap->graph->nodes[node].address;
	struct list notifications = {
		heap,
		{ node, .name = rc_graph_intern(heap->graph, "notify"), .kind = RC_EDGE_FIELD },
		.retains_queues = true,
	};

	rc_dispatch_visit_list(heap->space, dispatch_word(heap, group + GROUP_NOTIFICATIONS),
			       add_item, &notifications);
}

void dispatch_root_static_queues(struct dispatch_heap *heap)
{
	for (size_t i = 0; i < heap->static_queue_count; i++) {
		struct list items = { heap, .root = queue_name(heap, heap->static_queues[i]) };

		rc_dispatch_visit_queue(heap->space, heap->static_queues[i], add_item, &items);
	}
}
