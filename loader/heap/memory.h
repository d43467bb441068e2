/* Where a process's resident memory is. */
#pragma once

#include "heap/allocator/allocator.h"

/* Fills in graph->memory from its nodes. `stacks` need not include the main thread's. */
void rc_heap_account_memory(struct rc_space *space, const struct rc_allocations *allocations,
			    const struct rc_span *stacks, size_t stack_count,
			    struct rc_graph *graph);
