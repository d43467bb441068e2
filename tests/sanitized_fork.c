/*
 * The sanitized rcprobe's fork. The C library makes its allocator safe in the child of a threaded
 * process, but ASan's may be copied with a lock held, by any thread that allocates, starts or ends.
 * So a child is kept only if every other thread slept throughout the fork. A thread that wakes more
 * often than a fork takes would prevent that for good, so the last attempt is kept anyway.
 */
#include <dirent.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define TEXT_BYTES 256
#define MOST_FORKS 4

pid_t real_fork(void) __asm__("__real_fork");
pid_t fork_when_quiet(void) __asm__("__wrap_fork");

static void read_text(long thread, const char *name, char text[static TEXT_BYTES])
{
	snprintf(text, TEXT_BYTES, "/proc/self/task/%ld/%s", thread, name);

	int fd = open(text, O_RDONLY | O_CLOEXEC);
	ssize_t length = read(fd, text, TEXT_BYTES - 1);

	text[length > 0 ? length : 0] = 0;
	close(fd);
}

/* ASan maps memory with its locks held. */
static bool sleeps_outside_allocator(long thread)
{
	char text[TEXT_BYTES];
	char *end;

	read_text(thread, "syscall", text);

	long call = strtol(text, &end, 10);

	return end != text && call >= 0 && call != SYS_mmap && call != SYS_munmap &&
	       call != SYS_madvise && call != SYS_mprotect;
}

/* A sum that changes when another thread runs, starts or ends; or 0 unless they all sleep. */
static unsigned long long progress_of_others(void)
{
	DIR *threads = opendir("/proc/self/task");
	unsigned long long sum = 1;
	char text[TEXT_BYTES];

	for (const struct dirent *entry; sum && threads && (entry = readdir(threads));) {
		long thread = strtol(entry->d_name, NULL, 10);

		if (!thread || thread == gettid())
			continue;

		bool sleeps = sleeps_outside_allocator(thread);

		read_text(thread, "schedstat", text);
		sum = sleeps ? sum + thread + strtoull(text, NULL, 10) : 0;
	}
	if (threads)
		closedir(threads);
	return sum;
}

pid_t fork_when_quiet(void)
{
	for (int forks = 0;; usleep(1000)) {
		unsigned long long before = progress_of_others();
		int verdict[2];

		if (!before)
			continue;
		if (pipe(verdict))
			return -1;

		pid_t child = real_fork();
		bool kept = child <= 0 || ++forks == MOST_FORKS || progress_of_others() == before;

		if (child > 0 && kept)
			kept = write(verdict[1], "", 1) == 1;
		close(verdict[1]);
		if (!child && read(verdict[0], &(char){ 0 }, 1) != 1)
			syscall(SYS_exit_group, EXIT_FAILURE);
		close(verdict[0]);
		if (kept)
			return child;
		waitpid(child, NULL, 0);
	}
}
