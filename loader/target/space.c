#include "target/space.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

#include "base/hash.h"
#include "base/spill.h"

#define MAX_VIEW (1ULL << 30)
#define HUGE_PAGE (2 << 20)
#define FLUSH_BYTES (16 << 20)

_Thread_local size_t rc_last_run;

/* A page of a module, as its file has it. */
struct rc_file_block {
	uint64_t address;
	UT_hash_handle hh;
	uint8_t bytes[RC_MIN_PAGE];
};

void rc_space_drop_buffer(struct rc_space *space)
{
	if (space->buffer)
		munmap(space->buffer, space->capacity);
	if (space->in_file)
		close(space->fd);
	space->buffer = NULL;
	space->length = space->capacity = space->run_count = 0;
	space->in_file = false;
}

void rc_space_destroy(struct rc_space *space)
{
	rc_space_drop_buffer(space);
	RC_HASH_DESTROY(space->blocks, free);
	free(space->runs);
	free(space->anonymous);
	free(space->uncopied);
	free(space->threads);
	free(space->outside);
	free(space->descriptors);
	free(space->residency.swapped);
	free(space->residency.shared);
	free(space->scratch);
	*space = (struct rc_space){ 0 };
}

/* A cgroup runs out of memory if it fills with pages that are not yet on the disk. */
void rc_space_note_writes(struct rc_space *space, uint64_t bytes)
{
	if (!space->in_file || (space->unflushed += bytes) < FLUSH_BYTES)
		return;
	sync_file_range(space->fd, 0, 0, SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE);
	space->unflushed = 0;
}

static void move_to_file(struct rc_space *space, int fd, uint8_t *mapping)
{
	size_t length = rc_lesser(space->length, space->capacity);

	space->in_file = true;
	space->fd = fd;
	for (size_t at = 0; space->buffer && at < length; at += HUGE_PAGE) {
		memcpy(mapping + at, space->buffer + at, HUGE_PAGE);
		madvise(space->buffer + at, HUGE_PAGE, MADV_DONTNEED);
		rc_space_note_writes(space, HUGE_PAGE);
	}
	if (space->buffer)
		munmap(space->buffer, space->capacity);
}

struct rc_error *rc_space_reserve(struct rc_space *space, size_t capacity)
{
	const char *what = "a copy of the process";
	int fd = -1;

	if (capacity <= space->capacity)
		return NULL;
	capacity = rc_round_up(capacity, HUGE_PAGE);
	RC_TRY(space->in_file ? rc_spill_extend(space->fd, capacity, what)
			      : rc_spill_if_needed(space->capacity, capacity, what, &fd));

	void *buffer = space->buffer && fd < 0
			       ? mremap(space->buffer, space->capacity, capacity, MREMAP_MAYMOVE)
			       : mmap(NULL, capacity, PROT_READ | PROT_WRITE,
				      fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, fd, 0);

	if (buffer == MAP_FAILED) {
		int code = errno;

		rc_close_at(&fd);
		return rc_error_new(code, "free some memory, or raise the limit: ulimit -v",
				    "cannot make room for a copy of %zu MB", capacity / 1000000);
	}
	/* It holds the target's secrets. */
	madvise(buffer, capacity, MADV_DONTDUMP);
	if (fd >= 0)
		move_to_file(space, fd, buffer);
	if (!space->in_file)
		madvise(buffer, capacity, MADV_HUGEPAGE);
	space->buffer = buffer;
	space->capacity = capacity;
	return NULL;
}

void rc_space_add_run(struct rc_space *space, uint64_t start, uint64_t end)
{
	if (space->run_count && space->runs[space->run_count - 1].end == start)
		space->runs[space->run_count - 1].end = end;
	else
		RC_PUSH(space->runs, space->run_count,
			(struct rc_run){ start, end, space->length });
	space->length += end - start;
}

void rc_spans_extend(struct rc_span **spans, size_t *count, struct rc_span span)
{
	if (*count && (*spans)[*count - 1].end == span.start)
		(*spans)[*count - 1].end = span.end;
	else
		RC_PUSH(*spans, *count, span);
}

