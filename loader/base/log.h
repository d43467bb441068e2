/* Standard error: messages, and under them a progress line that is redrawn in place. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* Prints one line, with control characters escaped: messages quote text from the target. */
void rc_log(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* While a screen is up, lines are kept for it to show. They are printed on release. */
void rc_log_hold(void);
size_t rc_log_held(char *const **lines);
void rc_log_release(void);

/* Shows nothing unless standard error is a terminal. */
void rc_progress(const char *format, ...) __attribute__((format(printf, 1, 2)));
void rc_progress_clear(void);

/* The width of the terminal behind `stream`, or 0 if it is not one. */
int rc_terminal_columns(FILE *stream);
/* Whether a write would not block. */
bool rc_is_writable_now(FILE *stream);
