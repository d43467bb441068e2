#include "heap/outside.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/index.h"
#include "target/process.h"
#include "target/registers.h"
#include "target/regset.h"
#include "target/restart.h"
#include "target/saved_registers.h"

/* Up to the end of the AVX-512 registers. */
#define VECTOR_WORDS 336
#define EPOLL_FILE "anon_inode:[eventpoll]"
#define IO_URING_FILE "anon_inode:[io_uring]"
#define PIPE_FILE "pipe:["
#define SOCKET_FILE "socket:["
#define BOTH_ENDS (S_IRUSR | S_IWUSR)
#define EPOLL_DATA " data:"

static bool has_sleeper(pid_t pid)
{
	RC_AUTO_FREE pid_t *threads = NULL;
	bool found = false;

	for (size_t i = 0, count = rc_process_threads(pid, &threads); i < count && !found; i++) {
		struct rc_sleep sleep = { 0 };

		rc_sleep_update(threads[i], &sleep);
		found = sleep.needs_restart || !sleep.seen;
	}
	return found;
}

void rc_prepare_for_sleepers(pid_t pid)
{
	rc_restart_prepare();
	if (has_sleeper(pid))
		rc_saved_registers_load();
}

void rc_add_sleeping_thread(struct rc_space *space, pid_t thread, const struct rc_sleep *sleep)
{
	RC_AUTO_CLOSE int saved = rc_saved_registers_open(thread);
	struct rc_thread_state state = rc_thread_state_asleep(thread, sleep);
	elf_gregset_t registers = { 0 };

	/* A kernel before 6.1 ignores the thread's id, and answers for the first of all. */
	if (saved >= 0 && read(saved, registers, sizeof(registers)) > 0 &&
	    rc_thread_state_of(thread, registers).stack_pointer == sleep->stack_pointer)
		state = rc_thread_state_of(thread, registers);
	RC_PUSH(space->threads, space->thread_count, state);
}

/* A pointer's only copy may be in one: while memory is moved, or if a compiler keeps it there. */
void rc_add_vector_registers(struct rc_space *space, const struct rc_thread_state *thread,
			     const uint8_t *bytes, size_t size)
{
	bool is_running = !rc_thread_is_in_system_call(space, thread);

	for (size_t i = 0; i < rc_lesser(size / 8, VECTOR_WORDS); i++) {
		uint64_t word = rc_load_word(bytes + 8 * i);

		if (word && (is_running || (i < 64 && rc_arch_preserved_vector_words >> i & 1)))
			RC_PUSH(space->outside, space->outside_count,
				(struct rc_outside_word){ .value = word });
	}
}

static void read_vector_registers(struct rc_space *space, const struct rc_thread_state *thread)
{
	uint8_t bytes[8 * VECTOR_WORDS] = { 0 };

	if ((rc_arch_preserved_vector_words || !rc_thread_is_in_system_call(space, thread)) &&
	    rc_regset_get(thread->id, rc_arch_vector_registers, bytes, sizeof(bytes)))
		rc_add_vector_registers(space, thread, bytes, sizeof(bytes));
}

void rc_add_stopped_threads(struct rc_space *space, const pid_t *threads, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		elf_gregset_t registers = { 0 };

		if (!rc_regset_get(threads[i], NT_PRSTATUS, registers, sizeof(registers))) {
			space->has_all_threads = false;
			continue;
		}

		struct rc_thread_state state = rc_thread_state_of(threads[i], registers);

		if (rc_arch_thread_pointer_set)
			rc_regset_get(threads[i], rc_arch_thread_pointer_set, &state.thread_pointer,
				      sizeof(state.thread_pointer));
		RC_PUSH(space->threads, space->thread_count, state);
		read_vector_registers(space, &state);
	}
}

void rc_name_threads(struct rc_space *space)
{
	for (size_t i = 0; i < space->thread_count; i++) {
		RC_AUTO_FREE char *name = rc_thread_name(space->threads[i].id);

		snprintf(space->threads[i].name, sizeof(space->threads[i].name), "%s", name);
	}
}

