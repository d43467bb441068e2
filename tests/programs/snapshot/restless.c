/*
 * restless MEGABYTES HABIT...: fills that much memory, sets up each habit or gives it a thread,
 * prints "ready", and ends with its input. It aborts if one of its calls fails.
 */
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/io_uring.h>
#include <linux/seccomp.h>
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#define PAGE ((size_t)getpagesize())
#define LARGEST_PAGE 65536
#define MEGABYTE (1UL << 20)
#define HUGE_PAGE (PAGE / 8 * PAGE)
#define HUGE_BYTES (PAGE == 4096 ? 8 * HUGE_PAGE : 2 * HUGE_PAGE)
#define LENGTH(array) (sizeof(array) / sizeof(*(array)))
#define MUST(holds) ((holds) ? (void)0 : (perror(#holds), abort()))

static char *bulk;
static size_t bulk_size;
static char initialised[17 * LARGEST_PAGE] = { 1 };
static char *variables; /* sixteen whole pages of those */

static size_t below(size_t limit)
{
	static _Thread_local uint64_t state;

	state = (state ?: (uint64_t)gettid()) * 6364136223846793005ULL + 1442695040888963407ULL;
	return (state >> 33) % limit;
}

static char *map(size_t size)
{
	char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	MUST(memory != MAP_FAILED);
	return memory;
}

static char *map_aligned(size_t size)
{
	char *memory = map(size + HUGE_PAGE);

	return memory + -(uintptr_t)memory % HUGE_PAGE;
}

static void scribble(char *memory, size_t size)
{
	for (size_t at = 0; at < size; at += PAGE)
		memory[at + below(PAGE)] = (char)(1 + below(255));
}

static char *some_page(void)
{
	return bulk + below(bulk_size / PAGE) * PAGE;
}

static void write_pages(void)
{
	scribble(some_page(), PAGE);
	scribble(variables + below(16) * PAGE, PAGE);
}

static void write_all(void)
{
	for (int i = 0; i < 4; i++)
		scribble(bulk, bulk_size);
}

static void allocate(void)
{
	static char *blocks[256];
	char **block = &blocks[below(LENGTH(blocks))];
	size_t size = 1 + below(below(16) ? 4000 : 300000);

	MUST((*block = realloc(*block, size)));
	memset(*block, (int)below(256), size);
}

/* The new mapping is at the old one's address, and has only some of its pages. */
static void map_anew(void)
{
	char *at = bulk + below(bulk_size / PAGE - 8) * PAGE;
	static char *big;

	MUST(mmap(at, 8 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
		  0) == at);
	scribble(at + PAGE, 3 * PAGE);
	if (below(20))
		return;
	MUST(!big || !munmap(big, 5 * MEGABYTE));
	big = below(2) ? map(5 * MEGABYTE) : NULL;
	if (big)
		scribble(big, 5 * MEGABYTE);
}

/* Two mappings trade places without a write, and a third grows and shrinks. */
static void remap(void)
{
	const size_t length = 64 * PAGE;
	static char *places;
	static char *elastic;
	static size_t size;
	static size_t vacant = 2;
	size_t from = (vacant + 1 + below(2)) % 3;
	size_t new_size = (1 + below(200)) * PAGE;

	if (!places) {
		scribble(places = map(3 * length), 2 * length);
		elastic = map(size = PAGE);
	}
	MUST(mremap(places + from * length, length, length,
		    MREMAP_MAYMOVE | MREMAP_FIXED | MREMAP_DONTUNMAP,
		    places + vacant * length) != MAP_FAILED);
	vacant = from;
	MUST((elastic = mremap(elastic, size, new_size, MREMAP_MAYMOVE)) != MAP_FAILED);
	size = new_size;
	scribble(elastic + size - PAGE, PAGE);
}

