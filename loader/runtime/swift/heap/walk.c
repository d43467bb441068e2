/* Walking one value by its layout. It recurses over the type, whose height is bounded. */
#include <string.h>

#include "base/order.h"
#include "runtime/swift/heap/state.h"

#define MAX_PATH 256

rc_text_id swift_join_names(struct swift_heap *heap, rc_text_id outer, rc_text_id inner)
{
	uint64_t key = (uint64_t)outer << 32 | inner;
	char path[MAX_PATH];
	uint64_t known;

	if (!outer || !inner)
		return outer | inner;
	if (rc_words_get(&heap->joined_names, key, &known))
		return known;
	known = snprintf(path, sizeof(path), "%s.%s", rc_graph_text(heap->graph, outer),
			 rc_graph_text(heap->graph, inner)) < MAX_PATH
			? rc_graph_intern(heap->graph, path)
			: outer;
	rc_words_put(&heap->joined_names, key, known);
	return known;
}

static uint32_t add_edge(struct swift_walk *walk, uint64_t word, enum rc_strength strength,
			 rc_text_id name)
{
	struct rc_edge edge = walk->edge;

	/* A weak reference points to the side table, which starts with the object's address. */
	if (strength == RC_EDGE_WEAK && word) {
		uint64_t table = word;

		word = swift_word(walk->heap, table);
		if (swift_word(walk->heap, word + SWIFT_WORD) << SWIFT_SIDE_TABLE_SHIFT != table)
			return RC_NONE;
	}
	edge.to = swift_node_behind(walk->heap, word);
	edge.strength = strength;
	edge.name = name;
	if (edge.to != RC_NONE)
		rc_graph_add_edge(walk->heap->graph, edge);
	return edge.to;
}

/* `offset` is where the words are in the object. */
static void guess_words(const struct swift_walk *walk, const uint8_t *words, uint64_t size,
			rc_text_id name, uint64_t offset)
{
	struct swift_walk guess = *walk;

	guess.edge.guessed = true;
	for (uint64_t at = 0; at + SWIFT_WORD <= size; at += SWIFT_WORD) {
		if (guess.edge.kind == RC_EDGE_UNKNOWN)
			guess.edge.key = offset + at;
		add_edge(&guess, rc_load_word(words + at), RC_EDGE_STRONG, name);
	}
}

uint8_t *swift_bytes_to_walk(struct swift_heap *heap, uint64_t address, uint64_t size)
{
	if (size > SWIFT_MAX_VALUE_SIZE || heap->bytes_left < 0)
		return NULL;
	heap->bytes_left -= (int64_t)size;
	return rc_space_view(heap->space, address, size);
}

void swift_guess_span(struct swift_walk *walk, struct rc_span span, rc_text_id name)
{
	uint64_t object = walk->heap->graph->nodes[walk->edge.from].address;

	for (uint64_t at = rc_round_up(span.start, SWIFT_WORD); at < span.end;) {
		uint64_t size = rc_lesser(span.end - at, RC_MIN_PAGE - at % RC_MIN_PAGE);
		const uint8_t *words = swift_bytes_to_walk(walk->heap, at, size);

		if (!words)
			return;
		guess_words(walk, words, size, name, at - object);
		at += size;
	}
}

static void walk_member(struct swift_walk *walk, const struct swift_member *member, uint8_t *whole,
			rc_text_id name)
{
	if (member->layout->refers || walk->values)
		swift_walk_value(walk, member->layout, whole + member->offset,
				 swift_join_names(walk->heap, name, member->name));
}

static void walk_string(struct swift_walk *walk, const uint8_t *value, rc_text_id name)
{
	struct swift_text text;

	add_edge(walk, rc_load_word(value + SWIFT_WORD), RC_EDGE_STRONG, name);
	if (walk->values && swift_read_string(walk->heap, value, &text))
		rc_graph_add_value(walk->heap->graph, walk->edge.from,
				   (struct rc_value){ name, RC_VALUE_TEXT, true, text.length,
						      text.stored, text.bytes });
}

/* The compiler describes a box as it does a closure context. Only what refers to it can tell. */
static void walk_box(struct swift_walk *walk, const uint8_t *value, rc_text_id name)
{
	struct rc_graph *graph = walk->heap->graph;
	uint32_t box = add_edge(walk, rc_load_word(value), RC_EDGE_STRONG, name);

	if (box != RC_NONE && rc_node_type(graph, box)->kind == RC_OBJECT_CLOSURE)
		graph->types[graph->nodes[box].type].kind = RC_OBJECT_BOX;
}

/* What does not fit in the buffer is in a box. The rest of the buffer is stale. */
static void walk_existential(struct swift_walk *walk, uint8_t *value, rc_text_id name)
{
	struct swift_heap *heap = walk->heap;
	uint64_t metadata = rc_load_word(value + SWIFT_EXISTENTIAL_BUFFER);
	struct swift_layout *type = swift_lay_out(heap, swift_type_of_metadata(heap, metadata));
	struct swift_witnesses witnesses;
	uint64_t boxed;

	if (type->form <= FORM_UNKNOWN)
		return;
	if (!rc_words_get(&heap->boxed_types, metadata, &boxed)) {
		boxed = swift_read_witnesses(heap, metadata, &witnesses) && witnesses.boxed;
		rc_words_put(&heap->boxed_types, metadata, boxed);
	}
	if (boxed)
		walk_box(walk, value, name);
	else if (type->size <= SWIFT_EXISTENTIAL_BUFFER)
		swift_walk_value(walk, type, value, name);
}

