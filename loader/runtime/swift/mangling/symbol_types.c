/* Types as they appear within the name of a symbol: short, and with Swift's sugar. */
#include <stdio.h>
#include <string.h>

#include "runtime/swift/mangling/printer.h"

#define MAX_SHOWN_PARAMETERS 128

static void print_parameter(struct printer *printer, unsigned depth, uint64_t index)
{
	char text[32];
	size_t length = 0;

	do
		text[length++] = (char)('A' + index % 26);
	while (index /= 26);
	text[length] = '\0';
	if (depth)
		sprintf(text + length, "%u", depth);
	printer_put(printer, text);
}

/* The requirement that marks a parameter as a pack or a value, if any does. */
static const struct swift_node *find_marker(struct printer *printer,
					    const struct swift_node *requirements, unsigned depth,
					    uint64_t index)
{
	for (size_t i = 0; i < requirements->count && printer_step(printer); i++) {
		const struct swift_node *marker = requirements->children[i];

		if (marker->letter != 'v' && marker->letter != 'V')
			break;
		if (marker->children[0]->depth == depth && marker->children[0]->number == index)
			return marker;
	}
	return NULL;
}

static void print_signature(struct printer *printer, const struct swift_node *node)
{
	printer_put(printer, "<");
	for (unsigned depth = 0; depth + 1 < node->count; depth++) {
		uint64_t count = node->children[depth + 1]->number;

		printer->failed |= count > MAX_SHOWN_PARAMETERS;
		printer_put(printer, depth ? "><" : "");
		for (uint64_t i = 0; i < count && !printer->failed; i++) {
			const struct swift_node *marker =
				find_marker(printer, node->children[0], depth, i);

			printer_put(printer, i ? ", " : "");
			printer_put(printer, !marker		     ? ""
					     : marker->letter == 'v' ? "each "
								     : "let ");
			print_parameter(printer, depth, i);
		}
	}
	printer_put(printer, ">");
}

static void print_labels(struct printer *printer, const struct swift_node *parameters,
			 const struct swift_node *labels)
{
	if (parameters->kind != SWIFT_NODE_TUPLE)
		return printer_put(printer, "(_:)");
	printer_put(printer, "(");
	for (size_t i = 0; i < parameters->count && !printer->failed; i++) {
		printer_put(printer, (labels ? labels : parameters)->children[i]->text ?: "_");
		printer_put(printer, ":");
	}
	printer_put(printer, ")");
}

static void print_function(struct printer *printer, const struct swift_node *node,
			   const struct swift_node *labels)
{
	printer_put(printer, node->text);
	for (size_t i = node->count; i-- > 2 && printer_step(printer);)
		if (node->children[i]->kind == SWIFT_NODE_ATTRIBUTE)
			printer_node(printer, node->children[i]);
	print_labels(printer, node->children[1], labels);
}

static bool needs_space(const struct swift_node *type)
{
	return type->kind == SWIFT_NODE_FUNCTION ? *type->text
						 : type->kind != SWIFT_NODE_GENERIC_TYPE;
}

static void print_own_arguments(struct printer *printer, const struct swift_node *bound,
				const char *open, const char *separator, const char *close)
{
	const struct swift_node *all = bound->children[1];
	size_t first = all->count - bound->number;

	printer->qualified = false;
	printer_put(printer, open);
	for (size_t i = first; i < all->count && !printer->failed; i++) {
		printer_put(printer, i > first ? separator : "");
		printer_node(printer, all->children[i]);
	}
	printer_put(printer, close);
}

void printer_parameters(struct printer *printer, const struct swift_node *entity,
			const struct swift_node *bound, bool spaced)
{
	const struct swift_node *type = entity->children[3];
	bool generic = type->kind == SWIFT_NODE_GENERIC_TYPE;
	const struct swift_node *function = generic ? type->children[0] : type;
	bool qualified = printer->qualified;

	if (function->kind != SWIFT_NODE_FUNCTION)
		return;
	printer->qualified = false;
	printer_put(printer, spaced || needs_space(type) ? " " : "");
	if (bound)
		print_own_arguments(printer, bound, "<", ", ", ">");
	else if (generic)
		print_signature(printer, type->children[1]);
	printer_put(printer, generic && needs_space(function) ? " " : "");
	print_function(printer, function, entity->children[2]);
	printer->qualified = qualified;
}

