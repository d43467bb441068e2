/*
 * stops SCENARIO: stops a child in the ways that rcprobe does, and fails unless the child is left
 * as it was. Where it can, it tries again with a tracer that dies at each of its ptrace calls in
 * turn.
 */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "target/moves.h"
#include "target/process.h"
#include "target/registers.h"
#include "target/regset.h"
#include "target/remote.h"
#include "target/restart.h"
#include "target/threads.h"
#include "user_registers.h"

#define LONG_SECONDS 100000
#define BYTES 4000000
#define REQUIRE(condition) require(condition, #condition)

#ifdef __x86_64__
#define LOOP "\xeb\xfe"
#define GENERAL_WORDS 15
#define FIRST_VECTOR 160
#define VECTOR_BYTES 256
#define FLAGS 0x8c1
#else
#include <asm/ptrace.h>
#define LOOP "\0\0\0\x14"
#define GENERAL_WORDS 31
#define FIRST_VECTOR 0
#define VECTOR_BYTES 512
#define FLAGS 0xb0000000
#endif

struct state {
	struct user_regs_struct general;
	uint8_t vectors[FIRST_VECTOR + VECTOR_BYTES];
	uint8_t scalable[4096];
	uint64_t signal_mask;
};

static const char *scenario;
static pid_t child;
static struct rc_image *image;
static int memory_fd;
static long calls_left;
static struct {
	volatile long result;
	volatile bool handling, may_return;
	struct timespec left;
} * shared;

long __real_ptrace(int request, pid_t thread, void *address, void *data);
long __wrap_ptrace(int request, pid_t thread, void *address, void *data);

long __wrap_ptrace(int request, pid_t thread, void *address, void *data)
{
	if (!--calls_left)
		raise(SIGKILL);
	return __real_ptrace(request, thread, address, data);
}

static void require(bool condition, const char *text)
{
	if (condition)
		return;
	fprintf(stderr, "%s: not true: %s\n", scenario, text);
	exit(EXIT_FAILURE);
}

static void must(struct rc_error *error)
{
	require(!error, error ? error->message : "");
}

static bool is(const char *word)
{
	return strstr(scenario, word);
}

static void handle(int signal RC_UNUSED)
{
	for (shared->handling = true; !shared->may_return;)
		continue;
	dup2(STDOUT_FILENO, STDOUT_FILENO); /* its result stays in a register */
}

static void start(void (*run)(void))
{
	child = fork();
	if (!child) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		run();
		_exit(EXIT_SUCCESS);
	}
	must(rc_image_open(child, &image));
	must(rc_image_refresh(image));
	memory_fd = rc_process_open(child, "mem", O_RDWR);
}

static void await_sleep(void)
{
	struct rc_process_status status;

	do {
		usleep(200);
		REQUIRE(rc_process_status(child, &status) && status.state != 'Z');
	} while (status.state != 'S');
}

static long await_result(void)
{
	int status;

	REQUIRE(waitpid(child, &status, 0) == child && !status);
	return shared->result;
}

/* With a signal, or 0, that comes while the child is in the trampoline. */
static void call_in_child(int signal)
{
	struct rc_remote remote = { image, child, memory_fd, .options = PTRACE_O_TRACESYSGOOD };
	struct rc_threads threads;

	must(rc_threads_stop(&threads, child));
	must(rc_remote_begin(&remote, ""));
	REQUIRE(RC_REMOTE(&remote, SYS_getpid, 1, 2, 3, 4, 5, 6) == child);
	kill(child, signal);
	rc_remote_end(&remote);
	rc_threads_release(&threads);
}

static void kill_at_each_step(void (*check)(void))
{
	int status = SIGKILL;
	long step = 0;

	while (status == SIGKILL) {
		pid_t tracer = fork();

		step++;
		if (!tracer) {
			calls_left = step;
			call_in_child(0);
			_exit(EXIT_SUCCESS);
		}
		waitpid(tracer, &status, 0);
		check();
	}
	REQUIRE(!status && step > 15);
}

static struct state read_state(void)
{
	struct state state = { 0 };
	struct rc_threads threads;

	must(rc_threads_stop(&threads, child));
	rc_registers_get(child, &state.general);
	rc_regset_get(child, NT_PRFPREG, state.vectors, sizeof(state.vectors));
	rc_regset_get(child, NT_ARM_SVE, state.scalable, sizeof(state.scalable));
	ptrace(PTRACE_GETSIGMASK, child, sizeof(state.signal_mask), &state.signal_mask);
	rc_threads_release(&threads);
	return state;
}

