#include "target/arch.h"

#include <elf.h>

#include "arch/aarch64/decode.h"
#include "base/alloc.h"

const uint16_t rc_arch_elf_machine = EM_AARCH64;
/* The first byte of the kernel's `brk #5`. */
const uint8_t rc_arch_breakpoint = 0xa0;

/*
 * Like most entry points, it starts with an instruction that the kernel single-steps. Numbers let
 * the fuzzer compile this file on any CPU.
 */
__asm__(".pushsection .text\n"
	".balign 4\n"
	".globl rc_arch_probe_dummy\n"
	"rc_arch_probe_dummy:\n"
	"	.long 0xf100041f\n" /* cmp x0, #1 */
	"	.long 0xd65f03c0\n" /* ret */
	".popsection\n");

size_t rc_arch_cheapest_probe(const uint8_t *code RC_UNUSED, size_t size RC_UNUSED,
			      unsigned argument RC_UNUSED)
{
	return 0;
}

uint8_t rc_arch_argument_register(unsigned argument)
{
	return argument;
}

/* An address takes several instructions to make, and GCC reaches many variables from one. */
struct made_address {
	uint64_t value; /* 0 if the register has none */
	bool is_indexed;
};

static struct made_address address_from(const struct a64_instruction *instruction,
					const struct made_address *held)
{
	struct made_address first = held[instruction->first];

	if (instruction->kind == A64_ADR || instruction->kind == A64_ADRP)
		return (struct made_address){ instruction->target, false };
	if (instruction->kind == A64_MOVE)
		return first;
	if (instruction->kind != A64_ADD)
		return (struct made_address){ 0 };
	if (instruction->second != A64_NONE)
		return (struct made_address){ first.value ?: held[instruction->second].value,
					      true };
	first.value += first.value ? instruction->immediate : 0;
	return first;
}

static uint64_t used_by(const struct a64_instruction *instruction, const struct made_address *held,
			enum rc_access use)
{
	struct made_address base = held[instruction->base];
	bool is_indexed = base.is_indexed || instruction->index != A64_NONE;

	if (instruction->kind != A64_LOAD || instruction->is_pair || instruction->is_vector)
		return 0;
	if (use == RC_LOADS_NUMBER)
		return instruction->size == 4 && !base.value ? instruction->offset : 0;
	if (!base.value ||
	    (use == RC_TAKES_ADDRESS ? !is_indexed : is_indexed || instruction->size != 8))
		return 0;
	return base.value + instruction->offset;
}

uint64_t rc_arch_sole_use(const uint8_t *code, size_t size, uint64_t address, enum rc_access use)
{
	struct made_address held[A64_NONE + 1] = { 0 };
	uint64_t found = 0;

	for (size_t at = 0; at + A64_BYTES <= size; at += A64_BYTES) {
		struct a64_instruction instruction = a64_decode(a64_word(code + at), address + at);
		struct made_address made = address_from(&instruction, held);
		uint64_t used = used_by(&instruction, held, use);

		if (used && found && used != found)
			return 0;
		found = used ?: found;
		for (unsigned number = 0; number < A64_STACK_POINTER; number++)
			if (instruction.writes & a64_bit(number))
				held[number] = made;
	}
	return found;
}

uint64_t rc_arch_first_argument(const uint8_t *code, size_t size, uint64_t address)
{
	for (size_t at = 0; at + A64_BYTES <= size && !A64_IS_BL(a64_word(code + at));
	     at += A64_BYTES) {
		struct a64_address made = a64_address_made(code + at, size - at, address + at);

		if (made.value && made.holder == 0)
			return made.value;
	}
	return 0;
}
