#include "cli/values.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdbool.h>
#include <string.h>

#include "base/alloc.h"

#define MAX_LIMIT (1U << 24)
#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define SPACES " \t\r\n"
#define AMOUNT_FORMS "write a whole number, as 1500, 1,500, 1.5k or 2M"
#define SIZE_FORMS "write a size as 4096, 512k, 1.5MB or 1GiB"
#define FREQUENCY_FORMS "write a rate as 997, 997Hz or 5k"
#define DURATION_FORMS "write a duration as 10, 10s, 1.5m, 500ms, 2h or 1m30s"

static double unit_seconds(const char *unit, size_t length)
{
	static const struct {
		const char *spellings[5];
		double seconds;
	} units[] = {
		{ { "ms", "msec", "msecs", "millisecond", "milliseconds" }, 0.001 },
		{ { "s", "sec", "secs", "second", "seconds" }, 1 },
		{ { "m", "min", "mins", "minute", "minutes" }, 60 },
		{ { "h", "hr", "hrs", "hour", "hours" }, 3600 },
		{ { "d", "day", "days" }, 86400 },
	};

	for (size_t i = 0; i < RC_LENGTH(units); i++)
		for (size_t j = 0; j < RC_LENGTH(units[i].spellings) && units[i].spellings[j]; j++)
			if (strlen(units[i].spellings[j]) == length &&
			    !strncasecmp(unit, units[i].spellings[j], length))
				return units[i].seconds;
	return 0;
}

/* Plain decimals only: strtod alone would also take signs, exponents, hex and "inf". */
static bool read_decimal(const char **text, double *value)
{
	RC_AUTO_FREE char *digits = rc_format("%.*s", (int)strspn(*text, DIGITS "."), *text);
	char *end;

	*value = strtod(digits, &end);
	*text += end - digits;
	return end > digits && !*end;
}

const char *rc_parse_duration(const char *text, double *seconds)
{
	if (strchr(text, ','))
		return "a comma could mark decimals or thousands; write 1.5 or 1500";
	if (strchr(text, ':'))
		return "that could be hours and minutes, or minutes and seconds; write 1h30m or 1m30s";

	bool first = true;

	*seconds = 0;
	text += strspn(text, SPACES);
	do {
		double number;

		if (!read_decimal(&text, &number))
			return DURATION_FORMS;
		text += strspn(text, SPACES);

		size_t letters = strspn(text, LETTERS);
		double unit = first && !*text ? 1 : unit_seconds(text, letters);

		if (!unit)
			return DURATION_FORMS;
		*seconds += number * unit;
		text += letters + strspn(text + letters, SPACES);
		first = false;
	} while (*text);

	if (*seconds < RC_MIN_DURATION || *seconds > RC_MAX_DURATION)
		return "a duration must be between 1ms and 366d";
	return NULL;
}

const char *rc_parse_count(const char *text, uint64_t most, uint64_t *count)
{
	/* `ps -o pid=` pads with spaces. */
	const char *digits = text + strspn(text, SPACES);
	const char *end = digits + strspn(digits, DIGITS);

	if (end == digits || end[strspn(end, SPACES)])
		return "write one whole number, in digits only";
	errno = 0;
	*count = strtoull(digits, NULL, 10);
	return errno || *count > most ? "that is too large" : NULL;
}

const char *rc_parse_frequency(const char *text, uint64_t most, uint64_t *hertz)
{
	double number;

	if (!read_decimal(&text, &number))
		return FREQUENCY_FORMS;
	text += strspn(text, SPACES);
	if (*text == 'k' || *text == 'K') {
		number *= 1000;
		text++;
	}
	if (*text && strcasecmp(text, "hz") != 0)
		return FREQUENCY_FORMS;
	if (number < 1 || number > (double)most)
		return "a rate must be between 1 and 100k";
	*hertz = llround(number);
	return NULL;
}

const char *rc_parse_amount(const char *text, uint64_t *amount)
{
	RC_AUTO_FREE char *plain = rc_strdup(text + strspn(text, SPACES));
	const char *rest = plain;
	static const char units[] = "kmg";
	double number;

	for (char *mark; (mark = strpbrk(plain, ",_"));) {
		if (mark == plain || strspn(mark + 1, DIGITS) != 3)
			return "that mark could be for decimals or thousands; write 1500, 1,500 or 1.5k";
		memmove(mark, mark + 1, strlen(mark));
	}
	if (!rc_parse_count(plain, UINT64_MAX, amount))
		return NULL;
	if (!read_decimal(&rest, &number))
		return AMOUNT_FORMS;
	rest += strspn(rest, SPACES);

	const char *unit = *rest && !rest[1] ? strchr(units, tolower((unsigned char)*rest)) : NULL;

	number *= unit ? pow(1000, (double)(unit - units + 1)) : 1;
	if (!unit || number > (double)INT64_MAX)
		return AMOUNT_FORMS;
	*amount = llround(number);
	return NULL;
}

