#include "target/stopped_call.h"

#include <sys/ptrace.h>

#include "base/alloc.h"
#include "target/restart.h"

#define SYSCALL_INSTRUCTION 0x050f

const bool rc_kernel_takes_restart_codes = true;

bool rc_restart_prepare(void)
{
	return true;
}

bool rc_stopped_call_read(pid_t thread, struct rc_stopped_call *stopped)
{
	struct user_regs_struct registers;

	/* Unlike a register set, this has one form for 32-bit and 64-bit threads. */
	if (ptrace(PTRACE_GETREGS, thread, NULL, &registers) || (long)registers.orig_rax < 0)
		return false;
	*stopped = (struct rc_stopped_call){
		.thread = thread,
		.registers = registers,
		.call = { (long)registers.orig_rax,
			  { registers.rdi, registers.rsi, registers.rdx, registers.r10,
			    registers.r8, registers.r9 } },
		.result = (long)registers.rax,
	};
	return true;
}

bool rc_stopped_call_complete(struct rc_stopped_call *stopped RC_UNUSED,
			      const struct rc_sleep *sleep RC_UNUSED)
{
	return true;
}

/* Such a thread is in no call. */
bool rc_stopped_call_follows_handler(const struct rc_stopped_call *stopped RC_UNUSED,
				     uint64_t argument RC_UNUSED)
{
	return false;
}

bool rc_stopped_call_is_native(const struct rc_stopped_call *stopped)
{
	uint16_t instruction;

	return stopped->registers.cs == USER_CODE_SEGMENT &&
	       rc_thread_read(stopped->thread, stopped->registers.rip - sizeof(instruction),
			      &instruction, sizeof(instruction)) &&
	       instruction == SYSCALL_INSTRUCTION;
}

void rc_stopped_call_write(const struct rc_stopped_call *stopped)
{
	struct user_regs_struct registers = stopped->registers;

	registers.rax = stopped->result;
	ptrace(PTRACE_SETREGS, stopped->thread, NULL, &registers);
}

bool rc_stopped_call_can_enter_stub(const struct rc_stopped_call *stopped)
{
	return rc_stopped_call_is_native(stopped);
}

/* If a handler ends the call, the thread goes on at the entry, with EINTR. */
void rc_stopped_call_enter_stub(const struct rc_stopped_call *stopped, uint64_t entry,
				uint64_t address, const struct restart_frame *frame)
{
	struct rc_stopped_call entered = *stopped;

	entered.registers.rsp = address;
	entered.registers.rip = entry;
	entered.result = frame->outlasts_handlers ? -ERESTARTSYS : -ERESTARTNOHAND;
	rc_stopped_call_write(&entered);
}

void rc_stopped_call_leave_stub(struct rc_stopped_call *stopped, const struct restart_frame *frame)
{
	struct user_regs_struct *registers = &stopped->registers;
	const uint64_t *arguments = frame->original.arguments;

	stopped->call = frame->original;
	registers->orig_rax = frame->original.number;
	registers->rdi = arguments[0];
	registers->rsi = arguments[1];
	registers->rdx = arguments[2];
	registers->r10 = arguments[3];
	registers->r8 = arguments[4];
	registers->r9 = arguments[5];
	registers->rip = registers->rcx = frame->return_address;
	registers->eflags = registers->r11 = frame->flags;
	registers->rsp += RESTART_FRAME_DEPTH;
}