static struct state await_address(uint64_t address)
{
	for (;; usleep(200)) {
		struct state state = read_state();

		if (RC_PROGRAM_COUNTER(state.general) == address)
			return state;
	}
}

static void fill(void *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		((uint8_t *)bytes)[i] = (uint8_t)(i * i % 251 + 1);
}

/* Gives each register a value of its own, those of SVE too if there are any. */
static void fill_registers(struct state state)
{
	struct rc_threads threads;
	uint8_t vectors[1024];
	struct iovec set = { vectors, sizeof(vectors) };

	must(rc_threads_stop(&threads, child));
	fill(&state.general, GENERAL_WORDS * sizeof(uint64_t));
	RC_STATUS_REGISTER(state.general) |= FLAGS;
	REQUIRE(rc_registers_set(child, &state.general));
	REQUIRE(!ptrace(PTRACE_GETREGSET, child, NT_PRFPREG, &set));
	fill(vectors + FIRST_VECTOR, VECTOR_BYTES);
	REQUIRE(!ptrace(PTRACE_SETREGSET, child, NT_PRFPREG, &set));
#ifdef __aarch64__
	struct user_sve_header header;

	if (is("scalable") && rc_regset_get(child, NT_ARM_SVE, &header, sizeof(header))) {
		size_t quadwords = sve_vq_from_vl(header.vl);

		header.flags = SVE_PT_REGS_SVE;
		memset(state.scalable, 0, sizeof(state.scalable));
		fill(mempcpy(state.scalable, &header, sizeof(header)),
		     SVE_PT_SVE_FFR_OFFSET(quadwords) - sizeof(header));
		set = (struct iovec){ state.scalable, SVE_PT_SIZE(quadwords, header.flags) };
		REQUIRE(!ptrace(PTRACE_SETREGSET, child, NT_ARM_SVE, &set));
	}
#endif
	rc_threads_release(&threads);
}

static char *loop;
static struct state before;

static void spin(void)
{
	((void (*)(void))loop)();
}

