/* The operators that build structural types, and the loop that runs all of them. */
#include "runtime/swift/mangled.h"

#include <string.h>

#include "base/alloc.h"

#define LAST_SYMBOLIC_REFERENCE 0x1f
#define ALIGNMENT_PADDING '\xff'

const char *mangled_pop_type(struct parser *parser)
{
	return mangled_pop(parser, NODE_TYPE)->type.text;
}

struct swift_arguments mangled_pop_list(struct parser *parser,
					const char *(*pop_element)(struct parser *parser))
{
	size_t room = parser->stack.count;
	const char **end = (const char **)swift_allocate(parser->reader, room, sizeof(*end)) + room;
	size_t count = 0;

	if (mangled_pop_if(parser, NODE_EMPTY_LIST))
		return (struct swift_arguments){ end, 0 };
	for (bool first = false; !first && !parser->failed;) {
		first = mangled_pop_if(parser, NODE_FIRST_MARK);

		const char *element = pop_element(parser);

		if (!parser->failed)
			*(end - ++count) = element;
	}
	return (struct swift_arguments){ end - count, count };
}

static const char *pop_joined(struct parser *parser, const char *(*pop_element)(struct parser *))
{
	struct swift_arguments list = mangled_pop_list(parser, pop_element);

	return swift_join(parser->reader, list.names, list.count, ", ");
}

static void prefix_type(struct parser *parser, const char *prefix)
{
	mangled_push(parser, NODE_TYPE,
		     swift_format(parser->reader, "%s%s", prefix, mangled_pop_type(parser)));
}

static void nominal_type(struct parser *parser)
{
	const char *name = mangled_pop(parser, NODE_IDENTIFIER)->type.text;
	const struct node *parent =
		mangled_pop_if(parser, NODE_TYPE) ?: mangled_pop(parser, NODE_IDENTIFIER);
	struct node *node = mangled_push(
		parser, NODE_TYPE, swift_format(parser->reader, "%s.%s", parent->type.text, name));

	node->name = name;
	node->parent = parent;
	mangled_remember(parser);
}

static const char *pop_tuple_element(struct parser *parser)
{
	const char *dots = mangled_pop_if(parser, NODE_VARIADIC_MARK) ? "..." : "";
	const struct node *label = mangled_pop_if(parser, NODE_IDENTIFIER);

	return swift_format(parser->reader, "%s%s%s%s", label ? label->type.text : "",
			    label ? ": " : "", mangled_pop_type(parser), dots);
}

static void tuple_type(struct parser *parser)
{
	mangled_push(parser, NODE_TYPE,
		     swift_format(parser->reader, "(%s)", pop_joined(parser, pop_tuple_element)))
		->is_tuple = true;
}

static void existential_type(struct parser *parser, const char *superclass, bool any_object)
{
	struct swift_arguments list = mangled_pop_list(parser, mangled_pop_protocol);
	const char *members[] = { superclass,
				  swift_join(parser->reader, list.names, list.count, " & ") };

	if (superclass)
		list = (struct swift_arguments){ members, 1 + (list.count > 0) };
	mangled_push(parser, NODE_TYPE, "")->type =
		swift_existential(parser->reader, list.names, list.count, any_object);
}

static void metatype(struct parser *parser, bool existential)
{
	struct swift_type instance = mangled_pop(parser, NODE_TYPE)->type;

	mangled_push(parser, NODE_TYPE, "")->type =
		swift_metatype(parser->reader, instance, existential);
}

static void function_type(struct parser *parser, const char *attributes)
{
	static const struct node nothing = { .type.text = "()", .is_tuple = true };
	struct swift_reader *reader = parser->reader;
	const char *effects = "";

	for (const struct node *node;;) {
		if ((node = mangled_pop_if(parser, NODE_ATTRIBUTE)))
			attributes = swift_format(reader, "%s%s", attributes, node->type.text);
		else if ((node = mangled_pop_if(parser, NODE_EFFECT)))
			effects = swift_format(reader, "%s%s", node->type.text, effects);
		else
			break;
	}

	const struct node *parameters =
		mangled_pop_if(parser, NODE_EMPTY_LIST) ? &nothing : mangled_pop(parser, NODE_TYPE);
	const char *result =
		mangled_pop_if(parser, NODE_EMPTY_LIST) ? "()" : mangled_pop_type(parser);

	mangled_push(parser, NODE_TYPE,
		     swift_format(reader, parameters->is_tuple ? "%s%s%s -> %s" : "%s(%s)%s -> %s",
				  attributes, parameters->type.text, effects, result))
		->type.compound = true;
}

