/* Text for people: safe to print, measured in columns, with readable numbers. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Copies `text` as valid UTF-8: any other byte becomes \xNN. */
char *rc_text_valid(const char *text);

/* The same, and so do control characters and the marks that reorder a line. */
char *rc_text_printable(const char *text);

/* These take printable text. */
int rc_text_columns(const char *text);
/* Copies `text`, with `ellipsis` in place of as much of its middle as does not fit. */
char *rc_text_shorten(const char *text, int columns, const char *ellipsis);

/* How many bytes go on a line of that width, ending after one of `breaks` if that wastes little. */
size_t rc_text_first_line(const char *text, int columns, const char *breaks);

struct rc_number {
	char text[32];
};

struct rc_number rc_grouped(uint64_t value);	 /* 1,234,567 */
struct rc_number rc_scaled(double value);	 /* 1.23M */
struct rc_number rc_seconds(double seconds);	 /* 12 ms, 1.50 s */
struct rc_number rc_nanoseconds(double seconds); /* 2.7, 1350 */
