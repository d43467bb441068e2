#include "target/trampoline.h"

#include <string.h>
#include <sys/syscall.h>

#include "arch/aarch64/signal_frame.h"
#include "base/alloc.h"
#include "target/threads.h"
#include "user_registers.h"

#define BRANCH_REACH (1LL << 27)
/* To see a call interrupted, if signals keep coming first. */
#define MOST_TRIES 16

#define MOV(to, value) (0xd2800000 | (value) << 5 | (to))
#define ADR(to, distance) (0x10000000 | (distance) / 4 << 5 | (to))
#define LDP(first, base, offset)                                                                   \
	(0xa9400000 | (offset) / 8 << 15 | ((first) + 1) << 10 | (base) << 5 | (first))
#define LDR(to, base, offset) (0xf9400000 | (offset) / 8 << 10 | (base) << 5 | (to))
#define B(distance) (0x14000000 | ((distance) >> 2 & 0x3ffffff))

struct layout {
	uint32_t calls[3];
	uint32_t recovery[13];
	uint64_t arguments[6];
	uint64_t number;
	uint64_t signal_mask;
};

_Static_assert(sizeof(struct layout) + RC_TRAMPOLINE_TEXT_BYTES == RC_TRAMPOLINE_BYTES, "size");

/* From an instruction of the recovery to a member. */
#define DISTANCE(step, member)                                                                     \
	(offsetof(struct layout, member) - offsetof(struct layout, recovery[step]))

const struct rc_syscall rc_trampoline_calls[] = {
	{ SYS_rt_sigprocmask, { SIG_SETMASK, 0, 0, sizeof(uint64_t) } },
	{ SYS_rt_sigreturn, { 0 } },
};
const size_t rc_trampoline_call_count = RC_LENGTH(rc_trampoline_calls);

/* Calls that only wait, and that have done nothing if they are interrupted. */
static const long waits[] = {
	SYS_restart_syscall, SYS_futex,	   SYS_nanosleep,	SYS_clock_nanosleep,
	SYS_ppoll,	     SYS_pselect6, SYS_wait4,		SYS_waitid,
	SYS_rt_sigsuspend,   SYS_msgrcv,   SYS_msgsnd,		SYS_accept,
	SYS_accept4,	     SYS_read,	   SYS_readv,		SYS_recvfrom,
	SYS_recvmsg,	     SYS_flock,	   SYS_mq_timedreceive, SYS_mq_timedsend,
};

static bool is_before_wait(pid_t thread, const struct user_regs_struct *registers)
{
	struct rc_syscall call = { .number = (long)registers->regs[A64_CALL_NUMBER] };
	struct rc_blocking blocking;

	memcpy(call.arguments, registers->regs, sizeof(call.arguments));
	for (size_t i = 0; i < RC_LENGTH(waits); i++)
		if (call.number == waits[i])
			return a64_has_call_at(thread, registers->pc) &&
			       !rc_blocking_describe(thread, &call, &blocking);
	return false;
}

/* Returns the status of the stop. */
static int run_to_any_stop(pid_t thread)
{
	return ptrace(PTRACE_SYSCALL, thread, NULL, NULL) ? -1 : rc_thread_peek_stop(thread);
}

/*
 * Before a stop, the kernel steps back to an interrupted call's SVC. How the call is to go on, it
 * keeps to itself and forgets once the thread is moved: whether a handler ends it, and whether
 * restart_syscall has the time left. So the thread begins the call again, already interrupted,
 * and we read the code at its exit.
 */
static bool find_restart_code(struct rc_trampoline *trampoline, pid_t thread)
{
	struct user_regs_struct *registers = &trampoline->registers;
	int status = run_to_any_stop(thread);

	if (status == RC_SYSCALL_STOP) {
		ptrace(PTRACE_INTERRUPT, thread, NULL, NULL);
		status = run_to_any_stop(thread);
	}
	if (status == RC_SYSCALL_STOP && rc_registers_get(thread, registers) &&
	    rc_is_restart_code((long)registers->regs[0]))
		trampoline->restart_code = (long)registers->regs[0];
	if (status < 0 || status >> 8 == PTRACE_EVENT_EXIT ||
	    !rc_thread_run_to_trap(thread, status < NSIG ? status : 0) ||
	    !rc_registers_get(thread, registers))
		return false;
	if (trampoline->restart_code == -ERESTART_RESTARTBLOCK)
		registers->regs[A64_CALL_NUMBER] = SYS_restart_syscall;
	return true;
}

bool rc_trampoline_save(struct rc_trampoline *trampoline, pid_t thread)
{
	if (!rc_registers_get(thread, &trampoline->registers))
		return false;
	for (int i = 0; i < MOST_TRIES && !trampoline->restart_code &&
			is_before_wait(thread, &trampoline->registers);
	     i++)
		if (!find_restart_code(trampoline, thread))
			return false;
	return true;
}