static void add_case(struct swift_walk *walk, rc_text_id field, rc_text_id case_name)
{
	rc_text_id name = swift_join_names(walk->heap, field, case_name);

	if (name != field && name != case_name)
		rc_graph_add_value(walk->heap->graph, walk->edge.from, rc_case_value(name));
}

/* For a case that holds nothing else to show. */
static void name_case(struct swift_walk *walk, const struct swift_layout *type, uint64_t number,
		      rc_text_id field)
{
	struct swift_heap *heap = walk->heap;
	uint64_t record = swift_field_record(type->cases, number);
	uint64_t name = heap->nil;

	if (!walk->values || number >= type->cases.count || (type->optional && !number))
		return;
	if (!type->optional && !rc_words_get(&heap->case_names, record, &name)) {
		name = swift_field_name(heap, record);
		rc_words_put(&heap->case_names, record, name);
	}
	add_case(walk, field, name);
}

static int compare_positions(const void *position, const void *member)
{
	return RC_ASCENDING(*(const uint64_t *)position,
			    ((const struct swift_member *)member)->position);
}

static void walk_enum(struct swift_walk *walk, const struct swift_layout *type, uint8_t *value,
		      rc_text_id name)
{
	uint64_t number = swift_enum_case(type, value);
	const struct swift_member *payload =
		type->member_count ? bsearch(&number, type->members, type->member_count,
					     sizeof(*payload), compare_positions)
				   : NULL;

	if (number == SWIFT_CASE_UNKNOWN && type->refers)
		guess_words(walk, value, type->tag->payload_size, name, 0);
	if (!payload)
		return name_case(walk, type, number, name);
	swift_toggle_tag(type, value, number);
	walk_member(walk, payload, value, name);
	swift_toggle_tag(type, value, number);
}

/* A weak reference keeps its side table until it is next loaded, though it is nil by then. */
static bool is_nil(const struct swift_heap *heap, const struct swift_layout *type, uint64_t word)
{
	return !word || (type->strength == RC_EDGE_WEAK &&
			 (swift_word(heap, word + SWIFT_SIDE_TABLE_COUNT) & SWIFT_COUNT_DEINITING));
}

static void walk_reference(struct swift_walk *walk, const struct swift_layout *type,
			   const uint8_t *value, rc_text_id name)
{
	if (type == walk->heap->box)
		walk_box(walk, value, name);
	else if (walk->values && type->optional && is_nil(walk->heap, type, rc_load_word(value)))
		add_case(walk, name, walk->heap->nil);
	else
		add_edge(walk, rc_load_word(value), type->strength, name);
}

static void walk_closure(struct swift_walk *walk, const uint8_t *value, rc_text_id name)
{
	uint32_t context = add_edge(walk, rc_load_word(value + SWIFT_WORD), RC_EDGE_STRONG, name);

	swift_note_closure(walk->heap, walk->edge.from, context, rc_load_word(value));
}

static void add_primitive(struct swift_walk *walk, const struct swift_layout *type,
			  const uint8_t *value, rc_text_id name)
{
	if (walk->values && type->value)
		rc_graph_add_value(
			walk->heap->graph, walk->edge.from,
			(struct rc_value){ .name = name, .kind = type->value, .data = value });
}

void swift_walk_value(struct swift_walk *walk, const struct swift_layout *type, uint8_t *value,
		      rc_text_id name)
{
	switch (type->form) {
	case FORM_OPAQUE:
		guess_words(walk, value, type->size, name, 0);
		break;
	case FORM_PLAIN:
		if (type->cases.count)
			name_case(walk, type, swift_enum_case(type, value), name);
		else
			add_primitive(walk, type, value, name);
		break;
	case FORM_POINTER:
		add_primitive(walk, type, value, name);
		swift_walk_pointer(walk, type, rc_load_word(value), name);
		break;
	case FORM_REFERENCE:
		walk_reference(walk, type, value, name);
		break;
	case FORM_UNMANAGED:
		if (add_edge(walk, rc_load_word(value), RC_EDGE_UNOWNED, name) != RC_NONE)
			RC_PUSH(walk->heap->unmanaged, walk->heap->unmanaged_count,
				walk->heap->graph->edge_count - 1);
		break;
	case FORM_CLOSURE:
		walk_closure(walk, value, name);
		break;
	case FORM_EXISTENTIAL:
		walk_existential(walk, value, name);
		break;
	case FORM_STRING:
		walk_string(walk, value, name);
		break;
	case FORM_RECORD:
		for (size_t i = 0; i < type->member_count; i++)
			walk_member(walk, &type->members[i], value, name);
		break;
	case FORM_REPEATED:
		for (uint64_t i = 0; type->refers && i < type->number; i++)
			walk_member(&(struct swift_walk){ walk->heap, walk->edge, false },
				    type->members, value + i * swift_stride(type->members->layout),
				    name);
		break;
	case FORM_ONE_PAYLOAD:
	case FORM_MANY_PAYLOADS:
		walk_enum(walk, type, value, name);
		break;
	default:
		break;
	}
}
