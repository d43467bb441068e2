/* Prints the tree of a symbol as `swift demangle --simplified` does. */
#pragma once

#include "runtime/swift/mangling/tree.h"

/* Malloc'd. Null if it would be longer than SWIFT_MAX_NAME, or has a part with no spelling. */
char *swift_symbol_text(const struct swift_node *tree, bool qualified);
