#include "output/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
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

static struct rc_error *open_direct(struct rc_destination *destination, int fd)
{
	if (fd < 0)
		return cannot_write(destination, errno);
	destination->fd = fd;
	destination->stream =
		rc_allocated(open_memstream(&destination->buffer, &destination->length));
	return (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY ? cannot_write(destination, EBADF)
							    : NULL;
}

/* For a link to a file that is not there yet; null for any other path. */
static char *link_target(const char *path)
{
	RC_AUTO_FREE char *directory = directory_of(path);
	char target[PATH_MAX] = { 0 };

	if (readlink(path, target, sizeof(target) - 1) < 0)
		return NULL;
	return *target == '/' ? rc_strdup(target) : rc_format("%s/%s", directory, target);
}

struct rc_error *rc_destination_open(struct rc_destination *destination, const char *path)
{
	struct stat file;
	bool exists = !stat(path, &file);
	int code = errno;

	*destination = (struct rc_destination){ .fd = -1 };
	if (!strcmp(path, "-") || (exists && is_standard_output(&file))) {
		destination->label = rc_strdup("standard output");
		return open_direct(destination, STDOUT_FILENO);
	}
	if (is_foreign_link(path))
		return rc_error_new(0, "remove the link, or give the path that it points to",
				    "will not write %s: it is another user's symbolic link", path);

	RC_AUTO_FREE char *target = !exists && code == ENOENT ? link_target(path) : NULL;

	if (target)
		return rc_destination_open(destination, target);
	destination->label = rc_strdup(path);
	if (!exists && code != ENOENT)
		return cannot_write(destination, code);
	if (!exists || S_ISREG(file.st_mode))
		return open_spool(destination, path, exists);
	return open_direct(destination, open(path, O_WRONLY | O_CLOEXEC));
}

/* While it waits, Ctrl-C and SIGTERM end the program. */
static bool has_room(int fd, bool wait)
{
	struct pollfd output = { .fd = fd, .events = POLLOUT };
	sigset_t none;

	sigemptyset(&none);
	return poll(&output, 1, 0) > 0 || (wait && ppoll(&output, 1, NULL, &none));
}

static struct rc_error *send_buffered(struct rc_destination *destination, bool wait)
{
	if (fflush(destination->stream) || ferror(destination->stream))
		return cannot_write(destination, errno);
	while (rc_destination_backed_up(destination)) {
		size_t left = destination->length - destination->sent;

		if (!has_room(destination->fd, wait))
			return NULL;

		/* A pipe that has room has room for this much. */
		ssize_t sent = write(destination->fd, destination->buffer + destination->sent,
				     left < PIPE_BUF ? left : PIPE_BUF);

		if (sent < 0 && errno != EAGAIN)
			return cannot_write(destination, errno);
		destination->sent += sent < 0 ? 0 : sent;
	}
	if (!destination->path)
		rewind(destination->stream);
	destination->sent = destination->length = 0;
	return NULL;
}

struct rc_error *rc_destination_flush(struct rc_destination *destination)
{
	return send_buffered(destination, false);
}

static mode_t mode_for(const char *path)
{
	struct stat previous;
	mode_t mask = umask(0);

	umask(mask);
	return stat(path, &previous) ? DEFFILEMODE & ~mask : previous.st_mode & ACCESSPERMS;
}

static bool fill(int fd, const struct rc_destination *destination)
{
	int spool = fileno(destination->stream);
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
	fchmod(fd, destination->secret ? S_IRUSR | S_IWUSR : mode_for(destination->path));
	return true;
}

struct rc_error *rc_destination_commit(struct rc_destination *destination)
{
	RC_TRY(send_buffered(destination, true));
	if (!destination->path)
		return NULL;
	if (destination->placed)
		return fsync(fileno(destination->stream)) ? cannot_write(destination, errno) : NULL;

	RC_AUTO_FREE char *name = NULL;
	RC_AUTO_CLOSE int fd = create_beside(destination->path, &name);

	if (fd < 0)
		return cannot_write(destination, errno);
	destination->placed = fill(fd, destination) && !rename(name, destination->path) &&
			      dup3(fd, fileno(destination->stream), O_CLOEXEC) >= 0;
	if (destination->placed)
		return NULL;

	int code = errno;

	unlink(name);
	return cannot_write(destination, code);
}

void rc_destination_close(struct rc_destination *destination)
{
	if (destination->stream)
		fclose(destination->stream);
	if (destination->fd > STDERR_FILENO)
		close(destination->fd);
	free(destination->buffer);
	free(destination->label);
	free(destination->path);
	*destination = (struct rc_destination){ 0 };
}

bool rc_destination_same(const struct rc_destination *left, const struct rc_destination *right)
{
	return (left->fd >= 0 && left->fd == right->fd) ||
	       (left->path && right->path && !strcmp(left->path, right->path));
}
