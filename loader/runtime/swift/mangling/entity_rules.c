/* The rules for declarations: functions, variables, closures and the like. */
#include <string.h>

#include "runtime/swift/mangling/parser.h"

/* One label for each of a function's parameters; null if none has any. */
static const struct swift_node *pop_labels(struct parser *parser, const struct swift_node *type)
{
	if (mangling_pop_if(parser, SWIFT_NODE_EMPTY_LIST))
		return NULL;
	if (type->kind == SWIFT_NODE_GENERIC_TYPE)
		type = type->children[0];
	if (type->kind != SWIFT_NODE_FUNCTION || *type->text)
		return NULL;

	const struct swift_node *parameters = type->children[1];
	size_t count = parameters->kind == SWIFT_NODE_TUPLE ? parameters->count : 1;

	for (size_t i = 0; i < count; i++)
		if (!mangling_pop_if(parser, SWIFT_NODE_FIRST_MARK))
			mangling_pop(parser, SWIFT_NODE_IDENTIFIER);
	return mangling_node(parser, SWIFT_NODE_LIST, NULL,
			     parser->stack.items + parser->stack.count, count);
}

/* Pops what comes before the type. A rule's operand is n if the declaration has a name. */
static struct swift_node *pop_declaration(struct parser *parser, const struct rule *rule,
					  const struct swift_node *type)
{
	const struct swift_node *labels = pop_labels(parser, type);
	const struct swift_node *name = NULL;

	if (*rule->operands == 'n')
		name = mangling_pop_name(parser);
	else if (*rule->code == 'i')
		name = MANGLING_LEAF(parser, SWIFT_NODE_IDENTIFIER, "subscript");

	struct swift_node *node = MANGLING_NODE(parser, SWIFT_NODE_ENTITY, rule->text,
						mangling_pop_context(parser), name, labels, type);

	node->letter = SWIFT_ENTITY_FUNCTION;
	return node;
}

static struct swift_node *pop_typed(struct parser *parser, const struct rule *rule)
{
	mangling_pop_if(parser, SWIFT_NODE_FILE);
	return pop_declaration(parser, rule, mangling_pop_type(parser));
}

static const struct swift_node *function(struct parser *parser, const struct rule *rule)
{
	const struct swift_node *signature = mangling_pop_if(parser, SWIFT_NODE_SIGNATURE);
	const struct swift_node *type = mangling_function_type(parser, rule);

	if (signature)
		type = MANGLING_NODE(parser, SWIFT_NODE_GENERIC_TYPE, NULL, type, signature);
	return pop_declaration(parser, rule, type);
}

static const struct swift_node *storage(struct parser *parser, const struct rule *rule)
{
	static const char accessors[] =
		"p|ggetter|Ggetter|ssetter|Mmodify|rread|xmodify2|yread2|wwillset|Wdidset|iinit|"
		"mmaterializeForSet|bborrow|zmutate|aunsafeMutableAddressor|lunsafeAddressor|";
	struct swift_node *node = pop_typed(parser, rule);
	char letter = mangling_next(parser);

	node->text = mangling_look_up(parser, accessors, letter);
	mangling_require(parser, node->text);
	if (letter == 'a' || letter == 'l')
		mangling_expect(parser, "u");
	if (letter != 'p' || *rule->code == 'v')
		node->letter = SWIFT_ENTITY_STORAGE;
	return node;
}

/* Only a class has one function that allocates or frees, and another for the rest. */
static const struct swift_node *unless_class(struct swift_node *node, const char *text)
{
	const struct swift_node *context = node->children[0];

	if (context->kind != SWIFT_NODE_NOMINAL || context->letter != 'C')
		node->text = text;
	return node;
}

static const struct swift_node *initializer(struct parser *parser, const struct rule *rule)
{
	return unless_class(pop_typed(parser, rule), "init");
}

static const struct swift_node *deinitializer(struct parser *parser, const struct rule *rule)
{
	return unless_class(mangling_apply(parser, rule), "deinit");
}

static const struct swift_node *macro(struct parser *parser, const struct rule *rule)
{
	return pop_typed(parser, rule);
}

static const struct swift_node *freestanding(struct parser *parser, const struct rule *rule)
{
	const struct swift_node *name = mangling_pop(parser, SWIFT_NODE_IDENTIFIER);

	mangling_pop_if(parser, SWIFT_NODE_FILE);
	mangling_push(parser, name, 1);
	return mangling_apply(parser, rule);
}

static const struct swift_node *macro_location(struct parser *parser, const struct rule *rule)
{
	struct swift_node *node = mangling_apply(parser, rule);

	node->text = swift_format(parser->reader, "%s%d", rule->text, mangling_index(parser));
	return node;
}

#define ENTITY(code, operands, style, words)                                                       \
	{                                                                                          \
		code, operands, SWIFT_NODE_ENTITY, .text = (words), .letter = SWIFT_ENTITY_##style \
	}
#define ATTACHED(code, role) ENTITY(code, "cn--i:+", PLAIN, role " macro @%4 expansion #%n")

const struct rule mangling_entity_rules[] = {
	{ "E", "tis", .kind = SWIFT_NODE_EXTENSION },
	{ "Z", "e", SWIFT_NODE_STATIC, .text = "static %0" },
	{ "F", "n", .text = "", .letter = 'c', .parse = function },
	{ "v", "n", .parse = storage },
	{ "i", "", .parse = storage },
	{ "fC", "", .text = "__allocating_init", .parse = initializer },
	{ "fc", "", .text = "init", .parse = initializer },
	{ "fD", "c---", SWIFT_NODE_ENTITY, .text = "__deallocating_deinit",
	  .parse = deinitializer },
	{ "fZ", "c---", SWIFT_NODE_ENTITY, .text = "__isolated_deallocating_deinit",
	  .parse = deinitializer },
	ENTITY("fd", "c---", PLAIN, "deinit"),
	ENTITY("fE", "c---", PLAIN, "__ivar_destroyer"),
	ENTITY("fe", "c---", PLAIN, "__ivar_initializer"),
	ENTITY("fU", "c--t:+", PLAIN, "closure #%n"),
	ENTITY("fu", "c--t:+", PLAIN, "implicit closure #%n"),
	ENTITY("fA", "c---:#", PART, "default argument %n"),
	ENTITY("fi", "c---", PART, "variable initialization expression"),
	ENTITY("fP", "c---", PART, "property wrapper backing initializer"),
	ENTITY("fF", "c---", PART, "property wrapped field init accessor"),
	ENTITY("fW", "c---", PART, "property wrapper init from projected value"),
	{ "fm", "n", .text = "", .parse = macro },
	{ "fMf", "ci--:+", SWIFT_NODE_ENTITY, .text = "freestanding macro expansion #%n",
	  .parse = freestanding },
	{ "fMX", "ii:#", SWIFT_NODE_PHRASE, .text = "module %0 file %1 line %n column ",
	  .parse = macro_location },
	ENTITY("fMu", "ci--:+", PLAIN, "unique name #%n"),
	ATTACHED("fMa", "accessor"),
	ATTACHED("fMr", "memberAttribute"),
	ATTACHED("fMm", "member"),
	ATTACHED("fMp", "peer"),
	ATTACHED("fMc", "conformance"),
	ATTACHED("fMe", "extension"),
	ATTACHED("fMq", "preamble"),
	ATTACHED("fMb", "body"),
	{ 0 },
};
