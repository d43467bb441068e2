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

size_t rc_put_utf8(char *text, uint32_t code)
{
	static const uint8_t leads[] = { 0, 0xc0, 0xe0, 0xf0 };
	int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

	text[0] = (char)(leads[more] | code >> 6 * more);
	for (int i = 1; i <= more; i++)
		text[i] = (char)(0x80 | (code >> 6 * (more - i) & 0x3f));
	return 1 + more;
}
