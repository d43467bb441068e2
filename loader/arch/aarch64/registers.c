#include "target/registers.h"

#include <string.h>

#include "arch/aarch64/decode.h"
#include "unwind.h"
#include "user_registers.h"

#define PROGRAM_COUNTER 32
#define CALL_NUMBER 8
#define SVC 0xd4000001
/* In glibc's control block: the offset that follows the head of its list of robust mutexes. */
#define MUTEX_OFFSET ((uint64_t)-32)
/* The block goes on for at least this much after that head, up to the thread pointer. */
#define REST_OF_CONTROL_BLOCK 1504

const int rc_arch_thread_pointer_set = NT_ARM_TLS;
const bool rc_arch_thread_locals_are_below = false;
const uint32_t rc_arch_preserved_registers = 10;
const int rc_arch_vector_registers = NT_PRFPREG;
/* The lower halves of v8 to v15. */
const uint64_t rc_arch_preserved_vector_words = 0x55550000;
/* Of MTE. Swift keeps its own tags in the four bits above. */
const uint64_t rc_arch_tag_bits = 0xfULL << 56;

struct rc_thread_state rc_thread_state_of(pid_t id, const elf_gregset_t registers)
{
	struct rc_thread_state state = { .id = id,
					 .has_registers = true,
					 .program_counter = registers[PROGRAM_COUNTER],
					 .stack_pointer = registers[A64_STACK_POINTER],
					 .frame_pointer = registers[A64_FRAME_POINTER],
					 .link = registers[A64_LINK],
					 .arguments = { registers[0], registers[1] } };

	_Static_assert(sizeof(state.registers) <= sizeof(elf_gregset_t), "too few registers");
	memcpy(state.registers, registers, sizeof(state.registers));
	return state;
}

struct rc_thread_state rc_thread_state_asleep(pid_t id, const struct rc_sleep *sleep)
{
	struct rc_thread_state state = { .id = id,
					 .program_counter = sleep->program_counter,
					 .stack_pointer = sleep->stack_pointer };

	memcpy(state.arguments, sleep->call.arguments, sizeof(state.arguments));
	memcpy(state.registers, sleep->call.arguments, sizeof(sleep->call.arguments));
	state.registers[CALL_NUMBER] = sleep->call.number;
	return state;
}

/* While it is empty, that list's last and first links both point to its head. */
uint64_t rc_arch_find_thread_pointer(struct rc_space *space, struct rc_span stack)
{
	for (uint64_t at = rc_round_up(stack.start, 16); at < stack.end; at += 16)
		if (rc_space_word(space, at) == at && rc_space_word(space, at - 8) == at &&
		    rc_space_word(space, at + 8) == MUTEX_OFFSET)
			return rc_lesser(at + REST_OF_CONTROL_BLOCK, stack.end);
	return stack.end;
}

/* No register tells, so look for an SVC. Before a restart, the kernel has stepped back to it. */
bool rc_thread_is_in_system_call(struct rc_space *space, const struct rc_thread_state *thread)
{
	return thread->registers[A64_STUB_REGISTER] == A64_STUB_MARK(thread->stack_pointer) ||
	       rc_space_number(space, thread->program_counter - 4, 4) == SVC ||
	       rc_space_number(space, thread->program_counter, 4) == SVC;
}

uint64_t rc_thread_system_call(const struct rc_thread_state *thread)
{
	return thread->registers[CALL_NUMBER];
}

/* BLR, and then BL. The address may be signed. */
bool rc_arch_exits_after_main(struct rc_space *space, uint64_t return_address)
{
	return_address = RC_ADDRESS_OF(return_address);
	return rc_space_module_at(space, return_address, PF_X) &&
	       (rc_space_number(space, return_address - 8, 4) & 0xfffffc1f) == 0xd63f0000 &&
	       rc_space_number(space, return_address - 4, 4) >> 26 == 0x25;
}

uint64_t rc_thread_call_argument(const struct rc_thread_state *thread, unsigned index)
{
	return thread->registers[index];
}
