/* A file for what a command prints while `top` has the terminal. */
#pragma once

#include "base/error.h"

struct rc_transcript {
	char *path; /* null unless it is open */
	int fd;
	int nothing;  /* to read */
	int saved[3]; /* our standard streams */
};

RC_MUST_CHECK struct rc_error *rc_transcript_open(struct rc_transcript *transcript);
/* Between these, a child that we start inherits the file and an empty input. Messages wait. */
void rc_transcript_divert(const struct rc_transcript *transcript);
void rc_transcript_restore(const struct rc_transcript *transcript);
/* Prints its last lines. The file is kept only if it has more, and then it is named. */
void rc_transcript_close(struct rc_transcript *transcript);
