/* Preloaded into a target: its anonymous memory gets an inode and a path, as huge pages have. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

void *mmap(void *addr, size_t len, int prot, int flags, int fd, off_t offset)
{
	int zero = flags & MAP_ANONYMOUS ? open("/dev/zero", O_RDWR | O_CLOEXEC) : -1;
	long result = syscall(SYS_mmap, addr, len, prot, flags & ~MAP_ANONYMOUS,
			      zero < 0 ? fd : zero, offset);

	if (zero >= 0)
		close(zero);
	return (void *)result;
}
