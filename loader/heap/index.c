#include "heap/index.h"

#include "base/large.h"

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

/* Returns how many pieces have cells. */
static uint32_t make_zones(struct rc_address_index *index, const struct rc_graph *graph,
			   rc_span_of_node *span_of, const void *context)
{
	uint32_t count = 0;

	for (uint32_t node = 0; node < graph->node_count; node++) {
		struct rc_span span = clipped(span_of(context, node));

		if (!node)
			index->range.start = span.start;
		index->range.end = rc_greater(index->range.end, span.end);
		for (uint64_t zone = span.start >> RC_ZONE_BITS;
		     zone <= (span.end - 1) >> RC_ZONE_BITS; zone++)
			if (!index->zones[zone])
				index->zones[zone] = rc_calloc(RC_PIECES, sizeof(**index->zones));

		struct rc_index_piece *piece = piece_numbered(index, span.start >> RC_PIECE_BITS);

		if (!piece->cells)
			piece->cells = ++count;
	}
	return count;
}

static void count_starts(struct rc_address_index *index)
{
	uint32_t below = 0;

	for (uint64_t zone = index->range.start >> RC_ZONE_BITS;
	     zone << RC_ZONE_BITS < index->range.end; zone++) {
		for (uint32_t i = 0; index->zones[zone] && i < RC_PIECES; i++) {
			struct rc_index_piece *piece = &index->zones[zone][i];

			piece->below = below;
			for (size_t j = 0; piece->cells && j < RC_CELLS; j++) {
				struct rc_index_cell *cell =
					&index->cells[(size_t)(piece->cells - 1) * RC_CELLS + j];

				cell->below = below;
				below += rc_count_bits(cell->starts);
			}
		}
	}
}

void rc_address_index_build(struct rc_address_index *index, const struct rc_graph *graph,
			    rc_span_of_node *span_of, const void *context)
{
	rc_address_index_destroy(index);
	index->zones = rc_calloc(ZONES, sizeof(struct rc_index_piece *));
	index->cells =
		rc_calloc_large((size_t)make_zones(index, graph, span_of, context) * RC_CELLS,
				sizeof(*index->cells));
	for (uint32_t node = 0; node < graph->node_count; node++) {
		uint64_t start = span_of(context, node).start;
		size_t cells = piece_numbered(index, start >> RC_PIECE_BITS)->cells - 1;

		index->cells[cells * RC_CELLS + (start >> RC_CELL_BITS) % RC_CELLS].starts |=
			1ULL << start / 8 % 64;
	}
	count_starts(index);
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
