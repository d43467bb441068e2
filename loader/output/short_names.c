#include "output/short_names.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/text.h"
#include "model/type_names.h"

/* In columns. A generic name stays whole up to the first, and any other up to the second. */
#define SHORTEST_GENERIC 48
#define LONGEST_PLAIN 120
#define DEEPEST_SHOWN 8
#define MOST_DIFFERENCES 8

enum fate {
	KEPT,
	DROPPED, /* a module, which leaves no trace */
	ELIDED,
};

struct numbered {
	const char *key[2]; /* the short name, and the whole one; or null, for how many there are */
	uint32_t number;
};

struct name {
	char *text;
	size_t length;
	uint8_t *fates;
	/* Where it parts from other names of the report; the last such places. */
	size_t differences[MOST_DIFFERENCES];
	size_t difference_count;
};

void rc_short_names_init(struct rc_short_names *names, const char *ellipsis)
{
	*names = (struct rc_short_names){ ellipsis, .numbers = RC_INDEX_OF(struct numbered) };
}

void rc_short_names_destroy(struct rc_short_names *names)
{
	rc_pool_destroy(&names->texts);
	rc_index_clear(&names->numbers);
	free(names->generics);
}

static int compare_texts(const void *left, const void *right)
{
	return strcmp(*(const char *const *)left, *(const char *const *)right);
}

void rc_short_names_end_learning(struct rc_short_names *names)
{
	if (names->generics)
		qsort(names->generics, names->generic_count, sizeof(*names->generics),
		      compare_texts);
	names->learnt = true;
}

/* 1 for an opening bracket and -1 for a closing one. An arrow is neither. */
static int nesting(const char *text, size_t at)
{
	if (text[at] && strchr("<([{", text[at]))
		return 1;
	return text[at] && strchr(">)]}", text[at]) && !(at && !strncmp(text + at - 1, "->", 2))
		       ? -1
		       : 0;
}

size_t rc_word_length(const char *text)
{
	/* A parenthesis at the start belongs to the sentence. */
	size_t at = strspn(text, "(");
	int depth = 0;

	for (; text[at] && (depth || text[at] != ' '); at++)
		depth = MAX(depth + nesting(text, at), 0);
	return depth ? strcspn(text, " ") : at;
}

static bool is_in_identifier(char byte)
{
	return isalnum((unsigned char)byte) || byte == '_' || byte & 0x80;
}

/* A path leaves out a type's module, so names are compared without theirs. */
static const char *generic_part(const char *name)
{
	const char *start = strchr(name, '<');

	while (start && start > name && is_in_identifier(start[-1]))
		start--;
	return start;
}

static void learn(struct rc_short_names *names, char *name)
{
	rc_drop_standard_module(name);

	const char *part = generic_part(name);
	uint32_t known = names->texts.count;
	const char *kept = part ? rc_pool_add(&names->texts, part) : NULL;

	if (names->texts.count > known)
		RC_PUSH(names->generics, names->generic_count, kept);
}

