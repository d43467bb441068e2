/* Where libdispatch keeps things on 64-bit Linux, in bytes. */
#pragma once

#define VTABLE_KIND 24

/* Every object. Both counts are one less than the number of references. */
#define OBJECT_INTERNAL_COUNT 8
#define OBJECT_EXTERNAL_COUNT 12
#define OBJECT_NEXT 16
#define OBJECT_TARGET 24
#define OBJECT_CONTEXT 32
#define OBJECT_HEADER 48
#define OBJECT_STATIC_COUNTS 0x7fffffff7fffffffULL

/* A queue, and a source, which is one. */
#define QUEUE_STATE 56
#define QUEUE_LABEL 72
#define QUEUE_FLAGS 80
#define QUEUE_SPECIFICS 88
#define QUEUE_HEAD 104
#define QUEUE_SIZE 120
#define STATE_SUSPENDED 0xff80000000000000ULL /* or not yet activated */
#define STATE_BUSY 0x00000040bfffffffULL      /* it is enqueued, or a thread has locked it */
#define FLAG_CANCELLED (1U << 28)

#define SPECIFICS_FIRST 8
#define SPECIFIC_VALUE 8
#define SPECIFIC_DESTRUCTOR 16
#define SPECIFIC_NEXT 24

/* A source keeps what it watches, and its handlers, in a block of their own. */
#define SOURCE_REFS 88
#define REFS_TYPE 0
#define REFS_INVERTED_SOURCE 8
#define REFS_STATE 16
#define REFS_IDENTIFIER 24 /* a descriptor or a signal */
#define REFS_TIMER_FLAGS 30
#define REFS_HANDLERS 40 /* for events, cancellation and registration */
#define REFS_TIMER_TARGET 80
#define REFS_TIMER_INTERVAL 96
#define REFS_ARMED 1
#define TIMER_CLOCK(flags) ((flags) >> 2 & 3)
#define TIMER_IS_AFTER 0x40

#define GROUP_NOTIFICATIONS 56
#define GROUP_SIZE 72

#define DATA_BYTES 48
#define DATA_DESTRUCTOR 56
#define DATA_PART_COUNT 72
#define DATA_PARTS 80
#define DATA_PART_SIZE 24

/* A continuation has flags where an object has its vtable. */
#define CONTINUATION_MAX_FLAGS 0xfff
#define CONTINUATION_IS_WAITER 0x01
#define CONTINUATION_IS_BLOCK 0x10
#define CONTINUATION_IS_ALLOCATED 0x100
#define CONTINUATION_CACHE_DEPTH 8
#define CONTINUATION_FUNCTION 32
#define CONTINUATION_CONTEXT 40
#define CONTINUATION_DATA 48
#define CONTINUATION_OTHER 56
#define CONTINUATION_SIZE 64
