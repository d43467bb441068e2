#include "target/trampoline.h"

#include <signal.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/alloc.h"
#include "target/regset.h"
#include "user_registers.h"

/* syscall; mov %eax, %edi; mov $SYS_close, %eax */
#define OPENING "\x0f\x05\x89\xc7\xb8\x03\0\0\0"
#define OPENING_BYTES (sizeof(OPENING) - 1)
#define MASK_OFFSET (RC_TRAMPOLINE_BYTES - RC_TRAMPOLINE_TEXT_BYTES - sizeof(uint64_t))

const struct rc_syscall rc_trampoline_calls[] = {
	{ SYS_rt_sigprocmask, { SIG_SETMASK, 0, 0, sizeof(uint64_t) } },
};
const size_t rc_trampoline_call_count = RC_LENGTH(rc_trampoline_calls);

bool rc_trampoline_save(struct rc_trampoline *trampoline, pid_t thread)
{
	return rc_registers_get(thread, &trampoline->registers);
}

bool rc_trampoline_reaches(const struct rc_trampoline *trampoline RC_UNUSED,
			   uint64_t address RC_UNUSED)
{
	return true;
}

/*
 * The trampoline makes our call, restores the signal mask and the nine registers that those two
 * calls change, and jumps back.
 */
struct rc_error *rc_trampoline_build(struct rc_trampoline *trampoline, pid_t thread RC_UNUSED,
				     int memory_fd RC_UNUSED, uint8_t code[RC_TRAMPOLINE_BYTES])
{
	enum {
		RAX,
		RCX,
		RDX,
		RSI = 6,
		RDI,
		R8,
		R9,
		R10,
		R11
	};
	struct user_regs_struct back = trampoline->registers;
	uint64_t mask = trampoline->address + MASK_OFFSET;

	if ((long)back.orig_rax >= 0 && rc_is_restart_code((long)back.rax)) {
		back.rax = -back.rax == ERESTART_RESTARTBLOCK ? SYS_restart_syscall : back.orig_rax;
		back.rip -= RC_SYSCALL_BYTES;
	}

	const struct {
		int number; /* of a register, or -1 for a system call */
		uint64_t value;
	} steps[] = {
		{ -1, 0 },
		{ RAX, SYS_rt_sigprocmask },
		{ RDI, SIG_SETMASK },
		{ RSI, mask },
		{ RDX, 0 },
		{ R10, sizeof(mask) },
		{ -1, 0 },
		{ RAX, back.rax },
		{ RCX, back.rcx },
		{ RDX, back.rdx },
		{ RSI, back.rsi },
		{ RDI, back.rdi },
		{ R8, back.r8 },
		{ R9, back.r9 },
		{ R10, back.r10 },
		{ R11, back.r11 },
	};
	uint8_t *end = mempcpy(code, OPENING, OPENING_BYTES);

	for (size_t i = 0; i < RC_LENGTH(steps); i++) {
		if (steps[i].number < 0) {
			end = mempcpy(end, "\x0f\x05", RC_SYSCALL_BYTES);
			continue;
		}
		*end++ = 0x48 | steps[i].number >> 3; /* movabs, which keeps the flags */
		*end++ = 0xb8 | (steps[i].number & 7);
		end = mempcpy(end, &steps[i].value, sizeof(uint64_t));
	}
	end = mempcpy(end, "\xff\x25\0\0\0\0", 6); /* jmp *0(%rip) */
	memcpy(end, &back.rip, sizeof(back.rip));
	memcpy(code + MASK_OFFSET, &trampoline->signal_mask, sizeof(trampoline->signal_mask));
	return NULL;
}

struct user_regs_struct rc_trampoline_enter(const struct rc_trampoline *trampoline,
					    enum rc_trampoline_entry entry,
					    const struct rc_syscall *call)
{
	static const uint8_t offsets[] = {
		[RC_MAKE_CALL] = OPENING_BYTES, [RC_RECOVER] = OPENING_BYTES + RC_SYSCALL_BYTES
	};
	struct user_regs_struct registers = trampoline->registers;

	registers.rip = trampoline->address + offsets[entry];
	registers.orig_rax = -1;
	registers.rax = call->number;
	registers.rdi = call->arguments[0];
	registers.rsi = call->arguments[1];
	registers.rdx = call->arguments[2];
	registers.r10 = call->arguments[3];
	registers.r8 = call->arguments[4];
	registers.r9 = call->arguments[5];
	return registers;
}

void rc_trampoline_restore(const struct rc_trampoline *trampoline RC_UNUSED, pid_t thread RC_UNUSED)
{
}
