#include "arch/aarch64/signal_frame.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "user_registers.h"

/* After the C library's <sys/ptrace.h>, whose names it would otherwise redefine. */
#include <asm/ptrace.h>

/* Newer than some headers. */
#define STREAMING_REGISTERS 0x40b
#define OVERLAY_REGISTER 0x40f
#define OVERLAY_MAGIC 0x504f4530

/* The restart stub keeps a word just below the stack pointer. */
#define SPARED_BYTES 16
#define ALIGNED(size) (((size) + 15) & ~15UL)

struct frame {
	siginfo_t signal;
	ucontext_t context;
};

static bool is_in_use(pid_t thread, long set)
{
	struct user_sve_header header;

	return rc_regset_get(thread, set, &header, sizeof(header)) &&
	       (header.flags & SVE_PT_REGS_SVE);
}

bool signal_frame_is_needed(pid_t thread)
{
	return is_in_use(thread, NT_ARM_SVE) || is_in_use(thread, STREAMING_REGISTERS);
}

/* These three return the new end of the records, or null if they fail. */
static uint8_t *add_vectors(pid_t thread, uint8_t *end)
{
	struct fpsimd_context record = { .head = { FPSIMD_MAGIC, sizeof(record) } };
	struct user_fpsimd_state state;

	if (!rc_regset_get(thread, NT_PRFPREG, &state, sizeof(state)))
		return NULL;
	record.fpsr = state.fpsr;
	record.fpcr = state.fpcr;
	memcpy(record.vregs, state.vregs, sizeof(record.vregs));
	return mempcpy(end, &record, sizeof(record));
}

/* Where the CPU has protection keys, some kernels set their register even without a record. */
static uint8_t *add_overlay(pid_t thread, uint8_t *end)
{
	struct {
		struct _aarch64_ctx head;
		uint64_t value;
	} record = { .head = { OVERLAY_MAGIC, sizeof(record) } };

	return rc_regset_get(thread, OVERLAY_REGISTER, &record.value, sizeof(record.value))
		       ? mempcpy(end, &record, sizeof(record))
		       : end;
}

/* Vectors of up to 512 bits fit, and no CPU has longer ones. */
static uint8_t *add_scalable_vectors(pid_t thread, uint8_t *end, const uint8_t *limit)
{
	struct {
		struct user_sve_header header;
		uint8_t registers[ALIGNED(SVE_SIG_REGS_SIZE(4))]; /* ptrace wants whole vectors */
	} state;

	if (!is_in_use(thread, NT_ARM_SVE))
		return end;
	if (!rc_regset_get(thread, NT_ARM_SVE, &state, sizeof(state)))
		return NULL;

	size_t size = SVE_SIG_REGS_SIZE(sve_vq_from_vl((size_t)state.header.vl));
	struct sve_context record = { .head = { SVE_MAGIC, ALIGNED(sizeof(record) + size) },
				      .vl = state.header.vl };

	if (size > sizeof(state.registers) || record.head.size >= limit - end)
		return NULL;
	memcpy(mempcpy(end, &record, sizeof(record)), state.registers, size);
	return end + record.head.size;
}

struct rc_error *signal_frame_push(struct rc_trampoline *trampoline, pid_t thread, int memory_fd)
{
	const struct user_regs_struct *registers = &trampoline->registers;
	/* The kernel ignores these invalid flags, and keeps the thread's alternate stack. */
	struct frame frame = { .context.uc_stack.ss_flags = SS_ONSTACK | SS_DISABLE };
	mcontext_t *context = &frame.context.uc_mcontext;
	uint8_t *end = add_vectors(thread, context->__reserved);

	if (end)
		end = add_scalable_vectors(thread, add_overlay(thread, end),
					   context->__reserved + sizeof(context->__reserved));
	/* With a guarded control stack, only a frame of the kernel's own is accepted. */
	if (!end || is_in_use(thread, STREAMING_REGISTERS) || a64_has_control_stack(thread))
		return rc_error_new(0, "try again, or use --engine uprobe",
				    "thread %d is using registers that we cannot restore", thread);
	memcpy(&frame.context.uc_sigmask, &trampoline->signal_mask,
	       sizeof(trampoline->signal_mask));
	memcpy(context->regs, registers->regs, sizeof(context->regs));
	context->sp = registers->sp;
	context->pc = registers->pc;
	context->pstate = registers->pstate;

	/* A record of zeros ends them. */
	size_t size = ALIGNED(end + sizeof(struct _aarch64_ctx) - (uint8_t *)&frame);
	uint64_t address = (registers->sp & ~15ULL) - SPARED_BYTES - size;

	/* Writing makes the stack grow, but succeeds in a guard page too. Reading does not. */
	if (pwrite(memory_fd, &frame, size, (off_t)address) != (ssize_t)size ||
	    !rc_thread_read(thread, address, &frame, size))
		return rc_error_new(0, "try again, or use --engine uprobe",
				    "thread %d has no room on its stack", thread);
	trampoline->signal_frame = address;
	return NULL;
}
