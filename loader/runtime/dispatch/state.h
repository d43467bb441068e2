/* Dispatch's objects and C blocks as nodes of a heap graph: what the files of this folder share. */
#pragma once

#include "runtime/dispatch/dispatch.h"
#include "runtime/dispatch/layout.h"
#include "runtime/heap_ops.h"
#include "target/words.h"

#define CONTINUATION_TYPE "Dispatch continuation"

enum dispatch_class {
	DISPATCH_NONE,
	DISPATCH_QUEUE,
	DISPATCH_SOURCE,
	DISPATCH_GROUP,
	DISPATCH_SEMAPHORE,
	DISPATCH_DATA,
	DISPATCH_CHANNEL,
	DISPATCH_OPERATION,
	DISPATCH_DISK,
	DISPATCH_BLOCK,
	DISPATCH_CLASSES,
};

struct dispatch_heap {
	const struct rc_heap_context *context;
	struct rc_space *space;
	struct rc_graph *graph;
	struct rc_span library; /* that has the vtables */
	uint64_t *static_queues;
	size_t static_queue_count;
	struct rc_index classes_by_vtable;
	struct rc_index block_classes;	  /* whether Swift's blocks runtime counts their blocks */
	struct rc_index lasting_sources;  /* by code and signal: the source, or RC_NONE if many */
	uint32_t types[DISPATCH_CLASSES]; /* RC_NONE until one is found */
	int64_t steps_left;		  /* corrupt lists may share their items */
};

static inline uint64_t dispatch_word(const struct dispatch_heap *heap, uint64_t address)
{
	return rc_space_word(heap->space, address);
}

static inline uint32_t dispatch_u32(const struct dispatch_heap *heap, uint64_t address)
{
	return rc_space_number(heap->space, address, 4);
}

/* The references that the program holds, as opposed to Dispatch itself. */
static inline uint32_t dispatch_external_count(const struct dispatch_heap *heap, uint64_t object)
{
	return dispatch_u32(heap, object + OBJECT_EXTERNAL_COUNT) + 1;
}

/* edges.c */

/* Adds the edge if an object starts at `target`. Returns that, or RC_NONE. */
uint32_t dispatch_add_edge(struct dispatch_heap *heap, struct rc_edge edge, uint64_t target);
uint32_t dispatch_add_field(struct dispatch_heap *heap, uint32_t from, const char *name,
			    uint64_t target);
/* For a pointer that the program gave to Dispatch, which may or may not own what it points to. */
void dispatch_guess_field(struct dispatch_heap *heap, uint32_t from, const char *name,
			  uint64_t target);
/* Makes the plain block around `address` a part of the object, whatever else points to it. */
void dispatch_own_block(struct dispatch_heap *heap, uint32_t from, const char *field,
			const char *type, uint64_t address);

/* queues.c */

uint32_t dispatch_queue_count(const struct dispatch_heap *heap, uint64_t queue, uint32_t count);
void dispatch_describe_queue(struct dispatch_heap *heap, uint32_t node);
void dispatch_describe_source(struct dispatch_heap *heap, uint32_t node);
void dispatch_describe_group(struct dispatch_heap *heap, uint32_t node);
void dispatch_root_static_queues(struct dispatch_heap *heap);
/* Makes it a root. */
void dispatch_keep(struct dispatch_heap *heap, uint32_t node, rc_text_id name);

/* lasting.c */

/* As opposed to an owner of it, which is seldom meant to live for as long as the source. */
bool dispatch_handler_captures_source(const struct dispatch_heap *heap, uint64_t source);
void dispatch_note_active_source(struct dispatch_heap *heap, uint32_t node, bool is_signal);
void dispatch_root_lasting_sources(struct dispatch_heap *heap);

/* continuations.c */

void dispatch_claim_spent_continuations(struct dispatch_heap *heap);

/* blocks.c */

bool dispatch_identify_block(struct dispatch_heap *heap, const uint8_t *header,
			     struct rc_block block, struct rc_node *node);
/* The block that a DispatchWorkItem's block wraps, or 0 for any other block. */
uint64_t dispatch_work_of_item(const struct dispatch_heap *heap, uint64_t block);
void dispatch_describe_block(struct dispatch_heap *heap, uint32_t node);
