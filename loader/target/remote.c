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
#include "target/regset.h"
#include "target/remote_open.h"
#include "target/seccomp.h"
#include "target/threads.h"
#include "user_registers.h"

#define PIDFD_OF_THREAD O_EXCL

static uint64_t page_end(uint64_t address)
{
	uint64_t page = getpagesize();

	return (address + page - 1) & -page;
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

static bool find_padding_in_modules(struct rc_remote *remote, bool near)
{
	for (size_t i = 0; i < remote->image->module_count; i++) {
		const struct rc_module *module = remote->image->modules[i];

		for (size_t j = 0; j < module->segment_count; j++) {
			const GElf_Phdr *segment = &module->segments[j];
			uint64_t end = segment->p_vaddr + segment->p_memsz;
			uint64_t trampoline = page_end(end) - RC_TRAMPOLINE_BYTES;

			if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X) ||
			    trampoline < end ||
			    (near && !rc_trampoline_reaches(&remote->trampoline,
							    module->bias + trampoline)) ||
			    rc_module_segment_at(module, trampoline + RC_TRAMPOLINE_BYTES - 1) ||
			    !rc_image_maps_code(remote->image, module, trampoline) ||
			    !is_still_mapped(remote, module, end))
				continue;
			remote->trampoline.address = module->bias + trampoline;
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
	uint64_t end = page_end(header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr));

	if (code->p_type != PT_LOAD || code->p_memsz + RC_TRAMPOLINE_BYTES > end ||
	    theirs->end - theirs->start != end)
		return false;
	remote->trampoline.address = theirs->end - RC_TRAMPOLINE_BYTES;
	memcpy(remote->original, ours + end - RC_TRAMPOLINE_BYTES, RC_TRAMPOLINE_BYTES);
	return true;
}

static bool find_padding(struct rc_remote *remote)
{
	return find_padding_in_modules(remote, true) || find_padding_in_modules(remote, false) ||
	       find_padding_in_vdso(remote);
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
	struct user_regs_struct *registers = &remote->trampoline.registers;
	struct __ptrace_rseq_configuration configuration = { 0 };
	struct rseq_cs sequence;
	uint64_t current = 0;

	ptrace(PTRACE_GET_RSEQ_CONFIGURATION, remote->thread, sizeof(configuration),
	       &configuration);
	if (configuration.rseq_abi_pointer &&
	    pread(remote->memory_fd, &current, sizeof(current),
		  (off_t)(configuration.rseq_abi_pointer + offsetof(struct rseq, rseq_cs))) > 0 &&
	    current && pread(remote->memory_fd, &sequence, sizeof(sequence), (off_t)current) > 0 &&
	    RC_PROGRAM_COUNTER(*registers) - sequence.start_ip < sequence.post_commit_offset)
		RC_PROGRAM_COUNTER(*registers) = sequence.abort_ip;
}

static bool enter_trampoline(const struct rc_remote *remote, const uint8_t *code)
{
	const uint64_t all_signals = -1;
	struct user_regs_struct parked =
		rc_trampoline_enter(&remote->trampoline, RC_RECOVER, &(struct rc_syscall){ 0 });

	/*
	 * In this order, each step leaves a thread that recovers by itself. The kernel brings the
	 * instruction caches up to date when it writes code for us.
	 */
	return pwrite(remote->memory_fd, code, RC_TRAMPOLINE_BYTES,
		      (off_t)remote->trampoline.address) == RC_TRAMPOLINE_BYTES &&
	       rc_registers_set(remote->thread, &parked) &&
	       !ptrace(PTRACE_SETSIGMASK, remote->thread, sizeof(all_signals), &all_signals);
}

struct rc_error *rc_remote_begin(struct rc_remote *remote, const char *text)
{
	const size_t text_offset = RC_TRAMPOLINE_BYTES - RC_TRAMPOLINE_TEXT_BYTES;
	struct rc_trampoline *trampoline = &remote->trampoline;
	uint8_t code[RC_TRAMPOLINE_BYTES] = { 0 };
	pid_t pid = remote->image->pid;

