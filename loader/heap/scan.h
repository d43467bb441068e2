/* The state of turning a copy of memory into a graph, which the steps share. */
#pragma once

#include "runtime/heap_ops.h"
#include "runtime/runtime.h"

#define RC_OBJECT_ALIGNMENT 16

struct rc_runtime_reader {
	const struct rc_heap_ops *ops;
	void *reader;
};

/* How a node was found. */
struct rc_node_origin {
	uint8_t runtime : 4; /* index in the survey's */
	bool in_block : 1;   /* at the start of a block that malloc says is in use */
	bool likely : 1;
	bool pointed_to : 1;
};

struct rc_heap_scan {
	struct rc_heap_context context; /* first, so that its callbacks can find the survey */
	struct rc_runtime_reader *runtimes;
	size_t runtime_count;
	uint64_t pointer_mask;
	uint32_t *in_registers; /* nodes in the registers of threads that were running */
	size_t in_registers_count;
	struct rc_node_origin *origins; /* one for each node */
	/* A bit for each place in the buffer that starts a node; the nodes before each word. */
	uint64_t *starts;
	uint32_t *ranks;
};

/* survey.c: fills and finishes the graph. `pid` is 0 for a core file. */
RC_MUST_CHECK struct rc_error *rc_heap_scan_space(struct rc_space *space, pid_t pid,
						  struct rc_binaries *binaries,
						  struct rc_graph *graph);

/* finder.c: adds the nodes, in the order of their addresses. */
RC_MUST_CHECK struct rc_error *rc_heap_find_objects(struct rc_heap_scan *scan);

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
/* Makes roots of what running threads point to, where it would be leaked. For a finished graph. */
void rc_heap_pin_objects_in_registers(struct rc_heap_scan *scan);

/* guesses.c: keeps only those guessed edges that the counts bear out. It needs the labels. */
void rc_heap_filter_guesses(struct rc_heap_scan *scan);
