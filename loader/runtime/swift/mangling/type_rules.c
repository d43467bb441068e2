/* The rules for types, but for those that are about generics. */
#include "runtime/swift/mangling/parser.h"

static const struct swift_node *nominal(struct parser *parser, const struct rule *rule)
{
	const struct swift_node *name = mangling_pop_name(parser);

	return mangling_nominal(parser, mangling_pop_context(parser), name, *rule->code);
}

static const struct swift_node *pop_element(struct parser *parser)
{
	bool variadic = mangling_pop_if(parser, SWIFT_NODE_VARIADIC_MARK);
	const struct swift_node *label = mangling_pop_if(parser, SWIFT_NODE_IDENTIFIER);
	struct swift_node *element = MANGLING_NODE(
		parser, SWIFT_NODE_ELEMENT, label ? label->text : NULL, mangling_pop_type(parser));

	element->letter = variadic ? 'd' : 0;
	return element;
}

static const struct swift_node *tuple(struct parser *parser, const struct rule *rule)
{
	const struct swift_node *list = mangling_pop_list(parser, pop_element);

	return mangling_node(parser, rule->kind, NULL, list->children, list->count);
}

static const struct swift_node *pop_type_or_void(struct parser *parser)
{
	if (mangling_pop_if(parser, SWIFT_NODE_EMPTY_LIST))
		return MANGLING_LEAF(parser, SWIFT_NODE_TUPLE, NULL);
	return mangling_pop_type(parser);
}

const struct swift_node *mangling_function_type(struct parser *parser, const struct rule *rule)
{
	size_t count = 2;

	while (mangling_pop_if(parser, SWIFT_NODE_ATTRIBUTE) ||
	       mangling_pop_if(parser, SWIFT_NODE_EFFECT))
		count++;

	const struct swift_node *parameters = pop_type_or_void(parser);
	const struct swift_node *result = pop_type_or_void(parser);
	const struct swift_node **children = parser->stack.items + parser->stack.count;

	children[0] = result;
	children[1] = parameters;

	struct swift_node *node =
		mangling_node(parser, SWIFT_NODE_FUNCTION, rule->text, children, count);

	node->letter = rule->letter;
	return node;
}

static const struct swift_node *builtin(struct parser *parser, const struct rule *rule)
{
	static const char names[] =
		"AImplicitActor|bBridgeObject|BUnsafeValueBuffer|cRawUnsafeContinuation|"
		"DDefaultActorStorage|dNonDefaultDistributedActorStorage|eExecutor|fFPIEEE|iInt|"
		"IIntLiteral|jJob|OUnknownObject|oNativeObject|PPackIndex|pRawPointer|tSILToken|"
		"wWord|";
	struct swift_node *node = mangling_apply(parser, rule);

	node->text = mangling_look_up(parser, names, node->letter);
	mangling_require(parser, node->text);
	if (node->letter == 'i' || node->letter == 'f') {
		int bits = mangling_index(parser) - 1;

		mangling_require(parser, bits > 0);
		node->number = bits;
		node->text = swift_format(parser->reader, "%s%d", node->text, bits);
	}
	return node;
}

static const struct swift_node *vector(struct parser *parser, const struct rule *rule)
{
	struct swift_node *node = mangling_apply(parser, rule);
	const struct swift_node *element = node->children[0];

	mangling_require(parser, node->number > 1 && element->kind == SWIFT_NODE_BUILTIN);
	node->text = swift_format(parser->reader, "Vec%dx%s", (int)node->number - 1, element->text);
	node->number = (node->number - 1) * element->number;
	return node;
}

static const struct swift_node *negative(struct parser *parser, const struct rule *rule)
{
	struct swift_node *node = mangling_apply(parser, rule);

	node->number = -node->number;
	return node;
}

/* A shape stands for its existential, but a symbol that is about a shape is not about that. */
static const struct swift_node *shape(struct parser *parser, const struct rule *rule)
{
	mangling_require(parser, !parser->symbol);

	const struct swift_node *node = mangling_apply(parser, rule);

	return node->children[node->count - 1];
}

#define NOMINAL(code)                                                                              \
	{                                                                                          \
		code, .remembered = true, .parse = nominal                                         \
	}
#define FUNCTION(code, convention, attribute)                                                      \
	{                                                                                          \
		code, .text = (attribute), .letter = (convention), .parse = mangling_function_type \
	}