static const char *pop_several(struct parser *parser, size_t count)
{
	const char **types = swift_allocate(parser->reader, count, sizeof(*types));

	for (size_t i = count; i--;)
		types[i] = mangled_pop_type(parser);
	return swift_join(parser->reader, types, count, ", ");
}

/* A function type after the compiler has lowered it, which is how a captured closure appears. */
static void lowered_function_type(struct parser *parser)
{
	size_t parameters = 0;
	size_t results = 0;

	if (mangled_accept(parser, "s")) {
		mangled_skip_generic_arguments(parser);
		mangled_pop(parser, NODE_SIGNATURE);
	}
	if (mangled_accept(parser, "I"))
		mangled_skip_generic_arguments(parser);
	if (mangled_pop_if(parser, NODE_SIGNATURE))
		mangled_accept(parser, "P");
	mangled_accept(parser, "e");
	mangled_accept(parser, "AN");
	mangled_accept(parser, "dlfr");
	parser->failed |= !mangled_accept(parser, "ygxt");
	mangled_accept(parser, "BCMJKW");

	bool sendable = mangled_accept(parser, "h");
	bool async = mangled_accept(parser, "H");

	mangled_accept(parser, "T");
	for (; mangled_accept(parser, "iclbnXxygevpm"); parameters++)
		while (mangled_accept(parser, "wTIL"))
			;
	for (; mangled_accept(parser, "roduak"); results++)
		mangled_accept(parser, "w");

	bool throws = mangled_accept(parser, "z") && mangled_accept(parser, "roduak");

	parser->failed |= !mangled_accept(parser, "_");
	pop_several(parser, throws);

	const char *result = pop_several(parser, results);

	mangled_push(parser, NODE_TYPE,
		     swift_format(parser->reader,
				  results == 1 ? "%s(%s)%s%s -> %s" : "%s(%s)%s%s -> (%s)",
				  sendable ? "@Sendable " : "", pop_several(parser, parameters),
				  async ? " async" : "", throws ? " throws" : "", result))
		->type.compound = true;
}

/* A captured variable lives in a box, whose mutable fields are marked inout. */
static const char *pop_box_field(struct parser *parser)
{
	static const char inout[] = "inout ";
	const char *type = mangled_pop_type(parser);

	if (!strncmp(type, inout, strlen(inout)))
		return swift_format(parser->reader, "var %s", type + strlen(inout));
	return swift_format(parser->reader, "let %s", type);
}

static void annotation(struct parser *parser)
{
	struct swift_reader *reader = parser->reader;

	switch (mangled_next(parser)) {
	case 'a':
		mangled_push(parser, NODE_EFFECT, " async");
		break;
	case 'K':
		mangled_push(parser, NODE_EFFECT,
			     swift_format(reader, " throws(%s)", mangled_pop_type(parser)));
		break;
	case 'b':
		mangled_push(parser, NODE_ATTRIBUTE, "@Sendable ");
		break;
	case 'c':
		mangled_push(parser, NODE_ATTRIBUTE,
			     swift_format(reader, "@%s ", mangled_pop_type(parser)));
		break;
	case 'A':
		mangled_push(parser, NODE_ATTRIBUTE, "@isolated(any) ");
		break;
	case 'C':
		mangled_push(parser, NODE_ATTRIBUTE, "nonisolated(nonsending) ");
		break;
	case 'i':
		prefix_type(parser, "isolated ");
		break;
	case 'u':
		prefix_type(parser, "sending ");
		break;
	case 'T': /* a sending result */
	case 't': /* a compile-time constant */
		break;
	default:
		parser->failed = true;
	}
}

