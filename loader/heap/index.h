/* From an address to the last node whose span starts at or below it, in constant time. */
#pragma once

#include "base/large.h"
#include "model/graph.h"
#include "target/space.h"

/* Addresses have 48 bits: 16 choose a zone, and 14 a piece of it. A piece has cells of 64 slots. */
#define RC_ADDRESS_BITS 48
#define RC_ZONE_BITS 32
#define RC_PIECE_BITS 18
#define RC_PIECES (1U << (RC_ZONE_BITS - RC_PIECE_BITS))

struct rc_index_cell {
	uint64_t starts; /* a bit for each slot at which a node starts */
	uint32_t below;	 /* how many nodes start below the cell */
} __attribute__((packed));

struct rc_index_piece {
	uint32_t below;
	uint32_t cells : 31; /* the number of its first cell, plus 1; 0 if no node starts in it */
	bool wanted : 1;     /* see rc_address_index_want() */
};

struct rc_address_index {
	struct rc_index_piece **zones; /* null where no node lies */
	struct rc_index_cell *cells;
	size_t cell_count;
	unsigned slot_bits;
	struct rc_span range; /* of all nodes */
	uint64_t piece_end;   /* of the last piece that has cells */
};

/* The nodes start at multiples of the alignment, which is 8 or 16, and 16 takes half the memory. */
void rc_address_index_init(struct rc_address_index *index, unsigned alignment);
/* For rc_address_index_add(). */
void rc_address_index_enter_piece(struct rc_address_index *index, struct rc_span span);
void rc_address_index_finish(struct rc_address_index *index);
void rc_address_index_destroy(struct rc_address_index *index);
/* Marks the pieces of a node's span, so that a scan can pass over pointers to all others. */
void rc_address_index_want(struct rc_address_index *index, struct rc_span span);

/* For each node in turn. Their starts ascend, and have 48 bits. */
static inline void rc_address_index_add(struct rc_address_index *index, struct rc_span span)
{
	if (span.start < span.end && span.end <= index->piece_end)
		index->range.end = rc_greater(index->range.end, span.end);
	else
		rc_address_index_enter_piece(index, span);

	uint64_t slots_after = (index->piece_end - 1 - span.start) >> index->slot_bits;

	index->cells[index->cell_count - 1 - slots_after / 64].starts |= 1ULL
									 << (63 - slots_after % 64);
}

/* The builtin is a call to a library, unless the build may assume a recent CPU. */
static inline uint32_t rc_count_bits(uint64_t word)
{
	word -= word >> 1 & 0x5555555555555555;
	word = (word & 0x3333333333333333) + (word >> 2 & 0x3333333333333333);
	return ((word + (word >> 4)) & 0x0f0f0f0f0f0f0f0f) * 0x0101010101010101 >> 56;
}

/* Null if no node is near the address. */
static inline const struct rc_index_piece *rc_piece_at(const struct rc_address_index *index,
						       uint64_t address)
{
	if (address - index->range.start >= index->range.end - index->range.start)
		return NULL;

	const struct rc_index_piece *zone = index->zones[address >> RC_ZONE_BITS];

	return zone ? &zone[(address >> RC_PIECE_BITS) % RC_PIECES] : NULL;
}

/* The piece has cells. */
static inline const struct rc_index_cell *rc_cell_at(const struct rc_address_index *index,
						     const struct rc_index_piece *piece,
						     uint64_t address)
{
	return &index->cells[piece->cells - 1 +
			     (address % (1U << RC_PIECE_BITS) >> index->slot_bits) / 64];
}

/* RC_NONE if there is none. `starts` gets whether it starts in the address's word. */
static inline uint32_t rc_node_below(const struct rc_address_index *index,
				     const struct rc_index_piece *piece, uint64_t address,
				     bool *starts)
{
	*starts = false;
	if (!piece->cells)
		return piece->below - 1;

	uint64_t slot = address % (1U << RC_PIECE_BITS) >> index->slot_bits;
	const struct rc_index_cell *cell = rc_cell_at(index, piece, address);
	uint64_t up_to = cell->starts << (63 - slot % 64);

	*starts = up_to >> 63 && address % (1U << index->slot_bits) < 8;
	return cell->below + rc_count_bits(up_to) - 1;
}
