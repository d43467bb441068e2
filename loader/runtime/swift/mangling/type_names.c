/* Prints the tree of a type as _typeName prints that type. */
#include <string.h>

#include "runtime/swift/mangling/tree.h"
#include "runtime/swift/types.h"

#define SHAPE_MANGLED_TYPE 4

/* Parts are named in the order of the mangling, since the reader keeps the first module met. */
struct namer {
	struct swift_reader *reader;
	struct swift_arguments bindings;
	bool failed;
};

static struct swift_type name_type(struct namer *namer, const struct swift_node *node);

static const char *text_of(struct namer *namer, const struct swift_node *node)
{
	return name_type(namer, node).text;
}

static struct swift_arguments name_each(struct namer *namer, const struct swift_node *list,
					size_t first, size_t end)
{
	struct swift_arguments all = { swift_allocate(namer->reader, end - first, sizeof(char *)),
				       0 };

	for (size_t i = first; i < end; i++)
		all.names[all.count++] = text_of(namer, list->children[i]);
	return all;
}

static struct swift_arguments name_all(struct namer *namer, const struct swift_node *list)
{
	return name_each(namer, list, 0, list->count);
}

static const char *joined(struct namer *namer, struct swift_arguments list)
{
	return swift_join(namer->reader, list.names, list.count, ", ");
}

/*
 * Bindings are one flat list, and only the outermost depth's indexes are positions in it. A type's
 * own parameters appear in order, so a deeper one is found by how many others came before it.
 */
static const char *find_binding(const struct swift_arguments *bindings,
				const struct swift_node *parameter)
{
	size_t rank = parameter->rank;

	if (!parameter->depth)
		return parameter->number < bindings->count ? bindings->names[parameter->number]
							   : NULL;
	for (size_t i = 0; i < bindings->count; i++)
		if (bindings->names[i] && !rank--)
			return bindings->names[i];
	return NULL;
}

static const char *name_parameter(struct namer *namer, const struct swift_node *node)
{
	const char *known = node->text ?: find_binding(&namer->bindings, node);

	return known
		       ?: swift_format(namer->reader, "%c%.0d", (int)('A' + node->number % 26),
				       (int)node->depth);
}

static const char *name_bound(struct namer *namer, const struct swift_node *node)
{
	const struct swift_node *generic = node->children[0];
	const struct swift_node *all = node->children[1];
	const char *name = text_of(namer, generic);

	if (generic->kind == SWIFT_NODE_DESCRIPTOR)
		return swift_context_name(namer->reader, generic->number, name_all(namer, all));
	if (!node->number)
		return name;
	return swift_format(
		namer->reader, "%s<%s>", name,
		joined(namer, name_each(namer, all, all->count - node->number, all->count)));
}

static const char *name_annotation(struct namer *namer, const struct swift_node *node)
{
	const char *placeholder = strstr(node->text, "%0");

	if (!placeholder)
		return node->text;
	return swift_format(namer->reader, "%.*s%s%s", (int)(placeholder - node->text), node->text,
			    text_of(namer, node->children[0]), placeholder + 2);
}

static const char *name_function(struct namer *namer, const struct swift_node *node)
{
	struct swift_reader *reader = namer->reader;
	struct swift_arguments parts = name_all(namer, node);
	const char *attributes = "";
	const char *effects = "";

	for (size_t i = 2; i < node->count; i++)
		if (node->children[i]->kind == SWIFT_NODE_ATTRIBUTE)
			attributes = swift_format(reader, "%s%s", parts.names[i], attributes);
		else
			effects = swift_format(reader, "%s%s", effects, parts.names[i]);
	return swift_format(reader,
			    node->children[1]->kind == SWIFT_NODE_TUPLE ? "%s%s%s%s -> %s"
									: "%s%s(%s)%s -> %s",
			    node->letter == 'c' ? "" : node->text, attributes, parts.names[1],
			    effects, parts.names[0]);
}

