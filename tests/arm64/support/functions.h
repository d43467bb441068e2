/* The functions of an arm64 ELF file. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct function {
	const char *name; /* empty if no symbol names it */
	uint64_t address;
	const uint8_t *code; /* stays mapped */
	size_t size;
};

/*
 * Visits each function once, by address, and returns their number. They come from the unwinding
 * table, since a stripped library names only those that it exports. Exits if it cannot read the
 * file.
 */
size_t for_each_function(const char *elf_path, void (*visit)(const struct function *, void *),
			 void *context);
