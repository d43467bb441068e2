/* Where the stacks are, of threads that run and of those that have ended. */
#include "base/alloc.h"
#include "base/order.h"
#include "heap/scan.h"
#include "target/registers.h"

/*
 * The start of the thread stack that ends at `top`, or `top` if none does. glibc keeps a thread's
 * control block at the top of its stack, even after the thread has ended. That holds a pointer to
 * itself, and later the stack's address and size. The main thread's stack has none.
 */
static uint64_t stack_start(struct rc_space *space, uint64_t top)
{
	const struct rc_span *mapping = rc_space_mapping_at(space, top - 1);
	uint64_t reach = mapping ? rc_lesser(top - mapping->start, rc_arch_control_block_reach) : 0;
	bool in_control_block = false;

	for (uint64_t at = top - reach; at + 16 <= top; at += 8) {
		uint64_t word = rc_space_word(space, at);

		if (in_control_block && word && word % rc_space_page_size(space) == 0 &&
		    word < top && rc_space_word(space, at + 8) == top - word)
			return word;
		in_control_block |= word == at;
	}
	return top;
}

/* From glibc 2.42 a guard page need not split a mapping, so one may hold many stacks, and more. */
void rc_heap_find_stacks(struct rc_heap_scan *scan)
{
	struct rc_space *space = scan->context.space;
	RC_AUTO_FREE uint64_t *tops = NULL;
	size_t count = 0;

	if (!space->anonymous_count)
		return;

	/* The last mapping is the main thread's stack. */
	struct rc_span main_stack = space->anonymous[space->anonymous_count - 1];

	RC_PUSH(scan->stacks, scan->stack_count, main_stack);
	for (size_t i = 0; i < space->anonymous_count; i++)
		RC_PUSH(tops, count, space->anonymous[i].end);
	for (size_t i = 0; i < space->thread_count; i++)
		RC_PUSH(tops, count,
			rc_round_up(space->threads[i].thread_pointer, rc_space_page_size(space)));
	qsort(tops, count, sizeof(*tops), rc_compare_addresses);
	for (uint64_t top = main_stack.start + 1; count--;) {
		if (tops[count] >= top)
			continue;
		top = tops[count];
		for (uint64_t start; (start = stack_start(space, top)) < top; top = start)
			RC_PUSH(scan->stacks, scan->stack_count, (struct rc_span){ start, top });
	}
	qsort(scan->stacks, scan->stack_count, sizeof(*scan->stacks), rc_compare_addresses);
}
