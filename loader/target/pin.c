/*
 * A read of /proc/PID/mem holds a reference to the address space, and none of its locks, while it
 * copies to the reader's buffer: see mem_rw in Linux's fs/proc/base.c. Here that buffer is a page
 * whose fault nobody serves.
 */
#include "target/pin.h"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/alloc.h"

struct pin {
	int memory_fd;
	uint64_t address;
	void *page;
	int failed_fd; /* closed if the read returns */
};

static void *read_for_ever(void *context)
{
	struct pin *pin = context;

	(void)!pread(pin->memory_fd, pin->page, 1, (off_t)pin->address);
	close(pin->failed_fd);
	return NULL;
}

void rc_pin_memory(int memory_fd, uint64_t address)
{
	static struct pin pin;
	size_t size = (size_t)getpagesize();
	int faults = (int)syscall(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK);
	void *page = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct uffdio_register range = { { (uintptr_t)page, size },
					 UFFDIO_REGISTER_MODE_MISSING,
					 0 };
	pthread_t thread;
	int ends[2];

	if (ioctl(faults, UFFDIO_API, &(struct uffdio_api){ .api = UFFD_API }) ||
	    ioctl(faults, UFFDIO_REGISTER, &range) || pipe2(ends, O_CLOEXEC))
		return;
	pin = (struct pin){ memory_fd, address, page, ends[1] };
	if (!pthread_create(&thread, NULL, read_for_ever, &pin))
		poll((struct pollfd[]){ { faults, POLLIN, 0 }, { ends[0], POLLIN, 0 } }, 2, -1);
}
