/*
 * Signal handlers. An instance owns its handlers, but does not point to them: GLib has a table from
 * instances to their lists of handlers, and a set of all handlers. As globals, these would keep
 * every such instance, and the data of every closure, reachable.
 */
#include "base/alloc.h"
#include "runtime/gobject/heap/state.h"

/* An instance's lists, one for each signal, follow their count. */
#define LISTS 8
#define LIST_BYTES 32
#define LIST_HANDLERS 8
#define MOST_LISTS 4096
#define HANDLER_NEXT 8
#define HANDLER_CLOSURE 40
#define HANDLER_INSTANCE 48

/* In the public struct GClosure. */
#define CLOSURE_PREFIX 16 /* private fields before it */
#define CLOSURE_DATA 16
#define CLOSURE_NOTIFIERS 24
#define NOTIFIER_BYTES 16
#define REFERENCES(bits) ((bits)&0x7fff)
#define GUARDS(bits) ((bits) >> 16 & 1)
#define FINALIZERS(bits) ((bits) >> 17 & 3)
#define INVALIDATORS(bits) ((bits) >> 19 & 0xff)

struct entry {
	uint64_t key;
	struct gobject_cell key_cell;
	struct gobject_cell value_cell;
};

static uint64_t first_handler(const struct gobject_heap *heap, uint64_t lists, uint64_t index)
{
	return gobject_word(heap, lists + LISTS + index * LIST_BYTES + LIST_HANDLERS);
}

static bool is_instance(const struct gobject_heap *heap, uint64_t address)
{
	return rc_space_at(heap->space, address, 8) &&
	       gobject_type_of(heap, gobject_word(heap, address));
}

static bool has_lists(struct gobject_heap *heap, struct entry entry)
{
	uint64_t lists = gobject_read_cell(heap, entry.value_cell);
	uint32_t count = gobject_u32(heap, lists);

	for (uint64_t i = 0; count <= MOST_LISTS && i < count && gobject_step(heap); i++) {
		uint64_t handler = first_handler(heap, lists, i);

		if (handler && gobject_word(heap, handler + HANDLER_INSTANCE) != entry.key)
			return false;
	}
	return count && count <= MOST_LISTS;
}

/* Neither table has a symbol, so each entry of any of the library's tables is judged by itself. */
static void note_entry(struct gobject_heap *heap, struct gobject_cell key,
		       struct gobject_cell value, uint32_t node RC_UNUSED)
{
	struct entry entry = { gobject_read_cell(heap, key), key, value };
	struct rc_index *index = NULL;

	if (is_instance(heap, entry.key))
		index = has_lists(heap, entry) ? &heap->handler_lists : NULL;
	else if (key.slot == value.slot &&
		 is_instance(heap, gobject_word(heap, entry.key + HANDLER_INSTANCE)))
		index = &heap->handler_places;
	if (index)
		*(struct entry *)rc_index_item(index, &entry.key, NULL) = entry;
}

static void read_table(struct gobject_heap *heap, uint64_t address)
{
	size_t known = heap->handler_lists.count + heap->handler_places.count;
	struct gobject_table table;

	if (!rc_space_mapping_at(heap->space, address) ||
	    !gobject_read_table(heap, address, &table))
		return;
	gobject_visit_table(heap, &table, note_entry, RC_NONE);
	if (heap->handler_lists.count + heap->handler_places.count > known)
		rc_words_put(&heap->signal_tables, address, 1);
}

void gobject_read_signal_tables(struct gobject_heap *heap, const struct rc_module *gobject)
{
	if (!heap->handler_lists.key_size)
		heap->handler_lists = heap->handler_places = RC_INDEX_OF(struct entry);
	for (size_t i = 0; i < gobject->segment_count; i++) {
		struct rc_span data = rc_module_data(gobject, i);

		for (uint64_t at = rc_round_up(data.start, 8);
		     at + 8 <= data.end && gobject_step(heap); at += 8)
			read_table(heap, gobject_word(heap, at));
	}
}

