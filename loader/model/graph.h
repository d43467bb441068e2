/*
 * The objects of one process at one moment, as plain data in flat arrays, whatever the runtime.
 *
 * To fill one: rc_graph_init(), then add types, nodes, edges, roots and values in any order, then
 * rc_graph_finish(). Nothing is copied twice if edges come in the order of their source nodes.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/buffer.h"
#include "base/pool.h"
#include "model/tasks.h"
#include "model/warnings.h"

/* No node, type or edge. */
#define RC_NONE UINT32_MAX
/* Of nodes, and of edges. Whoever fills a graph refuses a bigger heap. */
#define RC_GRAPH_LIMIT (UINT32_MAX - 16)

/* A text of the graph: valid UTF-8, but it may hold control characters. 0 is the empty one. */
typedef uint32_t rc_text_id;

/* Recordings store the numbers of all these enums: add to their ends only. */
enum rc_object_kind {
	RC_OBJECT_INSTANCE,
	RC_OBJECT_ACTOR,
	RC_OBJECT_ARRAY,
	RC_OBJECT_DICTIONARY,
	RC_OBJECT_SET,
	RC_OBJECT_STRING,
	RC_OBJECT_CLOSURE,
	RC_OBJECT_BOX,
	RC_OBJECT_ERROR,
	RC_OBJECT_TASK,
	RC_OBJECT_OTHER,
	RC_OBJECT_BLOCK, /* allocated memory that is no runtime's object; its `runtime` is empty */
	RC_OBJECT_KINDS,
};

/* Types of the same name may repeat: an analysis counts them as one. */
struct rc_graph_type {
	rc_text_id runtime;
	rc_text_id name;
	rc_text_id module;
	rc_text_id function; /* a closure context's code, if the type has just one */
	rc_text_id file;     /* where it is declared */
	uint32_t line;
	uint32_t superclass;	/* an earlier type, or RC_NONE */
	uint32_t instance_size; /* 0 if it varies or is unknown */
	uint8_t kind;
};

enum rc_node_flag {
	/* Alive whatever its count says: immortal, being destroyed, in use, or with no readable
	 * count. */
	RC_NODE_PINNED = 1,
	/* A task that is running or about to; any other with a `detail` is suspended. */
	RC_NODE_RUNNING = 2,
	/*
	 * Alive only while a root or a live node points to it: it has no count, as a plain block
	 * has none, or its count has holders that were not found.
	 */
	RC_NODE_TRACED = 4,
	/* A traced task that waits to be resumed. If it is not alive, it is abandoned, not lost. */
	RC_NODE_WAITING = 8,
	/* Kept for good by a test framework. A cycle that only such nodes hold is a leak. */
	RC_NODE_FIXTURE = 16,
};

#define RC_LARGEST_NODE ((1ULL << 56) - 1)

/* Most of an analysis's time goes to reading these from memory, so they are kept to 32 bytes. */
struct rc_node {
	uint64_t address;
	uint64_t size : 56;
	uint64_t flags : 8;
	uint32_t type;
	uint32_t strong;     /* the real strong count; 0 if it has none */
	rc_text_id detail;   /* the function where a task resumes, or that a closure runs */
	uint32_t first_edge; /* the builder's own */
};

enum rc_edge_kind {
	RC_EDGE_FIELD,	 /* name: `timer`, or `state.timer` within a struct or an enum */
	RC_EDGE_INDEX,	 /* an array's element; key: its index; name: the rest of the way, if any */
	RC_EDGE_VALUE,	 /* a dictionary's value; key: from rc_graph_key(); name: as above */
	RC_EDGE_KEY,	 /* a dictionary's key itself; name: as above */
	RC_EDGE_MEMBER,	 /* a set's member; name: as above */
	RC_EDGE_CAPTURE, /* key: the capture's position; name: as above */
	RC_EDGE_FRAME,	 /* from a task's frames; name: the function, if known */
	RC_EDGE_UNKNOWN, /* found by scanning; key: the offset in the object */
	RC_EDGE_KINDS,
};