static const char *name_passed(struct namer *namer, const struct swift_node *list, size_t count)
{
	const char **names = swift_allocate(namer->reader, count, sizeof(*names));

	for (size_t i = 0; i < count; i++)
		names[i] = text_of(namer, list->children[i]->children[0]);
	return swift_join(namer->reader, names, count, ", ");
}

static const char *name_lowered(struct namer *namer, const struct swift_node *node)
{
	bool throws = node->number & SWIFT_LOWERED_THROWS;
	size_t count = node->children[1]->count - throws;
	const char *parameters = name_passed(namer, node->children[0], node->children[0]->count);

	return swift_format(namer->reader, count == 1 ? "%s(%s)%s%s -> %s" : "%s(%s)%s%s -> (%s)",
			    node->number & SWIFT_LOWERED_SENDABLE ? "@Sendable " : "", parameters,
			    node->number & SWIFT_LOWERED_ASYNC ? " async" : "",
			    throws ? " throws" : "", name_passed(namer, node->children[1], count));
}

static struct swift_type name_existential(struct namer *namer, const struct swift_node *node)
{
	struct swift_arguments list = name_all(namer, node->children[0]);
	const char *members[2];

	if (node->children[1]) {
		members[0] = text_of(namer, node->children[1]);
		members[1] = swift_join(namer->reader, list.names, list.count, " & ");
		list = (struct swift_arguments){ members, 1 + (list.count > 0) };
	}
	return swift_existential(namer->reader, list.names, list.count, node->letter == 'l');
}

static const char *name_constrained(struct namer *namer, const struct swift_node *node)
{
	static const char self[] = "Self.";
	struct swift_type base = name_type(namer, node->children[0]);
	struct swift_arguments list = name_all(namer, node->children[1]);

	/* _typeName qualifies each associated type with its protocol. */
	for (size_t i = 0; i < list.count && !base.compound; i++)
		if (!strncmp(list.names[i], self, strlen(self)))
			list.names[i] = swift_format(namer->reader, "%s%s.%s", self, base.text,
						     list.names[i] + strlen(self));
	return swift_format(namer->reader, "any %s<%s>", base.text, joined(namer, list));
}

/* A captured variable lives in a box, whose mutable fields are marked inout. */
static const char *name_box(struct namer *namer, const struct swift_node *fields)
{
	const char **names = swift_allocate(namer->reader, fields->count, sizeof(*names));

	for (size_t i = 0; i < fields->count; i++) {
		const struct swift_node *field = fields->children[i];
		bool mutable = field->kind == SWIFT_NODE_INOUT;

		names[i] = swift_format(namer->reader, "%s %s", mutable ? "var" : "let",
					text_of(namer, mutable ? field->children[0] : field));
	}
	return swift_join(namer->reader, names, fields->count, ", ");
}

/* For the kinds that are their first child with text around it. */
static const char *name_wrapper(struct namer *namer, const struct swift_node *node)
{
	struct swift_reader *reader = namer->reader;
	const char *inner = text_of(namer, node->children[0]);

	switch (node->kind) {
	case SWIFT_NODE_NOMINAL:
	case SWIFT_NODE_MEMBER:
		return swift_format(reader, "%s.%s", inner, node->text);
	case SWIFT_NODE_ELEMENT:
		return swift_format(reader, "%s%s%s%s", node->text ?: "", node->text ? ": " : "",
				    inner, node->letter ? "..." : "");
	case SWIFT_NODE_PACK:
		return swift_format(reader, "Pack{%s}", inner);
	case SWIFT_NODE_REQUIREMENT:
		return swift_format(reader, "%s%s%s", inner,
				    strchr("stTS", node->letter) ? " == " : ": ",
				    node->children[1] ? text_of(namer, node->children[1]) : "");
	default:
		return swift_format(reader, "%s%s", node->text, inner);
	}
}

