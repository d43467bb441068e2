/* Preloaded: as in a folder that QEMU shares by 9p, a file with no name cannot be truncated. */
#include <errno.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

int ftruncate(int fd, off_t length)
{
	struct stat file;

	if (!fstat(fd, &file) && !file.st_nlink) {
		errno = ENOENT;
		return -1;
	}
	return (int)syscall(SYS_ftruncate, fd, length);
}
