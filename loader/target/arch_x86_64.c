#include "target/arch.h"

#include <capstone/capstone.h>
#include <elf.h>
#include <errno.h>
#include <stdbool.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>

#include "base/alloc.h"
#include "base/clock.h"

/* The kernel's own code for "restart, unless a signal handler runs". */
#define ERESTARTNOHAND 514

const uint16_t rc_arch_elf_machine = EM_X86_64;

__asm__(".pushsection .text\n"
	".globl rc_arch_probe_dummy\n"
	"rc_arch_probe_dummy:\n"
	"	push %rbp\n"
	"	pop %rbp\n"
	"	ret\n"
	".popsection\n");

struct listing {
	csh handle;
	cs_insn *instructions;
	size_t count;
};

static struct listing disassemble(const uint8_t *code, size_t size, uint64_t address)
{
	struct listing listing = { 0 };

	if (cs_open(CS_ARCH_X86, CS_MODE_64, &listing.handle) == CS_ERR_OK &&
	    cs_option(listing.handle, CS_OPT_DETAIL, CS_OPT_ON) == CS_ERR_OK)
		listing.count =
			cs_disasm(listing.handle, code, size, address, 0, &listing.instructions);
	return listing;
}

static void close_listing(struct listing *listing)
{
	cs_free(listing->instructions, listing->count);
	cs_close(&listing->handle);
}

#define AUTO_LISTING __attribute__((cleanup(close_listing))) struct listing

static bool is_branch(const struct listing *listing, const cs_insn *instruction)
{
	return cs_insn_group(listing->handle, instruction, CS_GRP_JUMP) ||
	       cs_insn_group(listing->handle, instruction, CS_GRP_CALL);
}

static bool branch_target(const struct listing *listing, const cs_insn *instruction,
			  uint64_t *target)
{
	const cs_x86_op *operand = &instruction->detail->x86.operands[0];

	*target = operand->imm;
	return is_branch(listing, instruction) && operand->type == X86_OP_IMM;
}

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

/* Only instructions known to write nothing but a register that holds no argument. */
static bool keeps_arguments(const cs_insn *instruction)
{
	const cs_x86_op *destination = &instruction->detail->x86.operands[0];

	switch (instruction->id) {
	case X86_INS_ENDBR64:
	case X86_INS_TEST:
	case X86_INS_CMP:
	case X86_INS_NOP:
		return true;
	case X86_INS_MOV:
	case X86_INS_MOVZX:
	case X86_INS_MOVABS:
	case X86_INS_LEA:
	case X86_INS_SUB:
	case X86_INS_XOR:
		break;
	default:
		return false;
	}

	static const x86_reg arguments[] = { X86_REG_RDI, X86_REG_EDI, X86_REG_DI, X86_REG_DIL,
					     X86_REG_RSI, X86_REG_ESI, X86_REG_SI, X86_REG_SIL };

	for (size_t i = 0; i < RC_LENGTH(arguments); i++)
		if (destination->reg == arguments[i])
			return false;
	return destination->type == X86_OP_REG;
}

size_t rc_arch_cheapest_probe(const uint8_t *code, size_t size)
{
	if (is_emulated(code, size))
		return 0;

	AUTO_LISTING listing = disassemble(code, size, 0);
	const cs_insn *instructions = listing.instructions;
	size_t offset = 0;

	for (size_t i = 0; i < listing.count && !offset; i++) {
		if (is_emulated(instructions[i].bytes, instructions[i].size))
			offset = instructions[i].address;
		else if (!keeps_arguments(&instructions[i]))
			return 0;
	}
	/* A loop back into the first instructions would count one call many times. */
	for (size_t i = 0; i < listing.count; i++) {
		uint64_t target;

		if (branch_target(&listing, &instructions[i], &target) && target <= offset)
			return 0;
	}
	return offset;
}

uint64_t rc_arch_first_callee(const uint8_t *code, size_t size, uint64_t address)
{
	AUTO_LISTING listing = disassemble(code, size, address);

	for (size_t i = 0; i < listing.count && listing.instructions[i].id != X86_INS_RET; i++) {
		const cs_insn *instruction = &listing.instructions[i];
		uint64_t target;

		if (instruction->id == X86_INS_CALL || instruction->id == X86_INS_JMP)
			return branch_target(&listing, instruction, &target) ? target : 0;
	}
	return 0;
}

/* Each restart begins the timeout anew, so a stream of them would put it off for ever. */
static bool is_overdue(const struct user_regs_struct *registers, struct rc_restarts *restarts)
{
	double timeout = (int)registers->r10 / 1000.0;
	double now = rc_now();

	if ((registers->orig_rax != SYS_epoll_wait && registers->orig_rax != SYS_epoll_pwait) ||
	    timeout < 0)
		return false;
	if (now - restarts->last > timeout)
		restarts->first = now;
	restarts->last = now - restarts->first < timeout ? now : 0;
	return !restarts->last;
}

void rc_arch_undo_interruption(pid_t thread, struct rc_restarts *restarts)
{
	struct user_regs_struct registers;

	/* Most calls restart by themselves; epoll_wait and a few others fail. close has acted. */
	if (ptrace(PTRACE_GETREGS, thread, NULL, &registers) || (long)registers.orig_rax < 0 ||
	    (long)registers.rax != -EINTR || registers.orig_rax == SYS_close)
		return;
	registers.rax = is_overdue(&registers, restarts) ? 0 : -ERESTARTNOHAND;
	ptrace(PTRACE_SETREGS, thread, NULL, &registers);
}
