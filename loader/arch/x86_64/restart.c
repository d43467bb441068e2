#include "target/restart.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>

#include "arch/x86_64/restart_stub.h"
#include "base/clock.h"
#include "target/seccomp.h"

#define USER_CODE_SEGMENT 0x33
#define SYSCALL_INSTRUCTION 0x050f
#define LONGEST_SECONDS 1e15
#define NEGLIGIBLE_SECONDS 0.001
/* For a socket that is ready and yet would block, as when its error queue is not empty. */
#define MOST_RETRIES 1000

#define ADDRESS_OF(restart, member) ((restart)->address + offsetof(struct restart_frame, member))

const bool rc_restart_is_possible = true;

struct restart {
	pid_t thread;
	struct user_regs_struct registers; /* as the program's own call has left them */
	struct rc_blocking blocking;
	uint64_t stub;
	uint64_t address; /* of the frame */
	struct restart_frame frame;
};

static bool is_interruption(long result)
{
	return result == -EINTR || result == -ERESTARTSYS || result == -ERESTARTNOHAND;
}

static struct rc_syscall call_of(const struct user_regs_struct *registers)
{
	return (struct rc_syscall){ (long)registers->orig_rax,
				    { registers->rdi, registers->rsi, registers->rdx,
				      registers->r10, registers->r8, registers->r9 } };
}

/* Sets the registers as if the program's own call had returned early, with its total so far. */
static void leave_stub(struct user_regs_struct *registers, const struct restart_frame *frame,
		       enum restart_place place)
{
	const uint64_t *arguments = frame->original.arguments;
	long result = (long)registers->rax;

	if (place == IN_POLL)
		result = frame->outlasts_handlers ? -ERESTARTSYS : -EINTR;
	registers->rax = frame->done ? frame->done + (result > 0 ? result : 0) : (uint64_t)result;
	registers->orig_rax = frame->original.number;
	registers->rdi = arguments[0];
	registers->rsi = arguments[1];
	registers->rdx = arguments[2];
	registers->r10 = arguments[3];
	registers->r8 = arguments[4];
	registers->r9 = arguments[5];
	registers->rip = registers->rcx = frame->return_address;
	registers->eflags = registers->r11 = frame->flags;
	registers->rsp += sizeof(*frame) + RED_ZONE_BYTES;
}

static void set_time_left(struct restart_frame *frame)
{
	double left = fmin(fmax(frame->deadline - rc_now(), 0), LONGEST_SECONDS);

	frame->left = (struct timespec){ (time_t)left, (long)((left - floor(left)) * 1e9) };
	if (frame->form == RC_TIMEOUT_MILLISECONDS)
		frame->call.arguments[3] = (int)fmin(ceil(left * 1e3), INT_MAX);
}

/* Finds the first buffer with anything left in it. False if there is none. */
static bool skip_buffers(struct restart *restart, uint64_t vector, uint64_t count)
{
	struct restart_frame *frame = &restart->frame;
	struct iovec buffers[IOV_MAX];
	uint64_t skipped = frame->done;

	if (count > IOV_MAX ||
	    !rc_thread_read(restart->thread, vector, buffers, count * sizeof(*buffers)))
		return false;
	for (uint64_t i = 0; i < count; skipped -= buffers[i++].iov_len) {
		if (skipped >= buffers[i].iov_len)
			continue;
		frame->piece = (struct iovec){ (char *)buffers[i].iov_base + skipped,
					       buffers[i].iov_len - skipped };
		frame->next_iovec = vector + (i + 1) * sizeof(*buffers);
		frame->iovecs_left = (int64_t)(count - i - 1);
		frame->cursor = ADDRESS_OF(restart, piece);
		return true;
	}
	return false;
}

