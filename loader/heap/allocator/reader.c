#include "heap/allocator/reader.h"

#include <linux/futex.h>
#include <sys/syscall.h>

#include "base/order.h"
#include "target/registers.h"

/* The frames of an allocator's own functions lie within this much of the stack pointer. */
#define INNERMOST_FRAMES 8192
/* The value of one of glibc's mutexes while threads wait for it. */
#define CONTENDED 2

uint64_t rc_reader_sort_blocks(struct rc_allocator_reader *reader)
{
	struct rc_allocations *found = &reader->found;
	uint64_t bytes = 0;
	uint64_t end = 0;
	size_t kept = 0;

	if (reader->is_unsorted)
		qsort(found->blocks, found->count, sizeof(*found->blocks), rc_compare_addresses);
	for (size_t i = 0; i < found->count; i++) {
		struct rc_allocation block = found->blocks[i];

		if (!block.size)
			continue;
		if (block.address < end || block.address + block.size < block.address) {
			rc_reader_note_damage(reader, block.address);
			continue;
		}
		end = block.address + block.size;
		bytes += block.size;
		if (kept++ != i)
			found->blocks[kept - 1] = block;
	}
	found->count = kept;
	return bytes;
}

struct rc_allocation *rc_reader_block(const struct rc_allocator_reader *reader, uint64_t address)
{
	struct rc_allocation *block = rc_allocation_at(&reader->found, address);

	return block && block->address == address ? block : NULL;
}

void rc_reader_add_region(struct rc_allocator_reader *reader, uint64_t start, uint64_t end)
{
	struct rc_allocations *found = &reader->found;
	struct rc_span *last =
		found->region_count ? &found->regions[found->region_count - 1] : NULL;

	if (start >= end)
		return;
	if (last && start >= last->start && start <= last->end)
		last->end = rc_greater(last->end, end);
	else
		RC_PUSH(found->regions, found->region_count, (struct rc_span){ start, end });
}

void rc_reader_note_damage(struct rc_allocator_reader *reader, uint64_t address)
{
	reader->damage = reader->damage ?: address ?: 1;
}

uint64_t rc_reader_next_page(const struct rc_allocator_reader *reader, uint64_t page,
			     uint64_t alignment)
{
	const struct rc_space *space = reader->space;

	for (size_t run; (run = rc_space_run_from(space, page)) < space->run_count;) {
		uint64_t from = rc_greater(page, space->runs[run].start);

		page = rc_round_up(from, alignment);
		if (page < from)
			break;
		if (page >= space->runs[run].end)
			continue;

		const struct rc_span *taken = rc_last_up_to(page + RC_MIN_PAGE - 1, reader->taken,
							    reader->taken_count, sizeof(*taken));

		if (taken && taken->end > page)
			page = taken->end;
		else if (rc_space_mapping_at(space, page))
			return page;
		else
			page++;
	}
	return RC_NO_PAGE;
}

bool rc_reader_is_mapped(const struct rc_allocator_reader *reader, uint64_t start, uint64_t size)
{
	return size && size < 1ULL << 47 && start + size > start &&
	       rc_space_mapping_at(reader->space, start) &&
	       rc_space_mapping_at(reader->space, start + size - 1);
}

void rc_visit_words(struct rc_space *space, struct rc_span span, rc_word_visitor *visit,
		    void *context)
{
	for (size_t i = rc_space_run_from(space, span.start);
	     i < space->run_count && space->runs[i].start < span.end; i++) {
		struct rc_run run = space->runs[i];
		uint64_t end = rc_lesser(run.end, span.end) & ~7ULL;

		for (uint64_t slot = rc_round_up(rc_greater(run.start, span.start), 8); slot < end;
		     slot += 8) {
			uint64_t word =
				rc_load_word(space->buffer + run.offset + (slot - run.start));

			if (word)
				visit(context, slot, word);
		}
	}
}

