#include "target/outline_atomics.h"

#include "arch/aarch64/atomics.h"

uint32_t rc_outline_atomic_keeps(const struct rc_module *module, uint64_t address)
{
	struct a64_instruction atomic;

	return a64_outline_atomic(module, address, &atomic) ? ~(atomic.writes | A64_OUTLINE_SCRATCH)
							    : 0;
}
