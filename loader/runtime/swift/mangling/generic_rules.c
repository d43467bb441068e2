/* The rules for generic parameters, arguments, requirements and conformances. */
#include <string.h>

#include "runtime/swift/mangling/parser.h"

static const struct swift_node *parameter(struct parser *parser, int depth, int index)
{
	struct swift_node *node = MANGLING_LEAF(parser, SWIFT_NODE_PARAMETER, NULL);
	uint64_t key = (uint64_t)depth << 32 | index;

	node->depth = depth;
	node->number = index;
	while (node->rank < parser->parameter_count && parser->parameters[node->rank] != key)
		node->rank++;
	if (node->rank == parser->parameter_count && node->rank < SWIFT_MAX_MEMBERS)
		parser->parameters[parser->parameter_count++] = key;
	return node;
}

static const struct swift_node *read_parameter(struct parser *parser)
{
	if (mangling_accept(parser, "z"))
		return parameter(parser, 0, 0);
	if (mangling_accept(parser, "s")) /* of a constrained existential */
		return MANGLING_LEAF(parser, SWIFT_NODE_PARAMETER, "Self");
	if (!mangling_accept(parser, "d"))
		return parameter(parser, 0, mangling_index(parser) + 1);

	int depth = mangling_index(parser) + 1;

	return parameter(parser, depth, mangling_index(parser));
}

static const struct swift_node *parameter_type(struct parser *parser, const struct rule *rule)
{
	return *rule->code == 'x' ? parameter(parser, 0, 0) : read_parameter(parser);
}

const struct swift_node *mangling_pop_levels(struct parser *parser)
{
	const struct swift_node *levels[SWIFT_MAX_DEPTH];
	size_t count = 0;

	while (mangling_pop_if(parser, SWIFT_NODE_RETROACTIVE))
		;
	do {
		mangling_require(parser, count < SWIFT_MAX_DEPTH);
		levels[count++] = mangling_pop_types(parser);
	} while (mangling_pop_if(parser, SWIFT_NODE_FIRST_MARK));
	mangling_pop(parser, SWIFT_NODE_EMPTY_LIST);
	return mangling_node(parser, SWIFT_NODE_LIST, NULL, levels, count);
}

/* The arguments of a level and of all that are outside it. */
static const struct swift_node *flatten(struct parser *parser, const struct swift_node *levels,
					size_t innermost)
{
	size_t base = parser->stack.count;

	for (size_t level = levels->count; level-- > innermost;)
		for (size_t i = 0; i < levels->children[level]->count; i++)
			mangling_push(parser, levels->children[level]->children[i], 1);

	size_t count = parser->stack.count - base;

	parser->stack.count = base;
	return mangling_node(parser, SWIFT_NODE_LIST, NULL, parser->stack.items + base, count);
}

static struct swift_node *with_context(struct parser *parser, const struct swift_node *node,
				       const struct swift_node *context)
{
	size_t base = parser->stack.count;

	for (size_t i = 0; i < node->count; i++)
		mangling_push(parser, i ? node->children[i] : context, 1);
	parser->stack.count = base;

	struct swift_node *copy = mangling_node(parser, node->kind, node->text,
						parser->stack.items + base, node->count);

	copy->letter = node->letter;
	copy->number = node->number;
	return copy;
}

/* Functions take a level of arguments, as types do; closures, variables and extensions do not. */
static bool takes_level(const struct swift_node *node)
{
	if (node->kind != SWIFT_NODE_ENTITY)
		return node->kind == SWIFT_NODE_NOMINAL || node->kind == SWIFT_NODE_DESCRIPTOR;
	if (node->letter == SWIFT_ENTITY_PLAIN)
		return !strchr(node->text, '#');
	return node->letter == SWIFT_ENTITY_FUNCTION ||
	       (node->letter == SWIFT_ENTITY_STORAGE && *node->text);
}

/* Gives each context its own arguments. It recurses no deeper than the tree is high. */
static const struct swift_node *bind(struct parser *parser, const struct swift_node *node,
				     const struct swift_node *levels, size_t level)
{
	bool takes = takes_level(node);

	if (level + takes < levels->count && node->kind != SWIFT_NODE_DESCRIPTOR) {
		mangling_require(parser, node->kind == SWIFT_NODE_NOMINAL ||
						 node->kind == SWIFT_NODE_EXTENSION ||
						 node->kind == SWIFT_NODE_ENTITY ||
						 node->kind == SWIFT_NODE_STATIC);
		node = with_context(parser, node,
				    bind(parser, node->children[0], levels, level + takes));
	}
	if (!takes)
		return node;

	const struct swift_node *all = flatten(parser, levels, level);
	size_t own = levels->children[level]->count;

	if (!(node->kind == SWIFT_NODE_ENTITY ? own : all->count))
		return node;

	struct swift_node *bound = MANGLING_NODE(parser, SWIFT_NODE_BOUND_GENERIC, NULL, node, all);

	bound->number = own;
	return bound;
}

static const struct swift_node *bound_generic(struct parser *parser,
					      const struct rule *rule RC_UNUSED)
{
	const struct swift_node *levels = mangling_pop_levels(parser);
	const struct swift_node *generic = mangling_pop_if(parser, SWIFT_NODE_DESCRIPTOR)
						   ?: mangling_pop(parser, SWIFT_NODE_NOMINAL);

	return bind(parser, generic, levels, 0);
}