enum rc_strength {
	RC_EDGE_STRONG,
	RC_EDGE_WEAK,
	RC_EDGE_UNOWNED, /* and unmanaged */
	RC_STRENGTHS,
};

/* One reference: two references to one object are two edges. */
struct rc_edge {
	uint32_t from;
	uint32_t to;
	rc_text_id name;
	uint32_t key;
	uint8_t kind;
	uint8_t strength;
	bool guessed; /* a word that looks like a pointer, where the layout is unknown */
};

enum rc_root_kind {
	RC_ROOT_GLOBAL,
	RC_ROOT_STATIC,
	RC_ROOT_TASK,
	RC_ROOT_STACK,
	RC_ROOT_UNKNOWN,
	RC_ROOT_DISPATCH,     /* name: the queue, or what else keeps it */
	RC_ROOT_THREAD_LOCAL, /* name: the thread */
	RC_ROOT_MAPPING,      /* memory that the program mapped itself */
	RC_ROOT_RUNTIME,      /* name: the runtime or framework that keeps it */
	RC_ROOT_KINDS,
};

/*
 * Who points to a node from outside the graph. It makes a root of a traced node. For any other it
 * is only a label, so a stale word does no harm: that node is a root if it is pinned, or if its
 * strong count differs from its incoming strong edges.
 */
struct rc_root {
	uint32_t node;
	rc_text_id name; /* the variable, or the thread; may be empty */
	uint8_t kind;
};

enum rc_value_kind {
	RC_VALUE_BOOL = 1,
	RC_VALUE_INT8,
	RC_VALUE_INT16,
	RC_VALUE_INT32,
	RC_VALUE_INT64,
	RC_VALUE_UINT8,
	RC_VALUE_UINT16,
	RC_VALUE_UINT32,
	RC_VALUE_UINT64,
	RC_VALUE_FLOAT,
	RC_VALUE_DOUBLE,
	RC_VALUE_POINTER,
	RC_VALUE_TEXT, /* a string's first bytes, which need not be valid UTF-8 */
	RC_VALUE_KINDS,
};

/* What is kept of one string, and of one array of primitives. The builder cuts the rest. */
#define RC_PREVIEW_BYTES 64
#define RC_ARRAY_BYTES (1 << 20)

/* A primitive field, or the primitives in an array. */
struct rc_value {
	rc_text_id name; /* empty for the contents of an array's or a string's own storage */
	uint8_t kind;
	bool array;	  /* always, for text */
	uint64_t length;  /* if an array: elements in the target; bytes, for text */
	uint64_t stored;  /* if an array: how many of them `data` holds */
	const void *data; /* little-endian and packed, at any alignment */
};

#define RC_NIL "nil"

/* A case with nothing in it is an empty array of bools, named as `state.idle` or `next.nil`. */
static inline struct rc_value rc_case_value(rc_text_id name)
{
	return (struct rc_value){ name, RC_VALUE_BOOL, .array = true, .data = "" };
}

static inline bool rc_value_is_case(const struct rc_value *value)
{
	return value->name && value->kind == RC_VALUE_BOOL && value->array && !value->length;
}

/* How much of the target's data a graph takes. The builder drops the rest. */
enum rc_graph_contents {
	RC_CONTENTS_NONE,
	RC_CONTENTS_KEYS, /* of dictionaries, which name edges */
	RC_CONTENTS_ALL,
	RC_CONTENTS_FIELDS, /* all but keys and the members of sets; recorded as RC_CONTENTS_ALL */
};

/* Resident bytes. The last six add up to the first. All zero if they are not known. */
struct rc_memory_rows {
	uint64_t resident;
	uint64_t objects;
	uint64_t blocks; /* allocated or mapped by the program, and no runtime's object */
	uint64_t free;	 /* kept by the allocator, with its own bookkeeping */
	uint64_t stacks;
	uint64_t files;
	uint64_t other;
};

