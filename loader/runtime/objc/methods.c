/* What a method's symbol says: its name for people, and its part in a stack. */
#include <ctype.h>
#include <string.h>

#include "base/alloc.h"
#include "runtime/objc/objc.h"

/*
 * _i_Class_Category_first_second_ is -[Class(Category) first:second:]. The symbol does not say
 * which underscores were colons. If it ends in one, take all but leading ones for colons.
 */
static char *demangle(const char *symbol)
{
	if (strncmp(symbol, "_i_", 3) != 0 && strncmp(symbol, "_c_", 3) != 0)
		return NULL;

	const char *class = symbol + 3;
	const char *initial = class + strspn(class, "_");
	const char *category = isupper((unsigned char)*initial) ? strchr(initial, '_') : NULL;
	const char *selector = category ? strchr(category + 1, '_') : NULL;

	if (!selector || !selector[1])
		return NULL;

	int category_length = (int)(selector - category - 1);
	size_t length = strcspn(++selector, ".");
	RC_AUTO_FREE char *words = rc_format("%.*s", (int)length, selector);

	for (size_t i = strspn(words, "_"); i < length && selector[length - 1] == '_'; i++)
		if (words[i] == '_')
			words[i] = ':';
	return rc_format("%c[%.*s%s%.*s%s %s]%s", symbol[1] == 'i' ? '-' : '+',
			 (int)(category - class), class, category_length ? "(" : "",
			 category_length, category + 1, category_length ? ")" : "", words,
			 selector + length);
}

/* Whose code it is shows from its file, as anyone may add a category to a library's class. */
char *rc_objc_display_name(const char *symbol, enum rc_author *author RC_UNUSED)
{
	return demangle(symbol);
}

unsigned rc_objc_classify(const char *symbol)
{
	static const char *const forwarders[] = {
		"-\\[* retain]",	 "-\\[* release]",    "+\\[* alloc]",
		"+\\[* allocWithZone:]", "+\\[NSObject new]", "-\\[NSProxy dealloc]",
		"NSCopyObject",		 "release_fast*",     NULL,
	};
	/* What a pool releases is charged to the line that drains it. */
	static const char *const glue[] = { "-\\[NSAutoreleasePool *", NULL };
	RC_AUTO_FREE char *demangled = demangle(symbol);

	if (rc_matches_any(demangled ?: symbol, forwarders))
		return RC_RULE_FORWARDS;
	return rc_matches_any(demangled ?: symbol, glue) ? RC_RULE_GLUE : 0;
}