static const char *name_simple(struct namer *namer, const struct swift_node *node)
{
	struct swift_reader *reader = namer->reader;

	switch (node->kind) {
	case SWIFT_NODE_IDENTIFIER:
		return node->text;
	case SWIFT_NODE_DESCRIPTOR:
		return swift_context_name(reader, node->number, (struct swift_arguments){ 0 });
	case SWIFT_NODE_BOUND_GENERIC:
		return name_bound(namer, node);
	case SWIFT_NODE_PARAMETER:
		return name_parameter(namer, node);
	case SWIFT_NODE_LIST:
		return joined(namer, name_all(namer, node));
	case SWIFT_NODE_TUPLE:
		return swift_format(reader, "(%s)", joined(namer, name_all(namer, node)));
	case SWIFT_NODE_BOX:
		return name_box(namer, node->children[0]);
	case SWIFT_NODE_INTEGER:
		return swift_format(reader, "%lld", (long long)node->number);
	case SWIFT_NODE_BUILTIN:
		return swift_format(reader, node->letter == 'V' ? "Builtin.%s<%s>" : "Builtin.%s",
				    node->text, joined(namer, name_all(namer, node)));
	case SWIFT_NODE_ATTRIBUTE:
	case SWIFT_NODE_EFFECT:
	case SWIFT_NODE_PACK_EXPANSION:
		return name_annotation(namer, node);
	case SWIFT_NODE_NOMINAL:
	case SWIFT_NODE_MEMBER:
	case SWIFT_NODE_ELEMENT:
	case SWIFT_NODE_PACK:
	case SWIFT_NODE_REQUIREMENT:
	case SWIFT_NODE_WEAK ... SWIFT_NODE_MODIFIED:
		return name_wrapper(namer, node);
	default:
		namer->failed = true;
		return SWIFT_UNREADABLE;
	}
}

static struct swift_type name_by_kind(struct namer *namer, const struct swift_node *node)
{
	switch (node->kind) {
	case SWIFT_NODE_FUNCTION:
		return (struct swift_type){ name_function(namer, node), .compound = true };
	case SWIFT_NODE_LOWERED_FUNCTION:
		return (struct swift_type){ name_lowered(namer, node), .compound = true };
	case SWIFT_NODE_CONSTRAINED_EXISTENTIAL:
		return (struct swift_type){ name_constrained(namer, node), .compound = true };
	case SWIFT_NODE_EXISTENTIAL:
		return name_existential(namer, node);
	case SWIFT_NODE_SHAPED_EXISTENTIAL:
		return swift_shape_type(namer->reader, node->children[0]->number,
					name_all(namer, node->children[1]));
	case SWIFT_NODE_METATYPE:
	case SWIFT_NODE_EXISTENTIAL_METATYPE:
		return swift_metatype(namer->reader, name_type(namer, node->children[0]),
				      node->kind == SWIFT_NODE_EXISTENTIAL_METATYPE);
	case SWIFT_NODE_DYNAMIC_SELF:
		return name_type(namer, node->children[0]);
	default:
		return (struct swift_type){ .text = name_simple(namer, node) };
	}
}

/* Trees lead to other trees through descriptors, so their depths add up. */
static struct swift_type name_type(struct namer *namer, const struct swift_node *node)
{
	if (!swift_descend(namer->reader)) {
		namer->failed = true;
		return (struct swift_type){ .text = SWIFT_UNREADABLE };
	}

	struct swift_type type = name_by_kind(namer, node);

	namer->reader->depth--;
	return type;
}

struct swift_type swift_tree_type(struct swift_reader *reader, const struct swift_node *tree,
				  struct swift_arguments bindings)
{
	struct namer namer = { reader, bindings, !tree };
	struct swift_type type = tree ? name_type(&namer, tree) : (struct swift_type){ 0 };

	return namer.failed ? (struct swift_type){ .text = swift_unreadable(reader) } : type;
}

struct swift_type swift_mangled_type(struct swift_reader *reader, uint64_t text,
				     struct swift_arguments bindings)
{
	return swift_tree_type(reader, swift_parse_type_at(reader, text), bindings);
}

struct swift_type swift_shape_type(struct swift_reader *reader, uint64_t shape,
				   struct swift_arguments arguments)
{
	return swift_mangled_type(reader, swift_read_relative(reader, shape + SHAPE_MANGLED_TYPE),
				  arguments);
}
