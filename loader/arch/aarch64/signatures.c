#include "cpu_thread.h"
#include "target/frame_rules.h"

uint64_t rc_signature_bits(void)
{
	const uint64_t user_bits = (1ULL << 55) - 1;

	return user_bits & ~without_signature(user_bits);
}
