/* How enums are laid out, and how to tell which case a value is. */
#include <string.h>

#include "runtime/swift/heap/state.h"

#define DESCRIPTOR_PAYLOAD_CASES 20
#define DESCRIPTOR_EMPTY_CASES 24
#define PAYLOAD_CASES_MASK 0xffffff
#define HAS_SPARE_BITS 1

struct cases {
	struct swift_fields fields; /* those with payloads come first */
	uint32_t payloads;
	uint64_t empty;
};

static unsigned bits_for(uint64_t values)
{
	return values > 1 ? 64 - __builtin_clzll(values - 1) : 0;
}

static uint8_t bytes_for(unsigned bits)
{
	return bits > 16 ? 4 : (bits + 7) / 8;
}

/* Empty cases are numbered in the payload's bits, and take as many tags as that needs. */
static uint64_t tags_for(uint64_t empty, uint64_t payload_bits)
{
	return payload_bits >= 32 ? empty != 0
				  : (empty + (1ULL << payload_bits) - 1) >> payload_bits;
}

static uint32_t unused_patterns(unsigned bits, uint64_t used)
{
	return bits >= 32 ? SWIFT_MAX_INVALID_COUNT : (1ULL << bits) - used;
}

static enum swift_form lay_out_plain(struct swift_layout *type, struct cases cases)
{
	type->size = bytes_for(bits_for(cases.empty));
	type->alignment = type->size ?: 1;
	type->has_values = type->size;
	if (type->size)
		type->invalid = (struct swift_invalid){
			.first = cases.empty,
			.count = unused_patterns(8 * type->size, cases.empty),
			.width = type->size,
		};
	return FORM_PLAIN;
}

/* Empty cases are numbered in the lowest bits of the payload that are not spare. */
static void place_case_bits(struct swift_tag *tag, uint64_t cases, const uint32_t *spare,
			    size_t spare_count)
{
	unsigned needed = rc_lesser(bits_for(cases), SWIFT_MAX_CASE_BITS);
	size_t passed = 0;

	tag->case_bit_count = 0;
	for (uint64_t bit = 0; bit < 8ULL * tag->payload_size && tag->case_bit_count < needed;
	     bit++) {
		if (passed < spare_count && spare[passed] == bit)
			passed++;
		else
			tag->case_bits[tag->case_bit_count++] = bit;
	}
}

static enum swift_form lay_out_one(struct swift_layout *type, struct swift_member payload,
				   uint64_t empty)
{
	struct swift_invalid invalid = payload.layout->invalid;

	type->size = type->tag->payload_size;
	type->number = empty;
	type->tag->borrowed = invalid;
	swift_add_member(type, payload);
	if (empty <= invalid.count) {
		type->invalid = invalid;
		type->invalid.first += empty;
		type->invalid.count -= empty;
	} else {
		type->tag->extra_bytes =
			bytes_for(bits_for(1 + tags_for(empty - invalid.count, 8ULL * type->size)));
		type->size += type->tag->extra_bytes;
		place_case_bits(type->tag, empty - invalid.count, NULL, 0);
	}
	return FORM_ONE_PAYLOAD;
}

/* The bits that no payload uses, ascending: flags, then an offset and a length, then a mask. */
static bool read_spare_bits(struct swift_heap *heap, uint64_t description, uint32_t payload_size,
			    uint32_t **bits, size_t *count)
{
	if (!(swift_u32(heap, description) & HAS_SPARE_BITS))
		return true;

	uint32_t offset = swift_u32(heap, description + 4) >> 16;
	uint32_t length = swift_u32(heap, description + 4) & 0xffff;

	for (uint32_t i = 0; i < length; i++) {
		uint64_t mask = rc_space_number(heap->space, description + 8 + i, 1);

		if (mask && offset + i >= payload_size)
			return false;
		for (; mask; mask &= mask - 1)
			RC_PUSH(*bits, *count, 8 * (offset + i) + __builtin_ctzll(mask));
	}
	return true;
}

static enum swift_form place_tag(struct swift_layout *type, struct cases cases,
				 const uint32_t *spare, size_t count)
{
	struct swift_tag *tag = type->tag;

	type->number = cases.payloads + tags_for(cases.empty, 8ULL * tag->payload_size - count);

	unsigned needed = bits_for(type->number);

	if (needed > SWIFT_MAX_TAG_BITS)
		return FORM_UNKNOWN;
	/* The tag takes the highest spare bits; invalid patterns set the lowest 32. */
	tag->used_count = rc_lesser(needed, count);
	tag->spare_count = rc_lesser(count - tag->used_count, SWIFT_MAX_TAG_BITS - tag->used_count);
	for (size_t i = 0; i < tag->used_count; i++)
		tag->bits[i] = spare[count - tag->used_count + i];
	for (size_t i = 0; i < tag->spare_count; i++)
		tag->bits[tag->used_count + i] = spare[i];
	place_case_bits(tag, cases.empty, spare, count);
	tag->extra_bytes = bytes_for(needed - tag->used_count);
	type->size = tag->payload_size + tag->extra_bytes;
	type->invalid = (struct swift_invalid){
		.count = unused_patterns(rc_lesser(count, 32) + 8 * tag->extra_bytes, type->number),
		.tagged = type,
	};
	return FORM_MANY_PAYLOADS;
}

/*
 * Layouts that the runtime computes use no spare bits. The compiler records the spare bits of those
 * that it computes, but does not use them for an address-only enum. Only the size shows that.
 */