bool rc_trampoline_reaches(const struct rc_trampoline *trampoline, uint64_t address)
{
	return llabs((int64_t)(trampoline->registers.pc - address)) <
	       BRANCH_REACH - RC_TRAMPOLINE_BYTES;
}

/* Only a direct branch needs no register. It needs no landing pad either. */
static void recover_by_branch(const struct rc_trampoline *trampoline, struct layout *layout)
{
	const uint64_t branch = trampoline->address + offsetof(struct layout, recovery[11]);
	const uint32_t recovery[] = {
		MOV(0, SIG_SETMASK),
		ADR(1, DISTANCE(1, signal_mask)),
		MOV(2, 0),
		MOV(3, sizeof(layout->signal_mask)),
		MOV(A64_CALL_NUMBER, SYS_rt_sigprocmask),
		A64_SVC,
		ADR(A64_CALL_NUMBER, DISTANCE(6, arguments)),
		LDP(0, A64_CALL_NUMBER, 0),
		LDP(2, A64_CALL_NUMBER, 16),
		LDP(4, A64_CALL_NUMBER, 32),
		LDR(A64_CALL_NUMBER, A64_CALL_NUMBER, 48),
		B(trampoline->registers.pc - branch),
	};

	memcpy(layout->recovery, recovery, sizeof(recovery));
	memcpy(layout->arguments, trampoline->registers.regs, sizeof(layout->arguments));
	layout->number = trampoline->registers.regs[A64_CALL_NUMBER];
	layout->signal_mask = trampoline->signal_mask;
}

struct rc_error *rc_trampoline_build(struct rc_trampoline *trampoline, pid_t thread, int memory_fd,
				     uint8_t code[RC_TRAMPOLINE_BYTES])
{
	struct layout layout = { .calls = { A64_SVC, MOV(A64_CALL_NUMBER, SYS_close), A64_SVC },
				 .recovery = { MOV(A64_CALL_NUMBER, SYS_rt_sigreturn), A64_SVC } };

	/* A branch is better where it will do, as rt_sigreturn discards restart_syscall's state. */
	if (rc_trampoline_reaches(trampoline, trampoline->address) &&
	    (a64_has_call_at(thread, trampoline->registers.pc) || !signal_frame_is_needed(thread)))
		recover_by_branch(trampoline, &layout);
	else
		RC_TRY(signal_frame_push(trampoline, thread, memory_fd));
	memcpy(code, &layout, sizeof(layout));
	return NULL;
}

struct user_regs_struct rc_trampoline_enter(const struct rc_trampoline *trampoline,
					    enum rc_trampoline_entry entry,
					    const struct rc_syscall *call)
{
	static const uint8_t offsets[] = { [RC_MAKE_CALL] = offsetof(struct layout, calls[2]),
					   [RC_RECOVER] = offsetof(struct layout, recovery) };
	/* Not those of a system-call stop, at which x7 shows which kind it is. */
	struct user_regs_struct registers = trampoline->registers;

	memcpy(registers.regs, call->arguments, sizeof(call->arguments));
	registers.regs[A64_CALL_NUMBER] = call->number;
	registers.sp = trampoline->signal_frame ?: registers.sp;
	registers.pc = trampoline->address + offsets[entry];
	registers.pstate &= ~RC_BRANCH_STATE;
	return registers;
}

/*
 * Leaves the thread at the exit of a call that seems to be its own, so that a handler can still end
 * that. The kernel restores x0 from the call that was really made, which is one that does nothing.
 */
static void restore_restart_code(const struct rc_trampoline *trampoline, pid_t thread)
{
	const struct rc_syscall nothing = {
		SYS_rt_sigprocmask, { trampoline->registers.regs[0], 0, 0, sizeof(uint64_t) }
	};
	struct user_regs_struct registers = rc_trampoline_enter(trampoline, RC_MAKE_CALL, &nothing);

	/* If we die, the interruption makes sure that the kernel acts on the code. */
	if (!rc_thread_run_call(thread, &registers) ||
	    ptrace(PTRACE_INTERRUPT, thread, NULL, NULL) ||
	    ptrace(PTRACE_SETSIGMASK, thread, sizeof(trampoline->signal_mask),
		   &trampoline->signal_mask))
		return;
	registers = trampoline->registers;
	registers.regs[0] = trampoline->restart_code;
	registers.pc += RC_SYSCALL_BYTES;
	rc_registers_set(thread, &registers);
}

void rc_trampoline_restore(const struct rc_trampoline *trampoline, pid_t thread)
{
	struct user_regs_struct registers =
		rc_trampoline_enter(trampoline, RC_RECOVER, &(struct rc_syscall){ 0 });

	if (trampoline->restart_code)
		restore_restart_code(trampoline, thread);
	else if (trampoline->signal_frame)
		rc_thread_run_call(thread, &registers);
}
