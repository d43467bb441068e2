/* Identifiers, back-references, and the names that every mangling knows. */
#include <string.h>

#include "runtime/swift/mangling/parser.h"

#define LETTERS 26

/* Not ctype's, which follow the locale. */
static bool is_upper(char letter)
{
	return letter >= 'A' && letter <= 'Z';
}

static bool is_lower(char letter)
{
	return letter >= 'a' && letter <= 'z';
}

static size_t letter_index(char letter)
{
	return letter - (is_lower(letter) ? 'a' : 'A');
}

/* Later identifiers can be made of the words of earlier ones. */
static void remember_words(struct parser *parser, struct word text)
{
	const char *end = text.start + text.length;
	const char *start = NULL;

	for (const char *at = text.start; at <= end && parser->word_count < MANGLING_MAX_WORDS;
	     at++) {
		if (start && (at == end || *at == '_' || (is_upper(*at) && !is_upper(at[-1])))) {
			if (at - start >= 2)
				parser->words[parser->word_count++] =
					(struct word){ start, at - start };
			start = NULL;
		}
		if (!start && *at != '_' && (*at < '0' || *at > '9'))
			start = at;
	}
}

static struct word read_literal(struct parser *parser, bool punycode)
{
	int length = mangling_natural(parser);

	if (punycode)
		mangling_accept(parser, "_");
	mangling_require(parser, length > 0 && strnlen(parser->cursor, length) == (size_t)length);

	struct word literal = { parser->cursor, length };

	parser->cursor += length;
	if (!punycode)
		remember_words(parser, literal);
	return literal;
}

static void add_word(struct parser *parser, char *text, size_t *length, struct word word)
{
	mangling_require(parser, *length + word.length <= SWIFT_MAX_NAME);
	memcpy(text + *length, word.start, word.length);
	*length += word.length;
}

static const char *copy_word(struct parser *parser, struct word word)
{
	return memcpy(swift_allocate(parser->reader, word.length + 1, 1), word.start, word.length);
}

static const char *read_compound(struct parser *parser)
{
	char text[SWIFT_MAX_NAME];
	size_t length = 0;

	for (bool more = true; more;) {
		while (more && (is_lower(*parser->cursor) || is_upper(*parser->cursor))) {
			size_t word = letter_index(*parser->cursor);

			more = is_lower(*parser->cursor++);
			mangling_require(parser, word < parser->word_count);
			add_word(parser, text, &length, parser->words[word]);
		}
		if (mangling_accept(parser, "0"))
			break;
		add_word(parser, text, &length, read_literal(parser, false));
	}
	return copy_word(parser, (struct word){ text, length });
}

const struct swift_node *mangling_identifier(struct parser *parser)
{
	const char *text;

	if (!mangling_accept(parser, "0")) {
		text = copy_word(parser, read_literal(parser, false));
	} else if (!mangling_accept(parser, "0")) {
		text = read_compound(parser);
	} else {
		struct word encoded = read_literal(parser, true);

		text = mangling_punycode(parser->reader, encoded.start, encoded.length);
	}
	mangling_require(parser, text && *text);
	return mangling_remember(parser, MANGLING_LEAF(parser, SWIFT_NODE_IDENTIFIER, text));
}

static const struct swift_node *operator_name(struct parser *parser, const struct rule *rule)
{
	static const char symbols[LETTERS + 1] = "& @/= >    <*!|+?%-~   ^ .";
	const char *letters = mangling_pop(parser, SWIFT_NODE_IDENTIFIER)->text;
	char *text = swift_allocate(parser->reader, strlen(letters) + 1, 1);

	for (size_t i = 0; letters[i]; i++) {
		text[i] = letters[i];
		if (letters[i] & 0x80)
			continue;
		mangling_require(parser, is_lower(letters[i]));
		text[i] = symbols[letter_index(letters[i])];
		mangling_require(parser, text[i] != ' ');
	}

	const struct swift_node *name = MANGLING_LEAF(parser, SWIFT_NODE_IDENTIFIER, text);

	return MANGLING_NODE(parser, SWIFT_NODE_NAME, rule->text, name);
}

static const struct swift_node *back_reference(struct parser *parser,
					       const struct rule *rule RC_UNUSED)
{
	for (char letter = 'a'; is_lower(letter);) {
		int number = mangling_natural(parser);

		letter = mangling_next(parser);
		mangling_require(parser, letter == '_' || is_lower(letter) || is_upper(letter));

		size_t index = letter == '_' ? (size_t)number + 1 + LETTERS : letter_index(letter);

		mangling_require(parser, index < parser->substitutions.count);
		mangling_push(parser, parser->substitutions.items[index],
			      letter == '_' ? 1 : number);
	}
	return NULL;
}