void rc_visit_variables(struct rc_space *space, rc_word_visitor *visit, void *context)
{
	for (size_t i = 0; i < space->module_count; i++)
		for (size_t j = 0; j < space->modules[i]->segment_count; j++)
			rc_visit_words(space, rc_module_data(space->modules[i], j), visit, context);
}

static bool points_to_a_region(const struct rc_allocations *found,
			       const struct rc_thread_state *thread)
{
	for (size_t i = 0; i < RC_REGISTERS; i++) {
		size_t region = rc_allocations_region_from(found, thread->registers[i]);

		if (region < found->region_count &&
		    found->regions[region].start <= thread->registers[i])
			return true;
	}
	return false;
}

static bool is_busy(struct rc_allocator_reader *reader, const struct rc_thread_state *thread)
{
	if (!rc_thread_is_in_system_call(reader->space, thread))
		return true;
	switch (rc_thread_system_call(thread)) {
	case SYS_brk:
	case SYS_madvise:
	case SYS_mmap:
	case SYS_mprotect:
	case SYS_mremap:
	case SYS_munmap:
	case SYS_sched_yield:
		return true;
	case SYS_futex:
		return ((uint32_t)rc_thread_call_argument(thread, 1) == FUTEX_WAIT_PRIVATE &&
			(uint32_t)rc_thread_call_argument(thread, 2) == CONTENDED) ||
		       points_to_a_region(&reader->found, thread);
	default:
		return false;
	}
}

static void hold(void *context, uint64_t slot, uint64_t word)
{
	struct rc_allocator_reader *reader = context;

	RC_PUSH(reader->held, reader->held_count, (struct rc_held_word){ word, slot });
}

void rc_reader_find_busy_threads(struct rc_allocator_reader *reader)
{
	struct rc_space *space = reader->space;

	reader->found.region_count =
		rc_join_spans(reader->found.regions, reader->found.region_count);
	for (size_t i = 0; i < space->thread_count; i++) {
		const struct rc_thread_state *thread = &space->threads[i];
		const struct rc_span *stack = rc_space_mapping_at(space, thread->stack_pointer);
		struct rc_span frames = { thread->stack_pointer - RED_ZONE_BYTES,
					  thread->stack_pointer + INNERMOST_FRAMES };

		if (!is_busy(reader, thread))
			continue;
		for (size_t j = 0; j < RC_REGISTERS; j++)
			hold(reader, 0, thread->registers[j]);
		frames.end = rc_lesser(frames.end, stack ? stack->end : 0);
		rc_visit_words(space, frames, hold, reader);
	}
	if (reader->held)
		qsort(reader->held, reader->held_count, sizeof(*reader->held),
		      rc_compare_addresses);
}

void rc_reader_ignore_slots(struct rc_allocator_reader *reader, struct rc_span slots)
{
	size_t kept = 0;

	for (size_t i = 0; i < reader->held_count; i++)
		if (!rc_span_has(slots, reader->held[i].slot))
			reader->held[kept++] = reader->held[i];
	reader->held_count = kept;
}

bool rc_reader_is_held(const struct rc_allocator_reader *reader, uint64_t start, uint64_t size)
{
	const struct rc_held_word *word =
		rc_last_up_to(start + size - 1, reader->held, reader->held_count, sizeof(*word));

	return word && word->value >= start;
}

size_t rc_join_spans(struct rc_span *spans, size_t count)
{
	size_t kept = 0;

	if (!spans)
		return 0;
	qsort(spans, count, sizeof(*spans), rc_compare_addresses);
	for (size_t i = 0; i < count; i++) {
		if (spans[i].start >= spans[i].end)
			continue;
		if (kept && spans[i].start <= spans[kept - 1].end)
			spans[kept - 1].end = rc_greater(spans[kept - 1].end, spans[i].end);
		else
			spans[kept++] = spans[i];
	}
	return kept;
}

uint64_t rc_slack_of_size_class(const struct rc_space *space RC_UNUSED, struct rc_allocation block)
{
	return block.size <= 128 ? 16 : 1ULL << (61 - __builtin_clzll(block.size - 1ULL));
}
