#include "runtime/text.h"

bool rc_memory_text(const struct rc_memory *memory, uint64_t address, char *text, size_t size)
{
	uint64_t word = 0;

	for (size_t i = 0; i < size; i++, address++) {
		if ((!i || address % 8 == 0) &&
		    !memory->read_word(memory->context, address & ~7ULL, &word))
			return false;
		text[i] = (char)(word >> address % 8 * 8);
		if (!text[i])
			return true;
	}
	return false;
}