static void stretch(void)
{
	static size_t size = 40 * MEGABYTE;
	static char *memory;

	memory = memory ?: map(size);
	for (int i = 0; i < 100; i++) {
		size_t new_size = (36 + below(8)) * MEGABYTE;

		MUST((memory = mremap(memory, size, new_size, MREMAP_MAYMOVE)) != MAP_FAILED);
		size = new_size;
	}
}

/* Discarding all of a page table frees that too. Some pages are then only read. */
static void discard(void)
{
	static char *tables;
	char *page = some_page();
	char *variable = variables + below(16) * PAGE;

	tables = tables ?: map_aligned(4 * HUGE_PAGE);
	MUST(!madvise(page, PAGE, below(4) ? MADV_DONTNEED : MADV_FREE));
	MUST(!madvise(variable, PAGE, MADV_DONTNEED));
	if (below(2))
		(void)(*(volatile char *)page + *(volatile char *)variable);
	if (below(4))
		return;

	char *table = tables + below(4) * HUGE_PAGE;

	if (below(2))
		MUST(!madvise(table, HUGE_PAGE, MADV_DONTNEED));
	else
		scribble(table, 16 * PAGE);
}

static void hide(void)
{
	static char *pages;

	pages = pages ?: map(32 * PAGE);

	char *page = pages + below(32) * PAGE;

	MUST(!mprotect(page, PAGE, PROT_READ | PROT_WRITE));
	if (below(2))
		scribble(page, PAGE);
	if (below(2))
		MUST(!mprotect(page, PAGE, below(2) ? PROT_NONE : PROT_READ));
}

static void *nothing(void *unused)
{
	return unused;
}

static void fork_and_spawn(void)
{
	pthread_t thread;

	if (below(20))
		return;

	pid_t child = fork();

	if (!child)
		_exit(usleep(2000));
	MUST(waitpid(child, NULL, 0) == child);
	MUST(!pthread_create(&thread, NULL, nothing, NULL) && !pthread_join(thread, NULL));
}

static void let_kernel_write(void)
{
	static int source;

	source = source ?: open("/dev/urandom", O_RDONLY);
	MUST(read(source, some_page() + below(PAGE - 64), 64) == 64);
}

static char *huge_pages;

static void make_huge_pages(void)
{
	huge_pages = map_aligned(HUGE_BYTES);
	MUST(!madvise(huge_pages, HUGE_BYTES, MADV_HUGEPAGE));
	scribble(huge_pages, HUGE_BYTES);
}

static void write_huge_pages(void)
{
	scribble(huge_pages + below(HUGE_BYTES / PAGE) * PAGE, PAGE);
}

static void discard_huge_pages(void)
{
	if (!below(10))
		MUST(!madvise(huge_pages + below(HUGE_BYTES / HUGE_PAGE / 2) * HUGE_PAGE,
			      below(2) ? HUGE_PAGE : PAGE, MADV_DONTNEED));
}

static char *reserved_pages;

static void map_hugetlb(void)
{
	reserved_pages = mmap(NULL, 2 * HUGE_PAGE, PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB, -1, 0);
	MUST(reserved_pages != MAP_FAILED);
}

static void change_hugetlb(void)
{
	char *page = reserved_pages + below(2) * HUGE_PAGE;

	if (below(10))
		scribble(page + below(HUGE_PAGE / PAGE) * PAGE, PAGE);
	else
		MUST(!madvise(page, HUGE_PAGE, MADV_DONTNEED) && !*(volatile char *)page);
}

static void swap_out(void)
{
	MUST(!madvise(bulk + below(bulk_size / PAGE - 32) * PAGE, 32 * PAGE, MADV_PAGEOUT));
	MUST(!madvise(variables + below(16) * PAGE, PAGE, MADV_PAGEOUT));
}

static void share_with_child(void)
{
	char byte;

	if (!fork())
		_exit((int)read(STDIN_FILENO, &byte, 1));
}

static void filter(long number)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ, number, 0, 1),
		BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
	};

	MUST(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
		    &(struct sock_fprog){ LENGTH(code), code }));
}

