#include <ctype.h>
#include <string.h>

#include "base/alloc.h"
#include "runtime/swift/mangled.h"

#define MAX_NATURAL 100000

enum symbolic_kind {
	DIRECT_CONTEXT = 1,
	INDIRECT_CONTEXT = 2,
	UNIQUE_SHAPE = 10,
	SHARED_SHAPE = 11,
};

char mangled_peek(struct parser *parser)
{
	parser->failed |= parser->cursor >= parser->limit || parser->reader->gave_up;
	return (char)(parser->failed ? 0 : swift_read(parser->reader, parser->cursor, 1));
}

char mangled_next(struct parser *parser)
{
	char next = mangled_peek(parser);

	parser->failed |= !next;
	parser->cursor++;
	return next;
}

bool mangled_accept(struct parser *parser, const char *any_of)
{
	char next = mangled_peek(parser);
	bool accepted = next && strchr(any_of, next);

	parser->cursor += accepted;
	return accepted;
}

int mangled_natural(struct parser *parser)
{
	int value = -1;

	while (isdigit(mangled_peek(parser))) {
		value = 10 * (value < 0 ? 0 : value) + mangled_next(parser) - '0';
		parser->failed |= value > MAX_NATURAL;
	}
	return value;
}

int mangled_index(struct parser *parser)
{
	int value = mangled_natural(parser) + 1;

	parser->failed |= !mangled_accept(parser, "_");
	return value;
}

static void push_node(struct parser *parser, const struct node *node, int times)
{
	parser->failed |= parser->stack.count + times > MANGLED_MAX_LENGTH;
	for (int i = 0; i < times && !parser->failed; i++)
		RC_PUSH(parser->stack.items, parser->stack.count, node);
}

struct node *mangled_push(struct parser *parser, enum node_kind kind, const char *text)
{
	struct node *node = swift_allocate(parser->reader, 1, sizeof(*node));

	node->kind = kind;
	node->type.text = text;
	push_node(parser, node, 1);
	return node;
}

const struct node *mangled_pop_if(struct parser *parser, enum node_kind kind)
{
	struct node_list *stack = &parser->stack;

	if (parser->failed || !stack->count || stack->items[stack->count - 1]->kind != kind)
		return NULL;
	return stack->items[--stack->count];
}

const struct node *mangled_pop(struct parser *parser, enum node_kind kind)
{
	static const struct node missing = { .type.text = SWIFT_UNREADABLE };
	const struct node *node = mangled_pop_if(parser, kind);

	parser->failed |= !node;
	return node ?: &missing;
}

void mangled_remember(struct parser *parser)
{
	if (!parser->failed)
		RC_PUSH(parser->substitutions.items, parser->substitutions.count,
			parser->stack.items[parser->stack.count - 1]);
}

/* Later identifiers can be made of the words of earlier ones. */
static void remember_words(struct parser *parser, const char *text)
{
	const char *start = NULL;

	for (const char *at = text; at == text || at[-1]; at++) {
		if (start && (!*at || *at == '_' || (isupper(*at) && !isupper(at[-1])))) {
			if (at - start >= 2 && parser->word_count < MANGLED_MAX_WORDS)
				parser->words[parser->word_count++] = swift_format(
					parser->reader, "%.*s", (int)(at - start), start);
			start = NULL;
		}
		if (!start && *at && *at != '_' && !isdigit(*at))
			start = at;
	}
}

static const char *literal(struct parser *parser)
{
	int length = mangled_natural(parser);

	parser->failed |= length <= 0 || length > SWIFT_MAX_IDENTIFIER;
	if (parser->failed)
		return "";

	char *text = swift_allocate(parser->reader, length + 1, 1);

	for (int i = 0; i < length; i++)
		text[i] = mangled_next(parser);
	remember_words(parser, text);
	return text;
}

static const char *compound_identifier(struct parser *parser)
{
	const char *text = "";
	bool more_words = true;

	while (more_words && !parser->failed) {
		while (more_words && isalpha(mangled_peek(parser))) {
			char letter = mangled_next(parser);
			size_t word = tolower(letter) - 'a';

			more_words = islower(letter);
			parser->failed |= word >= parser->word_count;
			if (!parser->failed)
				text = swift_format(parser->reader, "%s%s", text,
						    parser->words[word]);
		}
		if (mangled_accept(parser, "0"))
			break;
		text = swift_format(parser->reader, "%s%s", text, literal(parser));
	}
	return text;
}

void mangled_identifier(struct parser *parser)
{
	bool compound = mangled_accept(parser, "0");

	/* Punycode. Types are named by their descriptors, so only a label would need it. */
	parser->failed |= compound && mangled_accept(parser, "0");
	mangled_push(parser, NODE_IDENTIFIER,
		     compound ? compound_identifier(parser) : literal(parser));
	mangled_remember(parser);
}

