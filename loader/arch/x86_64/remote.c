#include "target/remote.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/rseq.h>
#include <signal.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/pidfd.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include "base/alloc.h"
#include "target/process.h"
#include "target/remote_open.h"
#include "target/seccomp.h"
#include "target/threads.h"

#define SYSCALL_BYTES 2
#define TEXT_BYTES 32
/* The trampoline's first entry, for a call that opens a file. Its second call then closes that. */
#define OPENING                                                                                    \
	"\x0f\x05\x89\xc7\xb8\x03\0\0\0" /* syscall; mov %eax, %edi; mov $SYS_close, %eax          \
					  */
#define OPENING_BYTES (sizeof(OPENING) - 1)
#define PIDFD_OF_THREAD O_EXCL

/* The kernel's codes for a system call that is to be restarted. */
#define FIRST_RESTART 512
#define RESTART_BLOCK 516

const bool rc_remote_open_is_possible = true;

/* Resumes the thread until its next stop of the kind that the request asks for. */
static bool run_until(pid_t thread, enum __ptrace_request request)
{
	for (long signal = 0;;) {
		if (request == PTRACE_CONT)
			ptrace(PTRACE_INTERRUPT, thread, NULL, NULL);
		if (ptrace(request, thread, NULL, signal))
			return false;

		int status = rc_thread_peek_stop(thread);

		if (status < 0 || status >> 8 == PTRACE_EVENT_EXIT)
			return false;
		if (request == PTRACE_CONT ? status >> 8 == PTRACE_EVENT_STOP
					   : status == RC_SYSCALL_STOP)
			return true;
		signal = status >> 8 ? 0 : status;
	}
}

/* The module may have been unloaded since we saw it, and something else be there now. */
static bool is_still_mapped(const struct rc_remote *remote, const struct rc_module *module,
			    uint64_t end)
{
	uint8_t live[64];
	uint8_t file[sizeof(live)];

	return rc_module_read(module, end - sizeof(file), file, sizeof(file)) == sizeof(file) &&
	       pread(remote->memory_fd, live, sizeof(live),
		     (off_t)(module->bias + end - sizeof(live))) == sizeof(live) &&
	       !memcmp(live, file, sizeof(live));
}

static bool find_padding(struct rc_remote *remote)
{
	for (size_t i = 0; i < remote->image->module_count; i++) {
		const struct rc_module *module = remote->image->modules[i];

		for (size_t j = 0; j < module->segment_count; j++) {
			const GElf_Phdr *segment = &module->segments[j];
			uint64_t end = segment->p_vaddr + segment->p_memsz;
			uint64_t trampoline =
				((end + PAGE_SIZE - 1) & PAGE_MASK) - RC_TRAMPOLINE_BYTES;

			if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X) ||
			    trampoline < end ||
			    rc_module_segment_at(module, trampoline + RC_TRAMPOLINE_BYTES - 1) ||
			    !rc_image_maps_code(remote->image, module, trampoline) ||
			    !is_still_mapped(remote, module, end))
				continue;
			remote->trampoline = module->bias + trampoline;
			/* From the file, which also wipes what a killed run has left there. */
			memset(remote->original, 0, RC_TRAMPOLINE_BYTES);
			return pread(module->fd, remote->original, RC_TRAMPOLINE_BYTES,
				     (off_t)(trampoline - segment->p_vaddr + segment->p_offset)) >=
			       0;
		}
	}
	return false;
}

/* A static program may have no padding. Every process has the same vDSO as we do. */
static bool find_padding_in_vdso(struct rc_remote *remote)
{
	const uint8_t *ours = (const uint8_t *)getauxval(AT_SYSINFO_EHDR);
	const struct rc_mapping *theirs = &remote->image->vdso;

	if (!ours || !theirs->end)
		return false;

	const Elf64_Ehdr *header = (const Elf64_Ehdr *)ours;
	const Elf64_Phdr *code = (const Elf64_Phdr *)(ours + header->e_phoff);
	uint64_t end = (header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr) + PAGE_SIZE - 1) &
		       PAGE_MASK;

	if (code->p_type != PT_LOAD || code->p_memsz + RC_TRAMPOLINE_BYTES > end ||
	    theirs->end - theirs->start != end)
		return false;
	remote->trampoline = theirs->end - RC_TRAMPOLINE_BYTES;
	memcpy(remote->original, ours + end - RC_TRAMPOLINE_BYTES, RC_TRAMPOLINE_BYTES);
	return true;
}

static struct rc_error *suspend_seccomp(const struct rc_remote *remote)
{
	struct rc_process_status target;
	struct rc_process_status ours;

