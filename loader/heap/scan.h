/* The state of turning a copy of memory into a graph, which the steps share. */
#pragma once

#include "base/index.h"
#include "base/parallel.h"
#include "heap/allocator/allocator.h"
#include "heap/index.h"
#include "runtime/runtime.h"

struct rc_runtime_reader {
	const struct rc_heap_ops *ops;
	void *reader;
};

#define RC_MAX_EXTENT ((1ULL << 39) - 1)
#define RC_MAX_PREFIX ((1U << 16) - 8)

/* How a node was found. */
struct rc_node_origin {
	uint64_t extent : 39;	    /* the bytes of its block, or 0 if no block is known */
	uint64_t prefix_words : 13; /* how far into that block the node's address is */
	uint64_t runtime : 3;	    /* index in the scan's, if it is identified */
	uint64_t words : 2;	    /* enum rc_words */
	bool identified : 1;
	bool likely : 1; /* see RC_MATCH_LIKELY */
	bool pointed_to : 1;
	bool unclaimed : 1;
	bool owned : 1;
	bool mapping : 1;
};

/* Memory outside the heap that the program can read. */
struct rc_root_area {
	struct rc_span span;
	struct rc_module *module; /* if these are its variables */
	struct rc_root root;	  /* of anything else */
	bool idle;		  /* it is the stack of an idle thread */
};

struct rc_heap_scan {
	struct rc_heap_context context; /* first, so that its callbacks can find the scan */
	struct rc_runtime_reader *runtimes;
	size_t runtime_count;
	struct rc_allocations allocations;
	/* Every block is known and all memory is read. Otherwise nothing can be called lost. */
	bool exact;
	uint64_t pointer_mask;
	struct rc_span *stacks; /* of threads that run or have ended; ascending */
	size_t stack_count;
	struct rc_span
		*pools; /* the program's own mappings that are small, or have objects in them */
	size_t pool_count;
	struct rc_root_area *areas;
	size_t area_count;
	struct rc_span *ignored;
	size_t ignored_count;
	struct rc_index block_types; /* by name */
	struct rc_index size_types;  /* by size class */
	uint32_t *in_registers;	     /* nodes in the registers of threads that were running */
	size_t in_registers_count;
	bool main_has_returned;
	struct rc_node_origin *origins; /* one for each node */
	bool any_mapping;
	bool any_prefix;
	struct rc_address_index index;
	/* Sets of nodes. */
	uint64_t *objects;
	uint64_t *settled;   /* their holders are known, so other pointers to them mean nothing */
	uint64_t *explained; /* the settled ones that are not merely pinned */
	uint32_t *typed;     /* by node: the strong edges to it that are not guessed */
	struct rc_numbers doubtful_edges; /* the guessed and the unowned, ascending */
	struct rc_finder *finder;
};

/* scan.c: fills and finishes the graph. `pid` is 0 for a core file. */
RC_MUST_CHECK struct rc_error *rc_heap_scan_space(struct rc_space *space, pid_t pid,
						  struct rc_binaries *binaries,
						  struct rc_graph *graph);

/* stacks.c */
void rc_heap_find_stacks(struct rc_heap_scan *scan);
/* At most: a thread's own variables, with the room that glibc keeps beside them. */
uint64_t rc_heap_thread_local_bytes(const struct rc_space *space);
/* Those and its control block. Of a thread with no known thread pointer, it is empty. */
struct rc_span rc_heap_thread_locals(const struct rc_space *space, uint64_t pointer,
				     uint64_t bytes);
/* How much at the start of that span may rather be the first frames of the thread's stack. */
uint64_t rc_heap_doubtful_locals(void);
/* The top of an ended thread's stack: its control block, and none of its frames. */
struct rc_span rc_heap_ended_thread(struct rc_space *space, struct rc_span stack, uint64_t bytes);

/* finder.c: adds the nodes in the order of their addresses, indexes them, and adds up their memory.
 */
RC_MUST_CHECK struct rc_error *rc_heap_find_nodes(struct rc_heap_scan *scan);
void rc_heap_add_block(const struct rc_heap_context *context, uint64_t address,
		       struct rc_block block);

/* describe.c: adds the edges that the runtimes know of, and uses up the allocations. */
RC_MUST_CHECK struct rc_error *rc_heap_describe_objects(struct rc_heap_scan *scan);

/* blocks.c: see struct rc_heap_context. */
uint32_t rc_heap_block_type(const struct rc_heap_context *context, const char *name);
uint32_t rc_heap_size_class_type(struct rc_heap_scan *scan, uint64_t size);
uint32_t rc_heap_node_at(const struct rc_heap_context *context, uint64_t address);
void rc_heap_find_targets(const struct rc_heap_context *context, struct rc_edge_batch *batch);
uint32_t rc_heap_node_around(const struct rc_heap_context *context, uint64_t address);
bool rc_heap_claim(const struct rc_heap_context *context, uint32_t node,
		   struct rc_block_claim claim);
void rc_heap_set_words(const struct rc_heap_context *context, uint32_t node, enum rc_words words);
void rc_heap_ignore(const struct rc_heap_context *context, struct rc_span span);
void rc_heap_erase_ignored(struct rc_heap_scan *scan);

/* The memory of a node: all of its block, if that is known. */
static inline struct rc_span rc_heap_span_of(const struct rc_heap_scan *scan, uint32_t node)
{
	const struct rc_node *item = &scan->context.graph->nodes[node];
	struct rc_node_origin origin = scan->origins[node];
	uint64_t start = item->address - 8ULL * origin.prefix_words;

	return (struct rc_span){ start, start + (origin.extent ? origin.extent : item->size) };
}

/* pointers.c */

struct rc_pointer {
	uint64_t slot;
	uint32_t node;
	bool exact; /* it points to the node's address, and not just into its block */
};

typedef void rc_pointer_visitor(struct rc_heap_scan *scan, struct rc_pointer pointer,
				void *context);

/* The node that a word may point into, whatever tags it has; the node is RC_NONE if none. */
struct rc_pointer rc_heap_pointer_of(const struct rc_heap_scan *scan, uint64_t word);
/* Visits each word of the span that may point into a node. */
void rc_heap_visit_pointers(struct rc_heap_scan *scan, struct rc_span span,
			    rc_pointer_visitor *visit, void *context);
/* Adds guessed edges for the words of nodes that the runtimes' edges do not account for. */
RC_MUST_CHECK struct rc_error *rc_heap_scan_nodes(struct rc_heap_scan *scan);

/* roots.c: a segment of variables, with the rest of its last page, which the loader uses. */
struct rc_span rc_heap_variables(const struct rc_space *space, const struct rc_module *module,
				 size_t segment);
/* The label for a pointer in one of the module's variables. */
struct rc_root rc_heap_variable_at(struct rc_heap_scan *scan, const struct rc_module *module,
				   uint64_t slot);
/* Labels what variables, stacks and registers point to. */
void rc_heap_label_roots(struct rc_heap_scan *scan);

/* doubts.c: makes roots of what only looks leaked. Finish the graph first. */
void rc_heap_spare_doubtful_leaks(struct rc_heap_scan *scan);

/*
 * guesses.c: checks the guessed edges against the strong counts, and marks the objects whose counts
 * stay unexplained as traced. Label the roots first.
 */
void rc_heap_filter_guesses(struct rc_heap_scan *scan);

/* wakers.c: finds the tasks' continuations, and marks those that are abandoned. Finish first. */
void rc_heap_find_wakers(struct rc_heap_scan *scan);