	*trampoline = (struct rc_trampoline){ 0 };
	if (!rc_thread_run_to_trap(remote->thread, 0) ||
	    !rc_trampoline_save(trampoline, remote->thread) ||
	    ptrace(PTRACE_GETSIGMASK, remote->thread, sizeof(trampoline->signal_mask),
		   &trampoline->signal_mask))
		return rc_process_missing(pid);
	abort_sequence(remote);
	if (!find_padding(remote))
		return rc_error_new(0, RC_REMEDY_UPROBE, "process %d has no spare room in its code",
				    pid);
	if (RC_PROGRAM_COUNTER(trampoline->registers) - trampoline->address < RC_TRAMPOLINE_BYTES)
		return rc_error_new(0, "try again once it has run",
				    "process %d is still recovering from a killed rcprobe", pid);
	RC_TRY(rc_trampoline_build(trampoline, remote->thread, remote->memory_fd, code));
	remote->text = trampoline->address + text_offset;
	snprintf((char *)code + text_offset, RC_TRAMPOLINE_TEXT_BYTES, "%s", text);
	RC_TRY(suspend_seccomp(remote));
	if (enter_trampoline(remote, code))
		return NULL;

	int cause = errno;

	rc_remote_end(remote);
	return rc_error_new(cause, RC_REMEDY_UPROBE, "cannot write the code of process %d", pid);
}

static long call_at(const struct rc_remote *remote, enum rc_trampoline_entry entry,
		    const struct rc_syscall *call)
{
	struct user_regs_struct registers = rc_trampoline_enter(&remote->trampoline, entry, call);

	return rc_thread_run_call(remote->thread, &registers) ? (long)RC_CALL_RESULT(registers)
							      : -ESRCH;
}

long rc_remote_call(const struct rc_remote *remote, long number, const uint64_t arguments[6])
{
	struct rc_syscall call = { .number = number };

	memcpy(call.arguments, arguments, sizeof(call.arguments));
	return call_at(remote, RC_MAKE_CALL, &call);
}

void rc_remote_end(const struct rc_remote *remote)
{
	const struct rc_trampoline *trampoline = &remote->trampoline;
	struct user_regs_struct registers;

	/* Unless the trampoline could not be written. */
	if (rc_registers_get(remote->thread, &registers) &&
	    RC_PROGRAM_COUNTER(registers) - trampoline->address < RC_TRAMPOLINE_BYTES)
		rc_trampoline_restore(trampoline, remote->thread);
	/* The kernel restarts an interrupted system call only on its way out of such a stop. */
	rc_thread_run_to_trap(remote->thread, 0);
	ptrace(PTRACE_SETSIGMASK, remote->thread, sizeof(trampoline->signal_mask),
	       &trampoline->signal_mask);
	if (rc_registers_set(remote->thread, &trampoline->registers))
		(void)!pwrite(remote->memory_fd, remote->original, RC_TRAMPOLINE_BYTES,
			      (off_t)trampoline->address);
	ptrace(PTRACE_SETOPTIONS, remote->thread, NULL, remote->options);
	ptrace(PTRACE_INTERRUPT, remote->thread, NULL, NULL);
}

/* Suspending a filter is not enough: if we die, the thread makes the rest of the calls under it. */
struct rc_error *rc_remote_check_open(const struct rc_image *image, pid_t thread,
				      const struct rc_syscall *call, const char *name)
{
	struct rc_remote remote = { .image = image, .memory_fd = image->memory_fd };
	const struct rc_syscall closing = { SYS_close, { STDERR_FILENO + 1 } };

	/* They only choose among paddings, so it does not matter if the thread is not stopped. */
	rc_registers_get(thread, &remote.trampoline.registers);
	if (!find_padding(&remote))
		return rc_error_new(0, NULL, "it has no spare room in its code");

	uint64_t address = remote.trampoline.address;
	bool allowed = rc_seccomp_allows(thread, call, address) &&
		       rc_seccomp_allows(thread, &closing, address);

	for (size_t i = 0; allowed && i < rc_trampoline_call_count; i++)
		allowed = rc_seccomp_allows(thread, &rc_trampoline_calls[i], address);
	return allowed ? NULL
		       : rc_error_new(0, NULL, "its seccomp filter forbids %s, or cannot be read",
				      name);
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

	long theirs = call_at(&remote, RC_OPEN_AND_CLOSE, call);
	int result = theirs < 0 ? (int)theirs : take_descriptor(&remote, (int)theirs);

	if (theirs >= 0)
		RC_REMOTE(&remote, SYS_close, theirs);
	rc_remote_end(&remote);
	if (result < 0)
		return rc_error_new(-result, NULL, "cannot get a %s from it", name);
	*fd = result;
	return NULL;
}
