/* Text for people: safe to print, measured in columns, with readable numbers. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Copies `text` as valid UTF-8: any other byte becomes \xNN. */
char *rc_text_valid(const char *text);

/* The same, and so do control characters and the marks that reorder a line. */
char *rc_text_printable(const char *text);

/* Copies `text` with a backslash before each quote and backslash. */
char *rc_text_backslashed(const char *text);
/* Steps over one character of valid text, and returns its code point. */
uint32_t rc_text_take(const char **text);

/* These take printable text. */
int rc_text_columns(const char *text);
/* Copies `text`, with `ellipsis` in place of as much of its middle as does not fit. */
char *rc_text_shorten(const char *text, int columns, const char *ellipsis);

/* How many bytes go on a line of that width, ending after one of `breaks` if that wastes little. */
size_t rc_text_first_line(const char *text, int columns, const char *breaks);

struct rc_number {
	char text[32];
};

struct rc_number rc_grouped(uint64_t value);		       /* 1,234,567 */
struct rc_number rc_scaled(double value);		       /* 1.23M */
struct rc_number rc_seconds(double seconds);		       /* 12 ms, 1.50 s */
struct rc_number rc_nanoseconds(double seconds);	       /* 2.7, 1350 */
struct rc_number rc_percent(double percent);		       /* 12.5% */
struct rc_number rc_share_text(uint64_t part, uint64_t whole); /* the same */
struct rc_number rc_bytes_text(uint64_t bytes);		       /* 48 B, 1.23 MB */
/* +1,234 or -48 B, as `text_of` writes the magnitude. Zero has no sign. */
struct rc_number rc_signed(int64_t value, struct rc_number (*text_of)(uint64_t));

static inline const char *rc_plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}
