/*
 * A copy of an address space at one moment: the pages that the process has written, packed into one
 * buffer. The rest reads as it would in the process: from its files, or as zeros.
 */
#pragma once

#include <stddef.h>
#include <unistd.h>

#include "base/error.h"
#include "target/memory.h"
#include "target/module.h"

/* Every page size is a multiple of this, so it is the unit of a copy. See rc_space_page_size. */
#define RC_MIN_PAGE 4096
#define RC_MAX_PAGE 65536

/* Adjacent pages in the copy. */
struct rc_run {
	uint64_t start;
	uint64_t end;
	uint64_t offset; /* in the buffer, which may have gaps between runs */
};

/* The general registers and whatever else the kernel keeps beside them. */
#define RC_REGISTERS 32

struct rc_thread_state {
	pid_t id;
	char name[16];	    /* may be empty */
	bool has_registers; /* if not, only the arguments of its system call */
	uint64_t program_counter;
	uint64_t stack_pointer;
	uint64_t frame_pointer; /* these two are 0 if unknown */
	uint64_t link;
	uint64_t thread_pointer;
	uint64_t arguments[2]; /* the first of its system call, if it is in one */
	uint64_t registers[RC_REGISTERS];
	bool idle; /* a runtime knows that nothing on its stack is in use */
};

/* What the kernel says of a live process's memory. All zero for a core file. */
struct rc_residency {
	uint64_t bytes;	     /* the resident size, with hugetlb pages */
	uint64_t file_bytes; /* of those, in files and shared memory */
	/* Pages of the copy that were in swap, and that others map too. Both are ascending. */
	struct rc_span *swapped;
	size_t swapped_count;
	struct rc_span *shared;
	size_t shared_count;
};

/* A word of the process that is neither in the copy nor in a general register. */
struct rc_outside_word {
	uint64_t value;
	const char *holder; /* such as `epoll`; null for a vector register */
};

/* A writable mapping of shared memory, or of a file that is no module. */
struct rc_uncopied_mapping {
	struct rc_span span;
	bool shared;
};

/* What a descriptor was seen to be. If it was reused around the pause, it may be both. */
enum rc_descriptor_kind {
	RC_DESCRIPTOR_CONNECTION = 1, /* a socket, or a pipe to another process */
	RC_DESCRIPTOR_OTHER = 2,
};

/* The target's clocks as the copy ended, in seconds. All zero for a core file. */
struct rc_clocks {
	double monotonic;
	double since_boot;
	double wall;
};

struct rc_file_block;

struct rc_space {
	uint8_t *buffer;
	size_t length;
	size_t capacity;
	bool in_file; /* the buffer is a shared mapping of `fd`, as memory was short */
	int fd;
	uint64_t unflushed;
	struct rc_run *runs; /* ascending */
	size_t run_count;
	struct rc_span *anonymous; /* the writable mappings that have no file, ascending */
	size_t anonymous_count;
	struct rc_uncopied_mapping *uncopied;
	size_t uncopied_count;
	bool has_unread_mappings; /* not all of their pointers are among the outside words */
	struct rc_module *const *modules; /* borrowed */
	size_t module_count;
	struct rc_thread_state *threads;
	size_t thread_count;
	struct rc_outside_word *outside;
	size_t outside_count;
	uint8_t *descriptors; /* by number, the rc_descriptor_kind bits; none in a core file */
	size_t descriptor_count;
	bool uses_io_uring;   /* whose requests keep words that cannot be read */
	bool has_all_threads; /* any other stack is of a thread that came to its end */
	uint64_t page_size;   /* from a core file; 0 if it is this machine's */
	struct rc_residency residency;
	struct rc_clocks clocks;

	struct rc_file_block *blocks;
	uint8_t *scratch;
	size_t scratch_size;
};

void rc_space_destroy(struct rc_space *space);

/*
 * Makes the buffer at least that big, and keeps its first `length` bytes. It takes no memory until
 * it is written. If it would not fit, it moves to a file: see base/spill.h.
 */
