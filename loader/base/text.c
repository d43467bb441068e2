#include "base/text.h"

#include <inttypes.h>
#include <locale.h>
#include <stdbool.h>
#include <string.h>
#include <wchar.h>

#include "base/alloc.h"

#define LAST_CODE_POINT 0x10ffff

struct character {
	int bytes; /* 0 if it is not UTF-8 */
	wchar_t value;
	int columns;
};

/* Where there is no such locale, as on some servers, only the table's alignment suffers. */
static int columns_of(wchar_t value)
{
	static locale_t utf8;

	if (!utf8)
		utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", 0) ?: LC_GLOBAL_LOCALE;

	locale_t previous = uselocale(utf8);
	int columns = wcwidth(value);

	uselocale(previous);
	return columns < 0 ? 1 : columns;
}

/* Names are UTF-8 whatever the user's locale is. mbrtowc would need one to be installed. */
static struct character decode(const char *text)
{
	static const wchar_t least[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };
	static const struct character invalid = { .columns = 1 };
	unsigned char lead = *text;

	if (lead < 0x80)
		return (struct character){ 1, lead, 1 };
	if (lead < 0xc0 || lead >= 0xf8)
		return invalid;

	int bytes = 2 + (lead >= 0xe0) + (lead >= 0xf0);
	wchar_t value = lead & (0x7f >> bytes);

	for (int i = 1; i < bytes; i++) {
		if ((text[i] & 0xc0) != 0x80)
			return invalid;
		value = value << 6 | (text[i] & 0x3f);
	}
	if (value < least[bytes] || value > LAST_CODE_POINT || (value >= 0xd800 && value < 0xe000))
		return invalid;
	return (struct character){ bytes, value, columns_of(value) };
}

static bool is_terminal_control(wchar_t value)
{
	return value < 0x20 || (value >= 0x7f && value < 0xa0) ||
	       (value >= 0x2028 && value <= 0x202e) || (value >= 0x2066 && value <= 0x2069);
}

static char *escape(const char *text, bool controls)
{
	char *copy = rc_calloc(strlen(text) + 1, 4);
	char *end = copy;

	while (*text) {
		struct character character = decode(text);

		if (!character.bytes || (controls && is_terminal_control(character.value))) {
			end += sprintf(end, "\\x%02x", (unsigned char)*text++);
		} else {
			end = mempcpy(end, text, character.bytes);
			text += character.bytes;
		}
	}
	return rc_allocated(realloc(copy, end - copy + 1));
}

char *rc_text_valid(const char *text)
{
	return escape(text, false);
}

char *rc_text_printable(const char *text)
{
	return escape(text, true);
}

char *rc_text_backslashed(const char *text)
{
	char *copy = rc_calloc(strlen(text) + 1, 2);

	for (char *end = copy; *text; *end++ = *text++)
		if (*text == '"' || *text == '\\')
			*end++ = '\\';
	return copy;
}

uint32_t rc_text_take(const char **text)
{
	struct character character = decode(*text);

	*text += character.bytes ?: 1;
	return character.value;
}

/* Steps over one character and returns its width. */
static int advance(const char **text)
{
	struct character character = decode(*text);

	*text += character.bytes ? character.bytes : 1;
	return character.columns;
}

int rc_text_columns(const char *text)
{
	int columns = 0;

	while (*text)
		columns += advance(&text);
	return columns;
}

char *rc_text_shorten(const char *text, int columns, const char *ellipsis)
{
	int remaining = rc_text_columns(text);
	int width = columns - rc_text_columns(ellipsis);

	if (remaining <= columns)
		return rc_strdup(text);
	if (width < 0)
		return rc_strdup("");

	const char *head_end = text;
	int head = 0;

	while (head + decode(head_end).columns <= (width + 1) / 2)
		head += advance(&head_end);

	const char *tail = text;

	while (remaining > width - head)
		remaining -= advance(&tail);
	return rc_format("%.*s%s%s", (int)(head_end - text), text, ellipsis, tail);
}

size_t rc_text_first_line(const char *text, int columns, const char *breaks)
{
	const char *end = text;
	const char *best = NULL;

	for (int used = 0; *end && used + decode(end).columns <= columns;) {
		used += advance(&end);
		if (strchr(breaks, end[-1]) && used >= columns / 3)
			best = end;
	}
	return (*end && best ? best : end) - text;
}

struct rc_number rc_grouped(uint64_t value)
{
	struct rc_number number = { 0 };
	char digits[24];
	int count = snprintf(digits, sizeof(digits), "%" PRIu64, value);
	char *end = number.text;

	for (int i = 0; i < count; i++) {
		if (i && (count - i) % 3 == 0)
			*end++ = ',';
		*end++ = digits[i];
	}
	return number;
}

struct rc_number rc_scaled(double value)
{
	static const char *const units[] = { "", "k", "M", "G", "T", "P" };
	struct rc_number number;
	size_t unit = 0;

	for (; value >= 999.5 && unit + 1 < RC_LENGTH(units); unit++)
		value /= 1000;
	snprintf(number.text, sizeof(number.text), "%.*f%s",
		 (value < 99.95) + (value < 9.995 && unit), value, units[unit]);
	return number;
}

struct rc_number rc_seconds(double seconds)
{
	struct rc_number number;

	if (seconds < 0.9995)
		snprintf(number.text, sizeof(number.text), "%.*f ms", seconds < 0.00995,
			 seconds * 1000);
	else
		snprintf(number.text, sizeof(number.text), "%.2f s", seconds);
	return number;
}

struct rc_number rc_nanoseconds(double seconds)
{
	struct rc_number number;

	snprintf(number.text, sizeof(number.text), "%.*f", seconds < 1e-7, seconds * 1e9);
	return number;
}

struct rc_number rc_percent(double percent)
{
	struct rc_number number;

	snprintf(number.text, sizeof(number.text), "%.1f%%", percent);
	return number;
}

struct rc_number rc_share_text(uint64_t part, uint64_t whole)
{
	return rc_percent(whole ? 100.0 * (double)part / (double)whole : 0);
}

struct rc_number rc_bytes_text(uint64_t bytes)
{
	struct rc_number scaled = rc_scaled((double)bytes);
	struct rc_number number;
	int digits = (int)strlen(scaled.text) - 1;

	if (bytes < 1000)
		snprintf(number.text, sizeof(number.text), "%" PRIu64 " B", bytes);
	else
		snprintf(number.text, sizeof(number.text), "%.*s %cB", digits & 15, scaled.text,
			 scaled.text[digits]);
	return number;
}

struct rc_number rc_signed(int64_t value, struct rc_number (*text_of)(uint64_t))
{
	const char *sign = value < 0 ? "-" : "+";
	struct rc_number number;

	snprintf(number.text, sizeof(number.text), "%s%.30s", value ? sign : "",
		 text_of(value < 0 ? -(uint64_t)value : (uint64_t)value).text);
	return number;
}
