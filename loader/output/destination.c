#include "output/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/alloc.h"
#include "base/caller.h"

static struct rc_error *cannot_write(const struct rc_destination *destination, int code)
{
	const char *remedy = "choose a path that can be written";

	if (code == ENOSPC || code == EDQUOT || code == EFBIG)
		remedy = "free some space, or write to another file system";
	else if (code == EPIPE)
		remedy = "its reader has gone; use one that reads to the end, or write to a file";
	else if (code == ENOENT)
		remedy = "create its directory first";
	return rc_error_new(code ?: EIO, remedy, "cannot write %s", destination->label);
}

static char *directory_of(const char *path)
{
	RC_AUTO_FREE char *copy = rc_strdup(path);

	return rc_strdup(dirname(copy));
}

static int create_beside(const char *path, char **name)
{
	RC_AUTO_FREE char *directory = directory_of(path);

	*name = rc_format("%s/.rcprobe-XXXXXX", directory);
	return mkostemp(*name, O_CLOEXEC);
}

/* The full path of the file to replace, so that a link to it stays a link. Null sets errno. */
static char *resolve(const char *path, bool exists)
{
	if (exists)
		return realpath(path, NULL);

	RC_AUTO_FREE char *directory = directory_of(path);
	RC_AUTO_FREE char *resolved = realpath(directory, NULL);
	const char *slash = strrchr(path, '/');
	const char *name = slash ? slash + 1 : path;

	if (resolved && !*name)
		errno = ENOENT;
	return resolved && *name ? rc_format("%s/%s", resolved, name) : NULL;
}

static struct rc_error *open_spool(struct rc_destination *destination, const char *path,
				   bool exists)
{
	RC_AUTO_FREE char *name = NULL;

	destination->path = resolve(path, exists);
	if (!destination->path || (exists && access(path, W_OK)))
		return cannot_write(destination, errno);

	int fd = create_beside(destination->path, &name);

	if (fd < 0)
		return cannot_write(destination, errno);
	unlink(name);
	destination->stream = rc_allocated(fdopen(fd, "w"));
	/* A disk that is already full should not cost the user a whole run. */
	if (pwrite(fd, "", 1, 0) != 1 || ftruncate(fd, 0))
		return cannot_write(destination, errno);
	return NULL;
}

static bool is_standard_output(const struct stat *file)
{
	struct stat output;

	return !fstat(STDOUT_FILENO, &output) && output.st_dev == file->st_dev &&
	       output.st_ino == file->st_ino && file->st_rdev != makedev(1, 3); /* /dev/null */
}

/* As root we could be made to overwrite anything through a link that another user has planted. */
static bool is_foreign_link(const char *path)
{
	struct stat link;
	uid_t uid;
	gid_t gid;

	return !lstat(path, &link) && S_ISLNK(link.st_mode) && link.st_uid != 0 &&
	       link.st_uid != (rc_sudo_caller(&uid, &gid) ? uid : geteuid());
}

struct rc_error *rc_destination_open(struct rc_destination *destination, const char *path)
{
	struct stat file;
	bool exists = !stat(path, &file);
	int code = errno;

	*destination = (struct rc_destination){ 0 };
	if (!strcmp(path, "-") || (exists && is_standard_output(&file))) {
		destination->label = rc_strdup("standard output");
		destination->stream = stdout;
		return fcntl(STDOUT_FILENO, F_GETFL) < 0 ? cannot_write(destination, errno) : NULL;
	}
	destination->label = rc_strdup(path);
	if (is_foreign_link(path))
		return rc_error_new(0, "remove the link, or give the path that it points to",
				    "will not write %s: it is another user's symbolic link", path);
	if (!exists && code != ENOENT)
		return cannot_write(destination, code);
	if (!exists || S_ISREG(file.st_mode))
		return open_spool(destination, path, exists);
	destination->stream = fopen(path, "we");
	return destination->stream ? NULL : cannot_write(destination, errno);
}

struct rc_error *rc_destination_flush(struct rc_destination *destination)
{
	if (fflush(destination->stream) || ferror(destination->stream))
		return cannot_write(destination, errno);
	return NULL;
}

static mode_t mode_for(const char *path)
{
	struct stat previous;
	mode_t mask = umask(0);

	umask(mask);
	return stat(path, &previous) ? DEFFILEMODE & ~mask : previous.st_mode & ACCESSPERMS;
}

static bool fill(int fd, int spool, const char *path)
{
	off_t offset = 0;
	ssize_t sent;
	uid_t uid;
	gid_t gid;

	while ((sent = sendfile(fd, spool, &offset, 1U << 30)) > 0)
		;
	/* Some file systems have no owners or modes; the contents matter more. */
	if (rc_sudo_caller(&uid, &gid) && fchown(fd, uid, gid) && errno == EDQUOT)
		return false;
	if (sent < 0 || fsync(fd))
		return false;
	fchmod(fd, mode_for(path));
	return true;
}

struct rc_error *rc_destination_commit(struct rc_destination *destination)
{
	RC_TRY(rc_destination_flush(destination));
	if (!destination->path)
		return NULL;

	RC_AUTO_FREE char *name = NULL;
	RC_AUTO_CLOSE int fd = create_beside(destination->path, &name);

	if (fd < 0)
		return cannot_write(destination, errno);
	if (fill(fd, fileno(destination->stream), destination->path) &&
	    !rename(name, destination->path))
		return NULL;

	int code = errno;

	unlink(name);
	return cannot_write(destination, code);
}

void rc_destination_close(struct rc_destination *destination)
{
	if (destination->stream && destination->stream != stdout)
		fclose(destination->stream);
	free(destination->label);
	free(destination->path);
	*destination = (struct rc_destination){ 0 };
}

bool rc_destination_same(const struct rc_destination *left, const struct rc_destination *right)
{
	return left->stream == right->stream ||
	       (left->path && right->path && !strcmp(left->path, right->path));
}
