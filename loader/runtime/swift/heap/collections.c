/* The storage of arrays, dictionaries and sets. Slots that are not in use are stale. */
#include "model/graph/batches.h"
#include "runtime/swift/heap/state.h"

#define ARRAY_COUNT 16
#define ARRAY_CAPACITY 24 /* doubled */
#define ARRAY_ELEMENTS 32
/* A collection with more elements or buckets is divided among the threads. */
#define LONG_COLLECTION 4096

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

/* Not so for integers, even bytes: they may hold an address, or a C structure. */
static void mark_data(const struct swift_heap *heap, uint32_t node,
		      const struct swift_layout *element)
{
	if (element->value == RC_VALUE_BOOL || element->value == RC_VALUE_FLOAT ||
	    element->value == RC_VALUE_DOUBLE)
		heap->context->set_words(heap->context, node, RC_WORDS_ARE_DATA);
}

struct array {
	struct swift_heap *heap;
	const struct swift_shape *shape;
	uint32_t node;
	uint64_t first;
	uint64_t stride;
	uint64_t count;
};

/* False if the elements do not fit in the object. */
static bool open_array(struct array *array)
{
	const struct rc_node *storage = &array->heap->graph->nodes[array->node];

	array->first = storage->address + ARRAY_ELEMENTS;
	array->stride = swift_stride(array->shape->element);
	array->count = swift_word(array->heap, storage->address + ARRAY_COUNT);
	mark_data(array->heap, array->node, array->shape->element);
	return storage->size >= ARRAY_ELEMENTS &&
	       array->count <= (storage->size - ARRAY_ELEMENTS) / array->stride;
}

static struct rc_edge edge_of_element(const struct array *array, uint32_t index)
{
	return (struct rc_edge){ .from = array->node, .key = index, .kind = RC_EDGE_INDEX };
}

static void walk_element(void *context, uint32_t index)
{
	const struct array *array = context;

	walk_slot(&(struct swift_walk){ array->heap, edge_of_element(array, index), false },
		  array->shape->element, array->first + index * array->stride);
}

static bool plan_element(const struct array *array, uint32_t index, struct rc_edge_batch *batch)
{
	struct rc_edge edge = edge_of_element(array, index);

	return swift_follow_plan(array->heap, &array->shape->plan,
				 rc_space_at(array->heap->space,
					     array->first + index * array->stride,
					     array->shape->element->size),
				 &edge, batch);
}

static void plan_elements(void *context, struct rc_slice slice, struct rc_edge_batch *batch)
{
	const struct array *array = context;

	for (uint32_t i = slice.first; i < slice.end; i++)
		if (batch->count >= RC_FULL_BATCH || !plan_element(array, i, batch))
			rc_batch_put_off(batch, i);
	array->heap->context->find_targets(array->heap->context, batch);
}

static void describe_array(struct array array)
{
	struct swift_heap *heap = array.heap;
	const struct swift_layout *element = array.shape->element;
	const struct rc_node *storage = &heap->graph->nodes[array.node];

	if (!open_array(&array))
		return;
	if (element->value && rc_graph_takes_values(heap->graph))
		add_array_data(heap, array.node, element, array.first, array.count);
	if (swift_borrows(element))
		ignore_unused(heap, array.first + array.count * array.stride,
			      storage->address + storage->size);
	if (!element->refers || heap->bytes_left < 0)
		return;
	if (array.count > LONG_COLLECTION && array.count < RC_GRAPH_LIMIT &&
	    array.shape->plan.usable) {
		rc_graph_add_edges(
			heap->graph, array.count,
			(struct rc_edge_source){ plan_elements, walk_element, .context = &array });
		heap->bytes_left -= (int64_t)(array.count * element->size);
		return;
	}
	for (uint64_t i = 0; i < array.count && heap->bytes_left >= 0; i++)
		walk_element(&array, i);
}

