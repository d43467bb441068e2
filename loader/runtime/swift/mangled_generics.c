/* The operators for generic parameters, arguments and requirements. */
#include <string.h>

#include "base/alloc.h"
#include "runtime/swift/mangled.h"

#define SHAPE_MANGLED_TYPE 4

/*
 * Bindings are one flat list, and only the outermost depth's indexes are positions in it. A type's
 * own parameters appear in order, so a deeper one is found by how many others came before it.
 */
static const char *find_binding(struct parser *parser, int depth, int index)
{
	const struct swift_arguments *bindings = &parser->bindings;
	uint64_t parameter = (uint64_t)depth << 32 | index;
	size_t rank = 0;

	while (rank < parser->parameter_count && parser->parameters[rank] != parameter)
		rank++;
	if (rank == parser->parameter_count)
		RC_PUSH(parser->parameters, parser->parameter_count, parameter);
	if (!depth)
		return (size_t)index < bindings->count ? bindings->names[index] : NULL;
	for (size_t i = 0; i < bindings->count; i++)
		if (bindings->names[i] && !rank--)
			return bindings->names[i];
	return NULL;
}

const char *mangled_parameter(struct parser *parser, int depth, int index)
{
	return find_binding(parser, depth, index)
		       ?: swift_format(parser->reader, "%c%.0d", 'A' + index % 26, depth);
}

const char *mangled_indexed_parameter(struct parser *parser)
{
	if (mangled_accept(parser, "z"))
		return mangled_parameter(parser, 0, 0);
	if (mangled_accept(parser, "s"))
		return "Self";
	if (!mangled_accept(parser, "d"))
		return mangled_parameter(parser, 0, mangled_index(parser) + 1);

	int depth = mangled_index(parser) + 1;

	return mangled_parameter(parser, depth, mangled_index(parser));
}

const char *mangled_pop_protocol(struct parser *parser)
{
	const struct node *known = mangled_pop_if(parser, NODE_TYPE);

	if (known)
		return known->type.text;

	const char *name = mangled_pop(parser, NODE_IDENTIFIER)->type.text;
	const struct node *context =
		mangled_pop_if(parser, NODE_TYPE) ?: mangled_pop(parser, NODE_IDENTIFIER);

	return swift_format(parser->reader, "%s.%s", context->type.text, name);
}

/* Pops the types on top of the stack. */
static struct swift_arguments pop_types(struct parser *parser)
{
	struct swift_arguments list = { 0 };

	while (mangled_pop_if(parser, NODE_TYPE))
		list.count++;
	list.names = swift_allocate(parser->reader, list.count, sizeof(*list.names));
	for (size_t i = 0; i < list.count; i++)
		list.names[i] = parser->stack.items[parser->stack.count + i]->type.text;
	return list;
}

/* One list of arguments for each level of nesting, the innermost first. */
static size_t pop_levels(struct parser *parser, struct swift_arguments *levels)
{
	size_t count = 0;

	do {
		parser->failed |= count == SWIFT_MAX_DEPTH;
		if (parser->failed)
			return 0;
		levels[count++] = pop_types(parser);
	} while (mangled_pop_if(parser, NODE_FIRST_MARK));
	mangled_pop(parser, NODE_EMPTY_LIST);
	return count;
}

void mangled_skip_generic_arguments(struct parser *parser)
{
	struct swift_arguments levels[SWIFT_MAX_DEPTH];

	pop_levels(parser, levels);
}

static struct swift_arguments flatten(struct parser *parser, const struct swift_arguments *levels,
				      size_t count)
{
	struct swift_arguments all = { 0 };
	size_t total = 0;

	for (size_t level = 0; level < count; level++)
		total += levels[level].count;
	all.names = swift_allocate(parser->reader, total, sizeof(*all.names));
	for (size_t level = count; level--;)
		for (size_t i = 0; i < levels[level].count; i++)
			all.names[all.count++] = levels[level].names[i];
	return all;
}

static const char *bind(struct parser *parser, const struct node *nominal,
			const struct swift_arguments *levels, size_t count)
{
	struct swift_reader *reader = parser->reader;

	if (nominal->descriptor)
		return swift_context_name(reader, nominal->descriptor,
					  flatten(parser, levels, count));
	if (!count || !nominal->parent)
		return nominal->type.text;

	const char *name =
		swift_format(reader, "%s.%s", bind(parser, nominal->parent, levels + 1, count - 1),
			     nominal->name);

	if (!levels->count)
		return name;
	return swift_format(reader, "%s<%s>", name,
			    swift_join(reader, levels->names, levels->count, ", "));
}

void mangled_bound_generic(struct parser *parser)
{
	struct swift_arguments levels[SWIFT_MAX_DEPTH];
	size_t count = pop_levels(parser, levels);

	mangled_push(parser, NODE_TYPE,
		     bind(parser, mangled_pop(parser, NODE_TYPE), levels, count));
	mangled_remember(parser);
}

static const char *pop_member(struct parser *parser)
{
	mangled_pop_if(parser, NODE_TYPE); /* the protocol that declares it */
	return mangled_pop(parser, NODE_IDENTIFIER)->type.text;
}

