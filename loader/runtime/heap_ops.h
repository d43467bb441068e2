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
	enum rc_code_owner (*owner_of)(const struct rc_program *program, uint64_t code);
};

enum rc_heap_match {
	RC_MATCH_NONE,
	RC_MATCH_POSSIBLE, /* other data could look like this */
	RC_MATCH_LIKELY,
};

#define RC_OBJECT_ALIGNMENT 16

/* What the allocator knows of a block. All zero if the allocator is unknown. */
struct rc_block {
	uint64_t size;	/* usable bytes */
	uint64_t slack; /* the size exceeds what was asked for by less than this */
};

struct rc_heap_ops {
	/* It declares the program's types to the graph. */
	void *(*open)(const struct rc_heap_context *context);
	/* It adds its warnings to the graph. */
	void (*close)(void *reader);

	/*
	 * Whether a live object starts at node->address, which is a multiple of 16 and holds the
	 * two words of `header`. If so, fills in the node's type,
	 * size, count and flags. It moves the address on if the block starts with a prefix, and
	 * `describe` is then given no useful block.
	 */
	enum rc_heap_match (*identify)(void *reader, const uint8_t *header, struct rc_block block,
				       struct rc_node *node);
	/*
	 * Adds a node's edges and values. A strong edge that is guessed is only a proposal: it
	 * stays if it explains a count that nothing else does.
	 */
	void (*describe)(void *reader, uint32_t node, struct rc_block block);
	/* How many counted references to the object are neither strong nor weak. May be null. */
	uint32_t (*unowned_count)(void *reader, uint64_t address);
	/* May be null. If a variable is a type's static member, its name without the prefix that
	 * says so. */
	const char *(*static_name)(const char *name);
	/* Whether a guessed field that the counts contradict stays, as an unowned edge. */
	bool keeps_unconfirmed_fields;
};
