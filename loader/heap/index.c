#include "heap/index.h"

#include <string.h>

#include "base/alloc.h"

#define ZONES (1U << (RC_ADDRESS_BITS - RC_ZONE_BITS))

static struct rc_index_piece *piece_numbered(struct rc_address_index *index, uint64_t number)
{
	return &index->zones[number / RC_PIECES][number % RC_PIECES];
}

static struct rc_span clipped(struct rc_span span)
{
	uint64_t end = rc_lesser(span.end, span.start + (1ULL << 40));

	return (struct rc_span){ span.start, rc_lesser(rc_greater(end, span.start + 1),
						       1ULL << RC_ADDRESS_BITS) };
}

static size_t cells_in_a_piece(const struct rc_address_index *index)
{
	return (1U << (RC_PIECE_BITS - index->slot_bits)) / 64;
}

void rc_address_index_init(struct rc_address_index *index, unsigned alignment)
{
	*index = (struct rc_address_index){
		.zones = rc_calloc(ZONES, sizeof(struct rc_index_piece *)),
		.slot_bits = __builtin_ctz(alignment),
	};
}

static void give_cells(struct rc_address_index *index, struct rc_index_piece *piece)
{
	size_t cells = cells_in_a_piece(index);

	index->cells = rc_grow_large(index->cells, index->cell_count, cells, sizeof(*index->cells));
	memset(index->cells + index->cell_count, 0, cells * sizeof(*index->cells));
	piece->cells = index->cell_count + 1;
	index->cell_count += cells;
}

void rc_address_index_enter_piece(struct rc_address_index *index, struct rc_span span)
{
	span = clipped(span);
	if (!index->cell_count)
		index->range.start = span.start;
	index->range.end = rc_greater(index->range.end, span.end);
	for (uint64_t zone = span.start >> RC_ZONE_BITS; zone << RC_ZONE_BITS < span.end; zone++)
		if (!index->zones[zone])
			index->zones[zone] = rc_calloc(RC_PIECES, sizeof(**index->zones));

	struct rc_index_piece *piece = piece_numbered(index, span.start >> RC_PIECE_BITS);

	if (!piece->cells)
		give_cells(index, piece);
	index->piece_end = (span.start | ((1U << RC_PIECE_BITS) - 1)) + 1;
}

void rc_address_index_finish(struct rc_address_index *index)
{
	uint32_t below = 0;

	for (uint64_t zone = index->range.start >> RC_ZONE_BITS;
	     zone << RC_ZONE_BITS < index->range.end; zone++) {
		for (uint32_t i = 0; index->zones[zone] && i < RC_PIECES; i++) {
			struct rc_index_piece *piece = &index->zones[zone][i];

			piece->below = below;
			for (size_t j = 0; piece->cells && j < cells_in_a_piece(index); j++) {
				struct rc_index_cell *cell = &index->cells[piece->cells - 1 + j];

				cell->below = below;
				below += rc_count_bits(cell->starts);
			}
		}
	}
}

void rc_address_index_want(struct rc_address_index *index, struct rc_span span)
{
	span = clipped(span);
	for (uint64_t number = span.start >> RC_PIECE_BITS;
	     number <= (span.end - 1) >> RC_PIECE_BITS && index->zones[number / RC_PIECES];
	     number++)
		piece_numbered(index, number)->wanted = true;
}

void rc_address_index_destroy(struct rc_address_index *index)
{
	for (size_t i = 0; index->zones && i < ZONES; i++)
		free(index->zones[i]);
	free(index->zones);
	free(index->cells);
	*index = (struct rc_address_index){ 0 };
}