static bool needs_parentheses(const struct swift_node *node)
{
	switch (node->kind) {
	case SWIFT_NODE_EXISTENTIAL:
		return node->children[1] || node->children[0]->count + (node->letter == 'l') > 1;
	case SWIFT_NODE_FUNCTION:
	case SWIFT_NODE_LOWERED_FUNCTION:
	case SWIFT_NODE_CONSTRAINED_EXISTENTIAL:
	case SWIFT_NODE_PACK_EXPANSION:
	case SWIFT_NODE_WEAK ... SWIFT_NODE_MODIFIED:
		return true;
	default:
		return false;
	}
}

static void print_with_suffix(struct printer *printer, const struct swift_node *node,
			      const char *suffix)
{
	bool parentheses = needs_parentheses(node);

	printer_put(printer, parentheses ? "(" : "");
	printer_node(printer, node);
	printer_put(printer, parentheses ? ")" : "");
	printer_put(printer, suffix);
}

static bool is_standard(const struct swift_node *bound, const char *name, uint64_t arguments)
{
	const struct swift_node *generic = bound->children[0];
	const struct swift_node *module = generic->children[0];

	return bound->number == arguments && !strcmp(generic->text, name) &&
	       module->kind == SWIFT_NODE_IDENTIFIER && !strcmp(module->text, "Swift");
}

static void print_bound(struct printer *printer, const struct swift_node *node)
{
	if (is_standard(node, "Optional", 1))
		return print_with_suffix(printer, node->children[1]->children[0], "?");
	if (is_standard(node, "Array", 1))
		return print_own_arguments(printer, node, "[", "", "]");
	if (is_standard(node, "Dictionary", 2))
		return print_own_arguments(printer, node, "[", " : ", "]");
	if (node->children[0]->letter == 'P') {
		print_own_arguments(printer, node, "", "", " as ");
		return printer_node(printer, node->children[0]);
	}
	printer_node(printer, node->children[0]);
	print_own_arguments(printer, node, "<", ", ", ">");
}

static void print_passed(struct printer *printer, const struct swift_node *list)
{
	printer_put(printer, "(");
	for (size_t i = 0; i < list->count && !printer->failed; i++) {
		printer_put(printer, i ? ", " : "");
		printer_put(printer, list->children[i]->text);
		printer_node(printer, list->children[i]->children[0]);
	}
	printer_put(printer, ")");
}

static void print_lowered(struct printer *printer, const struct swift_node *node)
{
	printer_put(printer, node->text);
	printer_phrase(printer, node, node->children[2] ? "%2 " : "");
	printer_phrase(printer, node, node->children[3] ? "@substituted %3 " : "");
	print_passed(printer, node->children[0]);
	printer_put(printer, node->number & SWIFT_LOWERED_SENDING ? " -> sending " : " -> ");
	print_passed(printer, node->children[1]);
	printer_phrase(printer, node, node->children[4] ? " for <%_4>" : "");
	printer_phrase(printer, node, node->children[5] ? " for <%_5>" : "");
}

static void print_existential(struct printer *printer, const struct swift_node *node)
{
	const struct swift_node *protocols = node->children[0];

	printer_phrase(printer, node, node->children[1] ? "%1 & " : "");
	printer_list(printer, protocols, " & ");
	if (node->letter == 'l')
		printer_put(printer, protocols->count ? " & Swift.AnyObject" : "Swift.AnyObject");
	else if (!protocols->count && !node->children[1])
		printer_put(printer, "Any");
}

static void print_metatype(struct printer *printer, const struct swift_node *node)
{
	const struct swift_node *instance = node->children[0];
	bool existential = instance->kind == SWIFT_NODE_EXISTENTIAL ||
			   instance->kind == SWIFT_NODE_EXISTENTIAL_METATYPE;

	printer->failed |= !strchr("tT", node->letter);
	if (node->letter)
		printer_put(printer, node->letter == 't' ? "@thin " : "@thick ");
	if (node->kind == SWIFT_NODE_METATYPE)
		print_with_suffix(printer, instance, existential ? ".Protocol" : ".Type");
	else
		printer_phrase(printer, node, "%0.Type");
}

