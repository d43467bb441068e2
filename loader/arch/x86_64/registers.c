#include "target/registers.h"

#include <string.h>
#include <sys/reg.h>

#include "base/alloc.h"

static const unsigned argument_registers[] = { RDI, RSI, RDX, R10, R8, R9 };

const int rc_arch_thread_pointer_set = 0;
const bool rc_arch_thread_locals_are_below = true;
const uint32_t rc_arch_preserved_registers = 6;
const int rc_arch_vector_registers = NT_X86_XSTATE;
const uint64_t rc_arch_preserved_vector_words = 0;
const uint64_t rc_arch_tag_bits = 0;

struct rc_thread_state rc_thread_state_of(pid_t id, const elf_gregset_t registers)
{
	struct rc_thread_state state = { .id = id,
					 .has_registers = true,
					 .program_counter = registers[RIP],
					 .stack_pointer = registers[RSP],
					 .frame_pointer = registers[RBP],
					 .arguments = { registers[RDI], registers[RSI] },
					 .thread_pointer = registers[FS_BASE] };

	_Static_assert(sizeof(elf_gregset_t) <= sizeof(state.registers), "too many registers");
	memcpy(state.registers, registers, sizeof(elf_gregset_t));
	return state;
}

struct rc_thread_state rc_thread_state_asleep(pid_t id, const struct rc_sleep *sleep)
{
	struct rc_thread_state state = { .id = id,
					 .program_counter = sleep->program_counter,
					 .stack_pointer = sleep->stack_pointer };

	memcpy(state.arguments, sleep->call.arguments, sizeof(state.arguments));
	for (size_t i = 0; i < RC_LENGTH(argument_registers); i++)
		state.registers[argument_registers[i]] = sleep->call.arguments[i];
	state.registers[ORIG_RAX] = sleep->call.number;
	return state;
}

/* A control block starts with its own address, and has it again two words later. */
uint64_t rc_arch_find_thread_pointer(struct rc_space *space, struct rc_span stack)
{
	for (uint64_t at = rc_round_up(stack.start, 64); at < stack.end; at += 64)
		if (rc_space_word(space, at) == at && rc_space_word(space, at + 16) == at)
			return at;
	return stack.end;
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

/* An indirect call, `mov %eax, %edi`, and a direct call. */
bool rc_arch_exits_after_main(struct rc_space *space, uint64_t return_address)
{
	uint8_t code[9];

	return rc_space_module_at(space, return_address, PF_X) &&
	       rc_space_read(space, return_address - sizeof(code), code, sizeof(code)) &&
	       code[0] == 0xff && code[1] >> 3 == 0xd0 >> 3 && !memcmp(code + 2, "\x89\xc7\xe8", 3);
}

uint64_t rc_thread_call_argument(const struct rc_thread_state *thread, unsigned index)
{
	return thread->registers[argument_registers[index]];
}
