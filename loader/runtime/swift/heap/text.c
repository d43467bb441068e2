/* Strings, and the text of a dictionary's keys. */
#include <inttypes.h>
#include <string.h>

#include "runtime/swift/heap/state.h"

/* A string is a word with its length and flags, and one with its kind and its storage. */
#define STRING_SMALL (1ULL << 61)
#define SMALL_LENGTH(object) ((object) >> 56 & 0xf)
#define STRING_IN_TAIL (1ULL << 60)
#define LENGTH_MASK 0xffffffffffffULL
#define ADDRESS_MASK 0x0fffffffffffffffULL

#define STORAGE_CAPACITY 16
#define STORAGE_LENGTH 24
#define STORAGE_BYTES 32
#define STORAGE_HAS_BREADCRUMBS (1ULL << 63)

static bool read_bytes(struct swift_heap *heap, uint64_t storage, uint64_t length,
		       struct swift_text *text)
{
	text->length = length & LENGTH_MASK;
	text->stored = rc_lesser(text->length, sizeof(text->bytes));
	return rc_space_read(heap->space, storage + STORAGE_BYTES, text->bytes, text->stored);
}

/* A literal points to where its storage would start, if it had one. */
bool swift_read_string(struct swift_heap *heap, const uint8_t *string, struct swift_text *text)
{
	uint64_t length = rc_load_word(string);
	uint64_t object = rc_load_word(string + SWIFT_WORD);

	if (!(object & STRING_SMALL))
		return (length & STRING_IN_TAIL) &&
		       read_bytes(heap, object & ADDRESS_MASK, length, text);
	text->length = text->stored = SMALL_LENGTH(object);
	memcpy(text->bytes, string, text->stored);
	return true;
}

uint64_t swift_string_storage_size(struct swift_heap *heap, uint64_t address)
{
	uint64_t capacity = swift_word(heap, address + STORAGE_CAPACITY);

	return STORAGE_BYTES + (capacity & LENGTH_MASK) +
	       (capacity & STORAGE_HAS_BREADCRUMBS ? SWIFT_WORD : 0);
}

bool swift_describe_string_storage_quickly(struct swift_heap *heap, uint32_t node)
{
	if (rc_graph_takes_values(heap->graph) ||
	    swift_word(heap, heap->graph->nodes[node].address + STORAGE_CAPACITY) &
		    STORAGE_HAS_BREADCRUMBS)
		return false;
	heap->context->set_words(heap->context, node, RC_WORDS_ARE_DATA);
	return true;
}

void swift_describe_string_storage(struct swift_heap *heap, uint32_t node)
{
	uint64_t address = heap->graph->nodes[node].address;
	uint64_t end = address + heap->graph->nodes[node].size;
	struct swift_walk walk = { heap, { .from = node, .kind = RC_EDGE_FIELD }, false };
	struct swift_text text;
	uint8_t *last;

	heap->context->set_words(heap->context, node, RC_WORDS_ARE_DATA);
	if (rc_graph_takes_values(heap->graph) &&
	    read_bytes(heap, address, swift_word(heap, address + STORAGE_LENGTH), &text))
		rc_graph_add_value(heap->graph, node,
				   (struct rc_value){ 0, RC_VALUE_TEXT, true, text.length,
						      text.stored, text.bytes });
	/* A long string may end with a reference to its index of UTF-16 offsets. */
	if ((swift_word(heap, address + STORAGE_CAPACITY) & STORAGE_HAS_BREADCRUMBS) &&
	    (last = rc_space_at(heap->space, end - SWIFT_WORD, SWIFT_WORD)) && rc_load_word(last))
		swift_walk_value(&walk, heap->reference, last,
				 rc_graph_intern(heap->graph, "breadcrumbs"));
}

static void format_string(const struct swift_text *text, char *shown, size_t size)
{
	size_t stored = text->stored;

	/* Cut between characters. */
	if (stored < text->length)
		for (stored--; stored && (text->bytes[stored] & 0xc0) == 0x80;)
			stored--;
	stored = strnlen(text->bytes, stored);
	snprintf(shown, size, "\"%.*s%s\"", (int)stored, text->bytes,
		 stored < text->length ? "..." : "");
}

static void format_number(struct swift_heap *heap, const struct swift_layout *type, uint64_t number,
			  char *shown, size_t size)
{
	unsigned unused = 64 - 8 * type->size;

	if (number < type->cases.count) {
		rc_text_id name = swift_field_name(heap, swift_field_record(type->cases, number));

		snprintf(shown, size, ".%s", rc_graph_text(heap->graph, name));
	} else if (type->value == RC_VALUE_BOOL) {
		snprintf(shown, size, "%s", number ? "true" : "false");
	} else if (type->value >= RC_VALUE_INT8 && type->value <= RC_VALUE_INT64) {
		snprintf(shown, size, "%" PRId64, (int64_t)(number << unused) >> unused);
	} else if (type->value >= RC_VALUE_UINT8 && type->value <= RC_VALUE_UINT64) {
		snprintf(shown, size, "%" PRIu64, number);
	} else if (type->value == RC_VALUE_POINTER) {
		snprintf(shown, size, "%#" PRIx64, number);
	}
}

rc_text_id swift_key_text(struct swift_heap *heap, const struct swift_layout *type,
			  uint64_t address)
{
	char shown[2 * RC_PREVIEW_BYTES] = "";
	uint8_t string[2 * SWIFT_WORD];
	struct swift_text text;

	/* A wrapper, such as an identifier, shows as what it wraps. */
	while (type->form == FORM_RECORD && type->member_count == 1 &&
	       type->members->layout->size == type->size)
		type = type->members->layout;
	if (type->form == FORM_STRING &&
	    rc_space_read(heap->space, address, string, sizeof(string)) &&
	    swift_read_string(heap, string, &text))
		format_string(&text, shown, sizeof(shown));
	else if ((type->form == FORM_PLAIN || type->form == FORM_POINTER) &&
		 type->size <= SWIFT_WORD)
		format_number(heap, type, rc_space_number(heap->space, address, type->size), shown,
			      sizeof(shown));
	return *shown ? rc_graph_key(heap->graph, shown) : 0;
}