/* A frame, and through `caller` all that called it. A stack is a frame's index plus 1; 0 is none.
 */
struct rc_birth_frame {
	uint32_t caller; /* an earlier stack */
	rc_text_id function;
	rc_text_id file;
	uint32_t line;
	bool own; /* the user's code */
	/* The builder's own. */
	uint32_t own_frame; /* the stack that ends in the innermost such frame */
	uint32_t depth;
};

/* The stacks that allocated the nodes. See graph/births.h. */
struct rc_births {
	uint32_t *stacks; /* by node; null unless allocations were traced */
	uint32_t node_count;
	struct rc_birth_frame *frames;
	uint32_t frame_count;
};

/* How many strong edges lead to each node. */
struct rc_degrees {
	uint32_t *typed;
	uint32_t *guessed;
};

/* Copies of the fields that searches read in no order. See graph/outline.h. */
struct rc_outline {
	uint32_t *types;
	uint32_t *first_edges; /* with one more at the end */
	uint32_t *sources;
	uint32_t *targets;
	uint64_t *certain; /* the set of the edges that are strong and not guessed */
};

/* Its nodes run up to the next one's first. */
struct rc_graph_process {
	pid_t pid;
	rc_text_id name;
	uint32_t first_node;
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): each array stands by its count */
struct rc_graph {
	pid_t pid;
	rc_text_id process;   /* its name */
	int64_t time;	      /* of the snapshot, in seconds since 1970 */
	double pause;	      /* seconds; 0 for a core file */
	uint64_t resident;    /* bytes; 0 if unknown */
	rc_text_id allocator; /* such as `glibc`, or `unknown`; empty if it was not recorded */
	struct rc_memory_rows memory;
	enum rc_graph_contents contents;

	struct rc_graph_type *types;
	uint32_t type_count;
	struct rc_node *nodes;
	uint32_t node_count;
	struct rc_edge *edges; /* once finished, in the order of their sources */
	uint32_t edge_count;
	struct rc_root *roots;
	uint32_t root_count;
	/* Names of the types that the program declares, alive or not, without generic arguments. */
	rc_text_id *declared;
	uint32_t declared_count;
	/* All of its named types, classes or not, with $0, $1 and so on for generic parameters. */
	rc_text_id *definitions;
	uint32_t definition_count;
	struct rc_tasks tasks;
	struct rc_warnings warnings;
	struct rc_births births;
	struct rc_degrees degrees; /* null, unless whoever filled the graph had to count them */
	struct rc_outline outline; /* likewise null, unless the graph is in files */
	/* Once finished, the process above; more than one only after rc_graph_absorb(). */
	struct rc_graph_process *processes;
	uint32_t process_count;

	/* The builder's own. */
	struct rc_buffer texts;
	struct rc_buffer values;
	uint32_t *first_values; /* by node, as far as the last that has any */
	uint32_t first_value_count;
	struct rc_pool names;
	rc_text_id *name_ids; /* by the number in `names` */
	uint32_t last_valued;
	/* The nodes' `first_edge` is right for this many edges, which are in order, and nodes. */
	uint32_t indexed_edges;
	uint32_t indexed_nodes;
	bool overflowed;
};

void rc_graph_init(struct rc_graph *graph, enum rc_graph_contents contents);
/* Puts the edges so far in the order of their sources, as the finish does. */
void rc_graph_sort_edges(struct rc_graph *graph);
/* Spares a later sort its work on the edges so far, which the caller knows to be in order. */
void rc_graph_index_edges(struct rc_graph *graph);
/* The indexes ascend. */
void rc_graph_remove_edges(struct rc_graph *graph, const uint32_t *indexes, uint32_t count);
void rc_graph_finish(struct rc_graph *graph);
void rc_graph_destroy(struct rc_graph *graph);
/* Adds all of a finished graph, with as much of its data as this one takes. */
void rc_graph_absorb(struct rc_graph *graph, const struct rc_graph *other);
/* Takes the keys, and the members of sets, out of a finished graph's values. */
void rc_graph_drop_key_values(struct rc_graph *graph);

