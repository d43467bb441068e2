#include "model/generics.h"

#include <ctype.h>
#include <string.h>

#include "base/alloc.h"
#include "model/type_names.h"

#define SEPARATORS " <>(){},:&@-"
#define EXTENSION "(extension in "
/* No real name is longer. Each name inside one is parsed anew, so a longer one could take hours. */
#define LONGEST_NAME 16384

struct argument {
	const char *text;
	size_t length;
};

/* `App.Cache<K, V>.Entry<T>` is `App.Cache.Entry` with three arguments. */
struct nominal {
	char *plain;
	struct argument *arguments;
	size_t count;
	bool unclosed;
};

static void nominal_destroy(struct nominal *nominal)
{
	free(nominal->plain);
	free(nominal->arguments);
}

#define AUTO_NOMINAL __attribute__((cleanup(nominal_destroy)))

static const char *skip_extension(const char *text)
{
	const char *end = strncmp(text, EXTENSION, strlen(EXTENSION)) ? NULL : strstr(text, "):");

	return end ? end + 2 : text;
}

static const char *end_of_argument(const char *at)
{
	for (size_t depth = 0; *at; at++) {
		if (*at == '-' && at[1] == '>')
			at++;
		else if (!depth && (*at == ',' || *at == '>'))
			break;
		else if (strchr("<({", *at))
			depth++;
		else if (depth && strchr(">)}", *at))
			depth--;
	}
	return at;
}

static struct nominal parse_nominal(const char *at)
{
	struct nominal nominal = { 0 };

	at = skip_extension(at);
	do {
		size_t length = strcspn(at, SEPARATORS);

		rc_append(&nominal.plain, "%.*s", (int)length, at);
		at += length;
		if (*at != '<')
			break;
		do {
			const char *start = at + 1 + strspn(at + 1, " ");

			at = end_of_argument(start);
			RC_PUSH(nominal.arguments, nominal.count,
				(struct argument){ start, at - start });
		} while (*at == ',');
		nominal.unclosed = !*at;
	} while (*at && *++at == '.');
	return nominal;
}

/* Finds the next type name, outer ones before their arguments, and skips its head; or null. */
static const char *next_nominal(const char **cursor)
{
	const char *at = *cursor;

	while (*(at = skip_extension(at))) {
		const char *start = at;

		if (*at == '@') {
			at += 1 + strcspn(at + 1, " <>,");
			continue;
		}
		at += strcspn(at, SEPARATORS);
		if (at == start)
			at++;
		else if (*start != '.' && *at != ':') /* not a nested type's tail, nor a label */
			return *cursor = at, start;
	}
	return NULL;
}

static void drop_suffixes(char *name)
{
	static const char *const suffixes[] = { "...", ".Protocol", ".Type" };

	for (size_t i = 0; i < RC_LENGTH(suffixes); i++) {
		size_t length = strlen(suffixes[i]);

		while (strlen(name) > length && !strcmp(name + strlen(name) - length, suffixes[i]))
			name[strlen(name) - length] = '\0';
	}
}

/* Words that are printed in types, but that no program defines. */
static bool is_built_in(const char *word)
{
	static const char *const words[] = {
		"Any",	   "AnyObject", "Swift.AnyObject", "Pack",	  "any",
		"async",   "inout",	"isolated",	   "nonisolated", "nonsending",
		"sending", "throws",	"__owned",	   "__shared",
	};

	for (size_t i = 0; i < RC_LENGTH(words); i++)
		if (!strcmp(word, words[i]))
			return true;
	return isdigit((unsigned char)*word);
}

/* A `*` can stand for several arguments, or for a part of one with a comma in it. */
static bool has_such_arguments(const struct nominal *type, const struct nominal *wanted)
{
	for (size_t i = 0; i < wanted->count; i++)
		if (memchr(wanted->arguments[i].text, '*', wanted->arguments[i].length))
			return type->count;
	return type->count == wanted->count || strchr(wanted->plain, '*');
}

