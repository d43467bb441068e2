#include "heap/pages.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/alloc.h"
#include "base/capabilities.h"
#include "base/parallel.h"
#include "base/progress.h"
#include "heap/mapped_words.h"
#include "heap/page_reader.h"
#include "target/pagemap.h"
#include "target/process.h"

#define ENTRIES_AT_ONCE 8192
#define ROOM_STEP (128 << 20)
#define ROOM_SLICE (4 << 20)

/* Reading any other page would make the target fault it in. */
static bool is_written(uint64_t entry)
{
	return (entry & (RC_PAGE_PRESENT | RC_PAGE_SWAPPED)) &&
	       !(entry & (RC_PAGE_OF_FILE | RC_PAGE_GUARD));
}

bool rc_path_is_anonymous(const char *path)
{
	return !strcmp(path, "/anon_hugepage (deleted)") || !strcmp(path, "/dev/zero");
}

static void add_page(struct rc_space *space, struct rc_span page, uint64_t entry)
{
	struct rc_residency *residency = &space->residency;

	rc_space_add_run(space, page.start, page.end);
	if (!(entry & RC_PAGE_PRESENT))
		rc_spans_extend(&residency->swapped, &residency->swapped_count, page);
	else if (!(entry & RC_PAGE_EXCLUSIVE))
		rc_spans_extend(&residency->shared, &residency->shared_count, page);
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

bool rc_pages_list_span(int pagemap, struct rc_span span, struct rc_space *space)
{
	uint64_t page_size = rc_space_page_size(space);
	uint64_t entries[ENTRIES_AT_ONCE];

	for (uint64_t page = span.start; page < span.end;) {
		size_t count = rc_lesser((span.end - page) / page_size, ENTRIES_AT_ONCE);

		if (!rc_pagemap_read(pagemap, page, entries, count))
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

struct rc_error *rc_pages_find_mappings(const struct rc_image *image, struct rc_space *space,
					struct rc_copied_mappings *found)
{
	RC_AUTO_MAPS struct rc_maps maps = rc_maps_open(image->pid);
	uint64_t listed = 0;

	if (!maps.file)
		return cannot_list(image->pid, errno);
	space->modules = image->modules;
	space->module_count = image->module_count;
	space->length = space->run_count = space->anonymous_count = space->uncopied_count = 0;
	found->count = found->too_big = 0;
	start_residency(image->thread, &space->residency);
	for (struct rc_mapping mapping; rc_maps_next(&maps, &mapping);) {
		/* A process that runs can change its mappings between two lines. */
		struct rc_span span = { rc_greater(mapping.start, listed), mapping.end };
		bool anonymous =
			mapping.writable && (!mapping.inode || rc_path_is_anonymous(mapping.path));

		/* Of files only modules matter, and reading a device can have effects. */
		if (span.start >= span.end || !mapping.readable)
			continue;
		if (mapping.shared || !(anonymous || rc_space_has_module_data(space, span))) {
			if (mapping.writable)
				rc_note_uncopied_mapping(space, span, mapping.path, mapping.shared);
			continue;
		}
		if (span.end - span.start > RC_MAX_MAPPING) {
			found->too_big++;
			continue;
		}
		RC_PUSH(found->items, found->count,
			(struct rc_copied_mapping){ span, .has_file = mapping.inode,
						    .anonymous = anonymous,
						    .is_break = !strcmp(mapping.path, "[heap]") });
		if (anonymous)
			RC_PUSH(space->anonymous, space->anonymous_count, span);
		listed = span.end;
	}
	return NULL;
}

struct rc_error *rc_pages_open_map(pid_t pid, int *pagemap)
{
	*pagemap = rc_process_open(pid, "pagemap", O_RDONLY);
	return *pagemap < 0 ? cannot_list(pid, errno) : NULL;
}

struct rc_error *rc_pages_list(const struct rc_image *image, struct rc_space *space,
			       size_t *too_big)
{
	RC_AUTO_CLOSE int pagemap = -1;
	struct rc_copied_mappings found = { 0 };
	struct rc_error *error = rc_pages_open_map(image->pid, &pagemap)
					 ?: rc_pages_find_mappings(image, space, &found);

	for (size_t i = 0; !error && i < found.count; i++)
		if (!rc_pages_list_span(pagemap, found.items[i].span, space))
			error = rc_process_missing(image->pid);
	*too_big = found.too_big;
	free(found.items);
	return error;
}

static void touch_pages(void *bytes, struct rc_slice slice)
{
	for (size_t at = slice.first; at < slice.end; at += RC_MIN_PAGE)
		((volatile uint8_t *)bytes)[at] = 0;
}

struct rc_error *rc_pages_make_room(struct rc_space *space, uint64_t capacity, bool in_parallel)
{
	size_t grain = in_parallel ? ROOM_SLICE : ROOM_STEP;
	struct rc_progress_step progress = rc_progress_start("Making room", capacity);

	RC_TRY(rc_space_reserve(space, capacity));
	for (uint64_t at = space->length; !space->in_file && at < capacity; at += ROOM_STEP) {
		rc_parallel(rc_lesser(capacity - at, ROOM_STEP), grain, touch_pages,
			    space->buffer + at);
		rc_progress_show(&progress, at);
	}
	return NULL;
}

struct rc_error *rc_pages_copy(pid_t thread, struct rc_space *space, uint64_t *lost)
{
	struct rc_page_reader reader = rc_page_reader_open(thread, "Copying", space->length);
	const struct rc_span *shared = space->residency.shared;
	size_t next = 0;

	for (size_t i = 0; i < space->run_count; i++) {
		struct rc_run run = space->runs[i];

		for (; next < space->residency.shared_count && shared[next].start < run.end;
		     next++) {
			rc_page_reader_add(&reader, space, rc_run_take(&run, shared[next].start),
					   false);
			rc_page_reader_add(&reader, space, rc_run_take(&run, shared[next].end),
					   true);
		}
		rc_page_reader_add(&reader, space, run, false);
	}

	struct rc_error *error = rc_page_reader_finish(&reader);

	*lost = reader.lost;
	rc_page_reader_close(&reader);
	return error;
}
