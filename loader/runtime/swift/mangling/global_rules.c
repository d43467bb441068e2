/* The rules for what the compiler derives from declarations and types: thunks, metadata. */
#include <string.h>

#include "runtime/swift/mangling/parser.h"

static void skip_pass(struct parser *parser)
{
	mangling_accept(parser, "m");
	mangling_accept(parser, "q");
	mangling_accept(parser, "ar");
	mangling_expect(parser, "0123456789");
}

static const struct swift_node *specialized(struct parser *parser, const struct rule *rule)
{
	if (rule->code[1] == 't') { /* arguments were dropped */
		do
			mangling_natural(parser);
		while (mangling_accept(parser, "t"));
		mangling_expect(parser, "gGB");
	}
	skip_pass(parser);
	return mangling_apply(parser, rule);
}

/* The changes to arguments are not printed, so only check their letters. */
static void skip_argument_changes(struct parser *parser)
{
	parser->cursor += strspn(parser->cursor, "ncECpedgxisrofkbwSDGOX-0123456789");
}

static const struct swift_node *signature_specialized(struct parser *parser,
						      const struct rule *rule)
{
	skip_pass(parser);
	skip_argument_changes(parser);
	mangling_expect(parser, "_");
	if (mangling_expect(parser, "ndgxoe") != 'n')
		while (mangling_accept(parser, "DGOX"))
			;
	/* The closures and constants that were built in. */
	while (parser->stack.count > 1 &&
	       (mangling_pop_type_if(parser) || mangling_pop_if(parser, SWIFT_NODE_IDENTIFIER)))
		;
	return mangling_apply(parser, rule);
}

static const struct swift_node *outlined_variable(struct parser *parser, const struct rule *rule)
{
	struct swift_node *node = mangling_apply(parser, rule);

	if (mangling_accept(parser, "r"))
		node->text = "outlined read-only object #%n of %0";
	return node;
}

static const struct swift_node *once(struct parser *parser, const struct rule *rule)
{
	const struct swift_node *names[SWIFT_MAX_MEMBERS];
	size_t count = 0;

	while (count < SWIFT_MAX_MEMBERS && mangling_pop_if(parser, SWIFT_NODE_FIRST_MARK))
		names[SWIFT_MAX_MEMBERS - ++count] = mangling_pop_name(parser);
	mangling_require(parser, count);

	const struct swift_node *list = mangling_node(parser, SWIFT_NODE_LIST, NULL,
						      names + SWIFT_MAX_MEMBERS - count, count);
	const struct swift_node *variables =
		MANGLING_NODE(parser, SWIFT_NODE_VARIABLES, count > 1 ? "(%1)" : "%1",
			      mangling_pop_context(parser), list);

	return MANGLING_NODE(parser, SWIFT_NODE_PHRASE, rule->text, variables);
}

/* A derivative says which parameters and results it is for. */
static const struct swift_node *index_subsets(struct parser *parser, const struct rule *rule)
{
	for (const char *end = "pr"; *end; end++) {
		parser->cursor += strspn(parser->cursor, "SU");
		mangling_require(parser, mangling_next(parser) == *end);
	}
	return mangling_apply(parser, rule);
}

#define PHRASE(code, operands, words)                                                              \
	{                                                                                          \
		code, operands, SWIFT_NODE_PHRASE, .text = (words)                                 \
	}
#define HELPER(code, operands, words)                                                              \
	{                                                                                          \
		code, operands, SWIFT_NODE_PHRASE, .text = (words), .letter = SWIFT_HELPER         \
	}
#define PARSED(code, operands, words, parser)                                                      \
	{                                                                                          \
		code, operands, SWIFT_NODE_PHRASE, .text = (words), .parse = (parser)              \
	}
#define SPECIALIZED(code, operands)                                                                \
	{                                                                                          \
		code, operands, SWIFT_NODE_SPECIALIZATION, .parse = specialized                    \
	}
#define OUTLINED(code, operands, action) HELPER("WO" code, operands, "outlined " action " of %0")
#define VALUE_WITNESS(code, name) PHRASE("w" code, "t", name " for %0")