const char *rc_parse_limit(const char *text, uint32_t *limit)
{
	uint64_t number = 0;

	if (rc_parse_amount(text, &number) || !number || number > MAX_LIMIT)
		return "give a number from 1 to 16777216";
	*limit = number;
	return NULL;
}

static char *trimmed(const char *start, const char *end)
{
	start += strspn(start, SPACES);
	while (end > start && strchr(SPACES, end[-1]))
		end--;
	return strndup(start, end > start ? end - start : 0);
}

/* 0 unless it is a unit. */
static double unit_bytes(const char *unit)
{
	static const char prefixes[] = "kmgt";
	const char *prefix = *unit ? strchr(prefixes, tolower((unsigned char)*unit)) : NULL;
	bool binary = prefix && tolower((unsigned char)unit[1]) == 'i';
	const char *rest = unit + (prefix != NULL) + binary;

	if (*rest && rc_find_word(rest, (const char *const[]){ "b", "byte" }, 2) < 0)
		return 0;
	return pow(binary ? 1024 : 1000, prefix ? (double)(prefix - prefixes + 1) : 0);
}

const char *rc_parse_size(const char *text, uint64_t *bytes)
{
	const char *letters = text + strcspn(text, LETTERS);
	RC_AUTO_FREE char *digits = rc_allocated(trimmed(text, letters));
	RC_AUTO_FREE char *unit = rc_allocated(trimmed(letters, strchr(letters, '\0')));
	const char *rest = digits;
	double number = 0;

	if (!rc_parse_amount(digits, bytes))
		number = (double)*bytes;
	else if (!read_decimal(&rest, &number) || *rest || unit_bytes(unit) == 1)
		return SIZE_FORMS;
	if (!unit_bytes(unit))
		return SIZE_FORMS;
	if (number * unit_bytes(unit) >= (double)INT64_MAX)
		return "that is too large";
	*bytes = llround(number * unit_bytes(unit));
	return NULL;
}

const char *rc_parse_percentage(const char *text, double *percent)
{
	text += strspn(text, SPACES "+");
	if (!read_decimal(&text, percent) || text[strspn(text, SPACES "%")])
		return "write a percentage as 5% or 0.5%";
	if (*percent > 0 && *percent < 1 && !strchr(text, '%'))
		return "that could be a fraction or a percentage; write it with a % sign";
	return NULL;
}

/* An amount, or a fraction for a unit of work. */
static const char *parse_cap(const char *text, double *cap)
{
	uint64_t amount = 0;
	const char *problem = rc_parse_amount(text, &amount);

	*cap = (double)amount;
	text += strspn(text, SPACES);
	return problem && read_decimal(&text, cap) && !*text && *cap != floor(*cap) ? NULL
										    : problem;
}

const char *rc_parse_budget(const char *text, struct rc_budget *budget)
{
	/* The last of each, as a type's name can have both. */
	const char *equals = strrchr(text, '=');
	const char *colon = equals ? memrchr(text, ':', equals - text) : NULL;

	if (!colon || colon == text + strspn(text, SPACES))
		return "write a budget as 'App.Node:retains=1000'";

	RC_AUTO_FREE char *word = rc_allocated(trimmed(colon + 1, equals));
	int event = rc_find_measure(word, &rc_event_measures);
	const char *problem =
		event < 0 ? "after the colon, choose from: retains, releases, allocs, frees"
			  : parse_cap(equals + 1, &budget->most);

	budget->live = false;
	budget->event = event;
	budget->glob = problem ? NULL : rc_allocated(trimmed(text, colon));
	return problem;
}

const char *rc_parse_live_budget(const char *text, struct rc_budget *budget)
{
	const char *equals = strrchr(text, '=');

	if (!equals || equals == text + strspn(text, SPACES))
		return "write a type and a number, as in 'App.Session=100'";

	const char *problem = parse_cap(equals + 1, &budget->most);

	budget->live = true;
	budget->glob = problem ? NULL : rc_allocated(trimmed(text, equals));
	return problem;
}

int rc_find_word(const char *text, const char *const *words, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		RC_AUTO_FREE char *plural_text = rc_format("%ss", text);
		RC_AUTO_FREE char *plural_word = rc_format("%ss", words[i]);

		if (!strcasecmp(text, words[i]) || !strcasecmp(plural_text, words[i]) ||
		    !strcasecmp(text, plural_word))
			return (int)i;
	}
	return -1;
}

int rc_find_measure(const char *text, const struct rc_measures *measures)
{
	for (size_t i = 0; i < measures->count; i++)
		if (!rc_find_word(text, &measures->items[i].name, 1))
			return (int)i;
	return -1;
}
