#include "stress.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#ifdef __x86_64__
#define STEPS 12
#define TRAP_FLAG 0x100
#define SAVED_REGISTERS(context) (((ucontext_t *)(context))->uc_mcontext.gregs)
#define SET_TRAP(flag)                                                                             \
	__builtin_ia32_writeeflags_u64((__builtin_ia32_readeflags_u64() & ~TRAP_FLAG) | (flag))

static __thread int steps_left;
static __thread void *entry;

#define trap_after(function, steps) (steps_left = (steps), entry = (function), SET_TRAP(TRAP_FLAG))

static void stop_stepping(void *context)
{
	SAVED_REGISTERS(context)[REG_EFL] &= ~TRAP_FLAG;
}

static int is_last_step(void *context)
{
	if (SAVED_REGISTERS(context)[REG_RIP] == (greg_t)entry)
		entry = NULL;
	return !entry && !steps_left--;
}
#else
#include "stepping.h"
/* The jump is always the second instruction. */
#define STEPS 4
#define stop_stepping(context) (void)(context)
#define is_last_step(context) 1
#endif

void *swift_retain(void *), *swift_nonatomic_retain(void *), *swift_tryRetain(void *);
void *swift_weakLoadStrong(void *), *swift_unownedRetainStrong(void *);
void swift_release(void *);

static void *shared_object;

static void on_timer(int signal)
{
	direct_pairs(shared_object, signal);
}

void stress_signals(void *object)
{
	shared_object = object;
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_timer, .sa_flags = SA_RESTART },
		  NULL);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 250 }, { 0, 250 } }, NULL);
}

#define FUNCTIONS 5
#define PARKED (2 * STEPS * FUNCTIONS)

static pthread_t parked_threads[PARKED];
static sem_t parked, released;
static __thread volatile sig_atomic_t trapped;

static void on_step(int signal __attribute__((unused)), siginfo_t *info __attribute__((unused)),
		    void *context)
{
	if (!is_last_step(context))
		return;
	stop_stepping(context);
	trapped = 1;
	sem_post(&parked);
	while (sem_wait(&released))
		;
}

static void *step_into(void *number)
{
	static void *(*const functions[FUNCTIONS])(void *) = {
		swift_retain,	      swift_nonatomic_retain,
		swift_tryRetain,      swift_unownedRetainStrong,
		swift_weakLoadStrong,
	};
	static char stacks[PARKED][1 << 16];
	long index = (long)number;
	void *(*function)(void *) = functions[index % FUNCTIONS];
	void *object =
		function == swift_nonatomic_retain ? calloc(2, sizeof(void *)) : shared_object;
	void *argument = function == swift_weakLoadStrong ? direct_weak_reference(object) : object;

	if (index >= PARKED / 2)
		sigaltstack(&(stack_t){ .ss_sp = stacks[index], .ss_size = sizeof(*stacks) }, NULL);
	trap_after(function, (int)(index / FUNCTIONS % STEPS));
	if (function(argument) != object)
		abort();
	while (!trapped)
		;
	return NULL;
}

void stress_park_threads(void *object)
{
	shared_object = object;
	sem_init(&parked, 0, 0);
	sem_init(&released, 0, 0);
	sigaction(
		SIGTRAP,
		&(struct sigaction){ .sa_sigaction = on_step, .sa_flags = SA_SIGINFO | SA_ONSTACK },
		NULL);
	for (long i = 0; i < PARKED; i++) {
		pthread_create(&parked_threads[i], NULL, step_into, (void *)i);
		while (sem_wait(&parked))
			;
	}
}

void stress_release_threads(void)
{
	for (int i = 0; i < PARKED; i++)
		sem_post(&released);
	for (int i = 0; i < PARKED; i++)
		pthread_join(parked_threads[i], NULL);
}

static volatile sig_atomic_t is_child;

static void fork_on_step(int signal __attribute__((unused)),
			 siginfo_t *info __attribute__((unused)), void *context)
{
	int status;
	pid_t child = fork();

	trapped = 1;
	is_child = !child;
	if (is_child)
		stop_stepping(context);
	else if (waitpid(child, &status, 0) < 0 || status)
		abort();
}

void stress_fork_at_each_step(void *object)
{
	sigaction(SIGTRAP,
		  &(struct sigaction){ .sa_sigaction = fork_on_step, .sa_flags = SA_SIGINFO },
		  NULL);
#ifdef __x86_64__
	SET_TRAP(TRAP_FLAG);
	swift_retain(object);
	SET_TRAP(0);
#else
	/* Each step as far as the stub's use of the table, and then some in the counter. */
	for (int steps = 0; steps < 160 && !is_child; steps += steps < 24 ? 1 : 8) {
		trapped = 0;
		trap_after(swift_retain, steps);
		swift_retain(object);
		while (!trapped)
			;
	}
#endif
	if (is_child)
		_exit(0);
}

#define ALLOW(call)                                                                                \
	BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_##call, 0, 1), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)

void stress_confine(void)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
		ALLOW(read),
		ALLOW(write),
		ALLOW(newfstatat),
		ALLOW(fstat),
		ALLOW(brk),
		ALLOW(exit_group),
		BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS),
	};

	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
		  &(struct sock_fprog){ sizeof(filter) / sizeof(*filter), filter }))
		abort();
}

struct objects {
	void *const *items;
	long count;
};

static void *use_all(void *context)
{
	const struct objects *objects = context;

	for (long i = 0; i < objects->count; i++)
		direct_pairs(objects->items[i], 100);
	return NULL;
}

void stress_short_threads(void *const *objects, long object_count, long threads)
{
	const long stack_bytes = 1 << 17;
	const long step = 256;
	char *stacks = malloc(stack_bytes + step * threads);

	for (long i = 0; i < threads; i++) {
		pthread_attr_t attributes;
		pthread_t thread;

		pthread_attr_init(&attributes);
		pthread_attr_setstack(&attributes, stacks + step * i, stack_bytes);
		struct objects all = { objects, object_count };

		if (pthread_create(&thread, &attributes, use_all, &all))
			abort();
		pthread_join(thread, NULL);
	}
}

static atomic_long last_run, longest_pause;

static void *spin(void *object)
{
	for (;;) {
		struct timespec time;

		direct_pairs(object, 100);
		clock_gettime(CLOCK_MONOTONIC, &time);

		long now = time.tv_sec * 1000000000 + time.tv_nsec;
		long before = last_run;

		if (now > before && atomic_compare_exchange_strong(&last_run, &before, now) &&
		    before && now - before > longest_pause)
			longest_pause = now - before;
	}
	return NULL;
}

void stress_spin(void *object, int threads)
{
	pthread_t thread;

	while (threads--)
		pthread_create(&thread, NULL, spin, object);
}

long stress_longest_pause(void)
{
	return atomic_exchange(&longest_pause, 0);
}
