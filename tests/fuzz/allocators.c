/*
 * The allocators' readers, on the memory of a real program. An input chooses the allocator, and
 * then lists changes to the words that are not the program's own.
 */
#include <assert.h>
#include <string.h>

#include "heap/allocator/reader.h"
#include "heap/memory.h"
#include "snapshot.h"

#define MAX_CHANGES 256

enum action {
	SET_BYTE,
	SET_WORD,
	ADD,
	POINT,
	COPY,
	HOLD, /* a running thread has the word's address in a register */
	ACTIONS
};

struct change {
	uint32_t word;
	uint8_t action;
	uint8_t byte;
	uint64_t value;
} __attribute__((packed));

static struct heap {
	const char *program;
	char *setting;
	struct fuzz_snapshot snapshot;
	struct rc_allocations allocations;
	uint64_t *words;
	size_t word_count;
} heaps[] = {
	{ .program = "shared", .setting = "GLIBC_TUNABLES=" },
	{ .program = "shared", .setting = "GLIBC_TUNABLES=glibc.malloc.hugetlb=2" },
	{ .program = "shared", .setting = "LD_PRELOAD=libjemalloc.so.2" },
	{ .program = "shared", .setting = "LD_PRELOAD=libmimalloc.so.2" },
	{ .program = "musl", .setting = "LD_PRELOAD=" },
};

static void add_word(void *context, uint64_t slot, uint64_t word)
{
	struct heap *heap = context;

	/* The program fills its blocks with this. */
	if ((uint8_t)word != 0x5a && !rc_allocation_at(&heap->allocations, slot))
		RC_PUSH(heap->words, heap->word_count, slot);
}

static void prepare(struct heap *heap)
{
	struct rc_space *space = &heap->snapshot.space;
	RC_AUTO_FREE char *program = rc_format("%s/programs/churn-%s",
					       getenv("RCPROBE_BUILD") ?: "build", heap->program);

	fuzz_take_snapshot(&heap->snapshot,
			   (char *[]){ "/usr/bin/env", heap->setting, program, "small", NULL });
	rc_allocations_read(&heap->allocations, space, NULL, 0);
	assert(heap->allocations.count && !heap->allocations.problem && space->thread_count);
	rc_visit_words(space,
		       (struct rc_span){ 0, space->anonymous[space->anonymous_count - 1].start },
		       add_word, heap);
}

static void apply(struct heap *heap, struct change change, uint8_t *bytes)
{
	struct rc_space *space = &heap->snapshot.space;
	uint64_t other = heap->words[change.value % heap->word_count];
	uint64_t word = rc_load_word(bytes);

	switch (change.action % ACTIONS) {
	case SET_BYTE:
		bytes[change.byte % 8] = change.value;
		return;
	case HOLD:
		memset(space->threads->registers, 0xff, sizeof(space->threads->registers));
		space->threads->registers[0] = other - change.byte;
		return;
	case SET_WORD:
		word = change.value;
		break;
	case ADD:
		word += (int16_t)change.value;
		break;
	case POINT:
		word = other + (int8_t)change.byte;
		break;
	default:
		word = rc_space_word(space, other);
	}
	memcpy(bytes, &word, sizeof(word));
}

static void read_and_check(struct rc_space *space)
{
	struct rc_allocations found;
	struct rc_graph graph;

	rc_allocations_read(&found, space, NULL, 0);
	for (size_t i = 0; i < found.count; i++) {
		assert(rc_allocation_block(space, found.blocks[i]).size);
		assert(!i || found.blocks[i - 1].address + found.blocks[i - 1].size <=
				     found.blocks[i].address);
	}
	for (size_t i = 1; i < found.region_count; i++)
		assert(found.regions[i - 1].end < found.regions[i].start);
	rc_graph_init(&graph, RC_CONTENTS_NONE);
	rc_heap_account_memory(space, &found, NULL, 0, &graph);
	assert(graph.memory.blocks + graph.memory.free <= space->length);
	rc_graph_destroy(&graph);
	rc_allocations_destroy(&found);
}

void fuzz_allocators(const uint8_t *data, size_t size)
{
	struct heap *heap = &heaps[size ? *data % RC_LENGTH(heaps) : 0];
	struct rc_space *space = &heap->snapshot.space;
	uint8_t *changed[MAX_CHANGES];
	uint64_t originals[MAX_CHANGES];
	struct change change;
	size_t count = 0;

	if (!heap->words)
		prepare(heap);

	struct rc_thread_state thread = *space->threads;

	for (size_t at = 1; at + sizeof(change) <= size && count < MAX_CHANGES;
	     at += sizeof(change), count++) {
		memcpy(&change, data + at, sizeof(change));
		changed[count] = rc_space_at(space, heap->words[change.word % heap->word_count], 8);
		originals[count] = rc_load_word(changed[count]);
		apply(heap, change, changed[count]);
	}
	read_and_check(space);
	while (count--)
		memcpy(changed[count], &originals[count], 8);
	*space->threads = thread;
}