static void forbid_userfaultfd(void)
{
	filter(SYS_userfaultfd);
}

static void forbid_reboot(void)
{
	filter(SYS_reboot);
}

static int open_userfaultfd(void)
{
	int fd = (int)syscall(SYS_userfaultfd, UFFD_USER_MODE_ONLY);

	MUST(!ioctl(fd, UFFDIO_API, &(struct uffdio_api){ .api = UFFD_API }));
	return fd;
}

static void keep_userfaultfd(void)
{
	open_userfaultfd();
}

static void lend_userfaultfd(void)
{
	int fd = open_userfaultfd();
	struct uffdio_range range = { (uintptr_t)map(4 * MEGABYTE), 4 * MEGABYTE };

	scribble((char *)range.start, range.len);
	MUST(!ioctl(fd, UFFDIO_REGISTER,
		    &(struct uffdio_register){ range, .mode = UFFDIO_REGISTER_MODE_WP }));
	MUST(!ioctl(fd, UFFDIO_WRITEPROTECT,
		    &(struct uffdio_writeprotect){ range, UFFDIO_WRITEPROTECT_MODE_WP }));
	share_with_child();
	close(fd);
}

static void register_buffer(void)
{
	long ring = syscall(SYS_io_uring_setup, 4, &(struct io_uring_params){ 0 });

	MUST(!syscall(SYS_io_uring_register, ring, IORING_REGISTER_BUFFERS,
		      &(struct iovec){ bulk, PAGE }, 1));
}

static void open_direct(void)
{
	MUST(open("/proc/self/exe", O_RDONLY | O_DIRECT) >= 0);
}

static struct habit {
	const char *name;
	void (*once)(void);
	void (*often)(void);
} habits[] = {
	{ "write", NULL, write_pages },
	{ "flood", NULL, write_all },
	{ "allocate", NULL, allocate },
	{ "map", NULL, map_anew },
	{ "remap", NULL, remap },
	{ "stretch", NULL, stretch },
	{ "discard", NULL, discard },
	{ "hide", NULL, hide },
	{ "fork", NULL, fork_and_spawn },
	{ "read", NULL, let_kernel_write },
	{ "huge", make_huge_pages, write_huge_pages },
	{ "discard-huge", NULL, discard_huge_pages },
	{ "hugetlb", map_hugetlb, change_hugetlb },
	{ "swap", NULL, swap_out },
	{ "share", share_with_child, NULL },
	{ "forbid-userfaultfd", forbid_userfaultfd, NULL },
	{ "forbid-reboot", forbid_reboot, NULL },
	{ "userfaultfd", keep_userfaultfd, NULL },
	{ "lent-userfaultfd", lend_userfaultfd, NULL },
	{ "io_uring", register_buffer, NULL },
	{ "direct", open_direct, NULL },
};

static void *repeat(void *habit)
{
	const char *rest = getenv("REST_MICROSECONDS");

	while (true) {
		((const struct habit *)habit)->often();
		usleep(rest ? strtoul(rest, NULL, 10) : 1000);
	}
	return NULL;
}

int main(int count, char **words)
{
	pthread_t thread;

	MUST(count >= 2);
	variables = initialised + -(uintptr_t)initialised % PAGE;
	bulk_size = strtoul(words[1], NULL, 10) * MEGABYTE;
	scribble(bulk = map(bulk_size), bulk_size);
	for (int i = 2; i < count; i++) {
		struct habit *habit = habits;

		while (strcmp(habit->name, words[i]) != 0)
			MUST(++habit < habits + LENGTH(habits));
		if (habit->once)
			habit->once();
		if (habit->often)
			MUST(!pthread_create(&thread, NULL, repeat, habit));
	}
	puts("ready");
	fflush(stdout);
	while (getchar() != EOF)
		continue;
	return EXIT_SUCCESS;
}
