#include "base/spill.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <malloc.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/alloc.h"
#include "base/free_memory.h"

#define MEGABYTE UINT64_C(1000000)
/* Memory that is left free: for the target to grow, and as a cache for what is in files. */
#define LEAST_HEADROOM (32 * MEGABYTE)
#define MOST_HEADROOM (256 * MEGABYTE)
/* The target may write to the same disk. */
#define DISK_HEADROOM (256 * MEGABYTE)
/* A block takes no memory until it is written, so several may be granted the same free bytes. */
#define PLENTY(size) (8 * (size) + MOST_HEADROOM)
#define REMEDY "set TMPDIR to a directory on a disk with room"

static atomic_bool has_spilled;

bool rc_has_spilled(void)
{
	return has_spilled;
}

/* The blocks are allocated now, as a full disk would later end us with SIGBUS. Returns errno. */
static int allocate(int fd, uint64_t size)
{
	struct statfs disk;
	struct stat file;
	struct rlimit limit;

	if (fstatfs(fd, &disk) || fstat(fd, &file) || getrlimit(RLIMIT_FSIZE, &limit))
		return errno;
	if (disk.f_type == TMPFS_MAGIC || (uint32_t)disk.f_type == RAMFS_MAGIC)
		return ENOMEM;
	if (size > limit.rlim_cur)
		return EFBIG;
	if (size - file.st_size + DISK_HEADROOM > disk.f_bavail * disk.f_bsize)
		return ENOSPC;
	return posix_fallocate(fd, file.st_size, (off_t)size - file.st_size);
}

/* O_EXCL: it can never be given a name. */
static int open_on_disk(uint64_t size)
{
	const char *const directories[] = { getenv("TMPDIR"), "/var/tmp", "/tmp", "." };

	for (size_t i = 0; i < RC_LENGTH(directories); i++) {
		int fd = directories[i] ? open(directories[i],
					       O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600)
					: -1;

		if (fd >= 0 && !allocate(fd, size))
			return fd;
		rc_close_at(&fd);
	}
	return -1;
}

struct rc_error *rc_spill_if_needed(uint64_t held, uint64_t size, const char *what, int *fd)
{
	/* What stays in memory cannot make way for the files' cache, even if long unused. */
	uint64_t headroom = has_spilled ? MAX(MOST_HEADROOM, 6 * size)
					: MIN(MOST_HEADROOM, LEAST_HEADROOM + 4 * size);

	*fd = -1;
	if (rc_free_memory() >= size - held + headroom)
		return NULL;
	/* Even a file is read and written through memory. */
	RC_TRY(rc_require_free_memory(MIN(size - held, LEAST_HEADROOM), what));
	*fd = open_on_disk(size);
	if (*fd >= 0) {
		has_spilled = true;
		return NULL;
	}

	struct rc_error *error = rc_require_free_memory(size - held, what);

	if (error) {
		rc_append(&error->message, "; and no temporary directory is on a disk with room");
		free(error->remedy);
		error->remedy = rc_strdup(REMEDY ", or give rcprobe more memory");
	}
	return error;
}

struct rc_error *rc_spill_extend(int fd, uint64_t size, const char *what)
{
	int code = allocate(fd, size);

	return code ? rc_error_new(code, REMEDY, "cannot grow the file for %s to %" PRIu64 " MB",
				   what, size / MEGABYTE)
		    : NULL;
}

/*
 * A block that spills is still malloc's, with a file mapped over its whole pages. So no code that
 * frees it need know, and the file goes when malloc unmaps the block.
 */
static void *allocate_block(size_t size)
{
	if (size > SIZE_MAX / 16 || rc_free_memory() >= PLENTY(size))
		return NULL;

	RC_AUTO_CLOSE int fd = -1;
	struct rc_error *error = rc_spill_if_needed(0, size, "the graph", &fd);

	if (error) {
		rc_error_report(error);
		_exit(EXIT_FAILURE);
	}

	char *block = rc_allocated(calloc(1, size));
	size_t page = getpagesize();
	char *start = block + (page - (uintptr_t)block % page);
	size_t length = (block + size - start) / page * page;

	if (fd < 0) {
		memset(start, 0, length); /* so that the next block sees what is really free */
		return block;
	}
	return rc_allocated(mmap(start, length, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd,
				 0) == MAP_FAILED
				    ? NULL
				    : block);
}

void rc_spill_large_blocks(void)
{
	/*
	 * calloc does not touch a block that has a mapping of its own, and free gives it back. Left
	 * to itself, malloc raises this threshold to the biggest block that has been freed.
	 */
	mallopt(M_MMAP_THRESHOLD, RC_LARGE_BLOCK / 4);
	rc_set_large_allocator(allocate_block);
}
