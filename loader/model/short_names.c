#include "model/short_names.h"

#include <string.h>

/* `module` includes its dot. If it is null, any will do. */
static void drop_modules(char *name, const char *module)
{
	char *end = name;
	char previous = ' ';

	for (const char *at = name; *at; previous = *end++ = *at++) {
		size_t length = strchr(" <({:", previous) ? strcspn(at, ". <>(){:,") : 0;

		if (length && at[length] == '.' && at[length + 1] &&
		    (!module || !strncmp(at, module, length + 1)))
			at += length + 1;
	}
	*end = '\0';
}

void rc_drop_standard_module(char *name)
{
	drop_modules(name, "Swift.");
}

void rc_drop_all_modules(char *name)
{
	drop_modules(name, NULL);
}