/* The first of the range whose byte at `offset` is not below `byte`. They agree before that. */
static size_t lower_bound(const char **sorted, size_t low, size_t high, size_t offset, int byte)
{
	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if ((unsigned char)sorted[middle][offset] < byte)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void find_differences(const struct rc_short_names *names, struct name *name)
{
	const char *part = generic_part(name->text);
	size_t low = 0;
	size_t high = names->generic_count;

	for (size_t at = 0; part && part[at] && high - low > 1; at++) {
		size_t rivals = high - low;

		low = lower_bound(names->generics, low, high, at, (unsigned char)part[at]);
		high = lower_bound(names->generics, low, high, at, (unsigned char)part[at] + 1);
		if (high - low == rivals || !memchr(part, '<', at) || !strchr(part + at, '>'))
			continue;
		if (name->difference_count == MOST_DIFFERENCES)
			memmove(name->differences, name->differences + 1,
				--name->difference_count * sizeof(*name->differences));
		name->differences[name->difference_count++] = part + at - name->text;
	}
}

static void choose_by_depth(struct name *name, int deepest)
{
	const char *text = name->text;
	size_t module_end = 0;
	int depth = 0;

	for (size_t at = 0; at < name->length; at++) {
		int step = nesting(text, at);

		depth = MAX(depth + MIN(step, 0), 0);
		if (depth && strchr(" <({", text[at - 1]) && isalpha((unsigned char)text[at])) {
			size_t end = at;

			while (is_in_identifier(text[end]))
				end++;
			module_end =
				text[end] == '.' && is_in_identifier(text[end + 1]) ? end + 1 : 0;
		}
		name->fates[at] = depth > deepest ? ELIDED : at < module_end ? DROPPED : KEPT;
		depth += MAX(step, 0);
	}
	/* The words in `<closure context: A, B>` and `<box A>` are no arguments. */
	if (*text == '<')
		memset(name->fates, KEPT, 1 + strspn(text + 1, "abcdefghijklmnopqrstuvwxyz ,:"));
}

/* The identifier there; and if that is a module or an outer type, the rest of its name. */
static void keep_difference(struct name *name, size_t place)
{
	size_t start = place;
	size_t end = place + 1;

	while (start && is_in_identifier(name->text[start - 1]))
		start--;
	while (is_in_identifier(name->text[end]) || name->text[end] == '.')
		end++;
	memset(name->fates + start, KEPT, end - start);
}

static char *spell(const struct name *name, const char *ellipsis)
{
	struct rc_buffer text = { 0 };

	for (size_t at = 0, end; at < name->length; at = end) {
		for (end = at; end < name->length && name->fates[end] == name->fates[at];)
			end++;
		if (name->fates[at] == ELIDED && end - at > strlen(ellipsis))
			rc_buffer_put(&text, ellipsis, strlen(ellipsis));
		else if (name->fates[at] != DROPPED)
			rc_buffer_put(&text, name->text + at, end - at);
	}
	rc_buffer_put(&text, "", 1);
	return text.bytes;
}

/* It loses its arguments' modules, then the deepest arguments, then its first differences. */
static char *best_fit(const struct rc_short_names *names, struct name *name, int columns)
{
	size_t count = name->difference_count;
	size_t first = 0;

	for (int deepest = DEEPEST_SHOWN;;) {
		choose_by_depth(name, deepest);
		for (size_t i = first; i < count; i++)
			keep_difference(name, name->differences[i]);

		RC_AUTO_FREE char *text = spell(name, names->ellipsis);

		if (rc_text_columns(text) <= columns)
			return rc_strdup(text);
		if (deepest)
			deepest--;
		else if (first + 1 < count)
			first++;
		else /* Its own name says more than a cut through the middle would leave. */
			return rc_text_shorten(text, 2 * columns, names->ellipsis);
	}
}

/* The last resort: of different names that look alike, the second ends in `#2`. */
static void add_number(struct rc_short_names *names, char **text, const char *whole)
{
	const char *key[] = { rc_pool_add(&names->texts, *text), NULL };
	uint32_t total = rc_index_add(&names->numbers, key, NULL);
	bool added;

	key[1] = rc_pool_add(&names->texts, whole);

	struct numbered *own = rc_index_item(&names->numbers, key, &added);

	if (added)
		own->number = ++((struct numbered *)rc_index_at(&names->numbers, total))->number;
	if (own->number > 1)
		rc_append(text, "#%u", own->number);
}

static char *shorten_name(struct rc_short_names *names, char *text, int columns)
{
	rc_drop_standard_module(text);
	if (rc_text_columns(text) <= columns)
		return rc_strdup(text);

	RC_AUTO_FREE uint8_t *fates = rc_calloc(strlen(text), 1);
	struct name name = { text, strlen(text), .fates = fates };

	find_differences(names, &name);

	char *shortened = best_fit(names, &name, columns);

	add_number(names, &shortened, text);
	names->used |= !!strstr(shortened, names->ellipsis);
	return shortened;
}

struct word {
	char *text;
	int columns;
	bool generic;
};

/* The most columns that each generic name may have, for the line to fit. */
static int name_limit(const struct word *words, size_t count, int columns)
{
	int low = SHORTEST_GENERIC;

	for (int high = columns; low < high;) {
		int limit = high - (high - low) / 2;
		long needed = (long)count - 1;

		for (size_t i = 0; i < count; i++)
			needed +=
				words[i].generic ? MIN(words[i].columns, limit) : words[i].columns;
		if (needed <= columns)
			low = limit;
		else
			high = limit - 1;
	}
	return low;
}

char *rc_shorten_names(struct rc_short_names *names, const char *text, int columns)
{
	RC_AUTO_FREE struct word *words = NULL;
	struct rc_buffer result = { 0 };
	size_t count = 0;

	for (const char *at = text; !count || *at++;) {
		char *word = rc_allocated(strndup(at, rc_word_length(at)));

		RC_PUSH(words, count,
			(struct word){ word, rc_text_columns(word), strchr(word, '<') });
		at += strlen(word);
	}

	int generic_limit = name_limit(words, count, columns);

	for (size_t i = 0; i < count; i++) {
		int limit = words[i].generic ? generic_limit : MAX(columns, LONGEST_PLAIN);
		bool too_long = words[i].columns > limit;
		RC_AUTO_FREE char *word = words[i].text;
		RC_AUTO_FREE char *shortened =
			too_long && names->learnt ? shorten_name(names, word, limit) : NULL;

		rc_buffer_put(&result, shortened ?: word, strlen(shortened ?: word));
		rc_buffer_put(&result, i + 1 < count ? " " : "", 1);
		names->needed |= too_long;
		if (!names->learnt)
			learn(names, word);
	}
	return result.bytes;
}
