/* Not a pipe: the command must neither wait for us nor die of SIGPIPE if it outlives us. */
#include "cli/transcript.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/alloc.h"
#include "base/caller.h"
#include "base/log.h"

#define TAIL_LINES 10
#define TAIL_BYTES 4096

static struct rc_error *save_streams(struct rc_transcript *transcript)
{
	transcript->nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
		transcript->saved[fd] = fcntl(fd, F_DUPFD_CLOEXEC, 0);
		if (transcript->saved[fd] < 0 || transcript->nothing < 0)
			return rc_error_new(errno, NULL,
					    "cannot keep the command off the terminal");
	}
	return NULL;
}

struct rc_error *rc_transcript_open(struct rc_transcript *transcript)
{
	const char *directory = getenv("TMPDIR");
	uid_t uid;
	gid_t gid;

	RC_TRY(save_streams(transcript));
	directory = directory && *directory ? directory : P_tmpdir;

	RC_AUTO_FREE char *path = rc_format("%s/rcprobe-output-XXXXXX", directory);

	transcript->fd = mkostemp(path, O_APPEND | O_CLOEXEC);
	if (transcript->fd < 0)
		return rc_error_new(errno, "set TMPDIR to a directory that can be written",
				    "cannot create a file in %s for the command's output",
				    directory);
	if (rc_sudo_caller(&uid, &gid) && fchown(transcript->fd, uid, gid))
		rc_log("rcprobe: only root can read %s", path);
	transcript->path = rc_strdup(path);
	rc_log("The command's output goes to %s", path);
	return NULL;
}

void rc_transcript_divert(const struct rc_transcript *transcript)
{
	rc_log_hold();
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		dup2(fd == STDIN_FILENO ? transcript->nothing : transcript->fd, fd);
}

void rc_transcript_restore(const struct rc_transcript *transcript)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		dup2(transcript->saved[fd], fd);
	rc_log_release();
}

/* Returns whether that was all. */
static bool print_tail(int fd)
{
	char tail[TAIL_BYTES + 1];
	off_t size = lseek(fd, 0, SEEK_END);
	ssize_t length = pread(fd, tail, TAIL_BYTES, size > TAIL_BYTES ? size - TAIL_BYTES : 0);

	if (length <= 0)
		return !length;

	ssize_t end = length - (tail[length - 1] == '\n');
	ssize_t start = end;

	for (int lines = 0; start && (tail[start - 1] != '\n' || ++lines < TAIL_LINES);)
		start--;
	tail[end] = '\0';

	bool whole = !start && length == size && (ssize_t)strlen(tail) == end;

	rc_log("The command's output%s:", whole ? "" : " ends with");
	for (char *rest = tail + start; rest;)
		rc_log("  %s", strsep(&rest, "\n"));
	return whole;
}

void rc_transcript_close(struct rc_transcript *transcript)
{
	if (!transcript->path)
		return;
	if (print_tail(transcript->fd))
		unlink(transcript->path);
	else
		rc_log("All of it is in %s", transcript->path);
	close(transcript->fd);
	close(transcript->nothing);
	for (size_t i = 0; i < RC_LENGTH(transcript->saved); i++)
		close(transcript->saved[i]);
	free(transcript->path);
}