static void print_box(struct printer *printer, const struct swift_node *node)
{
	const struct swift_node *fields = node->children[0];

	printer_phrase(printer, node, node->children[2] ? "%2 {" : "{");
	for (size_t i = 0; i < fields->count && !printer->failed; i++) {
		const struct swift_node *field = fields->children[i];
		bool mutable = field->kind == SWIFT_NODE_INOUT;

		printer_put(printer, i ? "," : "");
		printer_put(printer, mutable ? " var " : " let ");
		printer_node(printer, mutable ? field->children[0] : field);
	}
	printer_phrase(printer, node, node->children[1] ? " } <%1>" : " }");
}

/* For the kinds that a phrase describes; null for the others. */
static const char *phrase_for(const struct swift_node *node)
{
	switch (node->kind) {
	case SWIFT_NODE_INTEGER:
		return "%n";
	case SWIFT_NODE_DYNAMIC_SELF:
		return "Self";
	case SWIFT_NODE_GENERIC_TYPE:
		return needs_space(node->children[0]) ? "%1 %0" : "%1%0";
	case SWIFT_NODE_CONSTRAINED_EXISTENTIAL:
		return "any %0<%1>";
	case SWIFT_NODE_REQUIREMENT:
		return !node->children[1]	      ? NULL
		       : strchr("stTS", node->letter) ? "%0 == %1"
						      : "%0: %1";
	case SWIFT_NODE_ATTRIBUTE:
	case SWIFT_NODE_PACK:
	case SWIFT_NODE_PACK_EXPANSION:
	case SWIFT_NODE_OTHER_TYPE:
		return node->text;
	default:
		return NULL;
	}
}

void printer_type(struct printer *printer, const struct swift_node *node)
{
	const char *phrase = phrase_for(node);

	printer->qualified &= node->kind == SWIFT_NODE_BOUND_GENERIC;
	if (phrase)
		return printer_phrase(printer, node, phrase);
	switch (node->kind) {
	case SWIFT_NODE_BOUND_GENERIC:
		return print_bound(printer, node);
	case SWIFT_NODE_PARAMETER:
		if (node->text)
			return printer_put(printer, node->text);
		return print_parameter(printer, node->depth, node->number);
	case SWIFT_NODE_MEMBER:
		printer_phrase(printer, node, node->children[0] ? "%0." : "");
		printer_phrase(printer, node, node->children[1] ? "%1." : "");
		return printer_put(printer, node->text);
	case SWIFT_NODE_TUPLE:
		printer_put(printer, "(");
		printer_list(printer, node, ", ");
		return printer_put(printer, ")");
	case SWIFT_NODE_ELEMENT:
		printer_put(printer, node->text ?: "");
		printer_phrase(printer, node, node->text ? ": %0" : "%0");
		return printer_put(printer, node->letter ? "..." : "");
	case SWIFT_NODE_WEAK ... SWIFT_NODE_MODIFIED:
		printer_put(printer, *node->text ? node->text : "_const ");
		return printer_node(printer, node->children[0]);
	case SWIFT_NODE_BUILTIN:
		printer_put(printer, "Builtin.");
		printer_put(printer, node->text);
		return printer_phrase(printer, node, node->letter == 'V' ? "<%0, %1>" : "");
	case SWIFT_NODE_FUNCTION:
		return print_function(printer, node, NULL);
	case SWIFT_NODE_LOWERED_FUNCTION:
		return print_lowered(printer, node);
	case SWIFT_NODE_EXISTENTIAL:
		return print_existential(printer, node);
	case SWIFT_NODE_METATYPE:
	case SWIFT_NODE_EXISTENTIAL_METATYPE:
		return print_metatype(printer, node);
	case SWIFT_NODE_BOX:
		return print_box(printer, node);
	case SWIFT_NODE_SIGNATURE:
		return print_signature(printer, node);
	default:
		printer->failed = true;
	}
}
