/* What a heap graph needs to know of a runtime. The snapshot and the finder know none. */
#pragma once

#include "model/graph.h"
#include "model/stacks.h"
#include "runtime/provenance.h"
#include "target/space.h"

#define RC_OBJECT_ALIGNMENT 16

/* What the allocator knows of a block. All zero if the allocator is unknown. */
struct rc_block {
	uint64_t size;	/* usable bytes */
	uint64_t slack; /* the size exceeds what was asked for by less than this */
};

/* What the words of a node mean, where no edge of its runtime accounts for them. */
enum rc_words {
	RC_WORDS_MAY_OWN,   /* as in a plain block: each is a guess, which the counts check */
	RC_WORDS_MAY_POINT, /* as in an object: they hold blocks, and keep objects from being lost
			     */
	RC_WORDS_ARE_DATA,  /* they are not read */
};

/* What a runtime knows of a block that no `identify` took. */
struct rc_block_claim {
	uint32_t type; /* from `block_type`, or an object's type; RC_NONE keeps the size class */
	enum rc_words words;
	/* The runtime adds an edge from each owner, so no other pointer to the block holds it. */
	bool owned;
};

#define RC_MAX_FRAMES_AT 128

struct rc_edge_batch;

/* What a runtime's reader works on. It outlives the reader. */
struct rc_heap_context {
	struct rc_space *space;
	struct rc_graph *graph;
	struct rc_program program;
	enum rc_code_owner (*owner_of)(const struct rc_program *program, uint64_t code);
	/* See stack/native.h. */
	size_t (*unwind)(const struct rc_program *program, struct rc_space *space,
			 const struct rc_thread_state *thread, uint64_t *frames, size_t limit);
	size_t (*frames_at)(const struct rc_program *program, struct rc_pool *texts,
			    uint64_t address, struct rc_frame *frames);

	/* The type of the blocks of that name. It costs a hash look-up. */
	uint32_t (*block_type)(const struct rc_heap_context *context, const char *name);
	/* For `split` alone, in ascending order of addresses. */
	void (*add_block)(const struct rc_heap_context *context, uint64_t address,
			  struct rc_block block);

	/* The rest are for `describe` and `finish`. */

	/* The object that starts at the address, or RC_NONE. Never a plain block. */
	uint32_t (*node_at)(const struct rc_heap_context *context, uint64_t address);
	/* Does that for a batch's addresses, and drops the edges that lead to no object. */
	void (*find_targets)(const struct rc_heap_context *context, struct rc_edge_batch *batch);
	/* The object or the block that has the address in it, or RC_NONE. */
	uint32_t (*node_around)(const struct rc_heap_context *context, uint64_t address);
	/*
	 * False, with nothing changed, unless the node is a block that is not yet claimed. The
	 * caller may then set its size, count and flags, and add edges from it. It stays traced
	 * until that flag is cleared.
	 */
	bool (*claim)(const struct rc_heap_context *context, uint32_t node,
		      struct rc_block_claim claim);
	void (*set_words)(const struct rc_heap_context *context, uint32_t node,
			  enum rc_words words);
	/* The words there hold nothing, wherever they are. They read as zeros after `finish`. */
	void (*ignore)(const struct rc_heap_context *context, struct rc_span span);
};

enum rc_heap_match {
	RC_MATCH_NONE,
	RC_MATCH_POSSIBLE, /* other data could look like this */
	RC_MATCH_LIKELY,
};

struct rc_heap_ops {
	/* May be null. A runtime with no rc_runtime_ops, which is read wherever this one is. */
	const struct rc_heap_ops *companion;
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
	 * May be null. If the block is a slab of the runtime's own allocator, calls `add_block` for
	 * each piece of it that is in use, and returns true. The slab itself is then no node.
	 */
	bool (*split)(void *reader, uint64_t address, struct rc_block block);
	/*
	 * Adds a node's edges and values. A strong edge that is guessed is only a proposal: it
	 * stays if it explains a count that nothing else does. Other nodes' edges may not be read.
	 */
	void (*describe)(void *reader, uint32_t node, struct rc_block block);
	/*
	 * These may be null. They do the same for the usual objects in known blocks, on many
	 * threads at once, and return false for any other. They change nothing but the node itself
	 * and its `words`, and read the space only within the copy. Edges are added by address.
	 */
	bool (*identify_quickly)(void *reader, struct rc_block block, struct rc_node *node);
	bool (*describe_quickly)(void *reader, uint32_t node, struct rc_edge_batch *batch);
	/* May be null. Called once all nodes are described, to add roots and claim blocks. */
	void (*finish)(void *reader);
	/* How many counted references to the object are neither strong nor weak. May be null. */
	uint32_t (*unowned_count)(void *reader, uint64_t address);
	/* May be null. If a variable is a type's static member, its name without the prefix that
	 * says so. */
	const char *(*static_name)(const char *name);
	/* May be null. Whether the variable is a handle of a task, which cannot resume it. */
	bool (*is_task_handle)(const struct rc_symbol *variable);
	/* May be null. If programs cannot retain such an object, the library that does. */
	const char *(*private_to)(void *reader, uint32_t node);
	/* If it has tasks: the objects that wrap a continuation, and where they have the task. */
	struct {
		const char *type;
		unsigned offset;
	} wrapper;
	/* Whether a guessed field that the counts contradict stays, as an unowned edge. */
	bool keeps_unconfirmed_fields;
	/* Whether the size of an instance of the user's class covers all that it uses. */
	bool knows_sizes;
};