static void special_type(struct parser *parser)
{
	char letter = mangled_next(parser);

	switch (letter) {
	case 'w':
		return prefix_type(parser, "weak ");
	case 'o':
		return prefix_type(parser, "unowned ");
	case 'u':
		return prefix_type(parser, "unowned(unsafe) ");
	case 'E':
	case 'A':
	case 'K':
		return function_type(parser, "");
	case 'f':
		return function_type(parser, "@convention(thin) ");
	case 'B':
		return function_type(parser, "@convention(block) ");
	case 'C':
		return function_type(parser, "@convention(c) ");
	case 'M':
	case 'm':
		mangled_next(parser); /* thin or thick */
		return metatype(parser, letter == 'm');
	case 'p':
		return metatype(parser, true);
	case 'l':
		return existential_type(parser, NULL, true);
	case 'c':
		return existential_type(parser, mangled_pop_type(parser), false);
	case 'P':
		return mangled_constrained_existential(parser);
	case 'j':
		return mangled_shaped_existential(parser);
	case 'X':
		mangled_pop(parser, NODE_SIGNATURE);
		mangled_pop_list(parser, mangled_pop_type);
		/* fallthrough */
	case 'x':
		mangled_push(parser, NODE_TYPE, pop_joined(parser, pop_box_field));
		return;
	case 'G': { /* a shape, over a signature */
		struct swift_type shape = mangled_pop(parser, NODE_TYPE)->type;

		mangled_pop(parser, NODE_SIGNATURE);
		mangled_push(parser, NODE_TYPE, "")->type = shape;
		return;
	}
	case 'g': /* a shape */
	case 'D': /* Self */
		return;
	default:
		parser->failed = true;
	}
}

static void integer(struct parser *parser)
{
	const char *sign = mangled_accept(parser, "n") ? "-" : "";

	mangled_push(parser, NODE_TYPE,
		     swift_format(parser->reader, "%s%d", sign, mangled_index(parser)));
}

/* Handles the operators that only push, and returns false for the others. */
static bool push_leaf(struct parser *parser, char letter)
{
	switch (letter) {
	case 's':
		return mangled_push(parser, NODE_IDENTIFIER, "Swift");
	case 'x':
		return mangled_push(parser, NODE_TYPE, mangled_parameter(parser, 0, 0));
	case 'q':
		return mangled_push(parser, NODE_TYPE, mangled_indexed_parameter(parser));
	case 'y':
		return mangled_push(parser, NODE_EMPTY_LIST, "");
	case '_':
		return mangled_push(parser, NODE_FIRST_MARK, "");
	case 'd':
		return mangled_push(parser, NODE_VARIADIC_MARK, "");
	case 'K':
		return mangled_push(parser, NODE_EFFECT, " throws");
	default:
		return false;
	}
}

static void run_operator(struct parser *parser)
{
	char letter = mangled_next(parser);

	switch (letter) {
	case 1 ... LAST_SYMBOLIC_REFERENCE:
		return mangled_symbolic_reference(parser, letter);
	case '0' ... '9':
		parser->cursor--;
		return mangled_identifier(parser);
	case 'A':
		return mangled_back_reference(parser);
	case 'B':
		return mangled_builtin_type(parser);
	case 'S':
		return mangled_standard_type(parser);
	case 'C':
	case 'V':
	case 'O':
	case 'P':
	case 'a':
		return nominal_type(parser);
	case 'G':
		return mangled_bound_generic(parser);
	case 'Q':
		return mangled_dependent_type(parser);
	case 'R':
		return mangled_requirement(parser);
	case 'l':
	case 'r':
		return mangled_signature(parser, letter == 'r');
	case 'I':
		return lowered_function_type(parser);
	case 'X':
		return special_type(parser);
	case 'Y':
		return annotation(parser);
	case 'c':
		return function_type(parser, "");
	case 'm':
		return metatype(parser, false);
	case 'p':
		return existential_type(parser, NULL, false);
	case 't':
		return tuple_type(parser);
	case 'z':
		return prefix_type(parser, "inout ");
	case 'h':
		return prefix_type(parser, "__shared ");
	case 'n':
		return prefix_type(parser, "__owned ");
	case '$':
		return integer(parser);
	case ALIGNMENT_PADDING:
		return;
	default:
		parser->failed |= !push_leaf(parser, letter);
	}
}

struct swift_type swift_mangled_type(struct swift_reader *reader, uint64_t text,
				     struct swift_arguments bindings)
{
	struct parser parser = {
		.reader = reader,
		.bindings = bindings,
		.cursor = text,
		.limit = text + MANGLED_MAX_LENGTH,
	};

	if (!swift_descend(reader))
		return (struct swift_type){ .text = SWIFT_UNREADABLE };
	while (mangled_peek(&parser))
		run_operator(&parser);
	reader->depth--;

	struct swift_type type = mangled_pop(&parser, NODE_TYPE)->type;

	if (parser.failed || parser.stack.count)
		type = (struct swift_type){ .text = swift_unreadable(reader) };
	free(parser.stack.items);
	free(parser.substitutions.items);
	free(parser.parameters);
	return type;
}
