#include "target/outline_atomics.h"

#include "base/alloc.h"

/* Every x86-64 has the instructions themselves. */
uint32_t rc_outline_atomic_keeps(const struct rc_module *module RC_UNUSED,
				 uint64_t address RC_UNUSED)
{
	return 0;
}
