/* What Base's collections, strings and pools keep behind a pointer. They retain all of it. */
#include "base/alloc.h"
#include "runtime/objc/heap/state.h"

/* GSIMap.h and NSAutoreleasePool.h, among Base's installed headers. */
#define MAP_BUCKET_COUNT 16
#define MAP_BUCKETS 24
#define BUCKET_BYTES 16
#define BUCKET_FIRST 8
#define ENTRY_KEY 8
#define ENTRY_VALUE 16
#define POOL_LIST_COUNT 12
#define POOL_LIST_OBJECTS 16

/* A real entry takes at least as many bytes, so only a chain that loops runs out. */
#define STEPS_PER_ENTRY 16

#define STRING_IS_WIDE 1
#define STRING_IS_OWNED 2

static uint64_t field(const struct objc_heap *heap, const struct objc_class *class, uint64_t object,
		      int number, unsigned size)
{
	return rc_space_number(heap->space, object + class->storage_offsets[number], size);
}

/* Makes the storage a block of the object's. Where no block is known, the object grows instead. */
static void add_storage(struct objc_heap *heap, uint32_t node, uint64_t storage, uint64_t bytes)
{
	const struct rc_heap_context *context = heap->context;
	struct rc_graph *graph = heap->graph;
	struct rc_node *object = &graph->nodes[node];
	uint32_t block = context->node_around(context, storage);

	if (block == RC_NONE) {
		object->size += bytes;
	} else if (context->claim(context, block,
				  (struct rc_block_claim){ RC_NONE, RC_WORDS_ARE_DATA, true })) {
		RC_AUTO_FREE char *name =
			rc_format("storage of %s", rc_node_type_name(graph, node));

		graph->nodes[block].type = context->block_type(context, name);
		rc_graph_add_edge(
			graph,
			(struct rc_edge){ node, block, .name = rc_graph_intern(graph, "storage") });
	}
}

/* Storage at the end of the object itself is already in its size. */
static void add_contents(struct objc_heap *heap, const struct objc_class *class, uint32_t node,
			 uint64_t storage, uint64_t bytes)
{
	struct rc_node *object = &heap->graph->nodes[node];

	if (storage == object->address + class->size)
		object->size = GNUSTEP_PREFIX + class->size + bytes;
	else
		add_storage(heap, node, storage, bytes);
}

/* Returns how many of them could be read. */
static uint32_t add_elements(struct objc_heap *heap, struct rc_edge *edge, uint64_t elements,
			     uint32_t count)
{
	const uint8_t *bytes = rc_space_view(heap->space, elements, 8ULL * count);

	if (!bytes || (heap->steps_left -= count) <= 0)
		return 0;
	for (uint32_t i = 0; i < count; i++, edge->key++)
		objc_add_edge(heap, *edge, rc_load_word(bytes + 8ULL * i));
	return count;
}

static void describe_array(struct objc_heap *heap, const struct objc_class *class, uint32_t node)
{
	struct rc_node *array = &heap->graph->nodes[node];
	uint64_t elements = field(heap, class, array->address, 0, 8);
	uint32_t count = add_elements(heap, &(struct rc_edge){ node, .kind = RC_EDGE_INDEX },
				      elements, field(heap, class, array->address, 1, 4));

	add_contents(heap, class, node, elements, 8ULL * count);
}

static void describe_pool(struct objc_heap *heap, const struct objc_class *class, uint32_t node)
{
	struct rc_edge edge = { node, .kind = RC_EDGE_INDEX };

	for (uint64_t list = field(heap, class, heap->graph->nodes[node].address, 0, 8);
	     list && heap->steps_left-- > 0; list = rc_space_word(heap->space, list))
		add_elements(heap, &edge, list + POOL_LIST_OBJECTS,
			     rc_space_number(heap->space, list + POOL_LIST_COUNT, 4));
}

struct text {
	uint64_t storage;
	uint64_t length; /* in characters */
	unsigned width;
	bool owned;
	char start[RC_PREVIEW_BYTES + 4]; /* as UTF-8 */
	size_t stored;
};