static void add_items_of(struct rc_space *space, pid_t thread, const char *descriptor)
{
	RC_AUTO_FREE char *name = rc_format("fdinfo/%s", descriptor);
	RC_AUTO_FREE char *text = rc_proc_text(thread, name);

	for (char *at = text; at && (at = strstr(at, EPOLL_DATA));)
		RC_PUSH(space->outside, space->outside_count,
			(struct rc_outside_word){ strtoull(at + strlen(EPOLL_DATA), &at, 16),
						  "epoll" });
}

/* A timer's line is `signal: NUMBER/VALUE`. */
static void add_values_of_timers(struct rc_space *space, pid_t pid)
{
	RC_AUTO_FREE char *text = rc_proc_text(pid, "timers");

	for (char *at = text; at && (at = strstr(at, "signal: ")) && (at = strchr(at, '/'));)
		RC_PUSH(space->outside, space->outside_count,
			(struct rc_outside_word){ strtoull(at + 1, &at, 16), "a POSIX timer" });
}

struct descriptor {
	size_t number;
	uint64_t pipe; /* its inode, or 0 */
	bool is_socket;
};

struct pipe {
	uint64_t key;  /* its inode */
	uint64_t ends; /* the access modes of all its descriptors */
};

static void note_kind(struct rc_space *space, struct descriptor descriptor, struct rc_index *pipes)
{
	const struct pipe *pipe =
		descriptor.pipe ? rc_index_item(pipes, &descriptor.pipe, NULL) : NULL;
	bool has_peer = descriptor.is_socket || (pipe && pipe->ends != BOTH_ENDS);

	while (space->descriptor_count <= descriptor.number)
		RC_PUSH(space->descriptors, space->descriptor_count, 0);
	space->descriptors[descriptor.number] |=
		has_peer ? RC_DESCRIPTOR_CONNECTION : RC_DESCRIPTOR_OTHER;
}

static uint64_t note_pipe_end(struct rc_index *pipes, DIR *directory, const char *name,
			      const char *file)
{
	uint64_t inode = strtoull(file + strlen(PIPE_FILE), NULL, 10);
	struct pipe *pipe = rc_index_item(pipes, &inode, NULL);
	struct stat link;

	if (!fstatat(dirfd(directory), name, &link, AT_SYMLINK_NOFOLLOW))
		pipe->ends |= link.st_mode & BOTH_ENDS;
	return inode;
}

void rc_read_descriptors(struct rc_space *space, pid_t pid)
{
	pid_t thread = rc_process_live_thread(pid, 0);
	RC_AUTO_FREE char *path = rc_format("/proc/%d/fd", thread);
	RC_AUTO_FREE struct descriptor *descriptors = NULL;
	size_t count = 0;
	struct rc_index pipes = RC_INDEX_OF(struct pipe);
	DIR *directory = opendir(path);

	add_values_of_timers(space, pid);
	if (!directory)
		return;
	for (const struct dirent *entry; (entry = readdir(directory));) {
		struct descriptor descriptor = { .number = strtoul(entry->d_name, NULL, 10) };
		char file[sizeof(EPOLL_FILE) + 1] = "";

		if (readlinkat(dirfd(directory), entry->d_name, file, sizeof(file) - 1) <= 0)
			continue;
		if (!strcmp(file, EPOLL_FILE))
			add_items_of(space, thread, entry->d_name);
		space->uses_io_uring |= !strcmp(file, IO_URING_FILE);
		if (!strncmp(file, PIPE_FILE, strlen(PIPE_FILE)))
			descriptor.pipe = note_pipe_end(&pipes, directory, entry->d_name, file);
		descriptor.is_socket = !strncmp(file, SOCKET_FILE, strlen(SOCKET_FILE));
		RC_PUSH(descriptors, count, descriptor);
	}
	closedir(directory);
	for (size_t i = 0; i < count; i++)
		note_kind(space, descriptors[i], &pipes);
	rc_index_clear(&pipes);
}
