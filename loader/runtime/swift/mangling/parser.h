/*
 * The parser's insides. The mangling is postfix: each operator pops its operands from a stack and
 * pushes its result, so nothing recurses. A failure jumps out, as all is in the reader's arena.
 */
#pragma once

#include <setjmp.h>

#include "base/alloc.h"
#include "runtime/swift/mangling/tree.h"

#define MANGLING_MAX_STACK 4096
#define MANGLING_MAX_WORDS 26

struct node_stack {
	size_t count;
	const struct swift_node *items[MANGLING_MAX_STACK];
};

struct word {
	const char *start;
	size_t length;
};

struct parser {
	struct swift_reader *reader;
	const char *start;
	const char *cursor;
	const char *end;  /* a zero byte is there */
	uint64_t address; /* of `start` in the target; 0 if the text is ours */
	bool symbol;	  /* and not a type: a dot begins its suffix */
	jmp_buf failure;
	struct node_stack stack;
	struct node_stack substitutions;
	struct word words[MANGLING_MAX_WORDS];
	size_t word_count;
	uint64_t parameters[SWIFT_MAX_MEMBERS]; /* those met so far, as depth << 32 | index */
	size_t parameter_count;
};

/* A row of the grammar. Where one's code begins another's, the longer comes first. */
struct rule {
	const char *code;
	/*
	 * Its children, in the order of the mangling, one letter each: see pop_operand(). After a
	 * colon comes what follows the code: # an index, + an index to count from 1, l a letter.
	 */
	const char *operands;
	enum swift_node_kind kind;
	char letter;
	bool remembered; /* later back-references can name it */
	const char *text;
	/* For what operands cannot describe. It returns what to push, or null. */
	const struct swift_node *(*parse)(struct parser *parser, const struct rule *rule);
};

/* Each ends with a row that has no code. */
extern const struct rule mangling_type_rules[];
extern const struct rule mangling_generic_rules[];
extern const struct rule mangling_name_rules[];
extern const struct rule mangling_entity_rules[];
extern const struct rule mangling_global_rules[];

static inline void mangling_require(struct parser *parser, bool condition)
{
	if (!condition)
		longjmp(parser->failure, 1);
}

/* parser.c: characters, numbers and nodes. */

char mangling_next(struct parser *parser);
/* Consumes and returns the next character if it is one of these, and otherwise gives 0. */
char mangling_accept(struct parser *parser, const char *any_of);
char mangling_expect(struct parser *parser, const char *any_of);
/* -1 if no digit follows. */
int mangling_natural(struct parser *parser);
int mangling_index(struct parser *parser);
/* A table is a list of entries, each a letter, a text and a bar. Null if the letter has none. */
const char *mangling_look_up(struct parser *parser, const char *table, char letter);

struct swift_node *mangling_node(struct parser *parser, enum swift_node_kind kind, const char *text,
				 const struct swift_node *const *children, size_t count)
	__attribute__((returns_nonnull));

#define MANGLING_LEAF(parser, kind, text) mangling_node(parser, kind, text, NULL, 0)
/* The children are evaluated in no set order, so at most one may pop. */
#define MANGLING_NODE(parser, kind, text, ...)                                                     \
	mangling_node(parser, kind, text, (const struct swift_node *[]){ __VA_ARGS__ },            \
		      sizeof((const void *[]){ __VA_ARGS__ }) / sizeof(void *))

void mangling_push(struct parser *parser, const struct swift_node *node, int times);
const struct swift_node *mangling_remember(struct parser *parser, const struct swift_node *node);

/* operands.c. A pop that finds something else fails the parse, but pop_if gives null. */

const struct swift_node *mangling_pop_if(struct parser *parser, enum swift_node_kind kind);
const struct swift_node *mangling_pop(struct parser *parser, enum swift_node_kind kind);
const struct swift_node *mangling_pop_type_if(struct parser *parser);
const struct swift_node *mangling_pop_type(struct parser *parser);
const struct swift_node *mangling_pop_name(struct parser *parser);
const struct swift_node *mangling_pop_context(struct parser *parser);
const struct swift_node *mangling_pop_protocol(struct parser *parser);
/* An associated type's name, as a MEMBER with no base. */
const struct swift_node *mangling_pop_member(struct parser *parser);
/* A LIST of all the types on top of the stack. */
const struct swift_node *mangling_pop_types(struct parser *parser);
/* A LIST from `element '_' element*`, or from an empty list. */
const struct swift_node *mangling_pop_list(struct parser *parser,
					   const struct swift_node *(*pop)(struct parser *parser));
/* Makes the node that a rule's operands describe. */
struct swift_node *mangling_apply(struct parser *parser, const struct rule *rule);

/* The rules' own helpers. */

struct swift_node *mangling_nominal(struct parser *parser, const struct swift_node *context,
				    const struct swift_node *name, char letter);
const struct swift_node *mangling_function_type(struct parser *parser, const struct rule *rule);
const struct swift_node *mangling_lowered_function(struct parser *parser, const struct rule *rule);
/* A LIST with a LIST of generic arguments for each level of nesting, the innermost first. */
const struct swift_node *mangling_pop_levels(struct parser *parser);
const struct swift_node *mangling_identifier(struct parser *parser);
/* Null if it is malformed. */
const char *mangling_punycode(struct swift_reader *reader, const char *text, size_t length);
