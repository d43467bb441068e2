/* Taking the grammar's operands from the stack. */
#include <string.h>

#include "runtime/swift/mangling/parser.h"

#define MAX_OPERANDS 5
#define KIND(name) (1ULL << SWIFT_NODE_##name)
#define TYPES (2 * KIND(OTHER_TYPE) - 1)
#define GLOBALS (KIND(ENTITY) | KIND(STATIC) | KIND(PHRASE) | KIND(SPECIALIZATION))
#define NOMINALS (KIND(NOMINAL) | KIND(DESCRIPTOR) | KIND(BOUND_GENERIC))

static const struct swift_node *pop_among(struct parser *parser, uint64_t kinds)
{
	struct node_stack *stack = &parser->stack;

	if (!stack->count || !(kinds >> stack->items[stack->count - 1]->kind & 1))
		return NULL;
	return stack->items[--stack->count];
}

static const struct swift_node *pop_required(struct parser *parser, uint64_t kinds)
{
	const struct swift_node *node = pop_among(parser, kinds);

	mangling_require(parser, node);
	return node;
}

const struct swift_node *mangling_pop_if(struct parser *parser, enum swift_node_kind kind)
{
	return pop_among(parser, 1ULL << kind);
}

const struct swift_node *mangling_pop(struct parser *parser, enum swift_node_kind kind)
{
	return pop_required(parser, 1ULL << kind);
}

const struct swift_node *mangling_pop_type_if(struct parser *parser)
{
	return pop_among(parser, TYPES);
}

const struct swift_node *mangling_pop_type(struct parser *parser)
{
	return pop_required(parser, TYPES);
}

const struct swift_node *mangling_pop_name(struct parser *parser)
{
	return pop_required(parser, KIND(IDENTIFIER) | KIND(NAME) | KIND(LOCAL_NAME));
}

const struct swift_node *mangling_pop_context(struct parser *parser)
{
	return pop_required(parser, KIND(IDENTIFIER) | KIND(EXTENSION) | NOMINALS | GLOBALS);
}

struct swift_node *mangling_nominal(struct parser *parser, const struct swift_node *context,
				    const struct swift_node *name, char letter)
{
	struct swift_node *node = MANGLING_NODE(parser, SWIFT_NODE_NOMINAL, NULL, context, name);

	while (name->kind != SWIFT_NODE_IDENTIFIER)
		name = name->children[0];
	node->text = name->text;
	node->letter = letter;
	return node;
}

static const struct swift_node *pop_known_protocol(struct parser *parser)
{
	const struct swift_node *node = pop_among(parser, KIND(NOMINAL) | KIND(DESCRIPTOR));

	mangling_require(parser,
			 !node || node->kind == SWIFT_NODE_DESCRIPTOR || node->letter == 'P');
	return node;
}

const struct swift_node *mangling_pop_protocol(struct parser *parser)
{
	const struct swift_node *known = pop_known_protocol(parser);

	if (known)
		return known;

	const struct swift_node *name = mangling_pop_name(parser);

	return mangling_nominal(parser, mangling_pop_context(parser), name, 'P');
}

const struct swift_node *mangling_pop_member(struct parser *parser)
{
	const struct swift_node *protocol = pop_known_protocol(parser);
	const char *name = mangling_pop(parser, SWIFT_NODE_IDENTIFIER)->text;

	return MANGLING_NODE(parser, SWIFT_NODE_MEMBER, name, NULL, protocol);
}

const struct swift_node *mangling_pop_types(struct parser *parser)
{
	size_t count = 0;

	while (mangling_pop_type_if(parser))
		count++;
	return mangling_node(parser, SWIFT_NODE_LIST, NULL,
			     parser->stack.items + parser->stack.count, count);
}

const struct swift_node *mangling_pop_list(struct parser *parser,
					   const struct swift_node *(*pop)(struct parser *parser))
{
	/* Each element frees at least one slot, so collect them above the stack's new top. */
	const struct swift_node **end = parser->stack.items + parser->stack.count;
	const struct swift_node **start = end;

	for (bool done = mangling_pop_if(parser, SWIFT_NODE_EMPTY_LIST); !done;) {
		done = mangling_pop_if(parser, SWIFT_NODE_FIRST_MARK);

		const struct swift_node *element = pop(parser);

		*--start = element;
	}
	return mangling_node(parser, SWIFT_NODE_LIST, NULL, start, end - start);
}

