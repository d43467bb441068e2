/* A reference-counting runtime, as one table. Commands and engines never ask which they have. */
#pragma once

#include "hook_sums.h"
#include "point.h"
#include "runtime/naming_state.h"
#include "target/arch.h"
#include "target/binary.h"
#include "target/memory.h"
#include "target/symbols.h"
#include "unwind.h"

#define RC_MAX_RUNTIMES 12

struct rc_entry {
	const char *symbol; /* or a name like one */
	struct rc_point point;
	bool helper; /* see struct rc_entry_point */
};

/* A function that is no entry point, but whose samples count; with RC_ELSEWHERE, they do not. */
struct rc_related {
	const char *symbol;
	enum rc_activity activity;
	enum rc_subject subject;
};

#define RC_MAX_INNER_POINTS 48

/* An event inside a function, such as an inlined retain. An entry may have several. */
struct rc_inner_point {
	size_t entry;
	struct rc_function function; /* that it lies in */
	uint64_t start;		     /* where the inline engine's jump goes */
	uint64_t probed;	     /* the uprobe's: at `start`, or reached only from it */
	uint8_t holder;		     /* the register that, plus `offset`, is the subject */
	uint8_t offset;
	struct rc_swap_result swap; /* for RC_IF_SWAPPED */
	struct rc_rule rule;
};

/* Where a module has its copy of the runtime. */
struct rc_located {
	struct rc_function *functions; /* one for each entry */
	/* Without symbols, a function that was not found may still be there. */
	bool guessed;
	bool unknown_release; /* of the runtime, so a missed function is likely */
	uint64_t detail_type; /* the address of the type that has the layout's detail_tag, or 0 */
	struct rc_inner_point inner[RC_MAX_INNER_POINTS];
	size_t inner_count;
	const char *gap; /* events that this copy is known to miss, though others do not; or null */
	const char *refusal; /* why it must be left alone, to follow its path; or null */
};

enum rc_naming {
	RC_NAMED,
	RC_PARTLY_NAMED,
	RC_UNNAMED,
};

struct rc_type_name {
	char *name;
	char *module;
};

/* What a program is to `-- COMMAND`, which counts the user's programs and not their tools. */
enum rc_role {
	RC_ROLE_PROGRAM,    /* counted, unless a build tool started it */
	RC_ROLE_PRODUCT,    /* counted even then */
	RC_ROLE_BUILD_TOOL, /* left out, with what it starts */
	RC_ROLE_LAUNCHER,   /* left out */
};

/* Whose code a symbol is, as far as its name tells. */
enum rc_author {
	RC_ANYONE,
	RC_USER,
	RC_LIBRARY,
};

struct rc_type_source;

typedef void rc_declared_visitor(void *context, const char *name, const char *module);
/* Generic parameters are written $0, $1 and so on. The superclass may be empty. */
typedef void rc_definition_visitor(void *context, const char *name, const char *superclass);

struct rc_runtime_ops {
	const char *name;  /* tables for the parts or the variants of one runtime share it */
	const char *title; /* for messages */
	const struct rc_entry *entries; /* the plain retain and release come first */
	size_t entry_count;
	const struct rc_related *related;
	size_t related_count;
	/* Helpers that these functions call do other work too, so only the retain's are sampled. */
	bool shares_helpers;
	struct rc_layout layout;

	/* Whether the module holds the runtime itself, rather than uses it. */
	bool (*detect)(const struct rc_module *module);
	void (*locate)(struct rc_module *module, struct rc_located *located);
	/* Allocates the strings, unless it returns RC_UNNAMED. */
	enum rc_naming (*name_type)(const struct rc_memory *memory, const struct rc_type_key *key,
				    struct rc_naming_state *state, struct rc_type_name *name);
	/*
	 * May be null. Looks in one more module for the runtime's private tables, which the other
	 * functions get in rc_program.anchors. The tables change, so such a runtime's names are
	 * read from live memory.
	 */
	void (*find_anchors)(const struct rc_module *module, struct rc_anchors *anchors);
	enum rc_role (*role)(const char *executable_name);

	void (*type_source)(const struct rc_program *program, const struct rc_memory *memory,
			    const struct rc_type_key *key, struct rc_type_source *source);
	/* Globs for the paths of its own libraries, up to a null. */
	const char *const *libraries;
	/* If a type's key is an address in the file that defines it: what that file links to. */
	const char *needed_by_types;
	/* The rest may be null. A module's classes; a generic one's name ends in "<>". */
	void (*list_types)(const struct rc_module *module, const struct rc_memory *memory,
			   rc_declared_visitor *visit, void *context);
	/* All of a module's named types, classes or not. */
	void (*list_definitions)(const struct rc_module *module, const struct rc_memory *memory,
				 rc_definition_visitor *visit, void *context);
	/* Where classes can be made at run time: the `type` of the superclass's key, or 0. */
	uint64_t (*superclass)(const struct rc_program *program, const struct rc_memory *memory,
			       const struct rc_type_key *key);
	/* See rc_display_name and rc_classify. Null and 0 for what is not the runtime's. */
	char *(*demangle)(const char *symbol, enum rc_author *author);
	unsigned (*classify)(const char *symbol);
	char *(*module_of)(const char *symbol);
	/* For each cause of CPU time, globs for its functions' symbols, up to a null; or null. */
	const char *const *const *causes;
	/* A library whose hidden functions all count as glue once it is stripped. */
	const char *glue_library;
	/* And one in which any of them may then be the executor of async functions. */
	const char *executor_library;
	/* Names the functions that it can in a file, with rc_binary_add_symbols. */
	void (*recover_symbols)(struct rc_binary *binary);
	const struct rc_heap_ops *heap; /* null if heap graphs do not support it */

	/* A table with hooks has them for entries, and needs only `detect` and `locate`. */
	enum rc_hook_set hooks;
	bool required;			       /* without it, the answer lacks something */
	const struct rc_runtime_ops *typed_by; /* which names the types that its hooks see */
	void (*describe_buffer)(const struct rc_memory *memory, const struct rc_type_key *key,
				const char *name, struct rc_buffer_layout *layout);
	/* The type of the plain blocks that a function allocates, or null. The caller frees it. */
	char *(*block_type)(const char *symbol);
};

/* table.c */
extern const struct rc_runtime_ops *const rc_runtimes[];
extern const size_t rc_runtime_count;
extern const size_t rc_runtime_table_count; /* with the tables of hooks, which come last */
