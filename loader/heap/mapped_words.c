#include "heap/mapped_words.h"

#include <fcntl.h>
#include <string.h>

#include "base/alloc.h"
#include "heap/index.h"
#include "target/pagemap.h"
#include "target/process.h"

/* Each limit costs about a millisecond of the pause. */
#define MOST_MAPPED_BYTES (256 << 20)
#define MOST_PAGES 256
#define ENTRIES_AT_ONCE 4096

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
	uint64_t addresses[MOST_PAGES];
	size_t count;
};

/* Those that the process may have written. Reading any other would fault it in. */
static bool list_pages(int pagemap, struct rc_uncopied_mapping mapping, struct pages *pages)
{
	uint64_t entries[ENTRIES_AT_ONCE];

	for (uint64_t page = mapping.span.start; page < mapping.span.end;) {
		size_t count = rc_lesser((mapping.span.end - page) / RC_MIN_PAGE, ENTRIES_AT_ONCE);

		if (!rc_pagemap_read(pagemap, page, entries, count))
			return false;
		for (size_t i = 0; i < count; i++, page += RC_MIN_PAGE) {
			if (!(entries[i] & (RC_PAGE_PRESENT | RC_PAGE_SWAPPED)) ||
			    entries[i] & RC_PAGE_GUARD ||
			    (!mapping.shared && entries[i] & RC_PAGE_OF_FILE))
				continue;
			if (pages->count == MOST_PAGES)
				return false;
			pages->addresses[pages->count++] = page;
		}
	}
	return true;
}

static bool add_words_of(struct rc_space *space, int memory, uint64_t page)
{
	uint64_t words[RC_MIN_PAGE / sizeof(uint64_t)];

	if (pread(memory, words, sizeof(words), (off_t)page) != sizeof(words))
		return false;
	for (size_t i = 0; i < RC_LENGTH(words); i++)
		if (words[i] && rc_space_mapping_at(space, words[i] % (1ULL << RC_ADDRESS_BITS)))
			RC_PUSH(space->outside, space->outside_count,
				(struct rc_outside_word){ words[i],
							  "shared memory or a mapped file" });
	return true;
}

static bool add_all(struct rc_space *space, pid_t thread)
{
	RC_AUTO_CLOSE int pagemap = rc_process_open(thread, "pagemap", O_RDONLY);
	RC_AUTO_CLOSE int memory = rc_process_open(thread, "mem", O_RDONLY);
	struct pages pages = { .count = 0 };
	uint64_t mapped = 0;
	bool whole = true;

	/* One big mapping does not keep the others from being read. */
	for (size_t i = 0; i < space->uncopied_count; i++) {
		struct rc_uncopied_mapping mapping = space->uncopied[i];
		uint64_t size = mapping.span.end - mapping.span.start;
		size_t before = pages.count;
		bool fits = mapped + size <= MOST_MAPPED_BYTES;

		mapped += fits ? size : 0;
		if (fits && list_pages(pagemap, mapping, &pages))
			continue;
		pages.count = before;
		whole = false;
	}
	for (size_t i = 0; i < pages.count; i++)
		whole &= add_words_of(space, memory, pages.addresses[i]);
	return whole;
}

void rc_add_mapped_words(struct rc_space *space, pid_t thread)
{
	space->has_unread_mappings = space->uncopied_count && !add_all(space, thread);
}
