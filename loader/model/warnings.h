/* What a reader of a profile or a heap should know, and why it is incomplete, if it is. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define RC_MAX_WARNINGS 16384

struct rc_warnings {
	char **texts; /* valid UTF-8, each once */
	size_t count;
	uint64_t unlisted;	 /* beyond RC_MAX_WARNINGS; one more text stands for them all */
	const char **incomplete; /* the texts that say that something asked for is missing */
	size_t incomplete_count;
};

void rc_warnings_destroy(struct rc_warnings *warnings);

/* Keeps a warning for the outputs, and prints it unless it has been given before. */
void rc_warn(struct rc_warnings *warnings, bool incomplete, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
/* The same, without printing. False if it has been given before. */
bool rc_warnings_add(struct rc_warnings *warnings, bool incomplete, const char *text);
void rc_warnings_merge(struct rc_warnings *warnings, const struct rc_warnings *other);

/* False once one more would change nothing, so that a recording of millions is read quickly. */
static inline bool rc_warnings_want(const struct rc_warnings *warnings, bool incomplete)
{
	return incomplete ? !warnings->unlisted || !warnings->incomplete_count
			  : warnings->count < RC_MAX_WARNINGS;
}
