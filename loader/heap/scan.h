/* The state of turning a copy of memory into a graph, which the steps share. */
#pragma once

#include "base/index.h"
#include "heap/allocator/allocator.h"
#include "runtime/runtime.h"

struct rc_runtime_reader {
	const struct rc_heap_ops *ops;
	void *reader;
};

/* How a node was found. */
struct rc_node_origin {
	uint8_t runtime : 4; /* index in the scan's */
	bool in_block : 1;   /* at the start of a block that its allocator says is in use */
	bool likely : 1;     /* see RC_MATCH_LIKELY */
	bool pointed_to : 1;
	bool unclaimed : 1;
	bool owned : 1;
	uint8_t words : 2;
};

struct rc_heap_scan {
	struct rc_heap_context context; /* first, so that its callbacks can find the scan */
	struct rc_runtime_reader *runtimes;
	size_t runtime_count;
	struct rc_allocations allocations;
	uint64_t pointer_mask;
	struct rc_index block_types; /* by name */
	struct rc_span *ignored;
	size_t ignored_count;
	uint32_t *in_registers; /* nodes in the registers of threads that were running */
	size_t in_registers_count;
	struct rc_node_origin *origins; /* one for each node */
	/* A bitmap of the aligned offsets in the buffer that start a node, and its rank index. */
	uint64_t *starts;
	uint32_t *ranks;
};

/* scan.c: fills and finishes the graph. `pid` is 0 for a core file. */
RC_MUST_CHECK struct rc_error *rc_heap_scan_space(struct rc_space *space, pid_t pid,
						  struct rc_binaries *binaries,
						  struct rc_graph *graph);

/* finder.c: adds the nodes, in the order of their addresses. */
RC_MUST_CHECK struct rc_error *rc_heap_find_objects(struct rc_heap_scan *scan);
struct rc_block rc_heap_block_of(const struct rc_heap_scan *scan, uint32_t node);

/* blocks.c: see struct rc_heap_context. */
uint32_t rc_heap_block_type(const struct rc_heap_context *context, const char *name);
bool rc_heap_claim(const struct rc_heap_context *context, uint32_t node,
		   struct rc_block_claim claim);
void rc_heap_set_words(const struct rc_heap_context *context, uint32_t node, enum rc_words words);
void rc_heap_ignore(const struct rc_heap_context *context, struct rc_span span);

/* index.c */
void rc_heap_index_nodes(struct rc_heap_scan *scan);
uint32_t rc_heap_node_at(const struct rc_heap_context *context, uint64_t address);

typedef void rc_pointer_visitor(struct rc_heap_scan *scan, uint64_t slot, uint32_t node,
				void *context);
/* Visits each word of the span that points to a node. */
void rc_heap_visit_pointers(struct rc_heap_scan *scan, struct rc_span span,
			    rc_pointer_visitor *visit, void *context);

/* roots.c: labels what variables, stacks and registers point to. */
void rc_heap_label_roots(struct rc_heap_scan *scan);
/* Makes roots of the leaked objects that running threads' registers point to. Finish the graph
 * first. */
void rc_heap_pin_objects_in_registers(struct rc_heap_scan *scan);

/* guesses.c: drops the guessed edges that the strong counts contradict. Label the roots first. */
void rc_heap_filter_guesses(struct rc_heap_scan *scan);
