/* The names of Swift's functions and data, from their symbols. */
#pragma once

#include <stdbool.h>

/* The caller frees both. */
struct rc_swift_symbol {
	char *text;
	/* Whose source has the code; empty for helpers that the compiler makes for any caller. */
	char *module;
};

/*
 * `text` is what `swift demangle --simplified` prints; if `qualified`, the declaration keeps its
 * module, as in "closure #1 in App.main()". False for what is not wholly understood.
 */
bool rc_swift_demangle(const char *symbol, bool qualified, struct rc_swift_symbol *result);
