#include "heap/mapped_words.h"

#include <fcntl.h>
#include <string.h>

#include "base/alloc.h"
#include "heap/index.h"
#include "target/pagemap.h"
#include "target/process.h"

#define ENTRIES_AT_ONCE 4096

/* In bytes. */
struct limits {
	uint64_t mapped;
	uint64_t written;
};

/* Each costs about a millisecond of the pause, or a second after it. */
static const struct limits in_pause = { 256 << 20, 1 << 20 };
static const struct limits after_pause = { 256ULL << 30, 1 << 30 };

static bool starts_with(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

/* The inline engine's table has the address of every block that it traces. */
static bool is_memory_of_program(const char *path)
{
	if (starts_with(path, "/dev/"))
		return starts_with(path, "/dev/shm/") || starts_with(path, "/dev/zero");
	return starts_with(path, "[anon_shmem:") || (*path == '/' && !starts_with(path, "/sys/") &&
						     !starts_with(path, "/memfd:rcprobe"));
}

void rc_note_uncopied_mapping(struct rc_space *space, struct rc_span span, const char *path,
			      bool shared)
{
	if (is_memory_of_program(path))
		RC_PUSH(space->uncopied, space->uncopied_count,
			(struct rc_uncopied_mapping){ span, shared });
}

struct pages {
	struct rc_span *spans;
	size_t count;
	uint64_t bytes;
};

/* Those that the process may have written. Reading any other would fault it in. */
static bool list_pages(int pagemap, struct rc_uncopied_mapping mapping, uint64_t most_bytes,
		       struct pages *pages)
{
	uint64_t page_size = getpagesize();
	uint64_t entries[ENTRIES_AT_ONCE];

	for (uint64_t page = mapping.span.start; page < mapping.span.end;) {
		size_t count = rc_lesser((mapping.span.end - page) / page_size, ENTRIES_AT_ONCE);

		if (!rc_pagemap_read(pagemap, page, entries, count))
			return false;
		for (size_t i = 0; i < count; i++, page += page_size) {
			if (!(entries[i] & (RC_PAGE_PRESENT | RC_PAGE_SWAPPED)) ||
			    entries[i] & RC_PAGE_GUARD ||
			    (!mapping.shared && entries[i] & RC_PAGE_OF_FILE))
				continue;
			pages->bytes += page_size;
			if (pages->bytes > most_bytes)
				return false;
			rc_spans_extend(&pages->spans, &pages->count,
					(struct rc_span){ page, page + page_size });
		}
	}
	return true;
}

static bool add_words_of(struct rc_space *space, int memory, struct rc_span span)
{
	uint64_t words[RC_MAX_PAGE / sizeof(uint64_t)];

	for (uint64_t at = span.start; at < span.end; at += sizeof(words)) {
		size_t size = rc_lesser(span.end - at, sizeof(words));

		if (pread(memory, words, size, (off_t)at) != (ssize_t)size)
			return false;
		for (size_t i = 0; i < size / sizeof(*words); i++)
			if (words[i] &&
			    rc_space_mapping_at(space, words[i] % (1ULL << RC_ADDRESS_BITS)))
				RC_PUSH(space->outside, space->outside_count,
					(struct rc_outside_word){
						words[i], "shared memory or a mapped file" });
	}
	return true;
}

static bool add_all(struct rc_space *space, pid_t thread, struct limits left)
{
	RC_AUTO_CLOSE int pagemap = rc_process_open(thread, "pagemap", O_RDONLY);
	RC_AUTO_CLOSE int memory = rc_process_open(thread, "mem", O_RDONLY);
	bool whole = true;

	/* One big mapping does not keep the others from being read. */
	for (size_t i = 0; i < space->uncopied_count; i++) {
		struct rc_uncopied_mapping mapping = space->uncopied[i];
		uint64_t size = mapping.span.end - mapping.span.start;
		struct pages pages = { 0 };
		bool fits = size <= left.mapped;

		left.mapped -= fits ? size : 0;
		fits = fits && list_pages(pagemap, mapping, left.written, &pages);
		left.written -= fits ? pages.bytes : 0;
		whole &= fits;
		for (size_t j = 0; fits && j < pages.count; j++)
			whole &= add_words_of(space, memory, pages.spans[j]);
		free(pages.spans);
	}
	return whole;
}

void rc_add_mapped_words(struct rc_space *space, pid_t thread)
{
	space->has_unread_mappings = space->uncopied_count && !add_all(space, thread, in_pause);
}

void rc_add_later_mapped_words(struct rc_space *space, pid_t thread)
{
	if (space->has_unread_mappings)
		add_all(space, thread, after_pause);
}
