/* musl's malloc, from 1.2.1. Pages of records describe groups of up to 32 equal slots. */
#include "base/order.h"
#include "heap/allocator/reader.h"

#define UNIT 16ULL
#define PAGE 4096ULL

/* A page of records starts with a secret, the next page and the number of records. */
#define AREA_COUNT 16
#define AREA_RECORDS 24
#define RECORD_BYTES 40
#define RECORDS ((PAGE - AREA_RECORDS) / RECORD_BYTES)

#define RECORD_GROUP 16
#define RECORD_FREE_MASKS 24
#define RECORD_BITS 32
#define LAST_SLOT(bits) ((bits)&31)
#define CLASS(bits) ((bits) >> 6 & 63)
#define MAPPED_PAGES(bits) ((bits) >> 12)

/* The four bytes before a slot or a block. The top bits of one say how many bytes are spare. */
#define HEADER 4
#define SPARE_BITS 3
#define OFFSET 2
#define SPARE_IS_AT_END 5
#define HOLDS_GROUP 6
#define HAS_OFFSET 7

struct group {
	uint64_t address; /* it starts with a pointer to its record */
	uint64_t record;
};

/* In units. The classes above these are for a group with one block. */
static const uint16_t class_sizes[64] = {
	1,   2,	  3,   4,    5,	   6,	 7,    8,    9,	   10,	 12,   15,   18,   20,	 25,   31,
	36,  42,  50,  63,   72,   84,	 102,  127,  146,  170,	 204,  255,  292,  340,	 409,  511,
	584, 682, 818, 1023, 1169, 1364, 1637, 2047, 2340, 2730, 3276, 4095, 4680, 5460, 6552, 8191,
};

static unsigned spare_bits(struct rc_space *space, uint64_t address)
{
	return rc_space_number(space, address - SPARE_BITS, 1) >> 5;
}

static void read_slot(struct rc_allocator_reader *reader, struct rc_span slot, bool held)
{
	struct rc_space *space = reader->space;
	uint64_t address = slot.start;

	if (spare_bits(space, address) == HAS_OFFSET)
		address += rc_space_number(space, address - OFFSET, 2) * UNIT;

	uint64_t spare = spare_bits(space, address);

	if (spare == HOLDS_GROUP)
		return;
	if (spare == SPARE_IS_AT_END)
		spare = rc_space_number(space, slot.end - 4, 4);
	/* A thread may take a fresh slot and forget its group before it writes the header. */
	held |= reader->held_count && !rc_space_number(space, address - SPARE_BITS, 1);
	/* A block of no bytes still has an address that the program can hold. */
	if (!held && spare_bits(space, address) < HOLDS_GROUP && address + spare <= slot.end)
		rc_reader_add_block(reader, address, (slot.end - spare - address) ?: 1, false);
	else
		rc_reader_add_block(reader, slot.start, slot.end - slot.start, true);
}

static void read_group(struct rc_allocator_reader *reader, struct group group)
{
	struct rc_space *space = reader->space;
	uint64_t bits = rc_space_word(space, group.record + RECORD_BITS);
	uint64_t masks = rc_space_word(space, group.record + RECORD_FREE_MASKS);
	uint64_t mapped = MAPPED_PAGES(bits) * PAGE;
	uint64_t stride =
		mapped && !LAST_SLOT(bits) ? mapped - UNIT : class_sizes[CLASS(bits)] * UNIT;
	uint64_t size = UNIT + stride * (LAST_SLOT(bits) + 1);
	bool held = rc_reader_is_held(reader, group.record, RECORD_BYTES);

	if (!stride ||
	    (mapped && (size > mapped || !rc_reader_is_mapped(reader, group.address, mapped)))) {
		if (!held)
			rc_reader_note_damage(reader, group.record);
		return;
	}
	rc_reader_add_region(reader, group.address, group.address + (mapped ?: size));
	for (uint64_t i = 0; i <= LAST_SLOT(bits); i++) {
		uint64_t start = group.address + UNIT + i * stride;

		if (!((masks | masks >> 32) >> i & 1))
			read_slot(reader, (struct rc_span){ start, start + stride - HEADER }, held);
	}
}

static void read_musl(struct rc_allocator_reader *reader)
{
	struct rc_space *space = reader->space;
	RC_AUTO_FREE struct group *groups = NULL;
	size_t count = 0;

	for (uint64_t page = 0; (page = rc_reader_next_page(reader, page, PAGE)) != RC_NO_PAGE;
	     page++) {
		size_t before = count;

		if (rc_space_word(space, page + AREA_COUNT) != RECORDS)
			continue;
		for (uint64_t i = 0; i < RECORDS; i++) {
			uint64_t record = page + AREA_RECORDS + i * RECORD_BYTES;
			uint64_t address = rc_space_word(space, record + RECORD_GROUP);

			if (address % UNIT == 0 && rc_space_word(space, address) == record)
				RC_PUSH(groups, count, (struct group){ address, record });
		}
		if (count > before)
			rc_reader_add_region(reader, page, page + PAGE);
	}
	if (!groups)
		return;
	rc_reader_find_busy_threads(reader);
	qsort(groups, count, sizeof(*groups), rc_compare_addresses);
	for (size_t i = 0; i < count; i++)
		read_group(reader, groups[i]);
}

/* It keeps the size that was asked for. */
static uint64_t slack(const struct rc_space *space RC_UNUSED, struct rc_allocation block RC_UNUSED)
{
	return 1;
}

const struct rc_allocator_ops rc_musl_allocator = {
	.name = "musl",
	.read = read_musl,
	.slack = slack,
};