#define PLAIN(code, operands, name)                                                                \
	{                                                                                          \
		code, operands, .kind = SWIFT_NODE_##name                                          \
	}
#define WORDED(code, operands, name, words)                                                        \
	{                                                                                          \
		code, operands, SWIFT_NODE_##name, .text = (words)                                 \
	}

const struct rule mangling_type_rules[] = {
	PLAIN("y", "", EMPTY_LIST),
	PLAIN("_", "", FIRST_MARK),
	PLAIN("d", "", VARIADIC_MARK),
	NOMINAL("C"),
	NOMINAL("V"),
	NOMINAL("O"),
	NOMINAL("P"),
	NOMINAL("a"),
	{ "t", .kind = SWIFT_NODE_TUPLE, .parse = tuple },
	{ "BV", "tt", SWIFT_NODE_BUILTIN, .text = "FixedArray", .letter = 'V' },
	{ "Bv", "t:#", SWIFT_NODE_BUILTIN, .letter = 'v', .parse = vector },
	{ "B", ":l", SWIFT_NODE_BUILTIN, .parse = builtin },
	{ "$n", ":#", SWIFT_NODE_INTEGER, .parse = negative },
	PLAIN("$", ":#", INTEGER),

	FUNCTION("c", 'c', ""),
	FUNCTION("XE", 'c', ""),
	FUNCTION("XA", 'c', "@autoclosure "),
	FUNCTION("XK", 'c', "@autoclosure "),
	FUNCTION("Xf", 'f', "@convention(thin) "),
	FUNCTION("XB", 'B', "@convention(block) "),
	FUNCTION("XC", 'C', "@convention(c) "),
	{ "I", .parse = mangling_lowered_function },
	WORDED("K", "", EFFECT, " throws"),
	WORDED("YK", "t", EFFECT, " throws(%0)"),
	WORDED("Ya", "", EFFECT, " async"),
	WORDED("YT", "", EFFECT, ""), /* a sending result */
	WORDED("Yb", "", ATTRIBUTE, "@Sendable "),
	WORDED("Yc", "t", ATTRIBUTE, "@%0 "),
	WORDED("YA", "", ATTRIBUTE, "@isolated(any) "),
	WORDED("YC", "", ATTRIBUTE, "nonisolated(nonsending) "),
	WORDED("Yjd", "", ATTRIBUTE, "@differentiable "),
	WORDED("Yjf", "", ATTRIBUTE, "@differentiable(_forward) "),
	WORDED("Yjl", "", ATTRIBUTE, "@differentiable(_linear) "),
	WORDED("Yjr", "", ATTRIBUTE, "@differentiable(reverse) "),

	WORDED("z", "t", INOUT, "inout "),
	WORDED("h", "t", MODIFIED, "__shared "),
	WORDED("n", "t", MODIFIED, "__owned "),
	WORDED("Yi", "t", MODIFIED, "isolated "),
	WORDED("Yu", "t", MODIFIED, "sending "),
	WORDED("Yk", "t", MODIFIED, "@noDerivative "),
	WORDED("Yt", "t", MODIFIED, ""), /* a compile-time constant */
	WORDED("Xw", "t", WEAK, "weak "),
	WORDED("Xo", "t", UNOWNED, "unowned "),
	WORDED("Xu", "t", UNMANAGED, "unowned(unsafe) "),
	PLAIN("XD", "t", DYNAMIC_SELF),

	PLAIN("m", "t", METATYPE),
	PLAIN("XM", "t:l", METATYPE),
	PLAIN("Xp", "t", EXISTENTIAL_METATYPE),
	PLAIN("Xm", "t:l", EXISTENTIAL_METATYPE),
	PLAIN("p", "P-", EXISTENTIAL),
	PLAIN("Xc", "Pt", EXISTENTIAL),
	{ "Xl", "P-", SWIFT_NODE_EXISTENTIAL, .letter = 'l' },
	PLAIN("XP", "tR", CONSTRAINED_EXISTENTIAL),
	PLAIN("Xj", "hT", SHAPED_EXISTENTIAL),
	{ "XG", "St", .parse = shape },
	{ "Xg", "t", .parse = shape },
	PLAIN("Xx", "L--", BOX),
	PLAIN("XX", "LLS", BOX),
	{ 0 },
};
