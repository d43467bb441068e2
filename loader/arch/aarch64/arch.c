#include "target/arch.h"

#include <elf.h>

#include "arch/aarch64/decode.h"
#include "base/alloc.h"
#include "target/flow.h"

const uint16_t rc_arch_elf_machine = EM_AARCH64;
/* The first byte of the kernel's `brk #5`. */
const uint8_t rc_arch_breakpoint = 0xa0;

/* Like most entry points, it starts with an instruction that the kernel single-steps. */
__asm__(".pushsection .text\n"
	".balign 4\n"
	".globl rc_arch_probe_dummy\n"
	"rc_arch_probe_dummy:\n"
	"	cmp x0, #1\n"
	"	ret\n"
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

/* These three recognise nothing, which is why RC_HAS_ALL_RUNTIMES is 0. */
uint64_t rc_arch_sole_use(const uint8_t *code RC_UNUSED, size_t size RC_UNUSED,
			  uint64_t address RC_UNUSED, enum rc_access use RC_UNUSED)
{
	return 0;
}

uint64_t rc_arch_forwards_to(const uint8_t *code RC_UNUSED, size_t size RC_UNUSED,
			     uint64_t address RC_UNUSED)
{
	return 0;
}

bool rc_find_field_test(const uint8_t *code RC_UNUSED, size_t size RC_UNUSED,
			uint64_t address RC_UNUSED, int64_t offset RC_UNUSED,
			struct rc_field_test *test RC_UNUSED)
{
	return false;
}

uint64_t rc_arch_first_callee(const uint8_t *code, size_t size, uint64_t address)
{
	for (size_t at = 0; at + A64_BYTES <= size; at += A64_BYTES) {
		uint32_t word = a64_word(code + at);

		if (A64_IS_B(word) || A64_IS_BL(word))
			return a64_branch_target(word, address + at);
		if (A64_IS_BR(word) || A64_IS_BLR(word) || A64_IS_RET(word))
			break;
	}
	return 0;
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
