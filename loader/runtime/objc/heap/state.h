/* What the files that read GNUstep's heap share. */
#pragma once

#include "runtime/heap_ops.h"
#include "runtime/objc/objc.h"
#include "target/words.h"

struct objc_ivar {
	rc_text_id name;
	uint32_t offset;
	uint32_t end;	    /* where the next one starts */
	uint8_t value_kind; /* 0 unless it is a number */
	bool refers;	    /* it is an object, or a struct or an array with some */
};

/* Classes of Base that keep objects or text behind a plain pointer. */
enum objc_storage {
	OBJC_PLAIN,
	OBJC_ARRAY,
	OBJC_DICTIONARY,
	OBJC_SET,
	OBJC_STRING,
	OBJC_CONSTANT_STRING,
	OBJC_POOL,
};

#define OBJC_STORAGE_IVARS 3

struct objc_class {
	uint32_t type;
	uint32_t size;
	int depth; /* how many superclasses it has */
	const struct objc_class *super;
	struct objc_ivar *ivars; /* its own */
	size_t ivar_count;
	enum objc_storage storage;
	uint32_t storage_offsets[OBJC_STORAGE_IVARS]; /* see the table in classes.c */
};

struct objc_heap {
	const struct rc_heap_context *context;
	struct rc_space *space;
	struct rc_graph *graph;
	struct rc_memory memory;
	struct rc_index by_address; /* of classes; 0 for what is none */
	struct objc_class **classes;
	size_t class_count;
	int64_t steps_left; /* so that no target can keep us busy for long */
};

/* Null unless a class is there. */
const struct objc_class *objc_class_at(struct objc_heap *heap, uint64_t address);
void objc_classes_destroy(struct objc_heap *heap);

/* Adds the edge, if `target` is an object. */
void objc_add_edge(const struct objc_heap *heap, struct rc_edge edge, uint64_t target);
/* Adds the edges, the text and the size of what a node keeps in its storage. */
void objc_describe_storage(struct objc_heap *heap, const struct objc_class *class, uint32_t node);