void mangled_back_reference(struct parser *parser)
{
	for (bool last = false; !last && !parser->failed;) {
		int number = mangled_natural(parser);
		char letter = mangled_next(parser);
		size_t index = letter == '_' ? number + 27 : tolower(letter) - 'a';

		last = !islower(letter);
		parser->failed |= index >= parser->substitutions.count;
		if (!parser->failed)
			push_node(parser, parser->substitutions.items[index],
				  letter == '_' || number < 1 ? 1 : number);
	}
}

/* A table is a list of entries, each a letter, a name and a space. */
static const char *look_up(struct parser *parser, const char *table, char letter)
{
	for (const char *entry = table; *entry; entry = strchr(entry, ' ') + 1)
		if (*entry == letter)
			return swift_format(parser->reader, "%.*s", (int)strcspn(entry + 1, " "),
					    entry + 1);
	parser->failed = true;
	return "";
}

void mangled_standard_type(struct parser *parser)
{
	static const char common[] =
		"AAutoreleasingUnsafeMutablePointer aArray BBinaryFloatingPoint bBool DDictionary "
		"dDouble EEncodable eDecodable FFloatingPoint fFloat GRandomNumberGenerator "
		"HHashable hSet IDefaultIndices iInt JCharacter jNumeric KBidirectionalCollection "
		"kRandomAccessCollection LComparable lCollection MMutableCollection "
		"mRangeReplaceableCollection NClosedRange nRange OObjectIdentifier PUnsafePointer "
		"pUnsafeMutablePointer QEquatable qOptional RUnsafeBufferPointer "
		"rUnsafeMutableBufferPointer SString sSubstring TSequence tIteratorProtocol "
		"UUnsignedInteger uUInt VUnsafeRawPointer vUnsafeMutableRawPointer "
		"WUnsafeRawBufferPointer wUnsafeMutableRawBufferPointer XRangeExpression "
		"xStrideable YRawRepresentable yStringProtocol ZSignedInteger zBinaryInteger ";
	static const char concurrency[] =
		"AActor CCheckedContinuation cUnsafeContinuation ECancellationError "
		"eUnownedSerialExecutor FExecutor fSerialExecutor GTaskGroup gThrowingTaskGroup "
		"hTaskExecutor IAsyncIteratorProtocol iAsyncSequence JUnownedJob MMainActor "
		"PTaskPriority SAsyncStream sAsyncThrowingStream TTask tUnsafeCurrentTask ";
	static const struct node swift = { NODE_IDENTIFIER, .type.text = "Swift" };

	if (mangled_accept(parser, "oC")) {
		mangled_push(parser, NODE_IDENTIFIER, "__C");
		return;
	}
	if (mangled_accept(parser, "g")) {
		mangled_push(parser, NODE_TYPE,
			     swift_format(parser->reader, "Swift.Optional<%s>",
					  mangled_pop_type(parser)));
		mangled_remember(parser);
		return;
	}

	int times = mangled_natural(parser);
	const char *table = mangled_accept(parser, "c") ? concurrency : common;
	const char *name = look_up(parser, table, mangled_next(parser));
	struct node *node =
		mangled_push(parser, NODE_TYPE, swift_format(parser->reader, "Swift.%s", name));

	node->name = name;
	node->parent = &swift;
	push_node(parser, node, times > 1 ? times - 1 : 0);
}

void mangled_builtin_type(struct parser *parser)
{
	static const char builtins[] =
		"AImplicitActor bBridgeObject BUnsafeValueBuffer cRawUnsafeContinuation "
		"DDefaultActorStorage eExecutor fFPIEEE iInt IIntLiteral jJob OUnknownObject "
		"oNativeObject pRawPointer wWord ";
	char letter = mangled_next(parser);
	const char *name =
		swift_format(parser->reader, "Builtin.%s", look_up(parser, builtins, letter));

	if (letter == 'i' || letter == 'f')
		name = swift_format(parser->reader, "%s%d", name, mangled_index(parser) - 1);
	mangled_push(parser, NODE_TYPE, name);
}

void mangled_symbolic_reference(struct parser *parser, char kind)
{
	struct swift_reader *reader = parser->reader;
	uint64_t target = swift_read_relative(reader, parser->cursor);

	parser->cursor += 4;
	if (kind == UNIQUE_SHAPE || kind == SHARED_SHAPE) {
		/* A shared shape starts with a pointer to its cache. */
		mangled_push(parser, NODE_SHAPE, "")->descriptor =
			target + (kind == SHARED_SHAPE ? 4 : 0);
		return;
	}
	parser->failed |= kind != DIRECT_CONTEXT && kind != INDIRECT_CONTEXT;
	if (parser->failed)
		return;
	if (kind == INDIRECT_CONTEXT)
		target = swift_read(reader, target, 8);
	mangled_push(parser, NODE_TYPE,
		     swift_context_name(reader, target, (struct swift_arguments){ 0 }))
		->descriptor = target;
	mangled_remember(parser);
}