/* The rest goes one buffer at a time. False if nothing is left. */
static bool plan_transfer(struct restart *restart)
{
	struct restart_frame *frame = &restart->frame;
	uint64_t *arguments = frame->call.arguments;
	struct msghdr message;

	if (frame->done >= RC_LONGEST_TRANSFER)
		return false;
	switch (restart->blocking.transfer) {
	case RC_TRANSFER_BUFFER:
		if (frame->done >= arguments[2])
			return false;
		arguments[1] += frame->done;
		arguments[2] -= frame->done;
		frame->cursor = ADDRESS_OF(restart, call.arguments[1]);
		return true;
	case RC_TRANSFER_VECTOR:
		if (!skip_buffers(restart, arguments[1], arguments[2]))
			return false;
		arguments[1] = frame->cursor;
		arguments[2] = 1;
		return true;
	case RC_TRANSFER_MESSAGE:
		if (!rc_thread_read(restart->thread, arguments[1], &message, sizeof(message)))
			return false;
		/* An address and ancillary data go with the first byte. */
		if (!frame->done && (message.msg_name || message.msg_control))
			return true;
		if (!skip_buffers(restart, (uint64_t)message.msg_iov, message.msg_iovlen))
			return false;
		frame->message =
			(struct msghdr){ .msg_iov = (void *)frame->cursor, .msg_iovlen = 1 };
		arguments[1] = ADDRESS_OF(restart, message);
		return true;
	case RC_TRANSFER_PEEK:
		if (frame->done && frame->done < arguments[2])
			restart->registers.rax = -EINTR;
		return false;
	case RC_TRANSFER_OTHER:
		return rc_blocking_skip(restart->thread, &frame->call, frame->done);
	default:
		return !frame->done;
	}
}

static bool is_allowed(const struct restart *restart, const struct rc_syscall *call,
		       enum restart_place place)
{
	return rc_seccomp_allows(restart->thread, call, restart_stub_address(restart->stub, place));
}

/* Adds MSG_ flags to the rest of a transfer on a socket; a write becomes a send for that,
 * and a read a receive. */
static bool add_flags(struct restart *restart, uint64_t flags)
{
	struct restart_frame *frame = &restart->frame;
	struct rc_syscall call = frame->call;
	bool converted = !frame->flags_argument;
	int argument = converted ? 3 : frame->flags_argument;

	if (converted && (call.number == SYS_read || call.number == SYS_write))
		call = (struct rc_syscall){ call.number == SYS_read ? SYS_recvfrom : SYS_sendto,
					    { call.arguments[0], call.arguments[1],
					      call.arguments[2] } };
	else if (converted)
		call = (struct rc_syscall){ SYS_sendto,
					    { call.arguments[0], (uint64_t)frame->piece.iov_base,
					      frame->piece.iov_len } };
	call.arguments[argument] |= flags;
	if (frame->done)
		call.arguments[argument] &= ~MSG_FASTOPEN;
	if (!is_allowed(restart, &call, IN_CALL))
		return false;
	frame->call = call;
	frame->flags_argument = argument;
	if (converted && frame->cursor)
		frame->cursor = ADDRESS_OF(restart, call.arguments[1]);
	return true;
}

/* One that returns with the first data, which another thread on that socket may take first. */
static bool is_single_receive(const struct restart *restart)
{
	const struct rc_blocking *blocking = &restart->blocking;
	long number = restart->frame.call.number;

	return blocking->socket && !blocking->transfer && !blocking->fragile &&
	       (number == SYS_read || number == SYS_recvfrom || number == SYS_recvmsg);
}

/*
 * No argument can shorten a file's timeout. And where part is done, a handler must end the call:
 * with SA_RESTART it would not end the rest, but it always ends a poll.
 */
static void plan_polls(struct restart *restart)
{
	const struct rc_blocking *blocking = &restart->blocking;
	struct restart_frame *frame = &restart->frame;
	const struct rc_syscall poll = {
		SYS_ppoll, { ADDRESS_OF(restart, polled), 1, ADDRESS_OF(restart, left) }
	};

	if (!is_allowed(restart, &poll, IN_POLL))
		return;
	frame->nonblocking = blocking->form && (frame->cursor || is_single_receive(restart)) &&
			     !blocking->renews && add_flags(restart, MSG_DONTWAIT);
	frame->retries = MOST_RETRIES;
	frame->polls = blocking->form && !frame->nonblocking ? 1 : UINT32_MAX;
	frame->polled = (struct pollfd){ blocking->fd, blocking->events, 0 };
}

