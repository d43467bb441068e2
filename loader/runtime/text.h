/* Text in a target. */
#pragma once

#include <stddef.h>

#include "target/memory.h"

#define RC_LONGEST_NAME 1024

/* False if it is unreadable, or does not fit. */
bool rc_memory_text(const struct rc_memory *memory, uint64_t address, char *text, size_t size);

/* Writes up to four bytes, whatever the locale, and returns how many. */
size_t rc_put_utf8(char *text, uint32_t code);

/* 0 if it is unreadable. */
static inline uint64_t rc_memory_number(const struct rc_memory *memory, uint64_t address,
					unsigned size)
{
	uint64_t value;

	return rc_memory_read(memory, address, size, &value) ? value : 0;
}
