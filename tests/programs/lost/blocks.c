/* A program with no runtime, whose blocks are held in unusual places or not at all. */
#include <pthread.h>
#include <semaphore.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define SITE __attribute__((noinline))
#define GRAPH_BLOCKS 2000
#define LOST_BLOCKS 50
#define MAPPING_BYTES (4 << 20)
#define HOUR_MS 3600000

static void *volatile globals[GRAPH_BLOCKS / 50];
static __thread void *volatile local;
static sem_t started;
static int poller;

/* The test finds it by its printed address. */
SITE static void *held_by(const char *holder)
{
	void *block = calloc(1, strcmp(holder, "lost") != 0 ? 100 : 200);

	printf("%s %p\n", holder, block);
	return block;
}

SITE static void wipe_stack(void)
{
	char room[16384];

	explicit_bzero(room, sizeof(room));
}

static void *in_register(void *unused)
{
	struct epoll_event event;
	void *block = held_by("register");

	wipe_stack();
	sem_post(&started);
	syscall(SYS_epoll_pwait, poller, &event, 1, HOUR_MS, NULL, 8);
	free(block);
	return unused;
}

/* Only on arm64 does a call preserve some of those. */
static void *in_vector_register(void *unused)
{
	void *volatile block = held_by("vector");

#ifdef __aarch64__
	register void *kept __asm__("d8") = block;

	block = NULL;
	__asm__ volatile("" : "+w"(kept));
#endif
	wipe_stack();
	sem_post(&started);
	pause();
#ifdef __aarch64__
	__asm__ volatile("" : "+w"(kept));
	block = kept;
#endif
	free(block);
	return unused;
}

static void *on_stack(void *unused)
{
	void *volatile block = held_by("stack");

	pthread_setname_np(pthread_self(), "keeper");
	local = held_by("thread-local");
	wipe_stack();
	sem_post(&started);
	pause();
	free(block);
	return unused;
}

static void coroutine(void)
{
	void *volatile block = held_by("coroutine");

	sem_post(&started);
	pause();
	free(block);
}

static void *below_coroutine(void *unused)
{
	void *volatile block = held_by("suspended");
	ucontext_t own;
	ucontext_t other;

	getcontext(&other);
	other.uc_stack = (stack_t){ .ss_sp = calloc(1, 1 << 16), .ss_size = 1 << 16 };
	makecontext(&other, coroutine, 0);
	swapcontext(&own, &other);
	free(block);
	return unused;
}

static void *as_result(void *unused)
{
	void *block = held_by("result");

	sem_post(&started);
	return unused ?: block;
}

static void *elsewhere(void *unused)
{
	int ends[2];
	void **owner = held_by("owner");
	size_t page = getpagesize();
	void **mapping =
		mmap(NULL, MAPPING_BYTES + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	void **shared = mmap(NULL, MAPPING_BYTES, PROT_READ | PROT_WRITE,
			     MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	/* Between guard pages, so that the kernel joins it to no other. */
	mapping += page / sizeof(*mapping);
	mprotect(mapping, MAPPING_BYTES, PROT_READ | PROT_WRITE);
	memset(mapping, 1, MAPPING_BYTES);
	mapping[100000] = held_by("mapping");
	*owner = mapping;
	memset(shared, 1, MAPPING_BYTES);
	shared[100000] = held_by("shared");
	globals[0] = owner;
	globals[1] = (char *)held_by("interior") + 99;
	globals[2] = (void *)((uintptr_t)held_by("tagged") | 0xabcdULL << 48 | 3);
	if (pipe(ends) || epoll_ctl(poller, EPOLL_CTL_ADD, ends[0],
				    &(struct epoll_event){ EPOLLIN, { held_by("epoll") } }))
		abort();
	for (int i = 1; i < LOST_BLOCKS; i++)
		held_by("lost");
	/* Its address is 0xffff and 32 more bits on arm64, as are a negative number's low 48. */
	globals[3] = (void *)((uintptr_t)held_by("lost") | 0xffffffffULL << 32);
	return unused;
}

/* Lists, rings and shared blocks, some of them pointed to only in their middles. */
static void *random_graph(void *unused)
{
	static void **blocks[GRAPH_BLOCKS];

	for (int i = 0; i < GRAPH_BLOCKS; i++)
		blocks[i] = calloc(1, 40 + 16 * (random() % 20));
	for (int i = 0; i < GRAPH_BLOCKS * 5 / 4; i++) {
		long from = random() % GRAPH_BLOCKS;
		char *to = (char *)blocks[(from + random() % 9 + GRAPH_BLOCKS - 3) % GRAPH_BLOCKS];

		blocks[from][random() % 5] = to + (i % 4 ? 0 : random() % 32);
	}
	for (int i = 0; i < GRAPH_BLOCKS; i += 50)
		globals[i / 50] = blocks[i];
	explicit_bzero(blocks, sizeof(blocks));
	return unused;
}

/* For the benchmark: as many blocks as `heap list` has objects, and as big. */
static void make_list(long count)
{
	while (count--) {
		void **block = calloc(1, 40);

		*block = globals[0];
		globals[0] = block;
	}
}

static pthread_t start(void *(*body)(void *))
{
	pthread_t thread;

	pthread_create(&thread, NULL, body, NULL);
	return thread;
}

int main(int count, char **words)
{
	void *(*const keepers[])(void *) = { in_register, in_vector_register, on_stack,
					     below_coroutine, as_result };

	if (count > 1 && !strcmp(words[1], "random")) {
		pthread_join(start(random_graph), NULL);
		return 0;
	}
	if (count > 2 && !strcmp(words[1], "list")) {
		make_list(strtol(words[2], NULL, 10));
		puts("ready");
		fflush(stdout);
		return getchar() != EOF;
	}
	poller = epoll_create1(0);
	sem_init(&started, 0, 0);
	for (size_t i = 0; i < sizeof(keepers) / sizeof(*keepers); i++) {
		start(keepers[i]);
		sem_wait(&started);
	}
	pthread_join(start(elsewhere), NULL);
	fflush(stdout);
	/* Only this thread lives on in the child, but the others' blocks are not its leaks. */
	if (count > 1 && fork())
		return wait(NULL) < 0;
	printf("process %d\nready\n", getpid());
	fflush(stdout);
	return getchar() != EOF;
}
