/*
 * A parser of mangled type names, after docs/ABI/Mangling.rst in Swift's repository. The mangling
 * is postfix: each operator pops its operands from a stack and pushes its result.
 */
#pragma once

#include "runtime/swift/types.h"

#define MANGLED_MAX_LENGTH 4096
#define MANGLED_MAX_WORDS 26

enum node_kind {
	NODE_TYPE,
	NODE_IDENTIFIER,
	NODE_EMPTY_LIST,
	NODE_FIRST_MARK, /* follows the first element of a list */
	NODE_VARIADIC_MARK,
	NODE_ATTRIBUTE, /* of a function type, printed before its parameters */
	NODE_EFFECT,	/* the same, after them */
	NODE_REQUIREMENT,
	NODE_SIGNATURE,
	NODE_SHAPE,
};

struct node {
	enum node_kind kind;
	struct swift_type type;
	bool is_tuple;
	/* A nominal type has either a descriptor, or a name within a parent. */
	uint64_t descriptor;
	const char *name;
	const struct node *parent;
};

struct node_list {
	const struct node **items;
	size_t count;
};

struct parser {
	struct swift_reader *reader;
	struct swift_arguments bindings;
	uint64_t cursor;
	uint64_t limit;
	bool failed;
	struct node_list stack;
	struct node_list substitutions;
	const char *words[MANGLED_MAX_WORDS];
	size_t word_count;
	uint64_t *parameters; /* those met so far, as depth << 32 | index */
	size_t parameter_count;
};

/* mangled_lexer.c: characters, numbers, the stack, and the operators that take no operands. */

char mangled_peek(struct parser *parser);
char mangled_next(struct parser *parser);
bool mangled_accept(struct parser *parser, const char *any_of);
/* -1 if no digit follows. */
int mangled_natural(struct parser *parser);
int mangled_index(struct parser *parser);

struct node *mangled_push(struct parser *parser, enum node_kind kind, const char *text);
/* Null if the top of the stack is of another kind. */
const struct node *mangled_pop_if(struct parser *parser, enum node_kind kind);
/* Never null: if the top is of another kind, the parse fails. */
const struct node *mangled_pop(struct parser *parser, enum node_kind kind);
/* Lets later back-references name the top of the stack. */
void mangled_remember(struct parser *parser);

void mangled_identifier(struct parser *parser);
void mangled_back_reference(struct parser *parser);
void mangled_standard_type(struct parser *parser);
void mangled_builtin_type(struct parser *parser);
void mangled_symbolic_reference(struct parser *parser, char kind);

/* mangled_generics.c */

const char *mangled_parameter(struct parser *parser, int depth, int index);
const char *mangled_indexed_parameter(struct parser *parser);
const char *mangled_pop_protocol(struct parser *parser);
void mangled_bound_generic(struct parser *parser);
void mangled_skip_generic_arguments(struct parser *parser);
void mangled_dependent_type(struct parser *parser);
void mangled_requirement(struct parser *parser);
void mangled_signature(struct parser *parser, bool has_counts);
void mangled_constrained_existential(struct parser *parser);
void mangled_shaped_existential(struct parser *parser);

/* mangled.c */

/* Pops `element '_' element*`, or an empty list. */
struct swift_arguments mangled_pop_list(struct parser *parser,
					const char *(*pop_element)(struct parser *parser));
const char *mangled_pop_type(struct parser *parser);
