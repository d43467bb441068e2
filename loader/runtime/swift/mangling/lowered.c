/* A function type after the compiler has lowered it, as captures and thunks have it. */
#include <string.h>

#include "runtime/swift/mangling/parser.h"

static const char parameter_conventions[] =
	"i@in |c@in_constant |l@inout |b@inout_aliasable |n@in_guaranteed |X@in_cxx |x@owned |"
	"y@unowned |g@guaranteed |e@deallocating |v@pack_owned |p@pack_guaranteed |m@pack_inout |";
static const char result_conventions[] =
	"r@out |o@owned |d@unowned |u@unowned_inner_pointer |a@autoreleased |k@pack_out |"
	"l@guaranteed_address |g@guaranteed |m@inout |";

/* If the next letter is in the table, consumes it and adds its text. */
static char add_from(struct parser *parser, const char **text, const char *table)
{
	const char *more = mangling_look_up(parser, table, *parser->cursor);

	if (!more)
		return 0;
	*text = **text ? swift_format(parser->reader, "%s%s", *text, more) : more;
	return mangling_next(parser);
}

struct header {
	const char *text;
	char letter;
	unsigned flags;
};

static struct header read_header(struct parser *parser)
{
	struct header header = { "", 'c', 0 };

	add_from(parser, &header.text, "e@escaping |");
	add_from(parser, &header.text, "A@isolated(any) |N@caller_isolated |");
	add_from(parser, &header.text,
		 "d@differentiable |l@differentiable(_linear) |f@differentiable(_forward) |"
		 "r@differentiable(reverse) |");

	char callee = add_from(
		parser, &header.text,
		"y@callee_unowned |g@callee_guaranteed |x@callee_owned |t@convention(thin) |");
	char representation = add_from(
		parser, &header.text,
		"B@convention(block) |C@convention(c) |M@convention(method) |"
		"J@convention(objc_method) |K@convention(closure) |W@convention(witness_method) |");

	mangling_require(parser, callee);
	if (representation == 'B' || representation == 'C')
		header.letter = representation;
	else if (callee == 't')
		header.letter = 'f';
	add_from(parser, &header.text, "A@yield_once |I@yield_once_2 |G@yield_many |");
	if (add_from(parser, &header.text, "h@Sendable |"))
		header.flags |= SWIFT_LOWERED_SENDABLE;
	if (add_from(parser, &header.text, "H@async |"))
		header.flags |= SWIFT_LOWERED_ASYNC;
	if (mangling_accept(parser, "T"))
		header.flags |= SWIFT_LOWERED_SENDING;
	return header;
}

/* How each parameter and result is passed. */
struct conventions {
	size_t count;
	const char *texts[SWIFT_MAX_MEMBERS];
};

static bool read_convention(struct parser *parser, struct conventions *all, const char *text,
			    const char *table)
{
	if (!add_from(parser, &text, table))
		return false;
	add_from(parser, &text, "w@noDerivative |");

	/* The toolchain prints one of these marks, but not several. */
	size_t marks = strspn(parser->cursor, "TIL");

	if (marks == 1)
		add_from(parser, &text, "Tsending |Iisolated |Lsil_implicit_leading_param |");
	else
		parser->cursor += marks;
	mangling_require(parser, all->count < SWIFT_MAX_MEMBERS);
	all->texts[all->count++] = text;
	return true;
}

/* Pops the types of the last conventions, leaving `first` of them. */
static const struct swift_node *pop_passed(struct parser *parser, struct conventions *all,
					   size_t first)
{
	const struct swift_node *types[SWIFT_MAX_MEMBERS];
	size_t count = all->count - first;

	for (size_t i = count; i--;)
		types[i] = MANGLING_NODE(parser, SWIFT_NODE_ELEMENT, all->texts[--all->count],
					 mangling_pop_type(parser));
	return mangling_node(parser, SWIFT_NODE_LIST, NULL, types, count);
}

static const struct swift_node *pop_arguments(struct parser *parser)
{
	const struct swift_node *levels = mangling_pop_levels(parser);

	return levels->children[0];
}

const struct swift_node *mangling_lowered_function(struct parser *parser,
						   const struct rule *rule RC_UNUSED)
{
	const struct swift_node *pattern_arguments =
		mangling_accept(parser, "s") ? pop_arguments(parser) : NULL;
	const struct swift_node *pattern =
		pattern_arguments ? mangling_pop(parser, SWIFT_NODE_SIGNATURE) : NULL;
	const struct swift_node *arguments =
		mangling_accept(parser, "I") ? pop_arguments(parser) : NULL;
	const struct swift_node *signature = mangling_pop_if(parser, SWIFT_NODE_SIGNATURE);

	if (signature)
		mangling_accept(parser, "P");

	struct header header = read_header(parser);
	struct conventions all;

	all.count = 0;
	while (read_convention(parser, &all, "", parameter_conventions))
		;

	size_t parameter_count = all.count;

	while (read_convention(parser, &all, "", result_conventions))
		;
	while (mangling_accept(parser, "Y"))
		mangling_require(parser,
				 read_convention(parser, &all, "@yields ", parameter_conventions));
	if (mangling_accept(parser, "z")) {
		mangling_require(parser,
				 read_convention(parser, &all, "@error ", result_conventions));
		header.flags |= SWIFT_LOWERED_THROWS;
	}
	mangling_expect(parser, "_");

	const struct swift_node *results = pop_passed(parser, &all, parameter_count);
	struct swift_node *node = MANGLING_NODE(parser, SWIFT_NODE_LOWERED_FUNCTION, header.text,
						pop_passed(parser, &all, 0), results, signature,
						pattern, pattern_arguments, arguments);

	node->letter = header.letter;
	node->number = header.flags;
	return node;
}