static void plan_timeout(struct restart *restart, double deadline)
{
	const struct rc_blocking *blocking = &restart->blocking;
	struct restart_frame *frame = &restart->frame;
	uint64_t *argument = &frame->call.arguments[blocking->timeout_argument];

	if (blocking->form == RC_TIMEOUT_TIMESPEC) {
		*argument = ADDRESS_OF(restart, left);
	} else if (blocking->form == RC_TIMEOUT_URING &&
		   rc_thread_read(restart->thread, *argument, &frame->uring,
				  sizeof(frame->uring))) {
		frame->uring.ts = ADDRESS_OF(restart, left);
		*argument = ADDRESS_OF(restart, uring);
	} else if (blocking->events) {
		plan_polls(restart);
	}
	frame->deadline = deadline;
	set_time_left(frame);
}

/* The 32-bit calls have other numbers. */
static bool is_native_call(const struct restart *restart)
{
	uint16_t instruction;

	return restart->registers.cs == USER_CODE_SEGMENT &&
	       rc_thread_read(restart->thread, restart->registers.rip - sizeof(instruction),
			      &instruction, sizeof(instruction)) &&
	       instruction == SYSCALL_INSTRUCTION;
}

/* False if the call is complete, or needs no stub, or can have none. */
static bool plan(struct restart *restart)
{
	const struct user_regs_struct *registers = &restart->registers;
	const struct rc_blocking *blocking = &restart->blocking;
	long result = (long)registers->rax;

	restart->address = registers->rsp - RED_ZONE_BYTES - sizeof(restart->frame);
	restart->frame = (struct restart_frame){
		.flags = registers->eflags,
		.return_address = registers->rip,
		.original = call_of(registers),
		.call = call_of(registers),
		.done = result > 0 ? result : 0,
		.done_before = result > 0 ? result : 0,
	};

	struct restart_frame *frame = &restart->frame;

	if (!rc_blocking_describe(restart->thread, &frame->original, &restart->blocking) ||
	    (result < 0 && !blocking->form) || !is_native_call(restart) || !plan_transfer(restart))
		return false;
	restart->stub = restart_stub_install(restart->thread);
	if (!restart->stub)
		return false;
	frame->form = blocking->form;
	frame->flags_argument = blocking->flags_argument;
	frame->expired = blocking->expired;
	frame->outlasts_handlers = result == -ERESTARTSYS;
	/* A socket that breaks after the first byte gives a count, and no signal. */
	if (frame->done && frame->cursor && blocking->socket && blocking->events == POLLOUT)
		add_flags(restart, MSG_NOSIGNAL);
	return true;
}

static void enter_stub(struct restart *restart)
{
	struct user_regs_struct registers = restart->registers;
	const struct restart_frame *frame = &restart->frame;

	registers.rsp = restart->address;
	registers.rip = restart_stub_address(restart->stub, BEFORE_CALL);
	registers.rax = frame->outlasts_handlers ? -ERESTARTSYS : -ERESTARTNOHAND;
	if (restart_write(restart->thread, restart->address, frame, sizeof(*frame)))
		ptrace(PTRACE_SETREGS, restart->thread, NULL, &registers);
}

/* An empty result is final, except that io_uring_enter gives one if some events have come. */
static bool may_be_interrupted(const struct user_regs_struct *registers)
{
	long result = (long)registers->rax;

	return result > 0 || is_interruption(result) ||
	       (!result && registers->orig_rax == SYS_io_uring_enter);
}