/* An associated type. Without a `base`, that is on the stack under the names. */
static const struct swift_node *pop_member_of(struct parser *parser, const struct swift_node *base,
					      bool nested)
{
	const struct swift_node *path =
		nested ? mangling_pop_list(parser, mangling_pop_member)
		       : MANGLING_NODE(parser, SWIFT_NODE_LIST, NULL, mangling_pop_member(parser));

	base = base ?: mangling_pop_type(parser);
	for (size_t i = 0; i < path->count; i++)
		base = with_context(parser, path->children[i], base);
	return mangling_remember(parser, base);
}

static const struct swift_node *member(struct parser *parser, const struct rule *rule RC_UNUSED)
{
	char letter = mangling_expect(parser, "xXyYzZ");
	const struct swift_node *base = strchr("zZ", letter)   ? parameter(parser, 0, 0)
					: strchr("yY", letter) ? read_parameter(parser)
							       : NULL;

	return pop_member_of(parser, base, strchr("XYZ", letter));
}

/* The letter of a requirement says both what its subject is and what is required of it. */
static const struct swift_node *pop_subject(struct parser *parser, char letter)
{
	if (strchr("QBSLI", letter))
		return mangling_pop_type(parser);

	const struct swift_node *base = read_parameter(parser);

	if (!strchr("pctmjPCTMJ", letter))
		return base;
	return pop_member_of(parser, base, strchr("PCTMJ", letter));
}

static void skip_layout(struct parser *parser)
{
	char letter = mangling_expect(parser, "NRTCDUBSEeMm");

	if (strchr("EeMmS", letter))
		mangling_index(parser);
	if (strchr("EM", letter))
		mangling_index(parser);
}

static const struct swift_node *requirement(struct parser *parser, const struct rule *rule)
{
	/* A plain conformance has no letter. */
	char letter = mangling_accept(parser, "pPQbcCBstTSlmMLiIjJvVh") ?: 'r';

	if (strchr("iIjJ", letter))
		mangling_index(parser);

	const struct swift_node *subject = pop_subject(parser, letter);
	const struct swift_node *required = NULL;

	if (strchr("rpPQ", letter))
		required = mangling_pop_protocol(parser);
	else if (strchr("bcCBstTSVh", letter))
		required = mangling_pop_type(parser);
	else if (strchr("lmML", letter))
		skip_layout(parser);

	struct swift_node *node = MANGLING_NODE(parser, rule->kind, NULL, subject, required);

	node->letter = letter;
	return node;
}

static const struct swift_node *integer(struct parser *parser, int value)
{
	struct swift_node *node = MANGLING_LEAF(parser, SWIFT_NODE_INTEGER, NULL);

	node->number = value;
	return node;
}

static const struct swift_node *signature(struct parser *parser, const struct rule *rule)
{
	const struct swift_node *children[SWIFT_MAX_DEPTH];
	size_t requirements = 0;
	size_t count = 1;

	if (*rule->code == 'l')
		children[count++] = integer(parser, 1);
	while (*rule->code == 'r' && !mangling_accept(parser, "l")) {
		mangling_require(parser, count < SWIFT_MAX_DEPTH);
		children[count++] = integer(
			parser, mangling_accept(parser, "z") ? 0 : mangling_index(parser) + 1);
	}
	while (mangling_pop_if(parser, SWIFT_NODE_REQUIREMENT))
		requirements++;
	children[0] = mangling_node(parser, SWIFT_NODE_LIST, NULL,
				    parser->stack.items + parser->stack.count, requirements);
	return mangling_node(parser, SWIFT_NODE_SIGNATURE, NULL, children, count);
}

#define PATH(code, operands)                                                                       \
	{                                                                                          \
		code, operands, .kind = SWIFT_NODE_CONFORMANCE_PATH                                \
	}

const struct rule mangling_generic_rules[] = {
	{ "x", .parse = parameter_type },
	{ "q", .parse = parameter_type },
	{ "G", .remembered = true, .parse = bound_generic },
	{ "R", .kind = SWIFT_NODE_REQUIREMENT, .parse = requirement },
	{ "l", .parse = signature },
	{ "r", .parse = signature },
	{ "u", "tS", .kind = SWIFT_NODE_GENERIC_TYPE },
	{ "Qp", "tt", SWIFT_NODE_PACK_EXPANSION, .text = "repeat %0" },
	{ "QP", "L", SWIFT_NODE_PACK, .text = "Pack{%0}" },
	{ "QSd", "L", SWIFT_NODE_PACK, .text = "@direct Pack{%0}" },
	{ "QSi", "L", SWIFT_NODE_PACK, .text = "@indirect Pack{%0}" },
	{ "Qe", "t:#", SWIFT_NODE_OTHER_TYPE, .text = "/* level: %n */ each %0" },
	{ "Qr", "", SWIFT_NODE_OTHER_TYPE, .text = "some" },
	{ "QR", ":#", SWIFT_NODE_OTHER_TYPE, .text = "some" },
	{ "QO", "c", SWIFT_NODE_PHRASE, .text = "<<opaque return type of %0>>" },
	{ "Qo", "gG:#", SWIFT_NODE_OTHER_TYPE, .text = "%0.%n", .remembered = true },
	{ "Qa", "ti", SWIFT_NODE_OTHER_TYPE, .text = "%0.%1", .remembered = true },
	{ "Q", .parse = member },
	{ "g", "k:#", .kind = SWIFT_NODE_RETROACTIVE },
	PATH("HC", "trK"),
	PATH("HP", "p"),
	PATH("Hp", "p"),
	PATH("HD", "tp:#"),
	PATH("HI", "kp:#"),
	PATH("HA", "ktp:#"),
	PATH("HO", "kt"),
	PATH("HX", "K"),
	{ 0 },
};