/* Pushes an associated type. Without a `base`, that is on the stack under the names. */
static void push_member(struct parser *parser, const char *base, bool nested)
{
	const char *path;

	if (nested) {
		struct swift_arguments members = mangled_pop_list(parser, pop_member);

		path = swift_join(parser->reader, members.names, members.count, ".");
	} else {
		path = pop_member(parser);
	}
	mangled_push(parser, NODE_TYPE,
		     swift_format(parser->reader, "%s.%s", base ?: mangled_pop_type(parser), path));
	mangled_remember(parser);
}

static void push_pack(struct parser *parser)
{
	struct swift_arguments list = mangled_pop_list(parser, mangled_pop_type);

	mangled_push(parser, NODE_TYPE,
		     swift_format(parser->reader, "Pack{%s}",
				  swift_join(parser->reader, list.names, list.count, ", ")));
}

void mangled_dependent_type(struct parser *parser)
{
	char letter = mangled_next(parser);

	switch (letter) {
	case 'z':
	case 'Z':
		push_member(parser, mangled_parameter(parser, 0, 0), letter == 'Z');
		break;
	case 'y':
	case 'Y':
		push_member(parser, mangled_indexed_parameter(parser), letter == 'Y');
		break;
	case 'x':
	case 'X':
		push_member(parser, NULL, letter == 'X');
		break;
	case 'p':
		mangled_pop_type(parser); /* the pack that gives its length */
		mangled_push(parser, NODE_TYPE,
			     swift_format(parser->reader, "repeat %s", mangled_pop_type(parser)));
		break;
	case 'S':
		mangled_next(parser);
		push_pack(parser);
		break;
	case 'P':
		push_pack(parser);
		break;
	default:
		parser->failed = true;
	}
}

/* The letter of a requirement says both what its subject is and what is required of it. */
static const char *pop_subject(struct parser *parser, char letter)
{
	if (strchr("QBSLI", letter))
		return mangled_pop_type(parser);

	const char *parameter = mangled_indexed_parameter(parser);

	if (!strchr("pctmjPCTMJ", letter))
		return parameter;
	push_member(parser, parameter, strchr("PCTMJ", letter));
	return mangled_pop_type(parser);
}

void mangled_requirement(struct parser *parser)
{
	char letter = mangled_peek(parser);

	if (!mangled_accept(parser, "pPQbcCBstTSlmMLiIjJvVh"))
		letter = 'r'; /* a plain conformance has no letter */
	if (strchr("iIjJ", letter))
		mangled_index(parser);

	const char *subject = pop_subject(parser, letter);
	const char *required = "";

	if (strchr("rpPQ", letter))
		required = mangled_pop_protocol(parser);
	else if (strchr("bcCBstTSVh", letter))
		required = mangled_pop_type(parser);
	else if (strchr("lmML", letter))
		parser->failed |= !mangled_accept(parser, "NRTCDUBS");
	mangled_push(parser, NODE_REQUIREMENT,
		     swift_format(parser->reader, "%s%s%s", subject,
				  strchr("stTS", letter) ? " == " : ": ", required));
}

void mangled_signature(struct parser *parser, bool has_counts)
{
	while (has_counts && !parser->failed && !mangled_accept(parser, "l"))
		if (!mangled_accept(parser, "z"))
			mangled_index(parser);
	while (mangled_pop_if(parser, NODE_REQUIREMENT))
		;
	mangled_push(parser, NODE_SIGNATURE, "");
}

static const char *pop_requirement(struct parser *parser)
{
	return mangled_pop(parser, NODE_REQUIREMENT)->type.text;
}

void mangled_constrained_existential(struct parser *parser)
{
	static const char self[] = "Self.";
	struct swift_reader *reader = parser->reader;
	struct swift_arguments list = mangled_pop_list(parser, pop_requirement);
	struct swift_type base = mangled_pop(parser, NODE_TYPE)->type;

	/* _typeName qualifies each associated type with its protocol. */
	for (size_t i = 0; i < list.count && !base.compound; i++)
		if (!strncmp(list.names[i], self, strlen(self)))
			list.names[i] = swift_format(reader, "%s%s.%s", self, base.text,
						     list.names[i] + strlen(self));
	mangled_push(parser, NODE_TYPE,
		     swift_format(reader, "any %s<%s>", base.text,
				  swift_join(reader, list.names, list.count, ", ")))
		->type.compound = true;
}

struct swift_type swift_shape_type(struct swift_reader *reader, uint64_t shape,
				   struct swift_arguments arguments)
{
	return swift_mangled_type(reader, swift_read_relative(reader, shape + SHAPE_MANGLED_TYPE),
				  arguments);
}

void mangled_shaped_existential(struct parser *parser)
{
	struct swift_arguments arguments = pop_types(parser);
	uint64_t shape = mangled_pop(parser, NODE_SHAPE)->descriptor;

	if (!parser->failed)
		mangled_push(parser, NODE_TYPE, "")->type =
			swift_shape_type(parser->reader, shape, arguments);
}
