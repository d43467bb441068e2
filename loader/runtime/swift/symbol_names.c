#include "runtime/swift/symbol_names.h"

#include <string.h>

#include "base/alloc.h"
#include "runtime/swift/mangling/symbol_text.h"

/* In bytes of tree. Real symbols take a few thousand. */
#define EFFORT_PER_SYMBOL 2000000

static const char *skip_prefix(const char *symbol)
{
	static const char *const prefixes[] = { "$s", "$S", "$e", "_$s", "@__swiftmacro_" };

	for (size_t i = 0; i < RC_LENGTH(prefixes); i++)
		if (!strncmp(symbol, prefixes[i], strlen(prefixes[i])))
			return symbol + strlen(prefixes[i]);
	return NULL;
}

static const char *module_of(const struct swift_node *node)
{
	for (;;)
		switch (node->kind) {
		case SWIFT_NODE_IDENTIFIER:
			return node->text;
		case SWIFT_NODE_EXTENSION:
			return node->children[1]->text;
		case SWIFT_NODE_CONFORMANCE:
			return node->children[2]->text;
		case SWIFT_NODE_SPECIALIZATION:
			node = node->children[0];
			if (node->kind == SWIFT_NODE_IDENTIFIER) /* a function's plain name */
				return "";
			break;
		case SWIFT_NODE_PHRASE:
			if (node->letter == SWIFT_HELPER)
				return "";
			/* fallthrough */
		case SWIFT_NODE_NOMINAL:
		case SWIFT_NODE_BOUND_GENERIC:
		case SWIFT_NODE_ENTITY:
		case SWIFT_NODE_STATIC:
		case SWIFT_NODE_VARIABLES:
			node = node->children[0];
			break;
		default:
			return "";
		}
}

bool rc_swift_demangle(const char *symbol, bool qualified, struct rc_swift_symbol *result)
{
	const char *mangled = skip_prefix(symbol);
	struct swift_reader reader;

	if (!mangled)
		return false;
	swift_reader_init(&reader, NULL, EFFORT_PER_SYMBOL);

	const struct swift_node *tree = swift_parse_symbol(&reader, mangled);
	char *text = tree ? swift_symbol_text(tree, qualified) : NULL;

	if (text)
		*result = (struct rc_swift_symbol){ text, rc_strdup(module_of(tree)) };
	swift_reader_destroy(&reader);
	return text;
}
