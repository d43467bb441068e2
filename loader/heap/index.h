/* From an address to the last node whose span starts at or below it, in constant time. */
#pragma once

#include "model/graph.h"
#include "target/space.h"

/* Addresses have 48 bits: 16 choose a zone, 14 a piece of it, 9 a cell, and 6 a word. */
#define RC_ADDRESS_BITS 48
#define RC_ZONE_BITS 32
#define RC_PIECE_BITS 18
#define RC_CELL_BITS 9
#define RC_PIECES (1U << (RC_ZONE_BITS - RC_PIECE_BITS))
#define RC_CELLS (1U << (RC_PIECE_BITS - RC_CELL_BITS))

struct rc_index_cell {
	uint64_t starts; /* a bit for each word at which a node starts */
	uint32_t below;	 /* how many nodes start below the cell */
} __attribute__((packed));

struct rc_index_piece {
	uint32_t below;
	uint32_t cells : 31; /* which RC_CELLS of the index's cells, from 1; 0 if no node starts */
	bool wanted : 1;     /* see rc_address_index_want() */
};

struct rc_address_index {
	struct rc_index_piece **zones; /* null where no node lies */
	struct rc_index_cell *cells;
	struct rc_span range; /* of all nodes */
};

typedef struct rc_span rc_span_of_node(const void *context, uint32_t node);

/* The spans of the nodes start at ascending multiples of 8, which have 48 bits. */
void rc_address_index_build(struct rc_address_index *index, const struct rc_graph *graph,
			    rc_span_of_node *span_of, const void *context);
void rc_address_index_destroy(struct rc_address_index *index);
/* Marks the pieces of a node's span, so that a scan can pass over pointers to all others. */
void rc_address_index_want(struct rc_address_index *index, struct rc_span span);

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

/* RC_NONE if there is none. `starts` gets whether it starts in the address's word. */
static inline uint32_t rc_node_below(const struct rc_address_index *index,
				     const struct rc_index_piece *piece, uint64_t address,
				     bool *starts)
{
	*starts = false;
	if (!piece->cells)
		return piece->below - 1;

	const struct rc_index_cell *cell = &index->cells[(size_t)(piece->cells - 1) * RC_CELLS +
							 (address >> RC_CELL_BITS) % RC_CELLS];
	uint64_t up_to = cell->starts << (63 - address / 8 % 64);

	*starts = up_to >> 63;
	return cell->below + rc_count_bits(up_to) - 1;
}

/* Sets of nodes, with a bit for each. */
#define RC_SET_WORDS(count) ((size_t)(count) / 64 + 1)

static inline bool rc_set_has(const uint64_t *set, uint32_t node)
{
	return set[node / 64] >> node % 64 & 1;
}

static inline void rc_set_add(uint64_t *set, uint32_t node)
{
	set[node / 64] |= 1ULL << node % 64;
}
