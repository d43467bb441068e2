/* Long generic names, shortened so that they still differ from the others in a report. */
#pragma once

#include <stdbool.h>

#include "base/index.h"
#include "base/pool.h"

/* A report is drawn twice: first to learn its names, and then, if some are too long, in earnest. */
struct rc_short_names {
	const char *ellipsis;
	bool learnt;
	bool needed; /* some text did not fit */
	bool used;   /* some name has an ellipsis */
	struct rc_pool texts;
	const char **generics; /* each from the last identifier before its arguments; sorted */
	size_t generic_count;
	struct rc_index numbers; /* of the names that would look alike */
};

void rc_short_names_init(struct rc_short_names *names, const char *ellipsis);
void rc_short_names_end_learning(struct rc_short_names *names);
void rc_short_names_destroy(struct rc_short_names *names);

/*
 * Copies printable text, with its longest names shortened until it fits in `columns`. A name is
 * never made too short to read, so the result may still need wrapping.
 */
char *rc_shorten_names(struct rc_short_names *names, const char *text, int columns);

/* The bytes up to the first space that is not within a name's brackets. */
size_t rc_word_length(const char *text);