/* Each name follows the letter of its kind. */
static const char *const common_types[128] = {
	['A'] = "VAutoreleasingUnsafeMutablePointer",
	['a'] = "VArray",
	['B'] = "PBinaryFloatingPoint",
	['b'] = "VBool",
	['D'] = "VDictionary",
	['d'] = "VDouble",
	['E'] = "PEncodable",
	['e'] = "PDecodable",
	['F'] = "PFloatingPoint",
	['f'] = "VFloat",
	['G'] = "PRandomNumberGenerator",
	['H'] = "PHashable",
	['h'] = "VSet",
	['I'] = "VDefaultIndices",
	['i'] = "VInt",
	['J'] = "VCharacter",
	['j'] = "PNumeric",
	['K'] = "PBidirectionalCollection",
	['k'] = "PRandomAccessCollection",
	['L'] = "PComparable",
	['l'] = "PCollection",
	['M'] = "PMutableCollection",
	['m'] = "PRangeReplaceableCollection",
	['N'] = "VClosedRange",
	['n'] = "VRange",
	['O'] = "VObjectIdentifier",
	['P'] = "VUnsafePointer",
	['p'] = "VUnsafeMutablePointer",
	['Q'] = "PEquatable",
	['q'] = "OOptional",
	['R'] = "VUnsafeBufferPointer",
	['r'] = "VUnsafeMutableBufferPointer",
	['S'] = "VString",
	['s'] = "VSubstring",
	['T'] = "PSequence",
	['t'] = "PIteratorProtocol",
	['U'] = "PUnsignedInteger",
	['u'] = "VUInt",
	['V'] = "VUnsafeRawPointer",
	['v'] = "VUnsafeMutableRawPointer",
	['W'] = "VUnsafeRawBufferPointer",
	['w'] = "VUnsafeMutableRawBufferPointer",
	['X'] = "PRangeExpression",
	['x'] = "PStrideable",
	['Y'] = "PRawRepresentable",
	['y'] = "PStringProtocol",
	['Z'] = "PSignedInteger",
	['z'] = "PBinaryInteger",
};
static const char *const concurrency_types[128] = {
	['A'] = "PActor",
	['C'] = "VCheckedContinuation",
	['c'] = "VUnsafeContinuation",
	['E'] = "VCancellationError",
	['e'] = "VUnownedSerialExecutor",
	['F'] = "PExecutor",
	['f'] = "PSerialExecutor",
	['G'] = "VTaskGroup",
	['g'] = "VThrowingTaskGroup",
	['h'] = "PTaskExecutor",
	['I'] = "PAsyncIteratorProtocol",
	['i'] = "PAsyncSequence",
	['J'] = "VUnownedJob",
	['M'] = "CMainActor",
	['P'] = "VTaskPriority",
	['S'] = "VAsyncStream",
	['s'] = "VAsyncThrowingStream",
	['T'] = "VTask",
	['t'] = "VUnsafeCurrentTask",
};

static const struct swift_node *standard_type(struct parser *parser, const char *entry)
{
	static const struct swift_node swift = { SWIFT_NODE_IDENTIFIER, .weight = 1,
						 .text = "Swift" };

	mangling_require(parser, entry);
	return mangling_nominal(parser, &swift,
				MANGLING_LEAF(parser, SWIFT_NODE_IDENTIFIER, entry + 1), *entry);
}

static const struct swift_node *standard_types(struct parser *parser,
					       const struct rule *rule RC_UNUSED)
{
	int times = mangling_natural(parser);
	const char *const *table = mangling_accept(parser, "c") ? concurrency_types : common_types;
	unsigned char letter = mangling_next(parser);

	mangling_push(parser, standard_type(parser, letter < 128 ? table[letter] : NULL), times);
	return NULL;
}

static const struct swift_node *optional(struct parser *parser, const struct rule *rule)
{
	const struct swift_node *arguments = mangling_apply(parser, rule);
	struct swift_node *node =
		MANGLING_NODE(parser, SWIFT_NODE_BOUND_GENERIC, NULL,
			      standard_type(parser, common_types['q']), arguments);

	node->number = 1;
	return node;
}

const struct rule mangling_name_rules[] = {
	{ "A", .parse = back_reference },
	{ "s", "", SWIFT_NODE_IDENTIFIER, .text = "Swift" },
	{ "So", "", SWIFT_NODE_IDENTIFIER, .text = "__C" },
	{ "SC", "", SWIFT_NODE_IDENTIFIER, .text = "__C" },
	{ "Sg", "t", SWIFT_NODE_LIST, .remembered = true, .parse = optional },
	{ "S", .parse = standard_types },
	{ "oi", .text = "%0 infix", .parse = operator_name },
	{ "op", .text = "%0 prefix", .parse = operator_name },
	{ "oP", .text = "%0 postfix", .parse = operator_name },
	{ "LL", "ni", SWIFT_NODE_NAME, .text = "%0" },
	{ "Le", "n", SWIFT_NODE_NAME, .text = "related decl 'e' for %0" },
	{ "LE", "n", SWIFT_NODE_NAME, .text = "related decl 'E' for %0" },
	{ "Ll", "i", .kind = SWIFT_NODE_FILE },
	{ "L", "n:+", SWIFT_NODE_LOCAL_NAME, .text = "%0 #%n" },
	{ 0 },
};