static const struct swift_node *pop_conformance(struct parser *parser)
{
	const struct swift_node *signature = mangling_pop_if(parser, SWIFT_NODE_SIGNATURE);
	const struct swift_node *module = mangling_pop(parser, SWIFT_NODE_IDENTIFIER);
	const struct swift_node *protocol = mangling_pop_protocol(parser);

	return MANGLING_NODE(parser, SWIFT_NODE_CONFORMANCE, NULL, mangling_pop_type(parser),
			     protocol, module, signature);
}

static const struct swift_node *pop_path(struct parser *parser)
{
	return mangling_pop(parser, SWIFT_NODE_CONFORMANCE_PATH);
}

/* A retroactive conformance is named by its protocol and module. */
static const struct swift_node *pop_conformance_reference(struct parser *parser)
{
	if (mangling_pop_if(parser, SWIFT_NODE_IDENTIFIER))
		return mangling_pop_protocol(parser);
	return pop_path(parser);
}

static const struct swift_node *pop_requirement(struct parser *parser)
{
	return mangling_pop(parser, SWIFT_NODE_REQUIREMENT);
}

/* What an associated conformance is about: a generic parameter, or a path of associated types. */
static const struct swift_node *pop_subject(struct parser *parser)
{
	return mangling_pop_if(parser, SWIFT_NODE_PARAMETER)
		       ?: mangling_pop_list(parser, mangling_pop_member);
}

static const struct swift_node *pop_operand(struct parser *parser, char letter)
{
	switch (letter) {
	case 't':
		return mangling_pop_type(parser);
	case 'i':
		return mangling_pop(parser, SWIFT_NODE_IDENTIFIER);
	case 'n':
		return mangling_pop_name(parser);
	case 'c':
		return mangling_pop_context(parser);
	case 'p':
		return mangling_pop_protocol(parser);
	case 'g':
		return pop_required(parser, GLOBALS | TYPES);
	case 'x': /* A function may have a plain name, from @_silgen_name. */
		return pop_required(parser, GLOBALS | KIND(IDENTIFIER));
	case 'e':
		return pop_required(parser, KIND(ENTITY) | KIND(STATIC));
	case 'a':
		return mangling_pop_member(parser);
	case 'k':
		return pop_path(parser);
	case 'r':
		return pop_conformance_reference(parser);
	case 'h':
		return mangling_pop(parser, SWIFT_NODE_SHAPE);
	case 'S':
		return mangling_pop(parser, SWIFT_NODE_SIGNATURE);
	case 's':
		return mangling_pop_if(parser, SWIFT_NODE_SIGNATURE);
	case 'f':
		return mangling_pop_if(parser, SWIFT_NODE_FILE);
	case 'C':
		return pop_conformance(parser);
	case 'A':
		return pop_subject(parser);
	case 'T':
		return mangling_pop_types(parser);
	case 'G':
		return mangling_pop_levels(parser);
	case 'L':
		return mangling_pop_list(parser, mangling_pop_type);
	case 'P':
		return mangling_pop_list(parser, mangling_pop_protocol);
	case 'K':
		return mangling_pop_list(parser, pop_path);
	case 'R':
		return mangling_pop_list(parser, pop_requirement);
	default: /* a dash, for a child that is absent */
		return NULL;
	}
}

struct swift_node *mangling_apply(struct parser *parser, const struct rule *rule)
{
	const struct swift_node *children[MAX_OPERANDS];
	const char *tail = strchrnul(rule->operands, ':');
	size_t count = tail - rule->operands;

	for (size_t i = count; i--;)
		children[i] = pop_operand(parser, rule->operands[i]);

	struct swift_node *node = mangling_node(parser, rule->kind, rule->text, children, count);

	node->letter = rule->letter;
	for (; *tail; tail++)
		if (*tail == 'l')
			node->letter = mangling_next(parser);
		else if (*tail != ':')
			node->number = mangling_index(parser) + (*tail == '+');
	return node;
}
