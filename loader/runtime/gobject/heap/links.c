/*
 * What is known of an object's references. Its fields have no layout in memory, so a scan guesses
 * those; but it must not take weak pointers, parents and peers for owners.
 */
#include <string.h>

#include "base/alloc.h"
#include "runtime/gobject/heap/state.h"
#include "runtime/text.h"

/* An object's list of data: a count, and then entries of a quark, a pointer and its destructor. */
#define DATA_CAPACITY 4
#define INDEXED_CAPACITY 64
#define DATA_ENTRIES 8
#define DATA_ENTRY_BYTES 24
#define DATA_POINTER 8
#define DATA_DESTRUCTOR 16
/* Its weak notifiers, and the closures that watch it, follow a header of two words. */
#define STACK_ITEMS 16
#define NOTIFIER_BYTES 16
#define NOTIFIER_DATA 8
/* From GLib 2.80, its GWeakRefs are one, or an array. Before, they are a GSList. */
#define WEAK_REF_COUNT 4
#define WEAK_REFS 8
#define LIST_NEXT 8

/* In GStreamer's public structs. */
#define OBJECT_PARENT 40
#define PAD_PEER 264
#define MINI_STATE 48
#define MINI_PARENT 56
#define HAS_ONE_PARENT 2
#define HAS_PARENT_LIST 3
#define PARENT_COUNT 4
#define PARENTS 16

void gobject_link(struct gobject_heap *heap, struct rc_edge edge, uint64_t target)
{
	const struct rc_heap_context *context = heap->context;

	edge.to = context->node_around(context, target);
	if (edge.from == RC_NONE || edge.to == RC_NONE)
		return;
	/* A pointer into an object is no reference to it. */
	if (!rc_is_block(heap->graph, edge.to) && heap->graph->nodes[edge.to].address != target)
		edge.strength = RC_EDGE_UNOWNED;
	rc_graph_add_edge(heap->graph, edge);
}

bool gobject_claim(struct gobject_heap *heap, uint64_t address, const char *name,
		   enum rc_words words)
{
	const struct rc_heap_context *context = heap->context;
	uint32_t node = context->node_around(context, address);

	return node != RC_NONE && heap->graph->nodes[node].address == address &&
	       context->claim(
		       context, node,
		       (struct rc_block_claim){ context->block_type(context, name), words, false });
}

void gobject_ignore_spare_room(struct gobject_heap *heap, uint64_t start, uint64_t used)
{
	uint32_t node = heap->context->node_around(heap->context, start);

	if (node != RC_NONE && heap->graph->nodes[node].address == start &&
	    used < heap->graph->nodes[node].size)
		heap->context->ignore(
			heap->context,
			(struct rc_span){ start + used, start + heap->graph->nodes[node].size });
}

static void link_unowned(struct gobject_heap *heap, uint32_t node, uint64_t slot, const char *name)
{
	if (!gobject_word(heap, slot))
		return;
	gobject_link(heap,
		     (struct rc_edge){ node, .name = rc_graph_intern(heap->graph, name),
				       .kind = RC_EDGE_FIELD, .strength = RC_EDGE_UNOWNED },
		     gobject_word(heap, slot));
	gobject_ignore(heap, slot, 8);
}

/* `entry` is where GLib notes the weak pointer's address, to clear it later. */
static void link_weak(struct gobject_heap *heap, uint64_t object, uint64_t entry)
{
	uint64_t slot = gobject_word(heap, entry);

	if ((gobject_word(heap, slot) & ~GOBJECT_TAG_BITS) != object)
		return;
	gobject_link(heap,
		     (struct rc_edge){ heap->context->node_around(heap->context, slot),
				       .name = rc_graph_intern(heap->graph, "weak_ref"),
				       .kind = RC_EDGE_FIELD, .strength = RC_EDGE_WEAK },
		     object);
	gobject_ignore(heap, slot, 8);
	gobject_ignore(heap, entry, 8);
}

/* Up to GLib 2.84, such a stack starts with its own object, and then has its count. */
static uint64_t open_stack(struct gobject_heap *heap, uint64_t object, uint64_t stack,
			   uint64_t item_bytes)
{
	bool has_object = gobject_word(heap, stack) == object;
	uint64_t count = gobject_u32(heap, stack + (has_object ? 8 : 0));

	if (has_object)
		gobject_ignore(heap, stack, 8);
	gobject_ignore_spare_room(heap, stack, STACK_ITEMS + count * item_bytes);
	return count;
}

static void read_notifiers(struct gobject_heap *heap, uint64_t object, uint64_t stack)
{
	for (uint64_t i = 0, count = open_stack(heap, object, stack, NOTIFIER_BYTES);
	     i < count && gobject_step(heap); i++) {
		uint64_t notifier = stack + STACK_ITEMS + i * NOTIFIER_BYTES;

		if (gobject_word(heap, notifier) == heap->nullify_pointer)
			link_weak(heap, object, notifier + NOTIFIER_DATA);
		else if (gobject_word(heap, notifier + NOTIFIER_DATA) == object)
			gobject_ignore(heap, notifier + NOTIFIER_DATA, 8);
	}
}

static void read_weak_refs(struct gobject_heap *heap, uint64_t object, uint64_t data)
{
	uint64_t link = gobject_word(heap, data);

	if (rc_space_at(heap->space, link, 16)) {
		for (; link && gobject_step(heap); link = gobject_word(heap, link + LIST_NEXT))
			link_weak(heap, object, link);
		return;
	}

	uint64_t count = rc_space_number(heap->space, data + WEAK_REF_COUNT, 2);
	uint64_t entries = count == 1 ? data + WEAK_REFS : gobject_word(heap, data + WEAK_REFS);

	for (uint64_t i = 0; i < count && gobject_step(heap); i++)
		link_weak(heap, object, entries + 8 * i);
}