static inline bool rc_graph_takes_keys(const struct rc_graph *graph)
{
	return graph->contents == RC_CONTENTS_KEYS || graph->contents == RC_CONTENTS_ALL;
}

static inline bool rc_graph_takes_values(const struct rc_graph *graph)
{
	return graph->contents == RC_CONTENTS_FIELDS || graph->contents == RC_CONTENTS_ALL;
}

/* Stores a name, once however often it is given; that costs a hash look-up. Null is empty. */
rc_text_id rc_graph_intern(struct rc_graph *graph, const char *text);
/* Stores a text without looking for it first. */
rc_text_id rc_graph_store(struct rc_graph *graph, const char *text);
/* Stores a dictionary's key as it is shown, such as `"alice"` or `42`, if the graph takes keys. */
rc_text_id rc_graph_key(struct rc_graph *graph, const char *text);

#define rc_graph_warn(graph, ...) rc_warn(&(graph)->warnings, false, __VA_ARGS__)
#define rc_graph_warn_of_gap(graph, ...) rc_warn(&(graph)->warnings, true, __VA_ARGS__)

/* These return the index. The arrays may move, but their items may be changed until the finish. */
uint32_t rc_graph_add_type(struct rc_graph *graph, struct rc_graph_type type);
uint32_t rc_graph_add_node(struct rc_graph *graph, struct rc_node node);
void rc_graph_add_edge(struct rc_graph *graph, struct rc_edge edge);
void rc_graph_add_root(struct rc_graph *graph, struct rc_root root);
void rc_graph_declare(struct rc_graph *graph, const char *type_name);
void rc_graph_define(struct rc_graph *graph, const char *type_name);

/*
 * Copies the value. One node's values are added together, in the order of its fields. For an array
 * or a text, `stored` says how much of `data` may be read.
 */
void rc_graph_add_value(struct rc_graph *graph, uint32_t node, struct rc_value value);

static inline uint32_t rc_first_value(const struct rc_graph *graph, uint32_t node)
{
	return node < graph->first_value_count ? graph->first_values[node] : 0;
}

/* Reads the value at `*cursor`, which starts as rc_first_value(). False after the last. */
bool rc_graph_next_value(const struct rc_graph *graph, uint32_t *cursor, struct rc_value *value);
/* The bytes in one element. */
size_t rc_value_width(enum rc_value_kind kind);

/* Valid until the next text is stored. */
static inline const char *rc_graph_text(const struct rc_graph *graph, rc_text_id text)
{
	return graph->texts.bytes + text;
}

static inline const uint32_t *rc_type_number(const struct rc_graph *graph, uint32_t node)
{
	return graph->outline.types ? &graph->outline.types[node] : &graph->nodes[node].type;
}

static inline const struct rc_graph_type *rc_node_type(const struct rc_graph *graph, uint32_t node)
{
	return &graph->types[*rc_type_number(graph, node)];
}

static inline const char *rc_node_type_name(const struct rc_graph *graph, uint32_t node)
{
	return rc_graph_text(graph, rc_node_type(graph, node)->name);
}

static inline bool rc_is_block(const struct rc_graph *graph, uint32_t node)
{
	return rc_node_type(graph, node)->kind == RC_OBJECT_BLOCK;
}

/* In a finished graph, a node's edges run from its `first_edge` up to this. */
static inline uint32_t rc_edges_end(const struct rc_graph *graph, uint32_t node)
{
	if (graph->outline.first_edges)
		return graph->outline.first_edges[node + 1];
	return node + 1 < graph->node_count ? graph->nodes[node + 1].first_edge : graph->edge_count;
}
