#include "model/type_names.h"

#include <fnmatch.h>
#include <string.h>

#include "base/alloc.h"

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

const char *rc_type_name_local(const char *name)
{
	const char *end = name + strcspn(name, ".<( ");

	return *end == '.' && end[1] ? end + 1 : name;
}

char *rc_type_name_plain(const char *name)
{
	char *plain = rc_strdup(name);
	char *end = plain;
	size_t depth = 0;

	/* Such a name is not a class's: `<task>`. */
	if (*name == '<')
		return plain;
	for (const char *at = name; *at; at++) {
		depth += *at == '<';
		if (!depth)
			*end++ = *at;
		else if (*at == '>' && at[-1] != '-')
			depth--;
	}
	*end = '\0';
	return plain;
}

static bool matches_as_written(const char *name, const char *glob)
{
	return !strcmp(glob, name) || !fnmatch(glob, name, 0);
}

static bool matches_with_or_without_modules(const char *name, const char *glob)
{
	RC_AUTO_FREE char *local = rc_strdup(rc_type_name_local(name));
	RC_AUTO_FREE char *shortened = rc_strdup(name);
	RC_AUTO_FREE char *bare = rc_strdup(name);

	if (matches_as_written(name, glob) || matches_as_written(local, glob))
		return true;
	rc_drop_standard_module(local);
	rc_drop_standard_module(shortened);
	rc_drop_all_modules(bare);
	return matches_as_written(local, glob) || matches_as_written(shortened, glob) ||
	       matches_as_written(bare, glob);
}

bool rc_type_name_matches(const char *name, const char *glob)
{
	RC_AUTO_FREE char *plain = rc_type_name_plain(name);

	return matches_with_or_without_modules(name, glob) ||
	       matches_with_or_without_modules(plain, glob);
}

bool rc_declared_name_matches(const char *name, const char *glob)
{
	RC_AUTO_FREE char *plain = rc_type_name_plain(glob);

	if (rc_type_name_matches(name, glob))
		return true;

	for (const char *at = strchr(glob, '<'); at; at = strchr(at + 1, '<')) {
		size_t length = strspn(at + 1, "*, ");

		if (!memchr(at + 1, '*', length) || (at[1 + length] && at[1 + length] != '>'))
			return false;
	}
	return rc_type_name_matches(name, plain);
}
