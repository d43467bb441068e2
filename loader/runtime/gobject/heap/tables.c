/* GHashTable, whose layout is private and has changed. */
#include "runtime/gobject/heap/state.h"

/* From its mask, which follows a size of 8 bytes, or lately of 4. */
#define FLAGS 12
#define ARRAYS 16
#define BIG_KEYS 1
#define BIG_VALUES 2
/* From its arrays. */
#define HASHES 8
#define VALUES 16
#define HASH_FUNCTION 24

#define FEWEST_SLOTS 8
#define FIRST_REAL_HASH 2

bool gobject_read_table(struct gobject_heap *heap, uint64_t address, struct gobject_table *table)
{
	uint32_t size = gobject_u32(heap, address);
	uint64_t mask = address + (gobject_u32(heap, address + 4) ? 8 : 12);
	uint64_t arrays = rc_round_up(mask + ARRAYS, 8);

	if (size < FEWEST_SLOTS || size & (size - 1) || gobject_u32(heap, mask) != size - 1 ||
	    !gobject_is_code(heap, gobject_word(heap, arrays + HASH_FUNCTION)))
		return false;

	uint32_t flags = gobject_u32(heap, mask + FLAGS);

	*table = (struct gobject_table){
		.size = size,
		.hashes = gobject_word(heap, arrays + HASHES),
		.keys = { gobject_word(heap, arrays), flags & BIG_KEYS ? 8 : 4 },
		.values = { gobject_word(heap, arrays + VALUES), flags & BIG_VALUES ? 8 : 4 },
	};
	return true;
}

void gobject_visit_table(struct gobject_heap *heap, const struct gobject_table *table,
			 gobject_entry_visitor *visit, uint32_t node)
{
	struct gobject_cell key = table->keys;
	struct gobject_cell value = table->values;

	for (uint64_t i = 0; i < table->size && gobject_step(heap); i++) {
		if (gobject_u32(heap, table->hashes + 4 * i) >= FIRST_REAL_HASH)
			visit(heap, key, value, node);
		key.slot += key.size;
		value.slot += value.size;
	}
}

static void link_narrow_cell(struct gobject_heap *heap, uint32_t node, struct gobject_cell cell,
			     enum rc_edge_kind kind)
{
	if (cell.size == 4)
		gobject_link(heap, (struct rc_edge){ node, .kind = kind, .guessed = true },
			     gobject_read_cell(heap, cell));
}

static void link_narrow_cells(struct gobject_heap *heap, struct gobject_cell key,
			      struct gobject_cell value, uint32_t node)
{
	link_narrow_cell(heap, node, key, RC_EDGE_KEY);
	if (value.slot != key.slot)
		link_narrow_cell(heap, node, value, RC_EDGE_VALUE);
}

static void claim_array(struct gobject_heap *heap, struct gobject_cell first)
{
	gobject_claim(heap, first.slot, "entries of GHashTable",
		      first.size == 4 ? RC_WORDS_ARE_DATA : RC_WORDS_MAY_OWN);
}

void gobject_describe_table(struct gobject_heap *heap, uint32_t node)
{
	uint64_t address = heap->graph->nodes[node].address;
	struct gobject_table table;

	if (!gobject_read_table(heap, address, &table) ||
	    !gobject_claim(heap, address, "GHashTable", RC_WORDS_MAY_OWN))
		return;
	claim_array(heap, table.keys);
	claim_array(heap, table.values);
	claim_array(heap, (struct gobject_cell){ table.hashes, 4 });
	/* A program that is not position-independent has its heap so low that pointers fit. */
	if (heap->graph->nodes[0].address <= UINT32_MAX &&
	    !rc_words_get(&heap->signal_tables, address, &(uint64_t){ 0 }))
		gobject_visit_table(heap, &table, link_narrow_cells, node);
}
