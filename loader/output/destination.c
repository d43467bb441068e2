#include "output/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/sendfile.h>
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

static struct rc_error *find_place(struct rc_destination *destination)
{
	struct rc_error *error = rc_file_place_find(&destination->place, destination->label);
	int code = error ? error->code : 0;

	if (!code)
		return error;
	rc_error_free(error);
	return cannot_write(destination, code);
}

/* An empty file with no name, or -1. */
static int create_spool(const struct rc_file_place *place)
{
	RC_AUTO_FREE char *name = NULL;
	RC_AUTO_CLOSE int fd = rc_file_place_create_beside(place, &name);

	if (fd < 0)
		return -1;

	/*
	 * A disk that is already full should not cost the user a whole run. A virtual machine's
	 * shared folder can truncate a file only while it has a name.
	 */
	int code = pwrite(fd, "", 1, 0) != 1 || ftruncate(fd, 0) ? errno : 0;

	unlinkat(place->directory, name, 0);
	errno = code;
	return code ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

static struct rc_error *open_spool(struct rc_destination *destination)
{
	const struct rc_file_place *place = &destination->place;

	destination->path = destination->label;
	if (place->exists && faccessat(place->directory, place->name, W_OK, 0))
		return cannot_write(destination, errno);

	int fd = create_spool(place);

	if (fd < 0)
		return cannot_write(destination, errno);
	destination->stream = rc_allocated(fdopen(fd, "w"));
	return NULL;
}

static bool is_standard_output(const char *path)
{
	struct stat file;
	struct stat output;

	return !strcmp(path, "-") ||
	       (!stat(path, &file) && !fstat(STDOUT_FILENO, &output) &&
		rc_same_file(&file, &output) && file.st_rdev != makedev(1, 3)); /* /dev/null */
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

struct rc_error *rc_destination_open(struct rc_destination *destination, const char *path)
{
	const struct rc_file_place *place = &destination->place;

	*destination = (struct rc_destination){ .fd = -1 };
	destination->label = rc_strdup(path);

	struct rc_error *error = strcmp(path, "-") ? find_place(destination) : NULL;

	/* Another user's link, whose error has no code, is refused even if it leads there. */
	if ((!error || error->code) && is_standard_output(path)) {
		rc_error_free(error);
		free(destination->label);
		destination->label = rc_strdup("standard output");
		return open_direct(destination, STDOUT_FILENO);
	}
	if (error)
		return error;
	if (!place->exists || S_ISREG(place->status.st_mode))
		return open_spool(destination);
	return open_direct(destination, rc_file_place_open(place));
}

/* While it waits, Ctrl-C and SIGTERM end the program. */
static bool is_writable(int fd, bool wait)
{
	struct pollfd output = { .fd = fd, .events = POLLOUT };
	sigset_t none;

	sigemptyset(&none);
	return poll(&output, 1, 0) > 0 || (wait && ppoll(&output, 1, NULL, &none));
}

/* Standard output may be a file, which the shell made with the usual mode. */
static bool keep_private(int fd)
{
	struct stat file;

	return fstat(fd, &file) || !S_ISREG(file.st_mode) ||
	       !(file.st_mode & (S_IRWXG | S_IRWXO)) || !fchmod(fd, S_IRUSR | S_IWUSR);
}

static struct rc_error *send_buffered(struct rc_destination *destination, bool wait)
{
	if (destination->secret && !destination->path && !keep_private(destination->fd))
		return rc_error_new(errno, "write to a file of your own, or through a pipe",
				    "cannot keep others from reading %s", destination->label);
	if (fflush(destination->stream) || ferror(destination->stream))
		return cannot_write(destination, errno);
	while (rc_destination_backed_up(destination)) {
		size_t left = destination->length - destination->sent;

		if (!is_writable(destination->fd, wait))
			return NULL;

		/* A pipe that polls as writable takes this much without blocking. */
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

/* A file that is replaced passes on its mode, unless another user chose that. */
static mode_t mode_for(const struct rc_file_place *place)
{
	struct stat previous;
	mode_t mask = umask(0);

	umask(mask);
	if (fstatat(place->directory, place->name, &previous, AT_SYMLINK_NOFOLLOW) ||
	    !S_ISREG(previous.st_mode))
		return DEFFILEMODE & ~mask;
	return previous.st_mode & (rc_is_foreign(&previous) ? DEFFILEMODE & ~mask : ACCESSPERMS);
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
	if (sent < 0)
		return false;
	fchmod(fd, destination->secret ? S_IRUSR | S_IWUSR : mode_for(&destination->place));
	return true;
}

/* A command may have removed the directory and made it again, as a clean build does. */
static struct rc_error *keep_place(struct rc_destination *destination)
{
	struct stat directory;

	if (!fstat(destination->place.directory, &directory) && directory.st_nlink)
		return NULL;
	rc_file_place_close(&destination->place);
	return find_place(destination);
}

/* Nothing is written by name: the rename replaces whatever has the name, even a link. */
static struct rc_error *put_in_place(struct rc_destination *destination, bool durable)
{
	RC_TRY(keep_place(destination));

	const struct rc_file_place *place = &destination->place;
	RC_AUTO_FREE char *name = NULL;
	RC_AUTO_CLOSE int fd = rc_file_place_create_beside(place, &name);

	if (fd < 0)
		return cannot_write(destination, errno);
	if (!fill(fd, destination) || (durable && fsync(fd)) ||
	    renameat(place->directory, name, place->directory, place->name)) {
		int code = errno;

		unlinkat(place->directory, name, 0);
		return cannot_write(destination, code);
	}
	destination->placed = durable;
	if (durable && dup3(fd, fileno(destination->stream), O_CLOEXEC) < 0)
		return cannot_write(destination, errno);
	return NULL;
}

struct rc_error *rc_destination_commit(struct rc_destination *destination)
{
	RC_TRY(send_buffered(destination, true));
	if (!destination->path)
		return NULL;
	if (destination->placed)
		return fsync(fileno(destination->stream)) ? cannot_write(destination, errno) : NULL;
	return put_in_place(destination, true);
}

struct rc_error *rc_destination_replace(struct rc_destination *destination)
{
	RC_TRY(send_buffered(destination, true));
	RC_TRY(put_in_place(destination, false));

	RC_AUTO_CLOSE int empty = create_spool(&destination->place);

	if (empty < 0 || dup3(empty, fileno(destination->stream), O_CLOEXEC) < 0)
		return cannot_write(destination, errno);
	rewind(destination->stream);
	return NULL;
}

void rc_destination_close(struct rc_destination *destination)
{
	if (destination->stream)
		fclose(destination->stream);
	if (destination->fd > STDERR_FILENO)
		close(destination->fd);
	free(destination->buffer);
	free(destination->label);
	rc_file_place_close(&destination->place);
	*destination = (struct rc_destination){ 0 };
}

bool rc_destination_same(const struct rc_destination *left, const struct rc_destination *right)
{
	return (left->fd >= 0 && left->fd == right->fd) ||
	       (left->path && right->path && rc_file_place_same(&left->place, &right->place));
}
