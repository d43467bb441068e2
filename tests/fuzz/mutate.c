/* An ELF file is all offsets: a mutation that moves its bytes leaves nothing to parse. */
#include "fuzz.h"

#define MOST_WINDOWS 6
#define WIDEST_WINDOW 16
#define TRIES_FOR_DATA 64
#define ONE_IN_FREE 16

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed);

/* Most of such a file is padding. */
static size_t choose_data(const uint8_t *data, size_t size, unsigned *seed)
{
	size_t at = rand_r(seed) % size;

	for (int tries = 0; tries < TRIES_FOR_DATA && !data[at]; tries++)
		at = rand_r(seed) % size;
	return at;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed)
{
	if (!fuzz_chosen()->is_elf || size <= WIDEST_WINDOW || rand_r(&seed) % ONE_IN_FREE == 0)
		return LLVMFuzzerMutate(data, size, most);
	for (int windows = rand_r(&seed) % MOST_WINDOWS + 1; windows; windows--) {
		size_t width = rand_r(&seed) % WIDEST_WINDOW + 1;

		LLVMFuzzerMutate(data + choose_data(data, size - width, &seed), width, width);
	}
	return size;
}
