/* What a heap graph needs to know of a runtime. The snapshot and the finder know none. */
#pragma once

#include "model/graph.h"
#include "runtime/provenance.h"
#include "target/space.h"

/* What a runtime's reader works on. It outlives the reader. */
struct rc_heap_context {
	struct rc_space *space;
	struct rc_graph *graph;
	struct rc_program program;
	/* The node that starts at the address, or RC_NONE. Only `describe` may ask. */
	uint32_t (*node_at)(const struct rc_heap_context *context, uint64_t address);
};

enum rc_heap_match {
	RC_MATCH_NONE,
	RC_MATCH_POSSIBLE, /* other data could look like this */
	RC_MATCH_LIKELY,
};

/* Of a block whose size the allocator has not told. */
#define RC_SIZE_UNKNOWN 0
/* Malloc adds less than this to what was asked for, unless it rounds up to pages. */
#define RC_BLOCK_SLACK 40

struct rc_heap_ops {
	/* It declares the program's types to the graph. */
	void *(*open)(const struct rc_heap_context *context);
	/* It adds its warnings to the graph. */
	void (*close)(void *reader);

	/*
	 * Whether a live object starts at node->address, which is a multiple of 16 and holds the
	 * two words of `header`, in a block of `allocated` bytes. If so, fills in the node's type,
	 * size, count and flags. It moves the address on if the block starts with a prefix, and
	 * `describe` is then given no useful size.
	 */
	enum rc_heap_match (*identify)(void *reader, const uint8_t *header, uint64_t allocated,
				       struct rc_node *node);
	/*
	 * Adds a node's edges and values. A strong edge that is guessed is only a proposal: it
	 * stays if it explains a count that nothing else does.
	 */
	void (*describe)(void *reader, uint32_t node, uint64_t allocated);
	/* How many counted references to the object are neither strong nor weak. May be null. */
	uint32_t (*unowned_count)(void *reader, uint64_t address);
	/* May be null. The rest of a variable's name if that says it is a type's; else null. */
	const char *(*static_name)(const char *name);
	/* A guessed field that the counts do not bear out is still an object: it stays, unowned. */
	bool keeps_unconfirmed_fields;
};
