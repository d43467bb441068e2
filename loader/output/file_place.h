/*
 * A name in a directory that is held open. As root we could be made to overwrite anything through
 * a link that another user plants, so a path is resolved once, one part at a time.
 */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

#include "base/error.h"

struct rc_file_place {
	int directory;
	char *name; /* null if there is no place */
	bool exists;
	bool is_descriptor; /* the name is one of /proc's links to a pipe or device */
	struct stat status; /* of what exists */
};

/*
 * Follows only the links of root and of the user that we work for. The last part need not exist.
 * The error for another user's link or pipe has no code; all others have one.
 */
RC_MUST_CHECK struct rc_error *rc_file_place_find(struct rc_file_place *place, const char *path);
void rc_file_place_close(struct rc_file_place *place);
bool rc_file_place_same(const struct rc_file_place *left, const struct rc_file_place *right);

/* For writing to the pipe or device that was found there. As open(2). */
int rc_file_place_open(const struct rc_file_place *place);
/* Makes a new file that only its owner can read, beside the place. As open(2). */
int rc_file_place_create_beside(const struct rc_file_place *place, char **name);

bool rc_is_foreign(const struct stat *file);

static inline bool rc_same_file(const struct stat *left, const struct stat *right)
{
	return left->st_dev == right->st_dev && left->st_ino == right->st_ino;
}
