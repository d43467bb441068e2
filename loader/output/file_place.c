#include "output/file_place.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/random.h>
#include <sys/vfs.h>

#include "base/alloc.h"
#include "base/caller.h"

/* As many as the kernel follows. */
#define MAX_LINKS 40

struct walk {
	const char *path; /* as it was given */
	char *rest;	  /* what is left of it, from the place's directory */
	int links;
	struct rc_file_place *place;
};

bool rc_is_foreign(const struct stat *file)
{
	uid_t uid;
	gid_t gid;

	return file->st_uid != 0 && file->st_uid != (rc_sudo_caller(&uid, &gid) ? uid : geteuid());
}

static struct rc_error *failure(const struct walk *walk, int code)
{
	return rc_error_new(code, NULL, "cannot find %s", walk->path);
}

static struct rc_error *enter(struct walk *walk, const char *name, int flags)
{
	int next = openat(walk->place->directory, name, O_PATH | O_DIRECTORY | O_CLOEXEC | flags);

	if (next < 0)
		return failure(walk, errno);
	rc_close_at(&walk->place->directory);
	walk->place->directory = next;
	return NULL;
}

/* Takes over the text. */
static struct rc_error *go_on_with(struct walk *walk, char *rest)
{
	free(walk->rest);
	walk->rest = rest;
	return *rest == '/' ? enter(walk, "/", 0) : NULL;
}

static struct rc_error *follow(struct walk *walk, int link, const char *name, const char *after)
{
	struct rc_file_place *place = walk->place;
	char target[PATH_MAX] = { 0 };
	struct statfs system;

	if (rc_is_foreign(&place->status))
		return rc_error_new(0, "remove the link, or give the path that it points to",
				    "will not write %s: '%s' is another user's symbolic link",
				    walk->path, name);
	if (++walk->links > MAX_LINKS)
		return failure(walk, ELOOP);
	if (fstatfs(link, &system) || readlinkat(link, "", target, sizeof(target) - 1) < 0)
		return failure(walk, errno);
	/* The text of /proc/PID/root or of /dev/fd/63 is no path: only the kernel can follow it. */
	if (system.f_type == PROC_SUPER_MAGIC && *after)
		return enter(walk, name, 0) ?: go_on_with(walk, rc_format(".%s", after));
	place->is_descriptor = system.f_type == PROC_SUPER_MAGIC &&
			       !fstatat(place->directory, name, &place->status, 0) &&
			       !S_ISREG(place->status.st_mode);
	if (!place->is_descriptor)
		return go_on_with(walk, rc_format("%s%s", target, after));
	place->name = rc_strdup(name);
	return NULL;
}

/* The walk has ended once the place has a name. */
static struct rc_error *step(struct walk *walk)
{
	struct rc_file_place *place = walk->place;
	const char *start = walk->rest + strspn(walk->rest, "/");
	const char *after = strchrnul(start, '/');
	RC_AUTO_FREE char *name =
		*start ? rc_allocated(strndup(start, after - start)) : rc_strdup(".");
	/* The link whose owner is checked is the one that is read, whatever takes its name. */
	RC_AUTO_CLOSE int part = openat(place->directory, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);

	place->exists = part >= 0;
	if (place->exists ? fstat(part, &place->status) : errno != ENOENT || *after)
		return failure(walk, errno);
	if (place->exists && S_ISLNK(place->status.st_mode))
		return follow(walk, part, name, after);
	if (*after)
		return enter(walk, name, O_NOFOLLOW)
			       ?: go_on_with(walk, rc_strdup(after + strspn(after, "/")));
	place->name = rc_strdup(name);
	return NULL;
}

/* In a directory such as /tmp, anyone could put a FIFO at the output's path, and read it. */
static bool is_planted_pipe(const struct rc_file_place *place)
{
	struct stat directory;

	return place->exists && S_ISFIFO(place->status.st_mode) && !place->is_descriptor &&
	       rc_is_foreign(&place->status) &&
	       (fstat(place->directory, &directory) || (directory.st_mode & S_IWOTH));
}

struct rc_error *rc_file_place_find(struct rc_file_place *place, const char *path)
{
	struct walk walk = { .path = path, .place = place };

	*place = (struct rc_file_place){ .directory = AT_FDCWD };

	struct rc_error *error =
		(*path == '/' ? NULL : enter(&walk, ".", 0)) ?: go_on_with(&walk, rc_strdup(path));

	while (!error && !place->name)
		error = step(&walk);
	free(walk.rest);
	if (!place->name)
		rc_close_at(&place->directory);
	if (!error && is_planted_pipe(place))
		return rc_error_new(0, "remove it, or choose another path",
				    "will not write %s: it is another user's pipe", path);
	return error;
}

void rc_file_place_close(struct rc_file_place *place)
{
	if (place->name)
		close(place->directory);
	free(place->name);
	place->name = NULL;
}

bool rc_file_place_same(const struct rc_file_place *left, const struct rc_file_place *right)
{
	struct stat directories[2];

	return !strcmp(left->name, right->name) && !fstat(left->directory, &directories[0]) &&
	       !fstat(right->directory, &directories[1]) &&
	       rc_same_file(&directories[0], &directories[1]);
}

int rc_file_place_open(const struct rc_file_place *place)
{
	int fd = openat(place->directory, place->name,
			O_WRONLY | O_NOCTTY | O_CLOEXEC | (place->is_descriptor ? 0 : O_NOFOLLOW));
	struct stat opened;

	if (fd >= 0 && (fstat(fd, &opened) || !rc_same_file(&opened, &place->status))) {
		rc_close_at(&fd);
		errno = ESTALE;
	}
	return fd;
}

int rc_file_place_create_beside(const struct rc_file_place *place, char **name)
{
	uint64_t random;

	if (getrandom(&random, sizeof(random), GRND_INSECURE) < 0)
		return -1;
	*name = rc_format(".rcprobe-%016" PRIx64, random);
	return openat(place->directory, *name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC,
		      S_IRUSR | S_IWUSR);
}