static void read_watchers(struct gobject_heap *heap, uint64_t object, uint64_t stack)
{
	for (uint64_t i = 0, count = open_stack(heap, object, stack, 8);
	     i < count && gobject_step(heap); i++)
		gobject_ignore_watch(heap, gobject_word(heap, stack + STACK_ITEMS + 8 * i), object);
}

/* False unless the entry is one of GObject's own. */
static bool read_own_data(struct gobject_heap *heap, uint64_t object, const char *key,
			  uint64_t data)
{
	static const struct {
		const char *key;
		void (*read)(struct gobject_heap *heap, uint64_t object, uint64_t data);
	} kinds[] = {
		{ "GObject-weak-references", read_notifiers },
		{ "GObject-weak-notifies", read_notifiers },
		{ "GObject-weak-locations", read_weak_refs },
		{ "GObject-closure-array", read_watchers },
	};

	for (size_t i = 0; i < RC_LENGTH(kinds); i++) {
		if (!strcmp(key, kinds[i].key)) {
			kinds[i].read(heap, object, data);
			return true;
		}
	}
	return false;
}

/* Data that was set with no destructor is not the object's to release. */
static void describe_entry(struct gobject_heap *heap, uint64_t object, uint32_t list,
			   uint64_t entry)
{
	uint64_t keys = gobject_word(heap, heap->anchors.texts);
	uint64_t data = gobject_word(heap, entry + DATA_POINTER);
	bool owned = gobject_word(heap, entry + DATA_DESTRUCTOR);
	char key[RC_PREVIEW_BYTES];

	if (!rc_memory_text(&heap->memory,
			    gobject_word(heap, keys + 8ULL * gobject_u32(heap, entry)), key,
			    sizeof(key)) ||
	    read_own_data(heap, object, key, data) ||
	    heap->context->node_at(heap->context, data) == RC_NONE)
		return;

	RC_AUTO_FREE char *quoted = rc_format("\"%s\"", key);

	gobject_link(heap,
		     (struct rc_edge){ list, .key = rc_graph_key(heap->graph, quoted),
				       .kind = RC_EDGE_VALUE,
				       .strength = owned ? RC_EDGE_STRONG : RC_EDGE_UNOWNED,
				       .guessed = owned },
		     data);
}

static void describe_data(struct gobject_heap *heap, uint32_t node)
{
	uint64_t object = heap->graph->nodes[node].address;
	uint64_t list = gobject_word(heap, object + GOBJECT_DATA) & ~GOBJECT_TAG_BITS;

	if (!list)
		return;

	uint32_t block = heap->context->node_around(heap->context, list);
	uint64_t entry = list + DATA_ENTRIES;

	gobject_claim(heap, list, "GData", RC_WORDS_MAY_OWN);
	gobject_link(heap,
		     (struct rc_edge){ node, .name = rc_graph_intern(heap->graph, "qdata"),
				       .kind = RC_EDGE_FIELD },
		     list);
	/* In newer GLibs, a long list has an index after its entries. */
	if (gobject_u32(heap, list + DATA_CAPACITY) < INDEXED_CAPACITY)
		gobject_ignore_spare_room(heap, list,
					  DATA_ENTRIES + (uint64_t)gobject_u32(heap, list) *
								 DATA_ENTRY_BYTES);
	for (uint32_t left = gobject_u32(heap, list); left && gobject_step(heap);
	     left--, entry += DATA_ENTRY_BYTES)
		describe_entry(heap, object, block, entry);
}

static void describe_mini_parents(struct gobject_heap *heap, uint32_t node)
{
	uint64_t object = heap->graph->nodes[node].address;
	uint32_t state = gobject_u32(heap, object + MINI_STATE);
	uint64_t list = gobject_word(heap, object + MINI_PARENT);
	uint64_t count = state == HAS_PARENT_LIST ? gobject_u32(heap, list + PARENT_COUNT) : 0;

	if (state == HAS_ONE_PARENT)
		link_unowned(heap, node, object + MINI_PARENT, "parent");
	for (uint64_t i = 0; i < count && gobject_step(heap); i++)
		link_unowned(heap, node, gobject_word(heap, list + PARENTS) + 8 * i, "parent");
}

/* A parent has one reference to a GstObject, however many of its lists and fields point to it. */
static void describe_parent(struct gobject_heap *heap, uint32_t node)
{
	uint64_t object = heap->graph->nodes[node].address;
	uint64_t parent = gobject_word(heap, object + OBJECT_PARENT);

	gobject_link(heap,
		     (struct rc_edge){ heap->context->node_at(heap->context, parent),
				       .name = rc_graph_intern(heap->graph, "child"),
				       .kind = RC_EDGE_FIELD },
		     object);
	link_unowned(heap, node, object + OBJECT_PARENT, "parent");
}

void gobject_describe_links(struct gobject_heap *heap, const struct gobject_type *type,
			    uint32_t node)
{
	uint64_t object = heap->graph->nodes[node].address;

	if (type->family == GOBJECT_BOXED) {
		describe_mini_parents(heap, node);
		return;
	}
	if (type->family == GOBJECT_PARAM_SPEC)
		return;
	describe_data(heap, node);
	gobject_describe_handlers(heap, node);
	if (type->family != GOBJECT_PLAIN)
		describe_parent(heap, node);
	if (type->family == GOBJECT_GST_PAD)
		link_unowned(heap, node, object + PAD_PEER, "peer");
}
