/* Characters, numbers and nodes, and the loop that runs the rules. */
#include "runtime/swift/mangling/parser.h"

#include <pthread.h>
#include <string.h>

#define MAX_NATURAL 100000000
#define MAX_RULES 512
#define LAST_RELATIVE_REFERENCE 0x17
#define ALIGNMENT_PADDING '\xff'

enum symbolic_kind {
	DIRECT_CONTEXT = 1,
	INDIRECT_CONTEXT = 2,
	UNIQUE_SHAPE = 10,
	SHARED_SHAPE = 11,
};

char mangling_next(struct parser *parser)
{
	mangling_require(parser, *parser->cursor);
	return *parser->cursor++;
}

char mangling_accept(struct parser *parser, const char *any_of)
{
	for (; *any_of; any_of++)
		if (*any_of == *parser->cursor)
			return *parser->cursor++;
	return 0;
}

char mangling_expect(struct parser *parser, const char *any_of)
{
	char letter = mangling_accept(parser, any_of);

	mangling_require(parser, letter);
	return letter;
}

int mangling_natural(struct parser *parser)
{
	int value = -1;

	while (*parser->cursor >= '0' && *parser->cursor <= '9') {
		value = 10 * (value < 0 ? 0 : value) + *parser->cursor++ - '0';
		mangling_require(parser, value <= MAX_NATURAL);
	}
	return value;
}

int mangling_index(struct parser *parser)
{
	int value = mangling_natural(parser) + 1;

	mangling_expect(parser, "_");
	return value;
}

const char *mangling_look_up(struct parser *parser, const char *table, char letter)
{
	for (const char *end; (end = strchr(table, '|')); table = end + 1)
		if (*table == letter)
			return memcpy(swift_allocate(parser->reader, end - table, 1), table + 1,
				      end - table - 1);
	return NULL;
}

struct swift_node *mangling_node(struct parser *parser, enum swift_node_kind kind, const char *text,
				 const struct swift_node *const *children, size_t count)
{
	struct swift_node *node =
		swift_allocate(parser->reader, 1, sizeof(*node) + count * sizeof(void *));

	node->kind = kind;
	node->text = text;
	node->count = count;
	node->weight = 1;
	for (size_t i = 0; i < count; i++) {
		const struct swift_node *child = node->children[i] = children[i];

		if (child && child->height >= node->height)
			node->height = child->height + 1;
		if (child && (node->weight += child->weight) > SWIFT_MAX_TYPE_NODES)
			node->weight = SWIFT_MAX_TYPE_NODES + 1;
	}
	mangling_require(parser, node->height <= SWIFT_MAX_TREE_HEIGHT && !parser->reader->gave_up);
	return node;
}

static void push_onto(struct parser *parser, struct node_stack *stack,
		      const struct swift_node *node)
{
	mangling_require(parser, stack->count < MANGLING_MAX_STACK);
	stack->items[stack->count++] = node;
}

void mangling_push(struct parser *parser, const struct swift_node *node, int times)
{
	/* A few bytes can ask for thousands of copies, so charge them to the budget. */
	if (times > 1)
		swift_spend(parser->reader, times);
	mangling_require(parser, !parser->reader->gave_up);
	do
		push_onto(parser, &parser->stack, node);
	while (--times > 0);
}

const struct swift_node *mangling_remember(struct parser *parser, const struct swift_node *node)
{
	push_onto(parser, &parser->substitutions, node);
	return node;
}

static const struct swift_node *symbolic_reference(struct parser *parser)
{
	char kind = mangling_expect(parser, (char[]){ DIRECT_CONTEXT, INDIRECT_CONTEXT,
						      UNIQUE_SHAPE, SHARED_SHAPE, 0 });
	bool shape = kind == UNIQUE_SHAPE || kind == SHARED_SHAPE;
	struct swift_node *node =
		MANGLING_LEAF(parser, shape ? SWIFT_NODE_SHAPE : SWIFT_NODE_DESCRIPTOR, NULL);

	mangling_require(parser, parser->address && parser->end - parser->cursor >= 4);
	node->number = swift_read_relative(parser->reader,
					   parser->address + (parser->cursor - parser->start));
	parser->cursor += 4;
	if (kind == SHARED_SHAPE) /* It starts with a pointer to its cache. */
		node->number += 4;
	if (kind == INDIRECT_CONTEXT)
		node->number = swift_read(parser->reader, node->number, 8);
	return shape ? node : mangling_remember(parser, node);
}

/* The rules, chained by their first letter in the order of their tables. */
static struct link {
	const struct rule *rule;
	struct link *next;
} links[MAX_RULES], *chains[256];

