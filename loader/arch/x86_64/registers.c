#include "target/registers.h"

#include <string.h>
#include <sys/reg.h>

#include "base/alloc.h"

const uint64_t rc_arch_control_block_reach = RC_MIN_PAGE;
const bool rc_arch_thread_locals_are_below = true;

struct rc_thread_state rc_thread_state_of(pid_t id, const elf_gregset_t registers)
{
	struct rc_thread_state state = { .id = id,
					 .stack_pointer = registers[RSP],
					 .thread_pointer = registers[FS_BASE] };

	_Static_assert(sizeof(elf_gregset_t) <= sizeof(state.registers), "too many registers");
	memcpy(state.registers, registers, sizeof(elf_gregset_t));
	return state;
}

struct rc_thread_state rc_thread_state_asleep(pid_t id, const struct rc_sleep *sleep)
{
	struct rc_thread_state state = { .id = id, .stack_pointer = sleep->stack_pointer };

	memcpy(state.registers, sleep->call.arguments, sizeof(sleep->call.arguments));
	state.registers[ORIG_RAX] = sleep->call.number;
	return state;
}

bool rc_thread_is_in_system_call(struct rc_space *space RC_UNUSED,
				 const struct rc_thread_state *thread)
{
	return (int64_t)thread->registers[ORIG_RAX] >= 0;
}

uint64_t rc_thread_system_call(const struct rc_thread_state *thread)
{
	return thread->registers[ORIG_RAX];
}