/* A narrow string is Latin-1, a wide one UTF-16, and a literal UTF-8. Returns how many it read. */
static uint64_t read_text(const struct objc_heap *heap, const struct objc_class *class,
			  uint64_t object, struct text *text)
{
	uint64_t flags = class->storage == OBJC_STRING ? field(heap, class, object, 2, 1) : 0;
	uint64_t i = 0;

	*text = (struct text){ field(heap, class, object, 0, 8), field(heap, class, object, 1, 4),
			       flags & STRING_IS_WIDE ? 2 : 1, .owned = flags & STRING_IS_OWNED };
	for (; i < text->length && text->stored < RC_PREVIEW_BYTES; i++) {
		uint64_t at = text->storage + i * text->width;
		uint32_t code = rc_space_number(heap->space, at, text->width);

		if ((code & 0xfc00) == 0xd800 && ++i < text->length)
			code = 0x10000 + ((code & 0x3ff) << 10) +
			       (rc_space_number(heap->space, at + 2, 2) & 0x3ff);
		if (class->storage == OBJC_STRING)
			text->stored += rc_put_utf8(text->start + text->stored, code);
		else
			text->start[text->stored++] = (char)code;
	}
	return rc_lesser(i, text->length);
}

static void describe_string(struct objc_heap *heap, const struct objc_class *class, uint32_t node)
{
	struct rc_node *string = &heap->graph->nodes[node];
	struct text text;
	uint64_t read = read_text(heap, class, string->address, &text);
	uint64_t bytes = text.length * text.width;

	if ((text.owned || text.storage == string->address + class->size) &&
	    rc_space_mapping_at(heap->space, text.storage + bytes - 1))
		add_contents(heap, class, node, text.storage, bytes);
	rc_graph_add_value(heap->graph, node,
			   (struct rc_value){ .kind = RC_VALUE_TEXT,
					      .array = true,
					      .length = text.stored + (text.length - read),
					      .stored = text.stored,
					      .data = text.start });
}

static rc_text_id name_key(struct objc_heap *heap, uint64_t key)
{
	if (!rc_graph_takes_keys(heap->graph))
		return 0;

	const struct objc_class *class = objc_class_at(heap, rc_space_word(heap->space, key));
	struct text text;

	if (!class || (class->storage != OBJC_STRING && class->storage != OBJC_CONSTANT_STRING))
		return 0;

	bool whole = read_text(heap, class, key, &text) == text.length;
	RC_AUTO_FREE char *quoted =
		rc_format("\"%.*s%s\"", (int)text.stored, text.start, whole ? "" : "...");

	return rc_graph_key(heap->graph, quoted);
}

static void describe_entry(struct objc_heap *heap, const struct objc_class *class, uint32_t node,
			   uint64_t entry)
{
	uint64_t key = rc_space_word(heap->space, entry + ENTRY_KEY);
	bool is_set = class->storage == OBJC_SET;

	add_storage(heap, node, entry, is_set ? ENTRY_VALUE : ENTRY_VALUE + 8);
	objc_add_edge(heap, (struct rc_edge){ node, .kind = is_set ? RC_EDGE_MEMBER : RC_EDGE_KEY },
		      key);
	if (!is_set)
		objc_add_edge(
			heap,
			(struct rc_edge){ node, .key = name_key(heap, key), .kind = RC_EDGE_VALUE },
			rc_space_word(heap->space, entry + ENTRY_VALUE));
}

static void describe_map(struct objc_heap *heap, const struct objc_class *class, uint32_t node)
{
	uint64_t map = heap->graph->nodes[node].address + class->storage_offsets[0];
	uint64_t count = rc_space_word(heap->space, map + MAP_BUCKET_COUNT);
	uint64_t buckets = rc_space_word(heap->space, map + MAP_BUCKETS);

	if (count > UINT32_MAX ||
	    !rc_space_mapping_at(heap->space, buckets + BUCKET_BYTES * count - 1))
		return;
	add_storage(heap, node, buckets, BUCKET_BYTES * count);
	for (uint64_t i = 0; i < count && heap->steps_left-- > 0; i++) {
		uint64_t entry =
			rc_space_word(heap->space, buckets + BUCKET_BYTES * i + BUCKET_FIRST);

		for (; entry && (heap->steps_left -= STEPS_PER_ENTRY) > 0;
		     entry = rc_space_word(heap->space, entry))
			describe_entry(heap, class, node, entry);
	}
}

void objc_describe_storage(struct objc_heap *heap, const struct objc_class *class, uint32_t node)
{
	if (class->storage == OBJC_ARRAY)
		describe_array(heap, class, node);
	else if (class->storage == OBJC_DICTIONARY || class->storage == OBJC_SET)
		describe_map(heap, class, node);
	else if (class->storage == OBJC_STRING)
		describe_string(heap, class, node);
	else if (class->storage == OBJC_POOL)
		describe_pool(heap, class, node);
}