const struct rule mangling_global_rules[] = {
	SPECIALIZED("Tg", "xL"),
	SPECIALIZED("TG", "xL"),
	SPECIALIZED("TB", "xL"),
	SPECIALIZED("Tt", "xL"),
	SPECIALIZED("Ts", "xL"),
	SPECIALIZED("Ti", "xL"),
	SPECIALIZED("Tp", "gt"),
	SPECIALIZED("TP", "gt"),
	{ "Tf", "x", SWIFT_NODE_SPECIALIZATION, .parse = signature_specialized },

	/* The pieces of an async function, and a merged function, go by the plain name. */
	PHRASE("TQ", "g:#", "%0"),
	PHRASE("TY", "g:#", "%0"),
	PHRASE("Tm", "g", "%0"),
	PHRASE("TA", "g", "partial apply for %0"),
	PHRASE("Ta", "g", "partial apply for %0"),
	PHRASE("TW", "Ce", "protocol witness for %1 in conformance %0"),
	PHRASE("TS", "e", "protocol self-conformance witness for %0"),
	PHRASE("TV", "ee", "vtable thunk for %1 dispatching to %0"),
	PHRASE("Tj", "g", "dispatch thunk of %0"),
	PHRASE("Tq", "g", "method descriptor for %0"),
	PHRASE("Tu", "g", "async function pointer to %0"),
	PHRASE("Tc", "g", "curry thunk of %0"),
	PHRASE("To", "g", "@objc %0"),
	PHRASE("TO", "g", "@nonobjc %0"),
	PHRASE("TD", "g", "dynamic %0"),
	PHRASE("Td", "g", "super %0"),
	PHRASE("TE", "g", "%0"),
	PHRASE("TF", "g", "%0"),
	PHRASE("TI", "g", "%0"),
	PHRASE("TX", "g", "%0"),
	PHRASE("Tx", "g", "%0"),
	PHRASE("Twb", "g", "%0"),
	PHRASE("TwB", "g", "back deployment fallback for %0"),
	PHRASE("Twc", "g", "coro function pointer to %0"),
	PHRASE("Twd", "g", "default override of %0"),
	PHRASE("TwS", "g", "#_hasSymbol query for %0"),
	PHRASE("TU", "gt", "%0 with global actor constraint %1"),
	HELPER("TR", "tts", "thunk for %0"),
	HELPER("Tr", "tts", "thunk for %0"),
	HELPER("Ty", "ttts", "reabstraction thunk from %0 to %1 self %2"),
	HELPER("TC", "t", "coroutine continuation prototype for %0"),
	PHRASE("TKq", "esT", "key path getter for %0 : %1%_2, serialized"),
	PHRASE("Tkq", "esT", "key path setter for %0 : %1%_2, serialized"),
	PHRASE("Tkmu", "esT", "key path unapplied method %0 : %1%_2"),
	PHRASE("TkMA", "esT", "key path applied method %0 : %1%_2"),
	PHRASE("TK", "esT", "key path getter for %0 : %1%_2"),
	PHRASE("Tk", "esT", "key path setter for %0 : %1%_2"),
	HELPER("THq", "Ts", "key path index equality operator for %1(%0)"),
	HELPER("Thq", "Ts", "key path index hash operator for %1(%0)"),
	HELPER("TH", "Ts", "key path index equality operator for %1(%0)"),
	HELPER("Th", "Ts", "key path index hash operator for %1(%0)"),
	PARSED("Tv", "g:#", "outlined variable #%n of %0", outlined_variable),
	PARSED("TJf", "gs", "forward-mode derivative of %0", index_subsets),
	PARSED("TJr", "gs", "reverse-mode derivative of %0", index_subsets),
	PARSED("TJd", "gs", "differential of %0", index_subsets),
	PARSED("TJp", "gs", "pullback of %0", index_subsets),
	HELPER("TJOd", "tts", "autodiff self-reordering reabstraction thunk for %0"),
	HELPER("TJOp", "tts", "autodiff self-reordering reabstraction thunk for %0"),
	PHRASE("TL", "p", "protocol requirements base descriptor for %0"),
	PHRASE("Tl", "a", "associated type descriptor for %0"),
	PHRASE("TM", "a", "default associated type metadata accessor for %0"),
	PHRASE("Tn", "tAp", "associated conformance descriptor for %0.%.1: %2"),
	PHRASE("TN", "tAp", "default associated conformance accessor for %0.%.1: %2"),
	PHRASE("Tb", "tp", "base conformance descriptor for %0: %1"),

	PHRASE("N", "t", "type metadata for %0"),
	PHRASE("Ma", "t", "type metadata accessor for %0"),
	PHRASE("Mf", "t", "full type metadata for %0"),
	PHRASE("Mn", "t", "nominal type descriptor for %0"),
	PHRASE("MF", "t", "reflection metadata field descriptor %0"),
	PHRASE("MB", "t", "reflection metadata builtin descriptor %0"),
	PHRASE("MC", "t", "reflection metadata superclass descriptor %0"),
	PHRASE("MA", "C", "reflection metadata associated type descriptor %0"),
	PHRASE("MV", "e", "property descriptor for %0"),
	PHRASE("Mc", "C", "protocol conformance descriptor for %0"),
	PHRASE("Mp", "p", "protocol descriptor for %0"),
	PHRASE("MS", "p", "protocol self-conformance descriptor for %0"),
	PHRASE("MP", "t", "generic type metadata pattern for %0"),
	PHRASE("ML", "t", "lazy cache variable for type metadata for %0"),
	HELPER("MD", "t", "demangling cache variable for type metadata for %0"),
	PHRASE("Mr", "t", "type metadata completion function for %0"),
	PHRASE("Mi", "t", "type metadata instantiation function for %0"),
	PHRASE("MI", "t", "type metadata instantiation cache for %0"),
	PHRASE("Ml", "t", "type metadata singleton initialization cache for %0"),
	PHRASE("Mm", "t", "metaclass for %0"),
	PHRASE("Mo", "t", "class metadata base offset for %0"),
	PHRASE("Mu", "t", "method lookup function for %0"),
	PHRASE("Mb", "t", "canonical specialized generic type metadata accessor for %0"),
	PHRASE("MN", "t", "noncanonical specialized generic type metadata for %0"),
	PHRASE("MJ", "g",
	       "cache variable for noncanonical specialized generic type metadata for %0"),
	PHRASE("Mz", "g", "flag for loading of canonical specialized generic type metadata for %0"),
	PHRASE("MK", "g", "metadata instantiation cache for %0"),
	PHRASE("Mq", "g", "uniquable %0"),
	PHRASE("MQ", "g", "opaque type descriptor for %0"),
	PHRASE("Mg", "g", "opaque type descriptor accessor for %0"),
	PHRASE("Mh", "g", "opaque type descriptor accessor impl for %0"),
	PHRASE("Mj", "g", "opaque type descriptor accessor key for %0"),
	PHRASE("Mk", "g", "opaque type descriptor accessor var for %0"),
	PHRASE("MXM", "i", "module descriptor %c0"),
	PHRASE("MXE", "c", "extension descriptor %c0"),
	PHRASE("MXX", "c", "anonymous descriptor %c0"),
	PHRASE("MXY", "ci", "anonymous descriptor %c0"),
	PHRASE("Hn", "t", "nominal type descriptor runtime record for %0"),
	PHRASE("Hr", "p", "protocol descriptor runtime record for %0"),
	PHRASE("Hc", "C", "protocol conformance descriptor runtime record for %0"),
	PHRASE("Ho", "g", "opaque type descriptor runtime record for %0"),
	PHRASE("HF", "g", "%0"),
	PHRASE("D", "t", "%0"),

	PHRASE("WV", "t", "value witness table for %0"),
	PHRASE("Wvd", "e", "direct field offset for %0"),
	PHRASE("Wvi", "e", "indirect field offset for %0"),
	PHRASE("WC", "e", "enum case for %0"),
	PHRASE("WP", "C", "protocol witness table for %0"),
	PHRASE("Wp", "C", "protocol witness table pattern for %0"),
	PHRASE("Wa", "C", "protocol witness table accessor for %0"),
	PHRASE("WG", "C", "generic protocol witness table for %0"),
	PHRASE("Wr", "C", "resilient protocol witness table for %0"),
	PHRASE("WI", "C", "instantiation function for generic protocol witness table for %0"),
	PHRASE("WS", "p", "protocol self-conformance witness table for %0"),
	HELPER("Wl", "tC", "lazy protocol witness table accessor for type %0 and conformance %1"),
	HELPER("WL", "tC",
	       "lazy protocol witness table cache variable for type %0 and conformance %1"),
	PHRASE("Wt", "Cn", "associated type metadata accessor for %1 in %0"),
	PHRASE("WT", "CAt", "associated type witness table accessor for %.1 : %2 in %0"),
	PHRASE("Wb", "Cp", "base witness table accessor for %1 in %0"),
	PARSED("WZ", "", "one-time initialization function for %0", once),
	PARSED("Wz", "", "one-time initialization token for %0", once),

	HELPER("WOy", "ts", "outlined copy of %0%1"),
	HELPER("WOe", "ts", "outlined consume of %0%1"),
	OUTLINED("r", "ts", "retain"),
	OUTLINED("s", "ts", "release"),
	OUTLINED("b", "ts", "init with take"),
	OUTLINED("B", "ts", "init with take"),
	OUTLINED("c", "ts", "init with copy"),
	OUTLINED("C", "ts", "init with copy"),
	OUTLINED("d", "ts", "assign with take"),
	OUTLINED("D", "ts", "assign with take"),
	OUTLINED("f", "ts", "assign with copy"),
	OUTLINED("F", "ts", "assign with copy"),
	OUTLINED("h", "ts", "destroy"),
	OUTLINED("H", "ts", "destroy"),
	OUTLINED("g", "ts", "enum get tag"),
	OUTLINED("i", "ts:#", "enum tag store"),
	OUTLINED("j", "ts:#", "enum project data for load"),

	VALUE_WITNESS("xx", "destroy"),
	VALUE_WITNESS("cp", "initializeWithCopy"),
	VALUE_WITNESS("tk", "initializeWithTake"),
	VALUE_WITNESS("ca", "assignWithCopy"),
	VALUE_WITNESS("ta", "assignWithTake"),
	VALUE_WITNESS("CP", "initializeBufferWithCopyOfBuffer"),
	VALUE_WITNESS("et", "getEnumTagSinglePayload"),
	VALUE_WITNESS("st", "storeEnumTagSinglePayload"),
	VALUE_WITNESS("ug", "getEnumTag"),
	VALUE_WITNESS("up", "destructiveProjectEnumData"),
	VALUE_WITNESS("ui", "destructiveInjectEnumTag"),
	{ 0 },
};
