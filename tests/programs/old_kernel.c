/*
 * Preloaded into rcprobe, it answers as a kernel before 6.0 does: no multi-uprobe links and no
 * sleepable uprobes. Everything else reaches the real kernel.
 */
#include <dlfcn.h>
#include <errno.h>
#include <linux/bpf.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <unistd.h>

#define ATTACH_UPROBE_MULTI 48

long syscall(long number, ...) /* NOLINT(readability-inconsistent-declaration-parameter-name) */
{
	long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
	long words[6];
	va_list arguments;

	va_start(arguments, number);
	for (int i = 0; i < 6; i++)
		words[i] = va_arg(arguments, long);
	va_end(arguments);

	const union bpf_attr *attributes = (const union bpf_attr *)words[1];
	int command = number == SYS_bpf ? (int)words[0] : -1;

	if ((command == BPF_LINK_CREATE &&
	     attributes->link_create.attach_type == ATTACH_UPROBE_MULTI) ||
	    (command == BPF_PROG_LOAD && (attributes->prog_flags & BPF_F_SLEEPABLE))) {
		errno = EINVAL;
		return -1;
	}
	return real(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}
