#include "model/type_names.h"

#include <fnmatch.h>
#include <string.h>

#include "base/alloc.h"

/* The length of the module that starts at `at`, with its dot; or 0. */
static size_t module_length(const char *at, char previous)
{
	size_t length = strchr(" <({:", previous) ? strcspn(at, ". <>(){:,") : 0;

	return length && at[length] == '.' && at[length + 1] ? length + 1 : 0;
}

/* `module` includes its dot. If it is null, any will do. */
static void drop_modules(char *name, const char *module)
{
	char *end = name;
	char previous = ' ';

	for (const char *at = name; *at; previous = *end++ = *at++) {
		size_t length = module_length(at, previous);

		if (!module || !strncmp(at, module, length))
			at += length;
	}
	*end = '\0';
}

void rc_drop_standard_module(char *name)
{
	drop_modules(name, "Swift.");
}

/* "App.Cache<App.Key>.Entry" becomes "Cache<Key>.Entry". */
static void drop_all_modules(char *name)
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
	drop_all_modules(bare);
	return matches_as_written(local, glob) || matches_as_written(shortened, glob) ||
	       matches_as_written(bare, glob);
}

/* Adds the positions that are reached by skipping a module, or the space after a comma. */
static void skip_optional(const char *name, bool *reached)
{
	for (size_t i = 0; name[i]; i++) {
		char previous = (char)(i ? name[i - 1] : ' ');

		if (reached[i])
			reached[i + (previous == ',' && name[i] == ' '
					     ? 1
					     : module_length(name + i, previous))] = true;
	}
}

bool rc_has_only_star_arguments(const char *glob)
{
	const char *arguments = glob + strcspn(glob, "<*?[");

	return *arguments == '<' && arguments[1] == '*' &&
	       !strcmp(arguments + 1 + strspn(arguments + 1, "*, "), ">");
}

bool rc_generic_name_matches(const char *name, const char *glob)
{
	if (*glob == '<' || !strchr(glob, '<'))
		return false;
	if (rc_has_only_star_arguments(glob)) {
		RC_AUTO_FREE char *plain = rc_type_name_plain(glob);

		return rc_type_name_matches(name, plain);
	}

	/* The positions in the name up to which the glob so far can match. */
	size_t length = strlen(name);
	RC_AUTO_FREE bool *reached = rc_calloc(length + 1, sizeof(*reached));

	reached[0] = true;
	for (; *glob; glob++) {
		skip_optional(name, reached);
		if (*glob == '*') {
			for (size_t i = 0; i < length; i++)
				reached[i + 1] |= reached[i];
			continue;
		}
		for (size_t i = length; i--;)
			reached[i + 1] = reached[i] && name[i] == *glob;
		reached[0] = false;
	}
	return reached[length];
}

bool rc_type_name_matches(const char *name, const char *glob)
{
	RC_AUTO_FREE char *plain = rc_type_name_plain(name);

	return matches_with_or_without_modules(name, glob) ||
	       matches_with_or_without_modules(plain, glob) || rc_generic_name_matches(name, glob);
}
