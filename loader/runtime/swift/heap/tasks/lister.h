/* Listing a process's tasks: what the files of this folder share. */
#pragma once

#include "runtime/swift/heap/state.h"
#include "runtime/swift/heap/tasks/layout.h"

struct task_lister {
	struct swift_heap *heap;
	struct rc_tasks *tasks;
	uint64_t metadata; /* of every task */
	uint32_t header_size;
	struct rc_index addresses; /* in the order of the tasks */
	struct rc_index numbers;   /* the addresses of groups, executors and pools */
	struct rc_index executor_names;
	struct rc_index checked_waits; /* by resume function */

	/* places.c and stacks.c */
	struct rc_pool texts;
	struct rc_index places;
	struct rc_index pushes;
	struct task_place_frame *frames;
	size_t frame_count;
	uint64_t *chain;
	size_t chain_capacity;
};

/* Where a task's fragments are; 0 for those that it lacks. */
struct task_fragments {
	uint64_t child;
	uint64_t group;
	uint64_t future;
};

/* The task at the address, or RC_NONE. */
static inline uint32_t task_at(const struct task_lister *lister, uint64_t address)
{
	return rc_index_find(&lister->addresses, &address);
}

/* A number from 1 that stands for the address. */
static inline uint32_t task_number_of(struct task_lister *lister, uint64_t address)
{
	return rc_index_add(&lister->numbers, &address, NULL) + 1;
}

/* frames.c */

/* 0 if it is not found. */
uint64_t task_first_frame(struct swift_heap *heap, uint64_t task);
/* The first one after 0, and 0 after the last. */
uint64_t task_next_slab(struct swift_heap *heap, uint64_t task, uint64_t slab);

/* check.c */

struct task_fragments task_fragments_of(const struct task_lister *lister, uint64_t task);
/* The first one after 0, and 0 after the last. */
uint64_t task_next_record(struct swift_heap *heap, uint64_t task, uint64_t record);
uint64_t task_find_record(struct swift_heap *heap, uint64_t task, enum swift_record_kind kind);
/* Sets the header's size. False, with a warning, if the runtime's layout is not a known one. */
bool task_check_layout(struct task_lister *lister, const uint32_t *nodes, size_t count);

/* places.c */

/* Marks code that is a function's entry, rather than a return address. */
#define IS_ENTRY (1ULL << 63)

struct task_place_frame {
	struct rc_task_frame frame;
	bool forwards; /* it is left out where the function that it calls follows */
};

/* Some of the lister's `frames`: the outermost first, and without thunks. */
struct task_place {
	uint64_t key;
	uint32_t first;
	uint32_t count;
};

struct task_place task_place_of(struct task_lister *lister, uint64_t code);
/* What starts and resumes tasks. Without symbols, it is known by lying near what ends them. */
bool task_is_runtime_code(struct swift_heap *heap, uint64_t first_frame, uint64_t code);

/* stacks.c */

void task_stacks_init(struct task_lister *lister);
void task_stacks_destroy(struct task_lister *lister);
/* Of a task that is not running. */
uint32_t task_stack(struct task_lister *lister, const struct rc_task *task);
/* The return addresses, which are the innermost first, above the callers of `frame`, if not 0. */
uint32_t task_native_stack(struct task_lister *lister, uint64_t frame, const uint64_t *native,
			   size_t count);

/* sleeps.c: marks the helpers, and the tasks that sleep. */
void task_find_sleeps(struct task_lister *lister);

/* threads.c: adds the threads of the running tasks, and gives those their stacks. */
void task_find_threads(struct task_lister *lister);
bool task_queue_is_named(struct swift_heap *heap, uint64_t queue, const char *label);
