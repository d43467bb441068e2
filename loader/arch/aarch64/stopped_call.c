/*
 * By the time of a stop, the kernel has forgotten that the thread was in a call. It has either
 * stepped back to the SVC and restored x0, or left the result in x0.
 */
#include "target/stopped_call.h"

#include <string.h>
#include <sys/syscall.h>

#include "arch/aarch64/decode.h"
#include "base/alloc.h"
#include "target/restart.h"
#include "target/saved_registers.h"

#define MOST_INSTRUCTIONS 256
/* x0 to x30, sp and pc, which lie in the same order in a signal frame. */
#define RESTORED_BYTES offsetof(struct user_regs_struct, pstate)
/* With the largest SVE and SME registers. */
#define LONGEST_SIGNAL_FRAME (96 * 1024)
#define SMALLEST_PAGE 4096

/* It has looked at the result before the stop, and does not look again. */
const bool rc_kernel_takes_restart_codes = false;

bool rc_restart_prepare(void)
{
	return rc_saved_registers_load();
}

/*
 * A thread that is only about to make a call looks like one that is to restart it. No harm is done
 * by treating it so.
 */
bool rc_stopped_call_read(pid_t thread, struct rc_stopped_call *stopped)
{
	struct user_regs_struct *registers = &stopped->registers;

	*stopped = (struct rc_stopped_call){ .thread = thread };
	if (!rc_registers_get(thread, registers))
		return false;

	long number = (long)registers->regs[A64_CALL_NUMBER];

	stopped->call.number = number;
	memcpy(stopped->call.arguments, registers->regs, sizeof(stopped->call.arguments));
	if (a64_has_call_at(thread, registers->pc)) {
		registers->pc += RC_SYSCALL_BYTES;
		stopped->result =
			number == SYS_ppoll || number == SYS_pselect6 || number == SYS_io_pgetevents
				? -ERESTARTNOHAND
				: -ERESTARTSYS;
		return true;
	}
	stopped->result = (long)registers->regs[0];
	stopped->lacks_first_argument = true;
	return a64_has_call_at(thread, registers->pc - RC_SYSCALL_BYTES);
}

/* As probes/sleepers.bpf.c writes it. */
struct record {
	struct user_regs_struct registers;
	/*
	 * The kernel's orig_x0, which ptrace does not show. /proc/PID/syscall would, if
	 * NT_ARM_SYSTEM_CALL were set; but in newer kernels that overwrites it.
	 */
	uint64_t first_argument;
	uint64_t signal_stack_top;
};

static bool read_record(const struct rc_stopped_call *stopped, struct record *record)
{
	RC_AUTO_CLOSE int file = rc_saved_registers_open(stopped->thread);
	bool found = false;

	for (struct record next; read(file, &next, sizeof(next)) == sizeof(next);) {
		if (memcmp(&next.registers, &stopped->registers, RESTORED_BYTES) != 0)
			continue;
		if (found && memcmp(&next, record, sizeof(next)) != 0)
			return false;
		*record = next;
		found = true;
	}
	return found;
}

/* Whether a signal frame with the thread's present registers has been pushed at `top`. */
static bool has_frame_below(const struct rc_stopped_call *stopped, uint64_t top)
{
	uint64_t links[2];

	top &= -RC_STACK_ALIGNMENT;
	if (!rc_thread_read(stopped->thread, top - sizeof(links), links, sizeof(links)) ||
	    memcmp(links, &stopped->registers.regs[A64_FRAME_POINTER], sizeof(links)) != 0)
		return false;

	RC_AUTO_FREE char *bytes = rc_calloc(1, LONGEST_SIGNAL_FRAME + SMALLEST_PAGE);
	uint64_t start = (top - LONGEST_SIGNAL_FRAME) & -SMALLEST_PAGE;

	while (start < top && !rc_thread_read(stopped->thread, start, bytes, top - start))
		start += SMALLEST_PAGE;
	return start >= top || memmem(bytes, top - start, &stopped->registers, RESTORED_BYTES);
}

static bool was_seen_in(const struct rc_stopped_call *stopped, const struct rc_sleep *sleep)
{
	return sleep && sleep->seen && sleep->program_counter == stopped->registers.pc &&
	       sleep->stack_pointer == stopped->registers.sp &&
	       !memcmp(&sleep->call, &stopped->call, sizeof(sleep->call));
}

/*
 * A thread that has just come back from a handler has the same registers, but its last call was
 * rt_sigreturn. Then the frame is still there. That may be an old one, so the argument is also
 * believed if the thread has been seen asleep with it.
 */
bool rc_stopped_call_complete(struct rc_stopped_call *stopped, const struct rc_sleep *sleep)
{
	struct record record;

	if (!stopped->lacks_first_argument)
		return true;
	if (!read_record(stopped, &record))
		return false;
	stopped->call.arguments[0] = record.first_argument;
	return was_seen_in(stopped, sleep) || !(has_frame_below(stopped, stopped->registers.sp) ||
						has_frame_below(stopped, record.signal_stack_top));
}

