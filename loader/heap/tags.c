#include "heap/tags.h"

#include <string.h>

#include "base/parallel.h"
#include "base/progress.h"
#include "heap/allocator/reader.h"
#include "heap/index.h"

#define TOP_BYTE (0xffULL << 56)
/* No tagged memory lies lower, and a short string with its length in the top byte might. */
#define LOWEST_TAGGED (1ULL << 32)
#define STEP_BYTES (8 << 20)
#define SLICE_BYTES (256 << 10)

struct remover {
	struct rc_space *space;
	uint64_t tag_bits;
	uint8_t *bytes; /* of the current step */
	bool has_found;
};

/* A pointer may be to the end of its block. */
static bool is_tagged(const struct remover *remover, uint64_t word)
{
	uint64_t address = word & ~TOP_BYTE;

	return (word & remover->tag_bits) && address >= LOWEST_TAGGED &&
	       !(address >> RC_ADDRESS_BITS) &&
	       (rc_space_mapping_at(remover->space, address) ||
		rc_space_mapping_at(remover->space, address - 1));
}

static uint64_t without_tag(const struct remover *remover, uint64_t word)
{
	if ((word & RC_SHIFTED_BITS) == RC_SHIFTED_BITS && is_tagged(remover, word << RC_SHIFT))
		return word & ~(remover->tag_bits >> RC_SHIFT);
	return is_tagged(remover, word) ? word & ~remover->tag_bits : word;
}

static void look_for_tag(void *context, uint64_t slot RC_UNUSED, uint64_t word)
{
	struct remover *remover = context;

	remover->has_found |= is_tagged(remover, word);
}

/* A page of a file that is not written need not go back to the disk. */
static void clear_slice(void *context, struct rc_slice slice)
{
	const struct remover *remover = context;

	for (uint8_t *at = remover->bytes + slice.first; at < remover->bytes + slice.end; at += 8) {
		uint64_t word = without_tag(remover, rc_load_word(at));

		if (word != rc_load_word(at))
			memcpy(at, &word, sizeof(word));
	}
}

/* A coroutine's stack may be a block. */
static void clear_thread(const struct remover *remover, struct rc_thread_state *thread)
{
	thread->stack_pointer = without_tag(remover, thread->stack_pointer);
	thread->frame_pointer = without_tag(remover, thread->frame_pointer);
	thread->thread_pointer = without_tag(remover, thread->thread_pointer);
	for (size_t i = 0; i < RC_LENGTH(thread->arguments); i++)
		thread->arguments[i] = without_tag(remover, thread->arguments[i]);
	for (size_t i = 0; i < RC_REGISTERS; i++)
		thread->registers[i] = without_tag(remover, thread->registers[i]);
}

void rc_remove_tags(struct rc_space *space, uint64_t tag_bits)
{
	struct remover remover = { space, .tag_bits = tag_bits };

	/* Every runtime has variables that point to blocks, so most heaps are spared the search. */
	if (tag_bits)
		rc_visit_variables(space, look_for_tag, &remover);
	if (!remover.has_found)
		return;

	struct rc_progress_step progress = rc_progress_start("Removing tags", space->length);

	for (uint64_t at = 0; at < space->length; at += STEP_BYTES) {
		remover.bytes = space->buffer + at;
		rc_parallel(rc_lesser(space->length - at, STEP_BYTES), SLICE_BYTES, clear_slice,
			    &remover);
		rc_space_note_writes(space, STEP_BYTES);
		rc_progress_show(&progress, at);
	}
	for (size_t i = 0; i < space->thread_count; i++)
		clear_thread(&remover, &space->threads[i]);
	for (size_t i = 0; i < space->outside_count; i++)
		space->outside[i].value = without_tag(&remover, space->outside[i].value);
}