static enum swift_form lay_out_many(struct swift_heap *heap, struct swift_layout *type,
				    struct cases cases)
{
	const struct swift_record *record = swift_catalog_record(heap, type->descriptor);
	enum swift_form form = place_tag(type, cases, NULL, 0);
	RC_AUTO_FREE uint32_t *spare = NULL;
	size_t count = 0;

	if (!record || (record->size == type->size && record->invalid_count == type->invalid.count))
		return form;
	if (!record->spare_bits ||
	    !read_spare_bits(heap, record->spare_bits, type->tag->payload_size, &spare, &count))
		return FORM_UNKNOWN;
	return place_tag(type, cases, spare, count);
}

enum swift_form swift_lay_out_enum(struct swift_heap *heap, struct swift_layout *type,
				   const struct swift_scope *scope)
{
	struct cases cases = {
		swift_fields_of(heap, type->descriptor),
		swift_u32(heap, type->descriptor + DESCRIPTOR_PAYLOAD_CASES) & PAYLOAD_CASES_MASK,
		swift_u32(heap, type->descriptor + DESCRIPTOR_EMPTY_CASES),
	};

	if (swift_catalog_is_foreign(heap, type->descriptor) || cases.payloads > cases.fields.count)
		return FORM_UNKNOWN;
	type->cases = cases.fields;
	type->optional = !strcmp(swift_catalog_name(heap, type->descriptor), "Swift.Optional");
	if (!cases.payloads)
		return lay_out_plain(type, cases);
	type->has_values = true;
	type->tag = rc_calloc(1, sizeof(*type->tag));
	type->tag->payloads = cases.payloads;
	for (uint32_t i = 0; i < cases.payloads; i++) {
		struct swift_member payload = swift_field(heap, cases.fields, i, scope);

		if (payload.layout->form <= FORM_UNKNOWN)
			return FORM_UNKNOWN;
		if (type->optional)
			payload.name = 0;
		type->tag->payload_size = rc_greater(type->tag->payload_size, payload.layout->size);
		type->alignment = rc_greater(type->alignment, payload.layout->alignment);
		if (cases.payloads == 1)
			return lay_out_one(type, payload, cases.empty);
		swift_add_member(type, payload);
	}
	return lay_out_many(heap, type, cases);
}

static uint64_t load(const uint8_t *bytes, unsigned size)
{
	uint64_t number = 0;

	if (size == SWIFT_WORD)
		return rc_load_word(bytes);
	memcpy(&number, bytes, size);
	return number;
}

static uint64_t pick_bits(const uint8_t *value, const uint32_t *bits, unsigned count)
{
	uint64_t number = 0;

	for (unsigned i = 0; i < count; i++)
		number |= (uint64_t)(value[bits[i] / 8] >> bits[i] % 8 & 1) << i;
	return number;
}

static uint64_t gather(const struct swift_tag *tag, const uint8_t *value, unsigned bits)
{
	return load(value + tag->payload_size, tag->extra_bytes) << bits |
	       pick_bits(value, tag->bits, bits);
}

/* An enum's invalid patterns count down from a tag of all ones. */
static uint64_t read_pattern(const struct swift_invalid *invalid, const uint8_t *value)
{
	if (invalid->marked &&
	    !(rc_load_word(value + invalid->offset + SWIFT_WORD) & ~SWIFT_POINTER_MASK))
		return UINT64_MAX;
	if (!invalid->tagged)
		return load(value + invalid->offset, invalid->width);

	const struct swift_tag *tag = invalid->tagged->tag;
	unsigned bits = tag->used_count + tag->spare_count;
	uint64_t all = (1ULL << rc_lesser(bits + 8 * tag->extra_bytes, SWIFT_MAX_TAG_BITS)) - 1;
	uint64_t pattern = gather(tag, value + invalid->offset, bits) & all;

	/*
	 * With over 32 spare bits only the lowest are set, and they need not include the tag's. Any
	 * one of them marks the pattern as invalid.
	 */
	if (bits == SWIFT_MAX_TAG_BITS && pattern >> tag->used_count) {
		uint64_t low = all >> tag->used_count;

		return low - (pattern >> tag->used_count);
	}
	return all - pattern;
}

uint64_t swift_enum_case(const struct swift_layout *type, const uint8_t *value)
{
	if (type->form == FORM_PLAIN)
		return load(value, type->size);

	const struct swift_tag *tag = type->tag;
	const struct swift_invalid *borrowed = &tag->borrowed;
	uint64_t number = gather(tag, value, tag->used_count);

	if (number >= tag->payloads)
		return (uint64_t)tag->payloads + borrowed->count +
		       ((number - tag->payloads) << tag->case_bit_count |
			pick_bits(value, tag->case_bits, tag->case_bit_count));
	if (!borrowed->count || !type->number)
		return number;
	if (!borrowed->width && !borrowed->tagged)
		return SWIFT_CASE_UNKNOWN;
	number = read_pattern(borrowed, value) - borrowed->first;
	return number < borrowed->count ? 1 + number : 0;
}

void swift_toggle_tag(const struct swift_layout *type, uint8_t *value, uint32_t tag)
{
	for (unsigned i = 0; i < type->tag->used_count; i++)
		value[type->tag->bits[i] / 8] ^= (tag >> i & 1) << type->tag->bits[i] % 8;
}
