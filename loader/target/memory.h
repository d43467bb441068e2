/* Reads a target's memory, whether from a live process, a copy or a test's bytes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct rc_memory {
	/* Reads the word at an address that is a multiple of 8. */
	bool (*read_word)(void *context, uint64_t address, uint64_t *word);
	void *context;
};

/* Reads a little-endian integer of up to 8 bytes, at any alignment. */
static inline bool rc_memory_read(const struct rc_memory *memory, uint64_t address, unsigned size,
				  uint64_t *value)
{
	unsigned skip = address % 8;
	uint64_t low;
	uint64_t high = 0;

	if (!memory->read_word(memory->context, address - skip, &low) ||
	    (skip + size > 8 && !memory->read_word(memory->context, address - skip + 8, &high)))
		return false;
	*value = skip ? low >> skip * 8 | high << (8 - skip) * 8 : low;
	if (size < 8)
		*value &= (1ULL << size * 8) - 1;
	return true;
}