bool swift_describe_array_quickly(struct swift_heap *heap, const struct swift_shape *shape,
				  uint32_t node, struct rc_edge_batch *batch)
{
	struct array array = { heap, shape, .node = node };
	uint32_t before = batch->count;

	if (!shape->plan.usable || swift_borrows(shape->element) || !open_array(&array))
		return false;
	for (uint32_t i = 0; shape->element->refers && i < array.count; i++) {
		if (array.count > LONG_COLLECTION || !plan_element(&array, i, batch)) {
			batch->count = before;
			return false;
		}
	}
	return true;
}

/* A dictionary or a set. */
struct table {
	struct swift_heap *heap;
	const struct swift_shape *shape;
	uint32_t node;
	uint64_t buckets;
	uint64_t occupancy;
	uint64_t keys;
	uint64_t values;
	uint64_t key_stride;
	uint64_t value_stride;
};

static bool holds(const struct rc_node *storage, uint64_t first, uint64_t size)
{
	uint64_t offset = first - storage->address;

	return offset <= storage->size && size <= storage->size - offset;
}

/* False if it can hold no reference, or its buckets do not fit in the object. */
static bool open_table(struct table *table)
{
	struct swift_heap *heap = table->heap;
	const struct swift_shape *shape = table->shape;
	const struct rc_node *storage = &heap->graph->nodes[table->node];

	table->buckets = bucket_count(heap, storage->address);
	table->occupancy = storage->address + (shape->value ? DICTIONARY_OCCUPANCY : SET_OCCUPANCY);
	table->keys = swift_word(heap, storage->address + TABLE_KEYS);
	table->values =
		shape->value ? swift_word(heap, storage->address + TABLE_VALUES) : table->keys;
	table->key_stride = swift_stride(shape->element);
	table->value_stride = shape->value ? swift_stride(shape->value) : 0;
	return (shape->element->refers || (shape->value && shape->value->refers)) &&
	       holds(storage, table->keys, table->buckets * table->key_stride) &&
	       holds(storage, table->values, table->buckets * table->value_stride);
}

static struct rc_edge edge_of_key(const struct table *table)
{
	return (struct rc_edge){ .from = table->node,
				 .kind = table->shape->value ? RC_EDGE_KEY : RC_EDGE_MEMBER };
}

static void walk_entry(const struct table *table, uint64_t bucket)
{
	const struct swift_shape *shape = table->shape;
	struct rc_graph *graph = table->heap->graph;
	struct swift_walk walk = { table->heap, edge_of_key(table), false };
	uint64_t key = table->keys + bucket * table->key_stride;

	walk_slot(&walk, shape->element, key);
	if (!shape->value)
		return;

	uint32_t first = graph->edge_count;

	walk.edge.kind = RC_EDGE_VALUE;
	walk_slot(&walk, shape->value, table->values + bucket * table->value_stride);
	if (first == graph->edge_count || !rc_graph_takes_keys(graph))
		return;
	for (rc_text_id text = swift_key_text(table->heap, shape->element, key);
	     first < graph->edge_count; first++)
		graph->edges[first].key = text;
}

static bool is_occupied(const struct table *table, uint64_t bucket)
{
	return swift_word(table->heap, table->occupancy + bucket / 64 * SWIFT_WORD) >> bucket % 64 &
	       1;
}

static void walk_bucket(void *table, uint32_t bucket)
{
	if (is_occupied(table, bucket))
		walk_entry(table, bucket);
}

static bool has_plans(const struct swift_shape *shape)
{
	return shape->plan.usable && (!shape->value || shape->value_plan.usable);
}

static bool plan_slot(const struct swift_heap *heap, const struct swift_layout *type,
		      const struct swift_plan *plan, uint64_t address, const struct rc_edge *edge,
		      struct rc_edge_batch *batch)
{
	return !type->refers ||
	       swift_follow_plan(heap, plan, rc_space_at(heap->space, address, type->size), edge,
				 batch);
}

