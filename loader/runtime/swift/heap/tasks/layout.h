/*
 * Where the concurrency runtime keeps things, in bytes. All of it is the same from Swift 6.0 to 6.3
 * but the size of a task's header, which check.c finds out.
 */
#pragma once

#define TASK_QUEUE_LINKS 16 /* two words */
#define TASK_FLAGS 32
#define TASK_RESUME_FUNCTION 56
#define TASK_RESUME_CONTEXT 64
#define TASK_STATUS 96
#define TASK_RECORDS 104
#define TASK_LAST_ALLOCATION 112
#define TASK_FIRST_SLAB 120
#define TASK_LEAST_SIZE 160
#define TASK_FRAGMENTS_END 272

#define TASK_PRIORITY 0xff00 /* 0 until the task is first enqueued */
#define TASK_IS_CHILD (1U << 24)
#define TASK_IS_FUTURE (1U << 25)
#define TASK_IS_IN_GROUP (1U << 26)
#define TASK_IS_ASYNC_LET (1U << 28)
#define TASK_IS_NAMED (1U << 30)

#define STATUS_CANCELLED 0x100
#define STATUS_RUNNING 0x800
#define STATUS_ENQUEUED 0x1000
#define STATUS_COMPLETE 0x2000
#define STATUS_DEPENDS 0x4000

/* After the header come the fragments that the flags name: child, group, future. */
#define CHILD_FRAGMENT 16 /* the parent, and the next sibling */
#define GROUP_FRAGMENT 8

/* A future: its state or first waiter, its result's type, an error, and the result. */
#define FUTURE_SUCCESS 1
#define FUTURE_ERROR 2
#define FUTURE_TYPE 8
#define FUTURE_THROWN 16
#define FUTURE_HEADER 24

/* A task's status records are a list. */
#define RECORD_NEXT 8
#define RECORD_VALUE 16
enum swift_record_kind {
	RECORD_DEPENDENCY,
	RECORD_CHILD,
	RECORD_GROUP,
	RECORD_CANCEL_HANDLER,
	RECORD_PREFERENCE = 5,
	RECORD_NAME,
};

#define DEPENDENCY_KIND 32
#define DEPENDENCY_OWNER 40
#define DEPENDENCY_SIZE 48
enum swift_dependency {
	DEPENDS_ON_TASK = 1,
	DEPENDS_ON_CONTINUATION,
	DEPENDS_ON_GROUP,
	DEPENDS_ON_EXECUTOR,
};

/* A group's record has its first and last child, and later the task that waits for it. */
#define GROUP_RECORD_SIZE 104

/* A frame starts with its caller's frame and the function to return to. */
#define FRAME_RETURN 8
#define FRAME_HEADER 16
#define FRAME_ALIGNMENT 16
/* Before the first frame are the task's function, its closure context, and an error. */
#define FIRST_FRAME_FUNCTION (-24)
#define FIRST_FRAME_CLOSURE (-16)
#define FIRST_FRAME_WITHIN 8192

#define SLAB_NEXT 8
#define SLAB_CAPACITY 16
#define SLAB_USED 20
#define SLAB_HEADER 32
/* Each allocation in a slab starts with the address of the one before it. */
#define ALLOCATION_HEADER 16

#define MAX_FRAME (1 << 24)
/* Of slabs, records or frames. */
#define MAX_CHAIN (1 << 20)
