/*
 * Where an output goes. A regular file is replaced whole or not at all. Until then the output
 * waits in a file with no name beside it, so that not even a kill leaves anything behind.
 */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "output/file_place.h"

struct rc_destination {
	FILE *stream;
	char *label;	  /* for messages */
	const char *path; /* to replace, as given; null for standard output, pipes and devices */
	struct rc_file_place place;
	bool secret; /* only its owner may read the file */
	bool placed; /* the stream is the file itself by now */
	/* For those, the stream fills a buffer, so that a stalled reader cannot stall the run. */
	int fd;
	char *buffer;
	size_t length;
	size_t sent;
};

/* "-" is standard output. Fails now if the path cannot be written. */
RC_MUST_CHECK struct rc_error *rc_destination_open(struct rc_destination *destination,
						   const char *path);
/* Sends what the reader has room for. */
RC_MUST_CHECK struct rc_error *rc_destination_flush(struct rc_destination *destination);
/* What is written after one commit is appended to the file. */
RC_MUST_CHECK struct rc_error *rc_destination_commit(struct rc_destination *destination);
/* Only for a file: puts it in place without waiting for the disk, and starts the next one. */
RC_MUST_CHECK struct rc_error *rc_destination_replace(struct rc_destination *destination);

static inline bool rc_destination_backed_up(const struct rc_destination *destination)
{
	return destination->sent < destination->length;
}

/* Without a commit, it leaves the path as it was. */
void rc_destination_close(struct rc_destination *destination);

bool rc_destination_same(const struct rc_destination *left, const struct rc_destination *right);
