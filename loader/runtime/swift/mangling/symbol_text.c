/* Declarations within their contexts, and the phrases around them. */
#include "runtime/swift/mangling/symbol_text.h"

#include <string.h>

#include "base/alloc.h"
#include "runtime/swift/mangling/printer.h"

#define MAX_STEPS (4 * SWIFT_MAX_NAME)

static void put_bytes(struct printer *printer, const char *text, size_t length)
{
	printer->failed |= printer->length + length > SWIFT_MAX_NAME;
	if (printer->failed)
		return;
	memcpy(printer->text + printer->length, text, length);
	printer->length += length;
}

void printer_put(struct printer *printer, const char *text)
{
	put_bytes(printer, text, strlen(text));
}

bool printer_step(struct printer *printer)
{
	printer->failed = printer->failed || !printer->steps--;
	return !printer->failed;
}

void printer_list(struct printer *printer, const struct swift_node *list, const char *separator)
{
	for (size_t i = 0; i < list->count && !printer->failed; i++) {
		printer_put(printer, i ? separator : "");
		printer_node(printer, list->children[i]);
	}
}

static void print_context(struct printer *printer, const struct swift_node *context)
{
	if (context->kind != SWIFT_NODE_IDENTIFIER || printer->qualified)
		printer_node(printer, context);
}

void printer_phrase(struct printer *printer, const struct swift_node *node, const char *text)
{
	for (const char *placeholder; *(placeholder = strchrnul(text, '%'));
	     text = placeholder + 1) {
		put_bytes(printer, text, placeholder++ - text);
		if (*placeholder == 'n') {
			char digits[24];

			put_bytes(printer, digits,
				  sprintf(digits, "%lld", (long long)node->number));
			continue;
		}

		char style = strchr("._c", *placeholder) ? *placeholder++ : 0;
		const struct swift_node *child = node->children[*placeholder - '0'];

		if (style == 'c')
			print_context(printer, child);
		else if (style && child->kind == SWIFT_NODE_LIST)
			printer_list(printer, child, style == '.' ? "." : "");
		else
			printer_node(printer, child);
	}
	printer_put(printer, text);
}

static bool is_declaration(const struct swift_node *node)
{
	return node->kind == SWIFT_NODE_NOMINAL || node->kind == SWIFT_NODE_ENTITY ||
	       (node->kind == SWIFT_NODE_BOUND_GENERIC &&
		(!node->number || node->children[0]->kind == SWIFT_NODE_ENTITY));
}

static const struct swift_node *unbound(const struct swift_node *node)
{
	return node->kind == SWIFT_NODE_BOUND_GENERIC ? node->children[0] : node;
}

static const char *role_of(const struct swift_node *node)
{
	return node->kind == SWIFT_NODE_ENTITY ? node->text : "";
}

/* A name of several words cannot follow a dot, so its context comes after it. */
static bool is_phrase(const struct swift_node *node)
{
	const struct swift_node *name = node->children[1];

	return strchr(role_of(node), ' ') || (name && name->kind == SWIFT_NODE_LOCAL_NAME);
}

static void print_own_name(struct printer *printer, const struct swift_node *node)
{
	const struct swift_node *name = node->children[1];
	const char *role = role_of(node);

	if (!name || !*role)
		printer_phrase(printer, node, name ? "%1" : role);
	else if (is_phrase(node)) {
		printer_phrase(printer, node, role);
		printer_phrase(printer, node, " of %1");
	} else {
		printer_phrase(printer, node, "%1.");
		printer_phrase(printer, node, role);
	}
}

/* Prints as much of a context as can go before a dot, and returns the rest. */
static const struct swift_node *print_prefix(struct printer *printer,
					     const struct swift_node *context)
{
	const struct swift_node *rest = NULL;
	size_t before = printer->length;

	if (!printer_step(printer))
		return NULL;
	if (!is_declaration(context)) {
		print_context(printer, context);
	} else {
		const struct swift_node *node = unbound(context);

		if (is_phrase(node) ||
		    (node->kind == SWIFT_NODE_ENTITY && node->letter != SWIFT_ENTITY_PLAIN))
			return context;
		rest = print_prefix(printer, node->children[0]);
		print_own_name(printer, node);
	}
	printer_put(printer, printer->length > before ? "." : "");
	return rest;
}

static void print_declaration(struct printer *printer, const struct swift_node *whole)
{
	const struct swift_node *node = unbound(whole);
	bool entity = node->kind == SWIFT_NODE_ENTITY;
	bool phrased = is_phrase(node);
	const struct swift_node *rest =
		phrased ? node->children[0] : print_prefix(printer, node->children[0]);

	print_own_name(printer, node);
	if (entity && node->letter == SWIFT_ENTITY_FUNCTION)
		printer_parameters(printer, node, whole == node ? NULL : whole, phrased);
	if (rest) {
		printer_put(printer, entity && node->letter == SWIFT_ENTITY_PART ? " of " : " in ");
		print_context(printer, rest);
	}
}

static void print_symbol_part(struct printer *printer, const struct swift_node *node)
{
	switch (node->kind) {
	case SWIFT_NODE_IDENTIFIER:
		return printer_put(printer, node->text);
	case SWIFT_NODE_LIST:
		return printer_list(printer, node, ", ");
	case SWIFT_NODE_EXTENSION:
		return printer_phrase(printer, node, "%0%2");
	case SWIFT_NODE_CONFORMANCE:
		return printer_phrase(printer, node, node->children[3] ? "%3 %0" : "%0");
	case SWIFT_NODE_SPECIALIZATION:
		printer_put(printer, printer->specialized ? "" : "specialized ");
		printer->specialized = true;
		return printer_node(printer, node->children[0]);
	case SWIFT_NODE_VARIABLES:
		if (printer->qualified)
			printer_phrase(printer, node, "%0.");
		return printer_phrase(printer, node, node->text);
	case SWIFT_NODE_PHRASE:
		printer->qualified &= node->letter != SWIFT_HELPER;
		return printer_phrase(printer, node, node->text);
	case SWIFT_NODE_NAME:
	case SWIFT_NODE_LOCAL_NAME:
	case SWIFT_NODE_STATIC:
		return printer_phrase(printer, node, node->text);
	default:
		return printer_type(printer, node);
	}
}

void printer_node(struct printer *printer, const struct swift_node *node)
{
	bool qualified = printer->qualified;

	if (!node || !printer_step(printer))
		return;
	if (is_declaration(node))
		print_declaration(printer, node);
	else
		print_symbol_part(printer, node);
	printer->qualified = qualified;
}

char *swift_symbol_text(const struct swift_node *tree, bool qualified)
{
	struct printer printer; /* Its text need not be cleared. */

	printer.qualified = qualified;
	printer.specialized = printer.failed = false;
	printer.steps = MAX_STEPS;
	printer.length = 0;
	printer_node(&printer, tree);
	printer.text[printer.length] = '\0';
	return printer.failed || !printer.length ? NULL : rc_strdup(printer.text);
}