RC_MUST_CHECK struct rc_error *rc_space_reserve(struct rc_space *space, size_t capacity);
/* Call it while writing much of the buffer. For a file, it waits until the disk has caught up. */
void rc_space_note_writes(struct rc_space *space, uint64_t bytes);
/* Frees the buffer, and keeps the rest. */
void rc_space_drop_buffer(struct rc_space *space);
/* Says that the next bytes of the buffer are these addresses, which lie above all earlier ones. */
void rc_space_add_run(struct rc_space *space, uint64_t start, uint64_t end);

/* The index of the first run that ends above the address, or run_count. */
size_t rc_space_run_from(const struct rc_space *space, uint64_t address);
const struct rc_span *rc_space_mapping_at(const struct rc_space *space, uint64_t address);
/* The module that has the address in a segment with all of these PF_ flags, or null. */
struct rc_module *rc_space_module_at(const struct rc_space *space, uint64_t address,
				     uint32_t flags);
/* Where a segment of variables is in the process. Empty for any other segment. */
struct rc_span rc_module_data(const struct rc_module *module, size_t segment);
bool rc_space_has_module_data(const struct rc_space *space, struct rc_span span);

static inline uint64_t rc_space_page_size(const struct rc_space *space)
{
	return space->page_size ?: (uint64_t)getpagesize();
}

/* The index of the run that this thread last found, in whichever space. */
extern _Thread_local size_t rc_last_run;

/* The bytes, if they are all in one run; else null. Many threads may call it at once. */
static inline uint8_t *rc_space_at(const struct rc_space *space, uint64_t address, uint64_t size)
{
	if (!space->run_count)
		return NULL;
	if (rc_last_run >= space->run_count)
		rc_last_run = 0;

	const struct rc_run *run = &space->runs[rc_last_run];

	if (address - run->start >= run->end - run->start) {
		size_t index = rc_space_run_from(space, address);

		if (index == space->run_count || address < space->runs[index].start)
			return NULL;
		run = &space->runs[rc_last_run = index];
	}
	return size <= run->end - address ? space->buffer + run->offset + (address - run->start)
					  : NULL;
}

bool rc_space_read(struct rc_space *space, uint64_t address, void *buffer, uint64_t size);
/* The bytes wherever they are, valid until the next call. Null if unreadable or over 1 GiB. */
uint8_t *rc_space_view(struct rc_space *space, uint64_t address, uint64_t size);
/* A little-endian integer of up to 8 bytes; 0 if it is unreadable. */
uint64_t rc_space_number(struct rc_space *space, uint64_t address, unsigned size);
struct rc_memory rc_space_memory(struct rc_space *space);

static inline uint64_t rc_load_word(const uint8_t *bytes)
{
	uint64_t word;

	__builtin_memcpy(&word, bytes, sizeof(word));
	return word;
}

static inline uint64_t rc_space_word(struct rc_space *space, uint64_t address)
{
	const uint8_t *bytes = rc_space_at(space, address, 8);

	return bytes ? rc_load_word(bytes) : rc_space_number(space, address, 8);
}

/* Removes the part of a run below `end`, and returns it. */
static inline struct rc_run rc_run_take(struct rc_run *run, uint64_t end)
{
	struct rc_run part = { run->start, end < run->end ? end : run->end, run->offset };

	run->offset += part.end - part.start;
	run->start = part.end;
	return part;
}

/* Appends a span, joining it to the last if they touch. */
void rc_spans_extend(struct rc_span **spans, size_t *count, struct rc_span span);

static inline uint64_t rc_round_up(uint64_t value, uint64_t alignment)
{
	return (value + alignment - 1) & -alignment;
}

static inline uint64_t rc_lesser(uint64_t left, uint64_t right)
{
	return left < right ? left : right;
}

static inline uint64_t rc_greater(uint64_t left, uint64_t right)
{
	return left > right ? left : right;
}
