/*
 * Preloaded into rcprobe, it puts the kernel's notice of throttling into each perf event's ring.
 * To provoke a real one takes the machine's highest rate of sampling, and luck.
 */
#include <dlfcn.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define NOTICE_BYTES 32

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
	typeof(mmap) *real = dlsym(RTLD_NEXT, "mmap");
	char link[32];
	char name[32] = { 0 };

	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	if (readlink(link, name, sizeof(name) - 1) < 0 || !strstr(name, "[perf_event]"))
		return real(address, size, protection, flags, fd, offset);

	char *ring = real(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	((struct perf_event_mmap_page *)ring)->data_head = NOTICE_BYTES;
	*(struct perf_event_header *)(ring + getpagesize()) =
		(struct perf_event_header){ PERF_RECORD_THROTTLE, 0, NOTICE_BYTES };
	return ring;
}
