/*
 * Where the stacks are, of threads that run and of those that have ended. At the top of a thread's
 * stack glibc keeps its control block and its own variables, with the thread pointer between them.
 * Which of the two is above depends on the CPU. The main thread's are elsewhere.
 */
#include "base/alloc.h"
#include "base/order.h"
#include "heap/scan.h"
#include "target/registers.h"

/* glibc keeps room beside the modules' thread-local variables, for libraries loaded later. */
#define SPARE_THREAD_LOCAL_BYTES 2048
/* Its control block has the values of the first pthread keys. Its size depends on the version. */
#define MOST_CONTROL_BLOCK_BYTES 2560
#define LEAST_CONTROL_BLOCK_BYTES 1728

uint64_t rc_heap_thread_local_bytes(const struct rc_space *space)
{
	uint64_t bytes = SPARE_THREAD_LOCAL_BYTES;

	for (size_t i = 0; i < space->module_count; i++) {
		const GElf_Phdr *segment = rc_module_find_segment(space->modules[i], PT_TLS);

		bytes += segment ? segment->p_memsz + segment->p_align : 0;
	}
	return bytes;
}

struct rc_span rc_heap_thread_locals(const struct rc_space *space, uint64_t pointer, uint64_t bytes)
{
	const struct rc_span *mapping = rc_space_mapping_at(space, pointer);
	uint64_t below = rc_arch_thread_locals_are_below ? bytes : MOST_CONTROL_BLOCK_BYTES;
	uint64_t above = rc_arch_thread_locals_are_below ? MOST_CONTROL_BLOCK_BYTES : bytes;

	if (!mapping)
		return (struct rc_span){ 0 };
	return (struct rc_span){ pointer - rc_lesser(below, pointer - mapping->start),
				 pointer + rc_lesser(above, mapping->end - pointer) };
}

uint64_t rc_heap_doubtful_locals(void)
{
	return rc_arch_thread_locals_are_below
		       ? SPARE_THREAD_LOCAL_BYTES
		       : MOST_CONTROL_BLOCK_BYTES - LEAST_CONTROL_BLOCK_BYTES;
}

struct control_block {
	uint64_t self; /* a word in it that points to itself, or 0 if there is no block */
	struct rc_span stack;
};

/* It stays after its thread has ended. Later in it than such a word are the stack's start and size.
 */
static struct control_block find_control_block(struct rc_space *space, struct rc_span within,
					       struct rc_span tops)
{
	uint64_t self = 0;

	for (uint64_t at = within.start; at + 16 <= within.end; at += 8) {
		uint64_t word = rc_space_word(space, at);

		if (self && word && word % rc_space_page_size(space) == 0 && word < tops.start) {
			uint64_t top = word + rc_space_word(space, at + 8);

			if (rc_span_has(tops, top))
				return (struct control_block){ self, { word, top } };
		}
		if (word == at)
			self = at;
	}
	return (struct control_block){ 0 };
}

/* How far below the top of its stack a control block may start. Tunables can add to the spare room.
 */
static uint64_t reach_of(uint64_t local_bytes)
{
	return rc_arch_thread_locals_are_below ? RC_MIN_PAGE : local_bytes + 2ULL * RC_MIN_PAGE;
}

static struct control_block control_block_below(struct rc_space *space, uint64_t top,
						uint64_t local_bytes)
{
	const struct rc_span *mapping = rc_space_mapping_at(space, top - 1);
	uint64_t reach = mapping ? rc_lesser(top - mapping->start, reach_of(local_bytes)) : 0;

	return find_control_block(space, (struct rc_span){ (top - reach) & ~7ULL, top },
				  (struct rc_span){ top, top + 1 });
}

struct rc_span rc_heap_ended_thread(struct rc_space *space, struct rc_span stack, uint64_t bytes)
{
	return (struct rc_span){ rc_arch_thread_locals_are_below
					 ? stack.end - RC_MIN_PAGE
					 : control_block_below(space, stack.end, bytes).self,
				 stack.end };
}

static uint64_t top_above(struct rc_space *space, uint64_t pointer, uint64_t local_bytes)
{
	if (rc_arch_thread_locals_are_below)
		return rc_round_up(pointer, rc_space_page_size(space));
	return find_control_block(space,
				  (struct rc_span){ pointer - MOST_CONTROL_BLOCK_BYTES, pointer },
				  (struct rc_span){ pointer, pointer + reach_of(local_bytes) })
		.stack.end;
}

/* From glibc 2.42 a guard page need not split a mapping, so one may hold many stacks, and more. */
void rc_heap_find_stacks(struct rc_heap_scan *scan)
{
	struct rc_space *space = scan->context.space;
	uint64_t bytes = rc_heap_thread_local_bytes(space);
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
		RC_PUSH(tops, count, top_above(space, space->threads[i].thread_pointer, bytes));
	qsort(tops, count, sizeof(*tops), rc_compare_addresses);
	for (uint64_t top = main_stack.start + 1; count--;) {
		if (tops[count] >= top)
			continue;
		top = tops[count];
		for (struct control_block block;
		     (block = control_block_below(space, top, bytes)).self; top = block.stack.start)
			RC_PUSH(scan->stacks, scan->stack_count, block.stack);
	}
	qsort(scan->stacks, scan->stack_count, sizeof(*scan->stacks), rc_compare_addresses);
}