	if (!rc_process_status(remote->thread, &target))
		return rc_process_missing(remote->image->pid);
	if (!target.seccomp || !ptrace(PTRACE_SETOPTIONS, remote->thread, NULL,
				       remote->options | PTRACE_O_SUSPEND_SECCOMP))
		return NULL;
	/* It has only our own filters, as in a container, and we have made the same calls. */
	if (remote->image->followed && rc_process_status(getpid(), &ours) &&
	    ours.seccomp_filters == target.seccomp_filters && ours.seccomp == target.seccomp)
		return NULL;
	return rc_error_new(
		0,
		"run with CAP_SYS_ADMIN, as root has, and outside any seccomp filter (in a container, "
		"with --security-opt seccomp=unconfined); or use --engine uprobe",
		"process %d has a seccomp filter, which could kill it for the system calls "
		"that we need and which we may not suspend",
		remote->image->pid);
}

/* The kernel would abort an rseq critical section, but not once we have moved the thread. */
static void abort_sequence(struct rc_remote *remote)
{
	struct __ptrace_rseq_configuration configuration = { 0 };
	struct rseq_cs sequence;
	uint64_t current = 0;

	ptrace(PTRACE_GET_RSEQ_CONFIGURATION, remote->thread, sizeof(configuration),
	       &configuration);
	if (configuration.rseq_abi_pointer &&
	    pread(remote->memory_fd, &current, sizeof(current),
		  (off_t)(configuration.rseq_abi_pointer + offsetof(struct rseq, rseq_cs))) > 0 &&
	    current && pread(remote->memory_fd, &sequence, sizeof(sequence), (off_t)current) > 0 &&
	    remote->registers.rip - sequence.start_ip < sequence.post_commit_offset)
		remote->registers.rip = sequence.abort_ip;
}

/*
 * The trampoline makes our call, restores the signal mask and the nine registers that those two
 * calls change, and jumps back.
 */
static void write_trampoline(const struct rc_remote *remote, uint8_t *trampoline)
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
	struct user_regs_struct back = remote->registers;
	uint64_t mask = remote->text - sizeof(remote->signal_mask);

	if ((long)back.orig_rax >= 0 &&
	    -back.rax - FIRST_RESTART <= RESTART_BLOCK - FIRST_RESTART) {
		back.rax = -back.rax == RESTART_BLOCK ? SYS_restart_syscall : back.orig_rax;
		back.rip -= SYSCALL_BYTES;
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
	uint8_t *end = mempcpy(trampoline, OPENING, OPENING_BYTES);

	for (size_t i = 0; i < RC_LENGTH(steps); i++) {
		if (steps[i].number < 0) {
			end = mempcpy(end, "\x0f\x05", SYSCALL_BYTES);
			continue;
		}
		*end++ = 0x48 | steps[i].number >> 3; /* movabs, which keeps the flags */
		*end++ = 0xb8 | (steps[i].number & 7);
		end = mempcpy(end, &steps[i].value, sizeof(uint64_t));
	}
	end = mempcpy(end, "\xff\x25\0\0\0\0", 6); /* jmp *0(%rip) */
	memcpy(end, &back.rip, sizeof(back.rip));
	memcpy(trampoline + (mask - remote->trampoline), &remote->signal_mask,
	       sizeof(remote->signal_mask));
}

static bool enter_trampoline(struct rc_remote *remote, const char *text)
{
	const uint64_t all_signals = -1;
	uint8_t trampoline[RC_TRAMPOLINE_BYTES] = { 0 };
	struct user_regs_struct parked = remote->registers;

	remote->text = remote->trampoline + RC_TRAMPOLINE_BYTES - TEXT_BYTES;
	snprintf((char *)trampoline + (remote->text - remote->trampoline), TEXT_BYTES, "%s", text);
	abort_sequence(remote);
	write_trampoline(remote, trampoline);
	parked.rip = remote->trampoline + OPENING_BYTES + SYSCALL_BYTES;
	parked.orig_rax = -1;
	/* In this order, each step leaves a thread that recovers by itself. */
	return pwrite(remote->memory_fd, trampoline, sizeof(trampoline),
		      (off_t)remote->trampoline) == sizeof(trampoline) &&
	       !ptrace(PTRACE_SETREGS, remote->thread, NULL, &parked) &&
	       !ptrace(PTRACE_SETSIGMASK, remote->thread, sizeof(all_signals), &all_signals);
}

struct rc_error *rc_remote_begin(struct rc_remote *remote, const char *text)
{
	pid_t pid = remote->image->pid;

	if (!find_padding(remote) && !find_padding_in_vdso(remote))
		return rc_error_new(0, RC_REMEDY_UPROBE, "process %d has no spare room in its code",
				    pid);
	/* Out of any system call that it is in the middle of, but before its next instruction. */
	if (!run_until(remote->thread, PTRACE_CONT) ||
	    ptrace(PTRACE_GETREGS, remote->thread, NULL, &remote->registers) ||
	    ptrace(PTRACE_GETSIGMASK, remote->thread, sizeof(remote->signal_mask),
		   &remote->signal_mask))
		return rc_process_missing(pid);
	if (remote->registers.rip - remote->trampoline < RC_TRAMPOLINE_BYTES)
		return rc_error_new(0, "try again once it has run",
				    "process %d is still recovering from a killed rcprobe", pid);
	RC_TRY(suspend_seccomp(remote));
	if (enter_trampoline(remote, text))
		return NULL;