static double find_deadline(const struct restart *restart, const struct restart_frame *earlier,
			    const struct rc_sleep *sleep)
{
	if (earlier->form &&
	    !(restart->blocking.renews && restart->frame.done > earlier->done_before))
		return earlier->deadline;
	return (rc_sleep_was_last(restart->thread, sleep) ? sleep->since : rc_now()) +
	       restart->blocking.timeout;
}

double rc_restart_interrupted_call(pid_t thread, const struct rc_sleep *sleep)
{
	struct restart restart = { .thread = thread };
	struct user_regs_struct *registers = &restart.registers;
	struct restart_frame earlier = { 0 };

	if (ptrace(PTRACE_GETREGS, thread, NULL, registers) || (long)registers->orig_rax < 0 ||
	    !may_be_interrupted(registers))
		return 0;

	enum restart_place place = restart_stub_place(thread, registers->rip);

	if (place == BEFORE_CALL ||
	    (place && !rc_thread_read(thread, registers->rsp, &earlier, sizeof(earlier))))
		return 0;
	if (place)
		leave_stub(registers, &earlier, place);

	bool planned = plan(&restart);
	bool interrupted = (long)registers->rax == -EINTR;
	bool of_file = planned && restart.blocking.form == RC_TIMEOUT_OF_FILE;
	double deadline = planned && restart.blocking.form
				  ? find_deadline(&restart, &earlier, sleep)
				  : INFINITY;

	/* It has not waited in a poll, so the call itself would wait in full again. */
	if (of_file && place == IN_CALL && rc_now() >= deadline) {
		registers->rax = restart.frame.done ?: (uint64_t)restart.blocking.expired;
		planned = false;
	}
	/* Without the stub, a call restarts from its beginning. A close must not run twice. */
	if ((long)registers->rax == -EINTR && registers->orig_rax != SYS_close)
		registers->rax = -ERESTARTNOHAND;
	/* Leave the old frame first, because the new one overwrites it. */
	if (place || interrupted)
		ptrace(PTRACE_SETREGS, thread, NULL, registers);
	if (!planned)
		return 0;
	plan_timeout(&restart, deadline);
	enter_stub(&restart);
	return of_file ? deadline : 0;
}

/* These calls have written back what was left of their timeout when they were woken. */
static void shorten_own_timeout(pid_t thread, const struct user_regs_struct *registers,
				double seconds)
{
	long number = (long)registers->orig_rax;
	uint64_t address = number == SYS_ppoll				    ? registers->rdx
			   : number == SYS_select || number == SYS_pselect6 ? registers->r8
									    : 0;
	double unit = number == SYS_select ? 1e6 : 1e9;
	int64_t time[2];

	if (!address || (long)registers->rax != -ERESTARTNOHAND ||
	    registers->cs != USER_CODE_SEGMENT ||
	    !rc_thread_read(thread, address, time, sizeof(time)))
		return;

	double left = fmax((double)time[0] + (double)time[1] / unit - seconds, 0);

	if (left > LONGEST_SECONDS)
		return;
	time[0] = (int64_t)left;
	time[1] = (int64_t)((left - floor(left)) * unit);
	process_vm_writev(thread, &(struct iovec){ time, sizeof(time) }, 1,
			  &(struct iovec){ (void *)address, sizeof(time) }, 1, 0);
}

void rc_restart_refresh(pid_t thread, double stopped_for)
{
	struct user_regs_struct registers;
	struct restart_frame frame;

	if (stopped_for < NEGLIGIBLE_SECONDS || ptrace(PTRACE_GETREGS, thread, NULL, &registers) ||
	    (long)registers.orig_rax < 0)
		return;
	if (restart_stub_place(thread, registers.rip) != BEFORE_CALL) {
		shorten_own_timeout(thread, &registers, stopped_for);
	} else if (rc_thread_read(thread, registers.rsp, &frame, sizeof(frame)) && frame.form) {
		set_time_left(&frame);
		restart_write(thread, registers.rsp, &frame, sizeof(frame));
	}
}
