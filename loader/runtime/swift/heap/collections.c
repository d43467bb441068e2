/* The storage of arrays, dictionaries and sets. Slots that are not in use are stale. */
#include "runtime/swift/heap/state.h"

#define ARRAY_COUNT 16
#define ARRAY_CAPACITY 24 /* doubled */
#define ARRAY_ELEMENTS 32

#define TABLE_SCALE 32
#define TABLE_KEYS 48
#define TABLE_VALUES 56
#define SET_OCCUPANCY 56
#define DICTIONARY_OCCUPANCY 64
#define MAX_SCALE 32

static uint64_t bucket_count(struct swift_heap *heap, uint64_t table)
{
	uint64_t scale = swift_word(heap, table + TABLE_SCALE) & 0xff;

	return scale <= MAX_SCALE ? 1ULL << scale : 0;
}

uint64_t swift_collection_size(struct swift_heap *heap, const struct swift_shape *shape,
			       uint64_t address)
{
	const struct swift_layout *last = shape->value ?: shape->element;
	uint64_t size;

	if (last->form <= FORM_UNKNOWN)
		return 0;
	if (shape->kind == RC_OBJECT_ARRAY) {
		uint64_t capacity = swift_word(heap, address + ARRAY_CAPACITY) / 2;

		/* Elements of no size have a capacity without limit. */
		return !last->size || __builtin_mul_overflow(capacity, swift_stride(last), &size)
			       ? ARRAY_ELEMENTS
			       : ARRAY_ELEMENTS + size;
	}
	return swift_word(heap, address + (shape->value ? TABLE_VALUES : TABLE_KEYS)) - address +
	       bucket_count(heap, address) * swift_stride(last);
}

static void walk_slot(struct swift_walk *walk, const struct swift_layout *type, uint64_t address)
{
	uint8_t *value = type->refers ? swift_bytes_to_walk(walk->heap, address, type->size) : NULL;

	if (value)
		swift_walk_value(walk, type, value, 0);
}

/* A continuation that was removed without being resumed must not seem to be still there. */
static void ignore_unused(const struct swift_heap *heap, uint64_t start, uint64_t end)
{
	if (start < end)
		heap->context->ignore(heap->context, (struct rc_span){ start, end });
}

static void add_array_data(struct swift_heap *heap, uint32_t node,
			   const struct swift_layout *element, uint64_t first, uint64_t count)
{
	uint64_t stored = rc_lesser(count, RC_ARRAY_BYTES / element->size);
	const uint8_t *data = swift_bytes_to_walk(heap, first, stored * element->size);

	if (data)
		rc_graph_add_value(
			heap->graph, node,
			(struct rc_value){ 0, element->value, true, count, stored, data });
}

static void describe_array(struct swift_walk *walk, const struct swift_layout *element,
			   struct rc_span object)
{
	struct swift_heap *heap = walk->heap;
	uint64_t first = object.start + ARRAY_ELEMENTS;
	uint64_t stride = swift_stride(element);
	uint64_t count = swift_word(heap, object.start + ARRAY_COUNT);

	/* Not so for integers, even bytes: they may hold an address, or a C structure. */
	if (element->value == RC_VALUE_BOOL || element->value == RC_VALUE_FLOAT ||
	    element->value == RC_VALUE_DOUBLE)
		heap->context->set_words(heap->context, walk->edge.from, RC_WORDS_ARE_DATA);
	if (first > object.end || count > (object.end - first) / stride)
		return;
	if (element->value && rc_graph_takes_values(heap->graph))
		add_array_data(heap, walk->edge.from, element, first, count);
	if (swift_borrows(element))
		ignore_unused(heap, first + count * stride, object.end);
	walk->edge.kind = RC_EDGE_INDEX;
	for (uint64_t i = 0; element->refers && i < count && heap->bytes_left >= 0; i++) {
		walk->edge.key = i;
		walk_slot(walk, element, first + i * stride);
	}
}

static void describe_entry(struct swift_walk *walk, const struct swift_shape *shape, uint64_t key,
			   uint64_t value)
{
	struct rc_graph *graph = walk->heap->graph;

	walk->edge.kind = shape->value ? RC_EDGE_KEY : RC_EDGE_MEMBER;
	walk_slot(walk, shape->element, key);
	if (!shape->value)
		return;

	uint32_t first = graph->edge_count;

	walk->edge.kind = RC_EDGE_VALUE;
	walk_slot(walk, shape->value, value);
	if (first == graph->edge_count || !rc_graph_takes_keys(graph))
		return;
	for (rc_text_id text = swift_key_text(walk->heap, shape->element, key);
	     first < graph->edge_count; first++)
		graph->edges[first].key = text;
}

static bool holds(struct rc_span object, uint64_t first, uint64_t size)
{
	return first >= object.start && first <= object.end && size <= object.end - first;
}

static void describe_table(struct swift_walk *walk, const struct swift_shape *shape,
			   struct rc_span object)
{
	struct swift_heap *heap = walk->heap;
	uint64_t buckets = bucket_count(heap, object.start);
	uint64_t occupancy = object.start + (shape->value ? DICTIONARY_OCCUPANCY : SET_OCCUPANCY);
	uint64_t keys = swift_word(heap, object.start + TABLE_KEYS);
	uint64_t values = shape->value ? swift_word(heap, object.start + TABLE_VALUES) : keys;
	uint64_t key_stride = swift_stride(shape->element);
	uint64_t value_stride = shape->value ? swift_stride(shape->value) : 0;

	if (!(shape->element->refers || (shape->value && shape->value->refers)) ||
	    !holds(object, keys, buckets * key_stride) ||
	    !holds(object, values, buckets * value_stride))
		return;
	for (uint64_t i = 0; shape->value && swift_borrows(shape->value) && i < buckets; i++)
		if (!(swift_word(heap, occupancy + i / 64 * SWIFT_WORD) >> i % 64 & 1))
			ignore_unused(heap, values + i * value_stride,
				      values + (i + 1) * value_stride);
	for (uint64_t first = 0; first < buckets && heap->bytes_left-- >= 0; first += 64) {
		/* In a small table, the bits past the last bucket are set. */
		for (uint64_t bits = swift_word(heap, occupancy + first / 8); bits;
		     bits &= bits - 1) {
			uint64_t bucket = first + __builtin_ctzll(bits);

			if (bucket < buckets)
				describe_entry(walk, shape, keys + bucket * key_stride,
					       values + bucket * value_stride);
		}
	}
}

void swift_describe_collection(struct swift_heap *heap, const struct swift_shape *shape,
			       uint32_t node)
{
	const struct rc_node *storage = &heap->graph->nodes[node];
	struct rc_span object = { storage->address, storage->address + storage->size };
	struct swift_walk walk = { heap, { .from = node, .kind = RC_EDGE_UNKNOWN }, false };

	if (shape->element->form <= FORM_UNKNOWN ||
	    (shape->value && shape->value->form <= FORM_UNKNOWN))
		swift_guess_span(&walk,
				 (struct rc_span){ object.start + ARRAY_ELEMENTS, object.end }, 0);
	else if (shape->kind == RC_OBJECT_ARRAY)
		describe_array(&walk, shape->element, object);
	else
		describe_table(&walk, shape, object);
}