bool rc_stopped_call_follows_handler(const struct rc_stopped_call *stopped, uint64_t argument)
{
	struct record record;

	return stopped->lacks_first_argument && read_record(stopped, &record) &&
	       record.first_argument != argument;
}

bool rc_stopped_call_is_native(const struct rc_stopped_call *stopped RC_UNUSED)
{
	return true;
}

void rc_stopped_call_write(const struct rc_stopped_call *stopped)
{
	struct user_regs_struct registers = stopped->registers;

	registers.regs[0] = stopped->result;
	if (rc_is_restart_code(stopped->result)) {
		registers.regs[0] = stopped->call.arguments[0];
		registers.pc -= RC_SYSCALL_BYTES;
	}
	rc_registers_set(stopped->thread, &registers);
}

struct search {
	uint64_t addresses[MOST_INSTRUCTIONS];
	size_t count;
};

static bool visit(struct search *search, uint64_t address)
{
	for (size_t i = 0; i < search->count; i++)
		if (search->addresses[i] == address)
			return true;
	if (search->count == MOST_INSTRUCTIONS)
		return false;
	search->addresses[search->count++] = address;
	return true;
}

/*
 * Whether no path from the address reads the register before writing it. A linker's veneers use
 * it, so no function keeps it for its caller or across a BL. It may across a BLR, for TLS.
 */
static bool is_unused(pid_t thread, uint64_t address)
{
	const a64_registers wanted = a64_bit(A64_STUB_REGISTER);
	struct search search = { { address }, 1 };

	for (size_t i = 0; i < search.count; i++) {
		uint32_t word;

		if (!rc_thread_read(thread, search.addresses[i], &word, sizeof(word)))
			return false;

		struct a64_instruction next = a64_decode(word, search.addresses[i]);

		if ((next.reads & wanted) || next.kind == A64_BRANCH_REGISTER)
			return false;
		if ((next.writes & wanted) || next.kind == A64_CALL)
			continue;
		if ((a64_is_direct_jump(&next) && !visit(&search, next.target)) ||
		    (a64_falls_through(&next) && !visit(&search, next.address + A64_BYTES)))
			return false;
	}
	return true;
}

bool rc_stopped_call_can_enter_stub(const struct rc_stopped_call *stopped)
{
	return stopped->registers.sp % RC_STACK_ALIGNMENT == 0 &&
	       !a64_has_control_stack(stopped->thread) &&
	       is_unused(stopped->thread, stopped->registers.pc);
}

/*
 * Where a handler on the alternate stack would put the thread's frame record, or 0. The same record
 * may be there from an earlier handler, and is then erased. Nothing else is ever written there, as
 * a program may have freed that stack.
 */
static uint64_t watch_alternate_stack(pid_t thread)
{
	struct rc_stopped_call now = { .thread = thread };
	struct record record;
	uint64_t links[2];

	if (!rc_registers_get(thread, &now.registers) || !read_record(&now, &record) ||
	    !record.signal_stack_top)
		return 0;

	uint64_t address = (record.signal_stack_top & -RC_STACK_ALIGNMENT) - sizeof(links);

	if (!rc_thread_read(thread, address, links, sizeof(links)))
		return 0;
	if (memcmp(links, &now.registers.regs[A64_FRAME_POINTER], sizeof(links)) != 0)
		return address;
	links[1] = ~links[1];
	return restart_write(thread, address, links, sizeof(links)) ? address : 0;
}

/* The kernel puts a handler's frame record in the 16 bytes below the stack pointer. */
void rc_stopped_call_enter_stub(const struct rc_stopped_call *stopped, uint64_t entry,
				uint64_t address, const struct restart_frame *frame)
{
	struct user_regs_struct registers = stopped->registers;

	registers.sp = address;
	registers.pc = entry;
	registers.regs[3] = watch_alternate_stack(stopped->thread);
	registers.regs[A64_STUB_REGISTER] = A64_STUB_MARK(address);
	registers.pstate &= ~RC_BRANCH_STATE;
	if (restart_write(stopped->thread, address - 16, &frame->return_address, sizeof(uint64_t)))
		rc_registers_set(stopped->thread, &registers);
}

void rc_stopped_call_leave_stub(struct rc_stopped_call *stopped, const struct restart_frame *frame)
{
	struct user_regs_struct *registers = &stopped->registers;

	stopped->call = frame->original;
	memcpy(registers->regs, frame->original.arguments, sizeof(frame->original.arguments));
	registers->regs[A64_CALL_NUMBER] = frame->original.number;
	registers->pc = frame->return_address;
	registers->pstate = frame->flags;
	registers->sp += RESTART_FRAME_DEPTH;
}
