#include "target/restart.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "base/clock.h"
#include "target/seccomp.h"
#include "target/stopped_call.h"

#define LONGEST_SECONDS 1e15
#define NEGLIGIBLE_SECONDS 0.001
/* For a socket that is ready and yet would block, as when its error queue is not empty. */
#define MOST_RETRIES 1000

#define ADDRESS_OF(restart, member) ((restart)->address + offsetof(struct restart_frame, member))

struct restart {
	pid_t thread;
	struct rc_stopped_call stopped; /* the program's own call */
	struct rc_blocking blocking;
	uint64_t stub;
	uint64_t address; /* of the frame */
	struct restart_frame frame;
};

static bool is_interruption(long result)
{
	return result == -EINTR || result == -ERESTARTSYS || result == -ERESTARTNOHAND;
}

/*
 * Reads the frame, and makes it seem that the program's own call has returned early, with its total
 * so far. False if the thread is better left to the stub.
 */
static bool leave_stub(struct rc_stopped_call *stopped, enum restart_place place,
		       struct restart_frame *frame)
{
	uint64_t address = RC_STACK_POINTER(stopped->registers);
	long result = stopped->result;

	if (place == BEFORE_CALL ||
	    !rc_thread_read(stopped->thread, address, frame, sizeof(*frame)) ||
	    rc_stopped_call_follows_handler(
		    stopped, place == IN_POLL ? address + offsetof(struct restart_frame, polled)
					      : frame->call.arguments[0]))
		return false;
	if (place == IN_POLL)
		result = frame->outlasts_handlers ? -ERESTARTSYS : -EINTR;
	stopped->result = frame->done ? (long)frame->done + (result > 0 ? result : 0) : result;
	rc_stopped_call_leave_stub(stopped, frame);
	return true;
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
			restart->stopped.result = -EINTR;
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

static void start_frame(struct restart *restart)
{
	const struct rc_stopped_call *stopped = &restart->stopped;
	uint64_t done = stopped->result > 0 ? stopped->result : 0;

	restart->address = RC_STACK_POINTER(stopped->registers) - RESTART_FRAME_DEPTH;
	restart->frame = (struct restart_frame){
		.flags = RC_STATUS_REGISTER(stopped->registers),
		.return_address = RC_PROGRAM_COUNTER(stopped->registers),
		.original = stopped->call,
		.call = stopped->call,
		.done = done,
		.done_before = done,
	};
}

static bool find_stub(struct restart *restart)
{
	if (rc_stopped_call_can_enter_stub(&restart->stopped))
		restart->stub = restart_stub_install(restart->thread);
	return restart->stub;
}

/* False if the call is complete, or needs no stub, or can have none. */
static bool plan(struct restart *restart)
{
	const struct rc_blocking *blocking = &restart->blocking;
	struct restart_frame *frame = &restart->frame;
	long result = restart->stopped.result;

	start_frame(restart);
	if (!rc_blocking_describe(restart->thread, &frame->original, &restart->blocking) ||
	    (result < 0 && !blocking->form) || !rc_stopped_call_is_native(&restart->stopped) ||
	    !plan_transfer(restart) || !find_stub(restart))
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

static void enter_stub(const struct restart *restart)
{
	const struct restart_frame *frame = &restart->frame;

	if (restart_write(restart->thread, restart->address, frame, sizeof(*frame)))
		rc_stopped_call_enter_stub(&restart->stopped,
					   restart_stub_address(restart->stub, BEFORE_CALL),
					   restart->address, frame);
}

/* The call begins again, unless a handler runs first. */
static void repeat_through_stub(struct restart *restart)
{
	start_frame(restart);
	restart->frame.repeats = true;
	if (find_stub(restart))
		enter_stub(restart);
}

/* An empty result is final, except that io_uring_enter gives one if some events have come. */
static bool may_be_interrupted(const struct rc_stopped_call *stopped)
{
	return stopped->result > 0 || is_interruption(stopped->result) ||
	       (!stopped->result && stopped->call.number == SYS_io_uring_enter);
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
	struct rc_stopped_call *stopped = &restart.stopped;
	struct restart_frame earlier = { 0 };

	if (!rc_stopped_call_read(thread, stopped) || !may_be_interrupted(stopped))
		return 0;

	enum restart_place place =
		restart_stub_place(thread, RC_PROGRAM_COUNTER(stopped->registers));

	if (place ? !leave_stub(stopped, place, &earlier)
		  : !rc_stopped_call_complete(stopped, sleep))
		return 0;

	bool planned = plan(&restart);
	bool interrupted = stopped->result == -EINTR;
	bool of_file = planned && restart.blocking.form == RC_TIMEOUT_OF_FILE;
	double deadline = planned && restart.blocking.form
				  ? find_deadline(&restart, &earlier, sleep)
				  : INFINITY;

	/* It has not waited in a poll, so the call itself would wait in full again. */
	if (of_file && place == IN_CALL && rc_now() >= deadline) {
		stopped->result = (long)restart.frame.done ?: restart.blocking.expired;
		planned = false;
	}
	/* Without the stub, a call restarts from its beginning. A close must not run twice. */
	if (stopped->result == -EINTR && stopped->call.number != SYS_close)
		stopped->result = -ERESTARTNOHAND;
	/* Leave the old frame first, because the new one overwrites it. */
	if (place || interrupted)
		rc_stopped_call_write(stopped);
	if (!planned && interrupted && stopped->result == -ERESTARTNOHAND &&
	    !rc_kernel_takes_restart_codes)
		repeat_through_stub(&restart);
	if (!planned)
		return 0;
	plan_timeout(&restart, deadline);
	enter_stub(&restart);
	return of_file ? deadline : 0;
}

/* These calls have written back what was left of their timeout when they were woken. */
static void shorten_own_timeout(const struct rc_stopped_call *stopped, double seconds)
{
	pid_t thread = stopped->thread;
	long number = stopped->call.number;
#ifdef SYS_select
	bool is_select = number == SYS_select;
#else
	bool is_select = false;
#endif
	uint64_t address = number == SYS_ppoll			 ? stopped->call.arguments[2]
			   : is_select || number == SYS_pselect6 ? stopped->call.arguments[4]
								 : 0;
	double unit = is_select ? 1e6 : 1e9;
	int64_t time[2];

	if (!address || stopped->result != -ERESTARTNOHAND || !rc_stopped_call_is_native(stopped) ||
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
	struct rc_stopped_call stopped = { 0 };
	struct restart_frame frame;

	if (stopped_for < NEGLIGIBLE_SECONDS)
		return;

	bool in_call = rc_stopped_call_read(thread, &stopped);
	uint64_t address = RC_STACK_POINTER(stopped.registers);

	if (restart_stub_place(thread, RC_PROGRAM_COUNTER(stopped.registers)) != BEFORE_CALL) {
		if (in_call)
			shorten_own_timeout(&stopped, stopped_for);
	} else if (rc_thread_read(thread, address, &frame, sizeof(frame)) && frame.form) {
		set_time_left(&frame);
		restart_write(thread, address, &frame, sizeof(frame));
	}
}