static void chain_rules(void)
{
	const struct rule *tables[] = { mangling_type_rules, mangling_generic_rules,
					mangling_name_rules, mangling_entity_rules,
					mangling_global_rules };
	size_t count = 0;

	for (size_t i = 0; i < RC_LENGTH(tables); i++)
		for (const struct rule *rule = tables[i]; rule->code; rule++) {
			struct link **last = &chains[(unsigned char)*rule->code];

			while (*last)
				last = &(*last)->next;
			if (count == MAX_RULES)
				abort();
			*last = &links[count++];
			(*last)->rule = rule;
		}
}

static const struct rule *read_rule(struct parser *parser)
{
	for (const struct link *link = chains[(unsigned char)*parser->cursor];; link = link->next) {
		mangling_require(parser, link);

		const char *code = link->rule->code;
		size_t length = 1;

		while (code[length] && code[length] == parser->cursor[length])
			length++;
		if (!code[length]) {
			parser->cursor += length;
			return link->rule;
		}
	}
}

static const struct swift_node *run_operator(struct parser *parser)
{
	switch (*parser->cursor) {
	case 1 ... LAST_RELATIVE_REFERENCE:
		return symbolic_reference(parser);
	case '0' ... '9':
		return mangling_identifier(parser);
	case ALIGNMENT_PADDING:
		parser->cursor++;
		return NULL;
	default:
		break;
	}

	const struct rule *rule = read_rule(parser);
	const struct swift_node *node =
		rule->parse ? rule->parse(parser, rule) : mangling_apply(parser, rule);

	return rule->remembered ? mangling_remember(parser, node) : node;
}

static const struct swift_node *run(struct parser *parser)
{
	if (setjmp(parser->failure))
		return NULL;
	while (*parser->cursor && !(parser->symbol && *parser->cursor == '.')) {
		const struct swift_node *node = run_operator(parser);

		if (node)
			mangling_push(parser, node, 1);
	}
	/* The symbol of a type's accessor has the generic signature before the type. */
	if (!parser->symbol && !parser->address && parser->stack.count == 2 &&
	    parser->stack.items[0]->kind == SWIFT_NODE_SIGNATURE)
		return parser->stack.items[1];
	return parser->stack.count == 1 ? parser->stack.items[0] : NULL;
}

static const struct swift_node *parse(struct swift_reader *reader, const char *text, size_t length,
				      uint64_t address, bool symbol)
{
	static pthread_once_t chained = PTHREAD_ONCE_INIT;
	struct parser parser; /* To clear its arrays would take longer than most parses. */

	pthread_once(&chained, chain_rules);
	parser.reader = reader;
	parser.start = parser.cursor = text;
	parser.end = text + length;
	parser.address = address;
	parser.symbol = symbol;
	parser.stack.count = parser.substitutions.count = 0;
	parser.word_count = parser.parameter_count = 0;
	return run(&parser);
}

static const struct swift_node *parse_type(struct swift_reader *reader, const char *text,
					   size_t length, uint64_t address)
{
	const struct swift_node *node = length < SWIFT_MAX_MANGLED_TYPE
						? parse(reader, text, length, address, false)
						: NULL;

	if (node && swift_node_is_type(node) && node->weight <= SWIFT_MAX_TYPE_NODES)
		return node;
	reader->incomplete = true;
	return NULL;
}

const struct swift_node *swift_parse_type_at(struct swift_reader *reader, uint64_t address)
{
	char text[SWIFT_MAX_MANGLED_TYPE];
	size_t length = 0;

	/* A zero within a symbolic reference does not end the name. */
	for (int within = 0; length < sizeof(text); length++) {
		unsigned char byte = text[length] = (char)swift_read(reader, address + length, 1);

		if (within)
			within--;
		else if (!byte)
			break;
		else if (byte <= LAST_RELATIVE_REFERENCE)
			within = 4;
	}
	return parse_type(reader, text, length, address);
}

const struct swift_node *swift_parse_type(struct swift_reader *reader, const char *text)
{
	return parse_type(reader, text, strnlen(text, SWIFT_MAX_MANGLED_TYPE), 0);
}

const struct swift_node *swift_parse_symbol(struct swift_reader *reader, const char *text)
{
	size_t length = strnlen(text, SWIFT_MAX_MANGLED_SYMBOL);
	const struct swift_node *node =
		length < SWIFT_MAX_MANGLED_SYMBOL ? parse(reader, text, length, 0, true) : NULL;

	return node && (swift_node_is_type(node) || swift_node_is_global(node)) ? node : NULL;
}