static bool plan_bucket(const struct table *table, uint32_t bucket, struct rc_edge_batch *batch)
{
	const struct swift_heap *heap = table->heap;
	const struct swift_shape *shape = table->shape;
	const uint8_t *bits = rc_space_at(heap->space, table->occupancy + bucket / 8, 1);
	uint64_t key = table->keys + bucket * table->key_stride;
	uint64_t value = table->values + bucket * table->value_stride;
	struct rc_edge to_key = edge_of_key(table);
	struct rc_edge to_value = { .from = table->node, .kind = RC_EDGE_VALUE };
	uint32_t before = batch->count;

	if (!bits)
		return false;
	if (!(*bits >> bucket % 8 & 1))
		return true;
	if (plan_slot(heap, shape->element, &shape->plan, key, &to_key, batch) &&
	    (!shape->value ||
	     plan_slot(heap, shape->value, &shape->value_plan, value, &to_value, batch)))
		return true;
	batch->count = before;
	return false;
}

static void plan_buckets(void *context, struct rc_slice slice, struct rc_edge_batch *batch)
{
	const struct table *table = context;

	for (uint32_t i = slice.first; i < slice.end; i++)
		if (batch->count >= RC_FULL_BATCH || !plan_bucket(table, i, batch))
			rc_batch_put_off(batch, i);
	table->heap->context->find_targets(table->heap->context, batch);
}

/* For whole words of buckets. The count in the header could be damaged. */
static uint64_t count_entries(const struct table *table)
{
	uint64_t count = 0;

	for (uint64_t first = 0; first < table->buckets; first += 64)
		count +=
			__builtin_popcountll(swift_word(table->heap, table->occupancy + first / 8));
	return count;
}

static void describe_table(struct table table)
{
	struct swift_heap *heap = table.heap;
	const struct swift_layout *value = table.shape->value;

	if (!open_table(&table))
		return;
	for (uint64_t i = 0; value && swift_borrows(value) && i < table.buckets; i++)
		if (!is_occupied(&table, i))
			ignore_unused(heap, table.values + i * table.value_stride,
				      table.values + (i + 1) * table.value_stride);
	if (table.buckets > LONG_COLLECTION && table.buckets < RC_GRAPH_LIMIT &&
	    has_plans(table.shape) && heap->bytes_left >= 0) {
		rc_graph_add_edges(
			heap->graph, table.buckets,
			(struct rc_edge_source){ plan_buckets, walk_bucket, .context = &table });
		/* Empty buckets may never have been touched, and then are not in the copy. */
		heap->bytes_left -=
			(int64_t)(table.buckets / 8 +
				  count_entries(&table) * (table.key_stride + table.value_stride));
		return;
	}
	for (uint64_t first = 0; first < table.buckets && heap->bytes_left-- >= 0; first += 64) {
		/* In a small table, the bits past the last bucket are set. */
		for (uint64_t bits = swift_word(heap, table.occupancy + first / 8); bits;
		     bits &= bits - 1) {
			uint64_t bucket = first + __builtin_ctzll(bits);

			if (bucket < table.buckets)
				walk_entry(&table, bucket);
		}
	}
}

bool swift_describe_table_quickly(struct swift_heap *heap, const struct swift_shape *shape,
				  uint32_t node, struct rc_edge_batch *batch)
{
	struct table table = { heap, shape, .node = node };
	uint32_t before = batch->count;

	if (!has_plans(shape) || (shape->value && swift_borrows(shape->value)))
		return false;
	if (!open_table(&table))
		return true;
	for (uint32_t i = 0; i < table.buckets; i++) {
		if (table.buckets > LONG_COLLECTION || !plan_bucket(&table, i, batch)) {
			batch->count = before;
			return false;
		}
	}
	return true;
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
		describe_array((struct array){ heap, shape, .node = node });
	else
		describe_table((struct table){ heap, shape, .node = node });
}
