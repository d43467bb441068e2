/* What the two halves of the symbol printer share. They recurse no deeper than the tree is high. */
#pragma once

#include "runtime/swift/mangling/tree.h"

struct printer {
	bool qualified;	  /* modules are printed */
	bool specialized; /* that word is printed only once */
	bool failed;
	size_t steps; /* what is left, since shared nodes can make a small tree vast */
	size_t length;
	char text[SWIFT_MAX_NAME + 1];
};

/* symbol_text.c */

void printer_put(struct printer *printer, const char *text);
bool printer_step(struct printer *printer);
/* The node may be null. */
void printer_node(struct printer *printer, const struct swift_node *node);
void printer_list(struct printer *printer, const struct swift_node *list, const char *separator);
/* Fills in a PHRASE's text from the node. */
void printer_phrase(struct printer *printer, const struct swift_node *node, const char *text);

/* symbol_types.c */

void printer_type(struct printer *printer, const struct swift_node *node);
/* The generic parameters and the labels that follow a function's name. */
void printer_parameters(struct printer *printer, const struct swift_node *entity,
			const struct swift_node *bound, bool spaced);