/* Over items that start with a span: the first that ends above the address. */
static size_t first_above(const void *items, size_t count, size_t size, uint64_t address)
{
	size_t low = 0;

	while (low < count) {
		size_t middle = low + (count - low) / 2;

		if (rc_load_word((const uint8_t *)items + middle * size + 8) > address)
			count = middle;
		else
			low = middle + 1;
	}
	return low;
}

size_t rc_space_run_from(const struct rc_space *space, uint64_t address)
{
	return first_above(space->runs, space->run_count, sizeof(*space->runs), address);
}

const struct rc_span *rc_space_mapping_at(const struct rc_space *space, uint64_t address)
{
	size_t index = first_above(space->anonymous, space->anonymous_count,
				   sizeof(*space->anonymous), address);

	return index < space->anonymous_count && address >= space->anonymous[index].start
		       ? &space->anonymous[index]
		       : NULL;
}

struct rc_module *rc_space_module_at(const struct rc_space *space, uint64_t address, uint32_t flags)
{
	return rc_modules_at(space->modules, space->module_count, address, flags);
}

struct rc_span rc_module_data(const struct rc_module *module, size_t segment)
{
	const GElf_Phdr *header = &module->segments[segment];
	uint64_t start = module->bias + header->p_vaddr;

	if (header->p_type != PT_LOAD || !(header->p_flags & PF_W))
		return (struct rc_span){ 0 };
	return (struct rc_span){ start, start + header->p_memsz };
}

bool rc_space_has_module_data(const struct rc_space *space, struct rc_span span)
{
	for (size_t i = 0; i < space->module_count; i++) {
		for (size_t j = 0; j < space->modules[i]->segment_count; j++) {
			struct rc_span data = rc_module_data(space->modules[i], j);

			if (data.start < span.end && span.start < data.end)
				return true;
		}
	}
	return false;
}

static const uint8_t *file_page(struct rc_space *space, uint64_t address)
{
	uint64_t page = address - address % RC_MIN_PAGE;
	struct rc_file_block *block;

	HASH_FIND(hh, space->blocks, &page, sizeof(page), block);
	if (block)
		return block->bytes;

	const struct rc_module *module = rc_space_module_at(space, address, 0);

	if (!module)
		return NULL;

	const GElf_Phdr *segment = rc_module_segment_at(module, address - module->bias);
	uint64_t first = rc_greater(page, module->bias + segment->p_vaddr);

	block = rc_calloc(1, sizeof(*block));
	block->address = page;
	if (first <= address)
		rc_module_read(module, first - module->bias, block->bytes + (first - page),
			       RC_MIN_PAGE - (first - page));
	HASH_ADD(hh, space->blocks, address, sizeof(page), block);
	return block->bytes;
}

bool rc_space_read(struct rc_space *space, uint64_t address, void *buffer, uint64_t size)
{
	for (uint8_t *to = buffer; size;) {
		uint64_t into = address % RC_MIN_PAGE;
		uint64_t part = rc_lesser(size, RC_MIN_PAGE - into);
		const uint8_t *page = rc_space_at(space, address - into, RC_MIN_PAGE);

		if (!page && rc_space_mapping_at(space, address))
			memset(to, 0, part);
		else if (page || (page = file_page(space, address)))
			memcpy(to, page + into, part);
		else
			return false;
		to += part;
		address += part;
		size -= part;
	}
	return true;
}

uint8_t *rc_space_view(struct rc_space *space, uint64_t address, uint64_t size)
{
	uint8_t *bytes = rc_space_at(space, address, size);

	if (bytes || size > MAX_VIEW)
		return bytes;
	if (size >= space->scratch_size) {
		free(space->scratch);
		space->scratch_size = size + RC_MIN_PAGE;
		space->scratch = rc_calloc(space->scratch_size, 1);
	}
	return rc_space_read(space, address, space->scratch, size) ? space->scratch : NULL;
}

uint64_t rc_space_number(struct rc_space *space, uint64_t address, unsigned size)
{
	uint64_t number = 0;

	return rc_space_read(space, address, &number, size) ? number : 0;
}

static bool read_word(void *space, uint64_t address, uint64_t *word)
{
	return rc_space_read(space, address, word, sizeof(*word));
}

struct rc_memory rc_space_memory(struct rc_space *space)
{
	return (struct rc_memory){ read_word, space };
}