/* Hides the entry from the scan, and returns its value; or 0 if there is none. */
static uint64_t take_entry(struct gobject_heap *heap, const struct rc_index *index, uint64_t key)
{
	uint32_t number = index->count ? rc_index_find(index, &key) : RC_NOT_FOUND;

	if (number == RC_NOT_FOUND)
		return 0;

	const struct entry *entry = rc_index_at(index, number);

	gobject_ignore(heap, entry->key_cell.slot, entry->key_cell.size);
	gobject_ignore(heap, entry->value_cell.slot, entry->value_cell.size);
	return gobject_read_cell(heap, entry->value_cell);
}

static void ignore_notifiers(struct gobject_heap *heap, uint64_t closure, uint64_t object,
			     bool finalizers)
{
	uint32_t bits = gobject_u32(heap, closure);
	uint64_t notifiers = gobject_word(heap, closure + CLOSURE_NOTIFIERS);
	uint64_t guards = 2ULL * GUARDS(bits);

	for (uint64_t i = 0; i < guards + FINALIZERS(bits) + INVALIDATORS(bits); i++) {
		uint64_t slot = notifiers + i * NOTIFIER_BYTES;

		if (gobject_step(heap) && finalizers == (i - guards < FINALIZERS(bits)) &&
		    gobject_word(heap, slot) == object)
			gobject_ignore(heap, slot, 8);
	}
}

void gobject_ignore_watch(struct gobject_heap *heap, uint64_t closure, uint64_t object)
{
	ignore_notifiers(heap, closure, object, false);
}

/* Only a closure with a finalizer can own its data, and one with guards watches it weakly. */
static void describe_closure(struct gobject_heap *heap, uint32_t node, uint64_t closure)
{
	uint32_t bits = gobject_u32(heap, closure);
	uint64_t data = gobject_word(heap, closure + CLOSURE_DATA);
	struct rc_edge edge = {
		node,
		.name = rc_graph_intern(heap->graph, "handler_data"),
		.kind = RC_EDGE_FIELD,
		.strength = FINALIZERS(bits) ? RC_EDGE_STRONG : RC_EDGE_UNOWNED,
		.guessed = FINALIZERS(bits),
	};

	gobject_claim(heap, closure - CLOSURE_PREFIX, "GClosure", RC_WORDS_MAY_OWN);
	gobject_ignore_watch(heap, closure, heap->graph->nodes[node].address);
	/* A closure that is running, or has other holders, keeps its data itself. */
	if (REFERENCES(bits) != 1 || heap->context->node_at(heap->context, data) == RC_NONE)
		return;
	if (GUARDS(bits) && !FINALIZERS(bits))
		edge.strength = RC_EDGE_WEAK;
	gobject_link(heap, edge, data);
	gobject_ignore(heap, closure + CLOSURE_DATA, 8);
	ignore_notifiers(heap, closure, data, true);
}

void gobject_describe_handlers(struct gobject_heap *heap, uint32_t node)
{
	uint64_t object = heap->graph->nodes[node].address;
	uint64_t lists = take_entry(heap, &heap->handler_lists, object);

	if (!lists)
		return;
	gobject_claim(heap, lists, "signal handlers", RC_WORDS_MAY_OWN);
	gobject_ignore_spare_room(heap, lists,
				  LISTS + (uint64_t)gobject_u32(heap, lists) * LIST_BYTES);
	gobject_link(heap,
		     (struct rc_edge){ node, .name = rc_graph_intern(heap->graph, "handlers"),
				       .kind = RC_EDGE_FIELD },
		     lists);
	for (uint64_t i = 0, count = gobject_u32(heap, lists); i < count; i++) {
		for (uint64_t handler = first_handler(heap, lists, i);
		     gobject_word(heap, handler + HANDLER_INSTANCE) == object && gobject_step(heap);
		     handler = gobject_word(heap, handler + HANDLER_NEXT)) {
			take_entry(heap, &heap->handler_places, handler);
			gobject_claim(heap, handler, "signal handlers", RC_WORDS_MAY_OWN);
			gobject_ignore(heap, handler + HANDLER_INSTANCE, 8);
			describe_closure(heap, node, gobject_word(heap, handler + HANDLER_CLOSURE));
		}
	}
}
