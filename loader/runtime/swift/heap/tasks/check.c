/*
 * Whether tasks are laid out as we expect. Newer runtimes say so in variables, but older and
 * stripped ones do not, so the tasks themselves must bear the layout out too.
 */
#include <string.h>

#include "runtime/swift/heap/tasks/lister.h"

#define DEBUG_PREFIX "_swift_concurrency_debug_"
#define LAYOUT_VERSION 1
#define LARGEST_METADATA_KIND 0x7ff
#define MAX_CHECKED 4096

/* Swift 6.0, and 6.3. */
static const uint32_t header_sizes[] = { 192, 208 };

struct task_fragments task_fragments_of(const struct task_lister *lister, uint64_t task)
{
	uint32_t flags = swift_u32(lister->heap, task + TASK_FLAGS);
	uint64_t child = task + lister->header_size;
	uint64_t group = child + (flags & TASK_IS_CHILD ? CHILD_FRAGMENT : 0);
	uint64_t future = group + (flags & TASK_IS_IN_GROUP ? GROUP_FRAGMENT : 0);

	return (struct task_fragments){ flags & TASK_IS_CHILD ? child : 0,
					flags & TASK_IS_IN_GROUP ? group : 0,
					flags & TASK_IS_FUTURE ? future : 0 };
}

uint64_t task_next_record(struct swift_heap *heap, uint64_t task, uint64_t record)
{
	heap->bytes_left -= RECORD_VALUE;
	if (heap->bytes_left < 0 || swift_u32(heap, task + TASK_STATUS) & STATUS_COMPLETE)
		return 0;
	return swift_word(heap, record ? record + RECORD_NEXT : task + TASK_RECORDS);
}

uint64_t task_find_record(struct swift_heap *heap, uint64_t task, enum swift_record_kind kind)
{
	uint64_t record = 0;

	while ((record = task_next_record(heap, task, record)) &&
	       (uint8_t)swift_word(heap, record) != kind)
		continue;
	return record;
}

static bool is_type(const struct swift_heap *heap, uint64_t metadata)
{
	uint64_t witnesses = swift_word(heap, metadata - SWIFT_WORD);

	return metadata && swift_word(heap, metadata) <= LARGEST_METADATA_KIND &&
	       swift_is_code(heap, swift_word(heap, witnesses));
}

static bool has_sound_records(struct swift_heap *heap, uint64_t task)
{
	uint32_t status = swift_u32(heap, task + TASK_STATUS);
	uint64_t dependency = task_find_record(heap, task, RECORD_DEPENDENCY);
	uint32_t kind = swift_u32(heap, dependency + DEPENDENCY_KIND);

	if (status & (STATUS_COMPLETE | STATUS_RUNNING))
		return true;
	if (swift_u32(heap, task + TASK_FLAGS) & TASK_IS_NAMED &&
	    !task_find_record(heap, task, RECORD_NAME))
		return false;
	return !(status & STATUS_DEPENDS) ||
	       (dependency && swift_word(heap, dependency + DEPENDENCY_OWNER) == task &&
		kind >= DEPENDS_ON_TASK && kind <= DEPENDS_ON_EXECUTOR);
}

static bool fits(const struct task_lister *lister, uint64_t task)
{
	struct swift_heap *heap = lister->heap;
	struct task_fragments fragments = task_fragments_of(lister, task);
	bool finished = swift_u32(heap, task + TASK_STATUS) & STATUS_COMPLETE;

	return (!fragments.child || finished ||
		swift_word(heap, swift_word(heap, fragments.child)) == lister->metadata) &&
	       (!fragments.future ||
		is_type(heap, swift_word(heap, fragments.future + FUTURE_TYPE))) &&
	       has_sound_records(heap, task);
}

/* Each thread may have been stopped halfway through making one. */
static bool most_fit(const struct task_lister *lister, const uint32_t *nodes, size_t count)
{
	size_t step = count / MAX_CHECKED + 1;
	size_t good = 0;
	size_t bad = 0;

	for (size_t i = 0; i < count; i += step) {
		bool is_good = fits(lister, lister->heap->graph->nodes[nodes[i]].address);

		good += is_good;
		bad += !is_good;
	}
	return good > bad && bad <= lister->heap->space->thread_count + good / 100;
}

/* `otherwise` if the runtime has no such variable. */
static uint64_t debug_variable(const struct task_lister *lister, const char *name, unsigned size,
			       uint64_t otherwise)
{
	struct rc_file_address at =
		rc_program_locate(&lister->heap->context->program, lister->metadata);
	const struct rc_symbol *symbols = NULL;

	for (size_t i = 0, count = at.binary ? rc_binary_symbols(at.binary, &symbols) : 0;
	     i < count; i++)
		if (!strcmp(symbols[i].name, name))
			return rc_space_number(lister->heap->space,
					       symbols[i].address + lister->metadata - at.address,
					       size);
	return otherwise;
}

bool task_check_layout(struct task_lister *lister, const uint32_t *nodes, size_t count)
{
	uint64_t version =
		debug_variable(lister, DEBUG_PREFIX "internal_layout_version", 4, LAYOUT_VERSION);
	uint64_t size = debug_variable(lister, DEBUG_PREFIX "asyncTaskSize", 4, 0);
	bool escalates = debug_variable(lister, DEBUG_PREFIX "supportsPriorityEscalation", 1, 0);

	for (size_t i = 0; version == LAYOUT_VERSION && !escalates && i < RC_LENGTH(header_sizes);
	     i++) {
		lister->header_size = header_sizes[i];
		if ((!size || size == lister->header_size) && most_fit(lister, nodes, count))
			return true;
	}
	rc_graph_warn_of_gap(lister->heap->graph,
			     "tasks are left out: this runtime lays them out in an unknown way, "
			     "unlike Swift 6.0 and 6.3; look for a newer rcprobe");
	return false;
}
