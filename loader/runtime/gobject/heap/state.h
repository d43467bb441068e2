/* What the files that read a heap of GObjects share. */
#pragma once

#include "runtime/heap_ops.h"
#include "target/words.h"

/* In the public struct GObject. The low bits of a pointer to its data, or a weak one, are flags. */
#define GOBJECT_DATA 16
#define GOBJECT_TAG_BITS 7ULL

enum gobject_family {
	GOBJECT_PLAIN,
	GOBJECT_GST_OBJECT,
	GOBJECT_GST_PAD,
	GOBJECT_PARAM_SPEC,
	GOBJECT_BOXED, /* a GstMiniObject, if an instance starts with the type */
};

struct gobject_type {
	uint64_t gtype;
	uint64_t header; /* an instance's first word: its class, or a mini object's GType; or 0 */
	uint32_t private_size; /* the bytes of its block that lie before an instance */
	uint32_t size;	       /* with those; 0 for a boxed type */
	uint32_t parent;       /* an earlier type, or RC_NONE */
	uint32_t in_graph;     /* RC_NONE until it is needed there */
	rc_text_id name;
	rc_text_id module;
	enum gobject_family family;
};

struct gobject_heap {
	const struct rc_heap_context *context;
	struct rc_space *space;
	struct rc_graph *graph;
	struct rc_memory memory;
	struct rc_anchors anchors;
	struct rc_program program; /* with those anchors */
	int64_t steps_left;	   /* so that no target can keep us busy for long */
	bool has_gstreamer;
	uint64_t nullify_pointer; /* the address of g_nullify_pointer */

	struct gobject_type *types;
	size_t type_count;
	struct rc_index type_by_header;
	uint32_t *types_by_size; /* those with a class, ascending */
	size_t sized_count;

	struct rc_index slabs;		/* of GSlice */
	struct rc_index handler_lists;	/* by their instances */
	struct rc_index handler_places; /* where GLib's set of all handlers has each */
	struct rc_index signal_tables;
};

static inline bool gobject_step(struct gobject_heap *heap)
{
	return heap->steps_left-- > 0;
}

static inline uint64_t gobject_word(const struct gobject_heap *heap, uint64_t address)
{
	return rc_space_word(heap->space, address);
}

static inline uint32_t gobject_u32(const struct gobject_heap *heap, uint64_t address)
{
	return rc_space_number(heap->space, address, 4);
}

static inline bool gobject_is_code(const struct gobject_heap *heap, uint64_t address)
{
	return rc_space_module_at(heap->space, address, PF_X);
}

/* types.c */
void gobject_read_types(struct gobject_heap *heap);
/* The type of the instance that starts with that word, or null. */
struct gobject_type *gobject_type_of(const struct gobject_heap *heap, uint64_t header);
uint32_t gobject_type_in_graph(struct gobject_heap *heap, struct gobject_type *type);

/* slices.c */
void gobject_read_slices(struct gobject_heap *heap, const struct rc_module *glib);
bool gobject_split_slab(void *reader, uint64_t address, struct rc_block block);

/* For those that were not split. */
void gobject_describe_whole_slabs(struct gobject_heap *heap);

/* objects.c: the type of the live object in the block, after its private data; or null. */
struct gobject_type *gobject_in_block(const struct gobject_heap *heap, uint64_t address,
				      struct rc_block block);

/* fields.c: for a finished graph. */
void gobject_name_fields(struct gobject_heap *heap);

/* links.c */
void gobject_describe_links(struct gobject_heap *heap, const struct gobject_type *type,
			    uint32_t node);
/* Adds the edge, if `target` is an object or in a block. */
void gobject_link(struct gobject_heap *heap, struct rc_edge edge, uint64_t target);
/* Names the block that starts there, if it has no name yet. */
bool gobject_claim(struct gobject_heap *heap, uint64_t address, const char *name,
		   enum rc_words words);

/* A scan takes any pointer for a possible owner, so it must not see those that own nothing. */
static inline void gobject_ignore(struct gobject_heap *heap, uint64_t slot, unsigned size)
{
	heap->context->ignore(heap->context, (struct rc_span){ slot, slot + size });
}

/* The spare room at the end of an array's block is not cleared, so it has stale pointers. */
void gobject_ignore_spare_room(struct gobject_heap *heap, uint64_t start, uint64_t used);

/* tables.c. A table has 4 bytes for each key, or value, until one needs more. */
struct gobject_cell {
	uint64_t slot;
	unsigned size;
};

struct gobject_table {
	uint32_t size;
	uint64_t hashes;
	struct gobject_cell keys; /* the first */
	struct gobject_cell values;
};

typedef void gobject_entry_visitor(struct gobject_heap *heap, struct gobject_cell key,
				   struct gobject_cell value, uint32_t node);

static inline uint64_t gobject_read_cell(const struct gobject_heap *heap, struct gobject_cell cell)
{
	return rc_space_number(heap->space, cell.slot, cell.size);
}

bool gobject_read_table(struct gobject_heap *heap, uint64_t address, struct gobject_table *table);
void gobject_visit_table(struct gobject_heap *heap, const struct gobject_table *table,
			 gobject_entry_visitor *visit, uint32_t node);
/* Does nothing unless the block is a table. */
void gobject_describe_table(struct gobject_heap *heap, uint32_t node);

/* signals.c */
void gobject_read_signal_tables(struct gobject_heap *heap, const struct rc_module *gobject);
void gobject_describe_handlers(struct gobject_heap *heap, uint32_t node);
/* Ignores the pointers to the object among a closure's guards and notifiers of invalidation. */
void gobject_ignore_watch(struct gobject_heap *heap, uint64_t closure, uint64_t object);
