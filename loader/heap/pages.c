#include "heap/pages.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/uio.h>

#include "base/alloc.h"
#include "base/capabilities.h"
#include "target/process.h"

/* An entry of /proc/PID/pagemap. */
#define PAGE_PRESENT (1ULL << 63)
#define PAGE_SWAPPED (1ULL << 62)
#define PAGE_OF_FILE (1ULL << 61)
#define PAGE_GUARD (1ULL << 58)
#define PAGE_EXCLUSIVE (1ULL << 56)

#define ENTRIES_AT_ONCE 8192
/* The kernel cuts a longer transfer short. */
#define BYTES_AT_ONCE (1ULL << 30)

/* Reading any other page would make the target fault it in. */
static bool is_written(uint64_t entry)
{
	return (entry & (PAGE_PRESENT | PAGE_SWAPPED)) && !(entry & (PAGE_OF_FILE | PAGE_GUARD));
}

bool rc_path_is_anonymous(const char *path)
{
	return !strcmp(path, "/anon_hugepage (deleted)") || !strcmp(path, "/dev/zero");
}

static void extend_spans(struct rc_span **spans, size_t *count, struct rc_span page)
{
	if (*count && (*spans)[*count - 1].end == page.start)
		(*spans)[*count - 1].end = page.end;
	else
		RC_PUSH(*spans, *count, page);
}

static void add_page(struct rc_space *space, struct rc_span page, uint64_t entry)
{
	struct rc_residency *residency = &space->residency;

	rc_space_add_run(space, page.start, page.end);
	if (!(entry & PAGE_PRESENT))
		extend_spans(&residency->swapped, &residency->swapped_count, page);
	else if (!(entry & PAGE_EXCLUSIVE))
		extend_spans(&residency->shared, &residency->shared_count, page);
}

static uint64_t status_bytes(const char *status, const char *label)
{
	const char *line = status ? strstr(status, label) : NULL;

	return line ? strtoull(line + strlen(label), NULL, 10) * 1024 : 0;
}

static void start_residency(pid_t thread, struct rc_residency *residency)
{
	RC_AUTO_FREE char *status = rc_proc_text(thread, "status");

	residency->bytes =
		status_bytes(status, "\nVmRSS:") + status_bytes(status, "\nHugetlbPages:");
	residency->file_bytes =
		status_bytes(status, "\nRssFile:") + status_bytes(status, "\nRssShmem:");
	residency->swapped_count = residency->shared_count = 0;
}

static bool list_mapping(int pagemap, struct rc_span span, struct rc_space *space)
{
	uint64_t page_size = rc_space_page_size(space);
	uint64_t entries[ENTRIES_AT_ONCE];

	for (uint64_t page = span.start; page < span.end;) {
		size_t count = rc_lesser((span.end - page) / page_size, ENTRIES_AT_ONCE);
		size_t size = count * sizeof(*entries);

		if (pread(pagemap, entries, size, (off_t)(page / page_size * sizeof(*entries))) !=
		    (ssize_t)size)
			return false;
		for (size_t i = 0; i < count; i++, page += page_size)
			if (is_written(entries[i]))
				add_page(space, (struct rc_span){ page, page + page_size },
					 entries[i]);
	}
	return true;
}

static struct rc_error *cannot_list(pid_t pid, int code)
{
	if (code == ENOENT || code == ESRCH)
		return rc_process_missing(pid);
	return rc_error_new(
		code,
		code == EACCES || code == EPERM ? rc_remedy_grant(RC_CAP(SYS_PTRACE)).text : NULL,
		"cannot list the pages of process %d", pid);
}

struct rc_error *rc_pages_list(const struct rc_image *image, struct rc_space *space,
			       size_t *too_big)
{
	RC_AUTO_MAPS struct rc_maps maps = rc_maps_open(image->pid);
	RC_AUTO_CLOSE int pagemap =
		maps.file ? rc_process_open(image->pid, "pagemap", O_RDONLY) : -1;
	uint64_t listed = 0;

	if (pagemap < 0)
		return cannot_list(image->pid, errno);
	if (getpagesize() != RC_MIN_PAGE)
		return rc_error_new(0, "boot a kernel with pages of 4 KiB",
				    "cannot copy a heap with pages of %d KiB",
				    getpagesize() / 1024);
	space->modules = image->modules;
	space->module_count = image->module_count;
	space->length = space->run_count = space->anonymous_count = *too_big = 0;
	start_residency(image->thread, &space->residency);
	for (struct rc_mapping mapping; rc_maps_next(&maps, &mapping);) {
		/* A process that runs can change its mappings between two lines. */
		struct rc_span span = { rc_greater(mapping.start, listed), mapping.end };
		bool anonymous =
			mapping.writable && (!mapping.inode || rc_path_is_anonymous(mapping.path));

		/* Of files only modules matter, and reading a device can have effects. */
		if (span.start >= span.end || !mapping.readable || mapping.shared ||
		    !(anonymous || rc_space_has_module_data(space, span)))
			continue;
		if (span.end - span.start > RC_MAX_MAPPING) {
			++*too_big;
			continue;
		}
		if (!list_mapping(pagemap, span, space))
			return rc_process_missing(image->pid);
		if (anonymous)
			RC_PUSH(space->anonymous, space->anonymous_count, span);
		listed = span.end;
	}
	return NULL;
}

/* The next runs, from `done` bytes into the buffer. Returns how many parts there are. */
static size_t next_batch(const struct rc_space *space, size_t run, uint64_t done,
			 struct iovec *parts, uint64_t *size)
{
	size_t count = 0;

	for (*size = 0; run < space->run_count && count < IOV_MAX && *size < BYTES_AT_ONCE; run++) {
		const struct rc_run *next = &space->runs[run];
		uint64_t start = next->start + (done + *size - next->offset);
		uint64_t length = rc_lesser(next->end - start, BYTES_AT_ONCE - *size);

		parts[count++] = (struct iovec){ (void *)start, length };
		*size += length;
	}
	return count;
}

struct rc_error *rc_pages_copy(pid_t thread, struct rc_space *space, uint64_t *lost)
{
	struct iovec parts[IOV_MAX];
	size_t run = 0;

	*lost = 0;
	for (uint64_t done = 0; done < space->length;) {
		while (run + 1 < space->run_count && space->runs[run + 1].offset <= done)
			run++;

		struct iovec ours = { .iov_base = space->buffer + done };
		size_t count = next_batch(space, run, done, parts, &ours.iov_len);
		ssize_t length = process_vm_readv(thread, &ours, 1, parts, count, 0);

		if (length < 0 && errno == ESRCH)
			return rc_process_missing(thread);
		if (length < 0 && errno != EFAULT)
			return rc_error_new(
				errno,
				errno == EPERM ? rc_remedy_grant(RC_CAP(SYS_PTRACE)).text : NULL,
				"cannot read the memory of process %d", thread);
		if (length <= 0) {
			length = (ssize_t)rc_space_page_size(space);
			memset(ours.iov_base, 0, length);
			*lost += length;
		}
		done += length;
	}
	return NULL;
}