/* Two loops, out of a branch's reach from all other code, or just below this program. */
static void start_spinning(void)
{
	extern const char __executable_start[];
	uint64_t address = is("far") ? 1ULL << 36 : (uint64_t)__executable_start - getpagesize();

	loop = mmap((void *)address, 1, PROT_READ | PROT_WRITE | PROT_EXEC,
		    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
	REQUIRE(loop != MAP_FAILED);
	memcpy(loop, LOOP LOOP, sizeof(LOOP LOOP));
	__builtin___clear_cache(loop, loop + sizeof(LOOP LOOP));
	start(spin);
	fill_registers(await_address((uint64_t)loop));
	before = read_state();
}

static void check_registers(void)
{
	struct state now = await_address(RC_PROGRAM_COUNTER(before.general));

	REQUIRE(!memcmp(&now.general, &before.general, GENERAL_WORDS * sizeof(uint64_t)));
	REQUIRE(RC_STACK_POINTER(now.general) == RC_STACK_POINTER(before.general));
	REQUIRE((RC_STATUS_REGISTER(now.general) & FLAGS) == FLAGS);
	REQUIRE(!memcmp(now.vectors, before.vectors, sizeof(now.vectors)));
	REQUIRE(!is("scalable") || !memcmp(now.scalable, before.scalable, sizeof(now.scalable)));
	REQUIRE(now.signal_mask == before.signal_mask);
}

static void move_to_second_loop(void)
{
	struct rc_move move = { (uint64_t)loop, (uint64_t)loop + sizeof(LOOP) - 1 };
	struct rc_threads threads;

	if (is("handler")) {
		shared->may_return = false;
		for (kill(child, SIGUSR1); !shared->handling;)
			usleep(200);
	}
	must(rc_threads_stop(&threads, child));
	REQUIRE(rc_move_thread(child, memory_fd, &move, 1));
	rc_threads_release(&threads);
	shared->may_return = true;
	RC_PROGRAM_COUNTER(before.general) = move.to;
	check_registers();
}

static void wait_long(void)
{
	static char bytes[BYTES];
	int ends[2];

	REQUIRE(!pipe(ends));

	long result = is("sleep") ? nanosleep(&(struct timespec){ LONG_SECONDS, 0 }, &shared->left)
		      : is("pause") ? pause()
		      : is("read")  ? read(ends[0], bytes, 1)
		      : is("write") ? write(ends[1], bytes, BYTES)
				    : epoll_wait(epoll_create1(0), &(struct epoll_event){ 0 }, 1,
						 is("timed") ? LONG_SECONDS * 1000 : -1);

	shared->result = result < 0 ? -errno : result;
}

/* The second wait finds the frame of the handler that ended the first. */
static void wait_twice(void)
{
	for (volatile int turn = 0; turn < 2; turn++)
		wait_long();
}

/* A sleep that had begun anew would have too much left. */
static void keep_sleeping(void)
{
	double asleep = rc_now();

	usleep(10000);
	kill_at_each_step(await_sleep);

	double slept = rc_now() - asleep;

	kill(child, SIGUSR1);
	REQUIRE(await_result() == -EINTR);
	REQUIRE((double)shared->left.tv_sec + (double)shared->left.tv_nsec / 1e9 <
		LONG_SECONDS - slept + 0.005);
}

/* The call must outlast a stop, but not one in which a signal comes that has a handler. */
static void signal_during_stop(void)
{
	struct rc_threads threads;

	call_in_child(0);
	await_sleep();
	if (is("called")) {
		call_in_child(SIGUSR1);
	} else {
		elf_gregset_t registers;

		must(rc_threads_stop(&threads, child));
		rc_regset_get(child, NT_PRSTATUS, registers, sizeof(registers));

		/* A snapshot must not take it for running, though it is in the stub. */
		struct rc_thread_state state = rc_thread_state_of(child, registers);

		REQUIRE(rc_thread_is_in_system_call(&(struct rc_space){ 0 }, &state));
		kill(child, SIGUSR1);
		rc_threads_release(&threads);
	}
	if (is("restarted")) {
		await_sleep();
		REQUIRE(shared->handling);
		return;
	}

	long result = await_result();

	REQUIRE(is("write") ? result > 0 && result < BYTES : result == -EINTR);
}

/*
 * The stop comes as the handler returns, and leaves 1 where a call's first argument was. The write
 * that it has cut short must not go on, least of all to that descriptor.
 */
static void stop_as_handler_returns(void)
{
	struct __ptrace_syscall_info call = { 0 };

	REQUIRE(!ptrace(PTRACE_SEIZE, child, NULL, PTRACE_O_TRACESYSGOOD));
	kill(child, SIGUSR1);
	for (int status = rc_thread_peek_stop(child);
	     call.op != PTRACE_SYSCALL_INFO_ENTRY || call.entry.nr != SYS_rt_sigreturn;) {
		ptrace(PTRACE_SYSCALL, child, NULL, status == SIGUSR1 ? (long)status : 0L);
		status = rc_thread_peek_stop(child);
		REQUIRE(ptrace(PTRACE_GET_SYSCALL_INFO, child, sizeof(call), &call) > 0);
	}
	REQUIRE(rc_thread_run_to_trap(child, 0));
	rc_restart_interrupted_call(child, NULL);
	ptrace(PTRACE_DETACH, child, NULL, NULL);

	long result = await_result();

	REQUIRE(result > 0 && result < BYTES);
}

/* It has not been seen asleep, as if it had only just made the call. */
static void stop_unseen(void)
{
	REQUIRE(!ptrace(PTRACE_SEIZE, child, NULL, NULL));
	ptrace(PTRACE_INTERRUPT, child, NULL, NULL);
	rc_thread_peek_stop(child);
	rc_restart_interrupted_call(child, NULL);
	ptrace(PTRACE_DETACH, child, NULL, NULL);
	await_sleep();
}

int main(int count, char **words)
{
	static char signal_stack[1 << 17];
	sigset_t blocked;

	scenario = words[count - 1];

	int flags = (is("restarted") || is("write") ? SA_RESTART : 0) |
		    (is("alternate") ? SA_ONSTACK : 0);

	shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		      0);
	shared->may_return = true;
	rc_restart_prepare(); /* once, for all the tracers */
	sigemptyset(&blocked);
	sigaddset(&blocked, SIGCHLD);
	sigprocmask(SIG_BLOCK, &blocked, NULL);
	sigaltstack(&(stack_t){ .ss_sp = signal_stack, .ss_size = sizeof(signal_stack) }, NULL);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handle, .sa_flags = flags }, NULL);
	if (is("spin") || is("move")) {
		start_spinning();
		if (is("spin"))
			kill_at_each_step(check_registers);
		else
			move_to_second_loop();
		return EXIT_SUCCESS;
	}
	start(is("again") ? wait_twice : wait_long);
	await_sleep();
	if (is("again")) {
		kill(child, SIGUSR1);
		while (!shared->handling)
			usleep(1000);
		await_sleep();
	}
	if (is("killed"))
		keep_sleeping();
	else if (is("returning"))
		stop_as_handler_returns();
	else if (is("unseen"))
		stop_unseen();
	else
		signal_during_stop();
	return EXIT_SUCCESS;
}
