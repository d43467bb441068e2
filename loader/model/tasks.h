/* The tasks of a heap's graph, as plain data. Texts and nodes are numbers of that graph. */
#pragma once

#include "base/index.h"

/* Recordings store the numbers of these enums: add to their ends only. */
enum rc_task_state {
	RC_TASK_RUNNING,
	RC_TASK_READY,
	RC_TASK_SUSPENDED,
	RC_TASK_FINISHED,
	RC_TASK_STATES,
};

enum rc_task_wait {
	RC_WAIT_NONE, /* or unknown */
	RC_WAIT_TASK,
	RC_WAIT_GROUP,
	RC_WAIT_CONTINUATION,
	RC_WAIT_SLEEP,
	RC_WAIT_POOL,
	RC_WAIT_EXECUTOR, /* an actor, or an executor of the program's */
	RC_TASK_WAITS,
};

enum rc_task_flag {
	RC_TASK_CANCELLED = 1,
	RC_TASK_ABANDONED = 2,
	/* The runtime's own. Its `parent` is the task that it serves, if that still waits. */
	RC_TASK_HELPER = 4,
	RC_TASK_EMBEDDED = 8, /* it lies in its parent's frames, and has its parent's node */
	RC_TASK_HANDLES_CANCEL = 16,
	RC_TASK_TIMED = 32,   /* `seconds_left` is known */
	RC_TASK_WRAPPED = 64, /* the program was given its continuation only in a wrapper */
	RC_TASK_FLAGS = 127,
};

/* Tasks and nodes that it refers to are RC_NONE where there is none. */
struct rc_task {
	uint64_t address;
	double seconds_left; /* of its sleep */
	uint32_t node;
	uint32_t parent;  /* an earlier task, unless this is a helper */
	uint32_t awaited; /* with RC_WAIT_TASK */
	uint32_t stack;
	uint32_t name;
	/* These three tell things apart by numbers from 1; 0 is none. */
	uint32_t group;		/* of its parent's, that it is in */
	uint32_t awaited_group; /* with RC_WAIT_GROUP */
	uint32_t executor;	/* that it waits for or runs on */
	uint32_t executor_name;
	/* Where its continuation is: in a node, or else in a root, if `holder_name` is not empty.
	 */
	uint32_t holder;
	uint32_t holder_name;
	uint8_t holder_kind;
	uint8_t state;
	uint8_t wait;
	uint8_t flags;
};

/* A stack is the number of its innermost frame, from 1. Its `caller` is an earlier one, or 0. */
struct rc_task_frame {
	uint32_t caller;
	uint32_t function;
	uint32_t file;
	uint32_t line;
	uint32_t module; /* Swift's, or else the binary's name */
	uint32_t own;	 /* whether it is the user's code; no padding, as this is a key */
};

/* A thread that is running a task. */
struct rc_task_thread {
	uint32_t id;
	uint32_t name;
	uint32_t task;
	uint32_t stack; /* its native one */
	uint32_t pool;	/* a number from 1, if the thread is one of a cooperative pool */
	uint32_t pool_size;
	bool blocked;
};

/* Starts as zeros. */
struct rc_tasks {
	struct rc_task *items;
	uint32_t count;
	struct rc_index frames;
	struct rc_task_thread *threads;
	uint32_t thread_count;
};

void rc_tasks_destroy(struct rc_tasks *tasks);

/* A task that refers to nothing. */
struct rc_task rc_task_at(uint64_t address, uint32_t node);
/* Finds or adds the frame, and returns its stack. */
uint32_t rc_tasks_push(struct rc_tasks *tasks, struct rc_task_frame frame);

static inline const struct rc_task_frame *rc_task_frame(const struct rc_tasks *tasks,
							uint32_t stack)
{
	return rc_index_at(&tasks->frames, stack - 1);
}

/* The part of the stack that starts at its innermost own frame; all of it, if it has none. */
uint32_t rc_task_stack_head(const struct rc_tasks *tasks, uint32_t stack);
