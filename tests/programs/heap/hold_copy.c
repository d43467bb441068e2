/* Preloaded into rcprobe: holds it in the middle of the pause, until its input ends. */
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

ssize_t process_vm_readv(pid_t pid, const struct iovec *lvec, unsigned long liovcnt,
			 const struct iovec *rvec, unsigned long riovcnt, unsigned long flags)
{
	static const char message[] = "copying\n";
	char byte;

	/* Stopping a thread takes a few small reads. */
	if (rvec->iov_len >= (size_t)getpagesize() &&
	    (write(STDERR_FILENO, message, sizeof(message) - 1) < 0 ||
	     read(STDIN_FILENO, &byte, 1) < 0))
		return -1;
	return syscall(SYS_process_vm_readv, pid, lvec, liovcnt, rvec, riovcnt, flags);
}
