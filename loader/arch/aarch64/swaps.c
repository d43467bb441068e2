#include "target/swaps.h"

#include "base/alloc.h"

struct rc_swaps rc_find_swaps(const uint8_t *code RC_UNUSED, size_t size RC_UNUSED,
			      uint64_t address RC_UNUSED)
{
	return (struct rc_swaps){ 0 };
}
