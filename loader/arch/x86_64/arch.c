#include "target/arch.h"

#include <elf.h>
#include <stdbool.h>

#include "arch/x86_64/disassembly.h"

const uint16_t rc_arch_elf_machine = EM_X86_64;
const uint8_t rc_arch_breakpoint = 0xcc;

__asm__(".pushsection .text\n"
	".globl rc_arch_probe_dummy\n"
	"rc_arch_probe_dummy:\n"
	"	push %rbp\n"
	"	pop %rbp\n"
	"	ret\n"
	".popsection\n");

/* See branch_setup_xol_ops and push_setup_xol_ops in Linux's arch/x86/kernel/uprobes.c. */
static bool is_emulated(const uint8_t *code, size_t size)
{
	uint8_t first = size > 0 ? code[0] : 0;
	uint8_t second = size > 1 ? code[1] : 0;
	bool push = (first & 0xf8) == 0x50 || (first == 0x41 && (second & 0xf8) == 0x50);
	bool conditional = (first & 0xf0) == 0x70 || (first == 0x0f && (second & 0xf0) == 0x80);

	return push || conditional || first == 0x90 || first == 0xe8 || first == 0xe9 ||
	       first == 0xeb;
}

/* A stack is walked from the probe as if from the function's entry. */
static bool writes_frame(const cs_insn *instruction)
{
	const cs_x86_op *destination = &instruction->detail->x86.operands[0];

	return destination->type == X86_OP_REG &&
	       (destination->reg == X86_REG_RSP || destination->reg == X86_REG_RBP ||
		destination->reg == X86_REG_EBP);
}

size_t rc_arch_cheapest_probe(const uint8_t *code, size_t size, unsigned argument)
{
	if (is_emulated(code, size))
		return 0;

	RC_AUTO_DISASSEMBLY struct rc_disassembly listing = rc_disassemble(code, size, 0);
	const cs_insn *instructions = listing.instructions;
	size_t offset = 0;

	for (size_t i = 0; i < listing.count && !offset; i++) {
		if (is_emulated(instructions[i].bytes, instructions[i].size))
			offset = instructions[i].address;
		else if (!(rc_keeps_arguments(&instructions[i], argument) ||
			   (argument && rc_fills_object(&instructions[i]))) ||
			 writes_frame(&instructions[i]))
			return 0;
	}
	/* A loop back into the first instructions would count one call many times. */
	return rc_branches_into(&listing, 0, offset) ? 0 : offset;
}

uint8_t rc_arch_argument_register(unsigned argument)
{
	static const uint8_t numbers[] = { 7, 6, 2, 1, 8, 9 };

	return numbers[argument];
}

static uint64_t used_by(const cs_insn *instruction, enum rc_access use)
{
	const cs_x86_op *from = &instruction->detail->x86.operands[1];

	if (instruction->id != (use == RC_TAKES_ADDRESS ? X86_INS_LEA : X86_INS_MOV) ||
	    from->type != X86_OP_MEM || from->mem.index || from->mem.segment)
		return 0;
	if (use == RC_LOADS_NUMBER)
		return from->size == 4 && from->mem.base != X86_REG_RIP ? from->mem.disp : 0;
	return from->mem.base == X86_REG_RIP && (use == RC_TAKES_ADDRESS || from->size == 8)
		       ? instruction->address + instruction->size + from->mem.disp
		       : 0;
}

uint64_t rc_arch_sole_use(const uint8_t *code, size_t size, uint64_t address, enum rc_access use)
{
	RC_AUTO_DISASSEMBLY struct rc_disassembly listing = rc_disassemble(code, size, address);
	uint64_t found = 0;

	for (size_t i = 0; i < listing.count; i++) {
		uint64_t used = used_by(&listing.instructions[i], use);

		if (used && found && used != found)
			return 0;
		found = used ?: found;
	}
	return found;
}

uint64_t rc_arch_first_argument(const uint8_t *code, size_t size, uint64_t address)
{
	RC_AUTO_DISASSEMBLY struct rc_disassembly listing = rc_disassemble(code, size, address);

	for (size_t i = 0; i < listing.count && listing.instructions[i].id != X86_INS_CALL; i++) {
		const cs_insn *instruction = &listing.instructions[i];
		const cs_x86_op *operands = instruction->detail->x86.operands;

		if (instruction->id == X86_INS_LEA && operands[0].reg == X86_REG_RDI &&
		    operands[1].mem.base == X86_REG_RIP)
			return instruction->address + instruction->size + operands[1].mem.disp;
	}
	return 0;
}
