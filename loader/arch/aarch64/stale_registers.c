#include "target/stale_registers.h"

#include "base/alloc.h"

/* This CPU's code is not decoded, so every saved register is taken to be in use. */
void rc_clear_stale_registers(struct rc_space *space RC_UNUSED,
			      struct rc_binaries *binaries RC_UNUSED, pid_t pid RC_UNUSED)
{
}