	int code = errno;

	rc_remote_end(remote);
	return rc_error_new(code, RC_REMEDY_UPROBE, "cannot write the code of process %d", pid);
}

static long call_at(const struct rc_remote *remote, uint64_t entry, long number,
		    const uint64_t arguments[6])
{
	struct user_regs_struct registers = remote->registers;

	registers.rip = entry;
	registers.orig_rax = -1;
	registers.rax = number;
	registers.rdi = arguments[0];
	registers.rsi = arguments[1];
	registers.rdx = arguments[2];
	registers.r10 = arguments[3];
	registers.r8 = arguments[4];
	registers.r9 = arguments[5];
	if (ptrace(PTRACE_SETREGS, remote->thread, NULL, &registers))
		return -ESRCH;
	for (int stop = 0; stop < 2; stop++) /* its entry and its exit */
		if (!run_until(remote->thread, PTRACE_SYSCALL))
			return -ESRCH;
	return ptrace(PTRACE_GETREGS, remote->thread, NULL, &registers) ? -ESRCH
									: (long)registers.rax;
}

long rc_remote_call(const struct rc_remote *remote, long number, const uint64_t arguments[6])
{
	return call_at(remote, remote->trampoline + OPENING_BYTES, number, arguments);
}

void rc_remote_end(const struct rc_remote *remote)
{
	/* The kernel restarts an interrupted system call only on its way out of such a stop. */
	run_until(remote->thread, PTRACE_CONT);
	ptrace(PTRACE_SETSIGMASK, remote->thread, sizeof(remote->signal_mask),
	       &remote->signal_mask);
	if (!ptrace(PTRACE_SETREGS, remote->thread, NULL, &remote->registers))
		(void)!pwrite(remote->memory_fd, remote->original, RC_TRAMPOLINE_BYTES,
			      (off_t)remote->trampoline);
	ptrace(PTRACE_SETOPTIONS, remote->thread, NULL, remote->options);
	ptrace(PTRACE_INTERRUPT, remote->thread, NULL, NULL);
}

/* Suspending a filter is not enough: if we die, the thread makes the rest of the calls under it. */
struct rc_error *rc_remote_check_open(const struct rc_image *image, pid_t thread,
				      const struct rc_syscall *call, const char *name)
{
	struct rc_remote remote = { .image = image, .memory_fd = image->memory_fd };
	const struct rc_syscall calls[] = { *call,
					    { SYS_close, { STDERR_FILENO + 1 } },
					    { SYS_rt_sigprocmask,
					      { SIG_SETMASK, 0, 0, sizeof(uint64_t) } } };

	if (!find_padding(&remote) && !find_padding_in_vdso(&remote))
		return rc_error_new(0, NULL, "it has no spare room in its code");
	for (size_t i = 0; i < RC_LENGTH(calls); i++)
		if (!rc_seccomp_allows(thread, &calls[i], remote.trampoline))
			return rc_error_new(
				0, NULL, "its seccomp filter forbids %s, or cannot be read", name);
	return NULL;
}

/* Before Linux 6.9 only the main thread's descriptors can be taken. */
static int take_descriptor(const struct rc_remote *remote, int theirs)
{
	RC_AUTO_CLOSE int pidfd = pidfd_open(remote->thread, PIDFD_OF_THREAD);
	int fd = pidfd_getfd(pidfd < 0 ? remote->image->pidfd : pidfd, theirs, 0);

	return fd < 0 ? -errno : fd;
}

struct rc_error *rc_remote_open(const struct rc_image *image, pid_t thread,
				const struct rc_syscall *call, const char *name, int *fd)
{
	RC_AUTO_CLOSE int memory_fd = rc_process_open(image->pid, "mem", O_RDWR);
	struct rc_remote remote = { image, thread, memory_fd, .options = PTRACE_O_TRACESYSGOOD };

	if (memory_fd < 0)
		return rc_error_new(errno, NULL, "cannot write its code");
	RC_TRY(rc_remote_check_open(image, thread, call, name));
	RC_TRY(rc_remote_begin(&remote, ""));

	long theirs = call_at(&remote, remote.trampoline, call->number, call->arguments);
	int result = theirs < 0 ? (int)theirs : take_descriptor(&remote, (int)theirs);

	if (theirs >= 0)
		RC_REMOTE(&remote, SYS_close, theirs);
	rc_remote_end(&remote);
	if (result < 0)
		return rc_error_new(-result, NULL, "cannot get a %s from it", name);
	*fd = result;
	return NULL;
}