static struct rc_error *check_nominal(const char *glob, const struct nominal *wanted,
				      const struct rc_known_names *known)
{
	bool named = false;

	for (size_t i = 0; i < known->count; i++) {
		const char *cursor = known->names[i];

		for (const char *start;
		     cursor - known->names[i] < LONGEST_NAME && (start = next_nominal(&cursor));) {
			AUTO_NOMINAL struct nominal type = parse_nominal(start);

			if (!rc_type_name_matches(type.plain, wanted->plain))
				continue;
			if (!known->has_definitions || has_such_arguments(&type, wanted))
				return NULL;
			named = true;
		}
	}
	return rc_error_new(
		0, "spell it as the reports do, without type aliases; a * stands for any arguments",
		named ? "'%s' names no type of the program: %s takes another number of generic arguments"
		      : "'%s' names no type of the program: it has none called %s",
		glob, wanted->plain);
}

static bool is_well_formed(const struct nominal *nominal, const char *glob)
{
	for (size_t i = 0; i < nominal->count; i++) {
		const struct argument *argument = &nominal->arguments[i];

		if (!argument->length || argument->text[argument->length - 1] == ' ')
			return false;
	}
	return !strpbrk(nominal->plain, "[]?") &&
	       (!nominal->unclosed || glob[strlen(glob) - 1] == '*');
}

static bool is_class(const char *plain, const struct rc_known_names *known)
{
	for (size_t i = 0; i < known->class_count; i++) {
		RC_AUTO_FREE char *class = rc_type_name_plain(known->classes[i]);

		if (!strcmp(class, plain))
			return true;
	}
	return false;
}

/* A short name or a wildcard may stand for a struct too. */
static bool names_only_classes(const char *wanted, const struct rc_known_names *known)
{
	bool any = false;

	for (size_t i = 0; i < known->count; i++) {
		RC_AUTO_FREE char *plain = rc_type_name_plain(known->names[i]);

		if (!rc_type_name_matches(plain, wanted))
			continue;
		if (!is_class(plain, known))
			return false;
		any = true;
	}
	return any && !rc_type_name_matches("Swift.AnyObject", wanted);
}

/* Swift gives one type to the storage of all arrays of classes or actors, optionals aside. */
static struct rc_error *check_array(const char *glob, const struct rc_known_names *known)
{
	AUTO_NOMINAL struct nominal array = parse_nominal(glob);

	rc_drop_standard_module(array.plain);
	if (array.count != 1 || memchr(array.arguments->text, '&', array.arguments->length) ||
	    (strcmp(array.plain, "Array") != 0 &&
	     strcmp(array.plain, "_ContiguousArrayStorage") != 0))
		return NULL;

	AUTO_NOMINAL struct nominal element = parse_nominal(array.arguments->text);
	RC_AUTO_FREE char *remedy = rc_format(
		"write %s<AnyObject>, which covers the arrays of every class", array.plain);

	if (!names_only_classes(element.plain, known))
		return NULL;
	return rc_error_new(
		0, remedy,
		"'%s' names no type of the program: an array does not keep the class of its elements",
		glob);
}

struct rc_error *rc_check_generic_arguments(const char *glob, const struct rc_known_names *known)
{
	const char *cursor = glob;
	bool outermost = true;

	if (*glob == '<' || !strchr(glob, '<') || rc_has_only_star_arguments(glob))
		return NULL;
	for (const char *start; (start = next_nominal(&cursor)); outermost = false) {
		AUTO_NOMINAL struct nominal wanted = parse_nominal(start);

		if (!is_well_formed(&wanted, glob))
			return rc_error_new(
				0,
				"write generic arguments in full, as in Cache<Array<Int>, Optional<Item>>",
				"'%s' names no type of the program", glob);
		drop_suffixes(wanted.plain);
		if (!is_built_in(wanted.plain) && (!outermost || known->has_definitions))
			RC_TRY(check_nominal(glob, &wanted, known));
	}
	return check_array(glob, known);
}

char *rc_bind_parameters(const char *name, const char *definition, const char *text)
{
	AUTO_NOMINAL struct nominal bound = parse_nominal(name);
	AUTO_NOMINAL struct nominal unbound = parse_nominal(definition);
	char *result = rc_strdup("");

	while (*text && strlen(result) < LONGEST_NAME) {
		struct argument word = { text, strcspn(text, SEPARATORS ".") ?: 1 };

		text += word.length;
		for (size_t i = 0; bound.count == unbound.count && i < bound.count; i++) {
			if (unbound.arguments[i].length == word.length &&
			    !memcmp(unbound.arguments[i].text, word.text, word.length)) {
				word = bound.arguments[i];
				break;
			}
		}
		rc_append(&result, "%.*s", (int)word.length, word.text);
	}
	return result;
}
