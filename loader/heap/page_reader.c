#include "heap/page_reader.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/uio.h>

#include "base/alloc.h"
#include "base/capabilities.h"
#include "target/process.h"

#define BATCH_BYTES (2 << 20)

struct rc_page_batch {
	struct iovec ours[IOV_MAX];
	struct iovec theirs[IOV_MAX];
	struct {
		struct rc_space *space;
		uint64_t offset;
	} places[IOV_MAX];
	size_t count;
	size_t bytes;
	bool shared;
	/* For a file. Writing a page through its mapping would first read it from the disk. */
	uint8_t staging[BATCH_BYTES];
};

struct rc_page_reader rc_page_reader_open(pid_t thread, const char *step, uint64_t bytes)
{
	struct rc_page_batch *batch = rc_allocated(malloc(sizeof(*batch)));

	batch->count = batch->bytes = 0;
	batch->shared = false;
	return (struct rc_page_reader){ .thread = thread,
					.memory_fd = rc_process_open(thread, "mem", O_RDONLY),
					.batch = batch,
					.progress = rc_progress_start(step, bytes) };
}

static struct rc_error *cannot_read(pid_t thread, int code)
{
	if (code == ESRCH)
		return rc_process_missing(thread);
	return rc_error_new(code, code == EPERM ? rc_remedy_grant(RC_CAP(SYS_PTRACE)).text : NULL,
			    "cannot read the memory of process %d", thread);
}

/*
 * process_vm_readv() is twice as fast, but pins what it reads. If a page is still shared after a
 * fork, the kernel then makes the target a copy of its own, and charges it to the target's cgroup.
 */
static void read_unpinned(struct rc_page_reader *reader, size_t part)
{
	struct iovec ours = reader->batch->ours[part];
	uint64_t start = (uintptr_t)reader->batch->theirs[part].iov_base;

	for (size_t at = 0; at < ours.iov_len && !reader->error;) {
		uint8_t *to = (uint8_t *)ours.iov_base + at;
		ssize_t length =
			pread(reader->memory_fd, to, ours.iov_len - at, (off_t)(start + at));

		if (!length || reader->memory_fd < 0)
			reader->error = rc_process_missing(reader->thread);
		if (length <= 0) {
			length = getpagesize();
			memset(to, 0, length);
			reader->lost += length;
			rc_spans_extend(&reader->unread, &reader->unread_count,
					(struct rc_span){ start + at, start + at + length });
		}
		at += length;
	}
}

static void read_batch(struct rc_page_reader *reader)
{
	struct rc_page_batch *batch = reader->batch;

	for (size_t part = 0; part < batch->count && !reader->error; part++) {
		size_t left = batch->count - part;
		ssize_t length = batch->shared
					 ? 0
					 : process_vm_readv(reader->thread, batch->ours + part,
							    left, batch->theirs + part, left, 0);

		/* That one thread may have exited, which the slower way survives. */
		if (length < 0 && errno != EFAULT && errno != ESRCH)
			reader->error = cannot_read(reader->thread, errno);
		for (; part < batch->count && length >= (ssize_t)batch->ours[part].iov_len; part++)
			length -= (ssize_t)batch->ours[part].iov_len;
		if (part < batch->count)
			read_unpinned(reader, part);
	}
}

static void flush(struct rc_page_reader *reader)
{
	struct rc_page_batch *batch = reader->batch;

	read_batch(reader);
	for (size_t part = 0; part < batch->count && !reader->error; part++) {
		struct rc_space *space = batch->places[part].space;
		struct iovec ours = batch->ours[part];

		if (space->in_file &&
		    pwrite(space->fd, ours.iov_base, ours.iov_len,
			   (off_t)batch->places[part].offset) != (ssize_t)ours.iov_len)
			reader->error =
				rc_error_new(errno, "set TMPDIR to a directory on another disk",
					     "cannot write the copy to its temporary file");
		rc_space_note_writes(space, ours.iov_len);
	}
	reader->done += batch->bytes;
	batch->count = batch->bytes = 0;
	rc_progress_show(&reader->progress, reader->done);
}

void rc_page_reader_add(struct rc_page_reader *reader, struct rc_space *to, struct rc_run run,
			bool shared)
{
	struct rc_page_batch *batch = reader->batch;

	while (run.start < run.end && !reader->error) {
		if (batch->count == IOV_MAX || batch->bytes == BATCH_BYTES ||
		    batch->shared != shared)
			flush(reader);

		struct rc_run part = rc_run_take(&run, run.start + BATCH_BYTES - batch->bytes);
		size_t size = part.end - part.start;

		batch->ours[batch->count] = (struct iovec){
			to->in_file ? batch->staging + batch->bytes : to->buffer + part.offset, size
		};
		batch->theirs[batch->count] = (struct iovec){ (void *)part.start, size };
		batch->places[batch->count].space = to;
		batch->places[batch->count++].offset = part.offset;
		batch->bytes += size;
		batch->shared = shared;
	}
}

struct rc_error *rc_page_reader_finish(struct rc_page_reader *reader)
{
	flush(reader);
	return reader->error;
}

void rc_page_reader_close(struct rc_page_reader *reader)
{
	rc_close_at(&reader->memory_fd);
	free(reader->batch);
	free(reader->unread);
}
