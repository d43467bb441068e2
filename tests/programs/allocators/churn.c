/*
 * Allocates and frees at random, on several threads, and keeps every live block in one table.
 *   churn MODE [SETUP]
 * idle: some threads exit and the others wait. alone: the same without threads. busy: they go on.
 * step: one thread goes on, for a tracer. small: a heap for the fuzzer.
 */
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#define SLOTS 20000
#define THREADS 6

#if defined(__GLIBC__) && __GLIBC_MINOR__ >= 33
#define HAS_MALLINFO2
#endif

int mallctl(const char *name, void *old, size_t *old_size, void *new, size_t new_size)
	__attribute__((weak));
int mi_version(void) __attribute__((weak));
void *mi_heap_get_default(void) __attribute__((weak));
typedef bool block_visitor(const void *heap, const void *area, void *block, size_t size, void *sum);
bool mi_heap_visit_blocks(void *heap, bool all, block_visitor *visit, void *sum)
	__attribute__((weak));

static struct {
	void *_Atomic block;
	size_t size; /* usable; filled in when all threads are idle */
} slots[SLOTS + 2];

static size_t slot_count = SLOTS;
static unsigned operations = 40000;
static bool is_busy;
static pthread_barrier_t barrier;

static uint64_t next_random(uint64_t *state)
{
	*state = *state * 6364136223846793005ULL + 1442695040888963407ULL;
	return *state >> 33;
}

static size_t random_size(uint64_t *state)
{
	uint64_t kind = next_random(state) % 1000;

	return 1 + next_random(state) % (kind < 600   ? 128
					 : kind < 900 ? 1024
					 : kind < 990 ? 8192
					 : kind < 998 ? 100000
						      : 600000);
}

/*
 * mimalloc 3.0.1 forgets that a page has aligned blocks when the page is full or its thread exits.
 * Freeing one of them then corrupts the page's lists.
 */
static size_t random_alignment(uint64_t *state)
{
	size_t alignment = 32ULL << next_random(state) % 10;

	return mi_version && mi_version() == 301 ? sizeof(void *) : alignment;
}

static void change_a_slot(uint64_t *state)
{
	size_t slot = next_random(state) % slot_count;
	size_t size = random_size(state);
	uint64_t kind = next_random(state) % 16;
	void *block = NULL;

	if (kind == 0)
		block = realloc(atomic_exchange(&slots[slot].block, NULL), size);
	else if (kind == 1 && posix_memalign(&block, random_alignment(state), size))
		abort();
	else if (kind == 2)
		block = calloc(1, size);
	else if (kind > 5)
		block = malloc(size);
	if (block)
		memset(block, 0x5a, size < 64 ? size : 64);
	free(atomic_exchange(&slots[slot].block, block));
}

static void *work(void *number)
{
	uint64_t state = (uintptr_t)number;

	for (unsigned i = 0; i < operations; i++)
		change_a_slot(&state);
	if ((uintptr_t)number % 2)
		return NULL;
	pthread_barrier_wait(&barrier);
	for (;;) {
		if (is_busy)
			change_a_slot(&state);
		else
			pause();
	}
}

static void start_threads(void)
{
	pthread_t threads[THREADS];

	pthread_barrier_init(&barrier, NULL, THREADS / 2 + 1);
	for (uintptr_t i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, work, (void *)i);
	for (int i = 1; i < THREADS; i += 2)
		pthread_join(threads[i], NULL);
	pthread_barrier_wait(&barrier);
}

static bool add_block(const void *heap, const void *area, void *block, size_t size, void *sum)
{
	(void)heap;
	(void)area;
	*(size_t *)sum += block ? size : 0;
	return true;
}

/* By the allocator's own statistics. glibc's count the chunks' headers too. */
static size_t allocated_bytes(void)
{
	size_t bytes = 0;
	size_t size = sizeof(bytes);

	if (mallctl) {
		mallctl("epoch", NULL, NULL, &bytes, size);
		mallctl("stats.allocated", &bytes, &size, NULL, 0);
	} else if (mi_heap_get_default) {
		mi_heap_visit_blocks(mi_heap_get_default(), true, add_block, &bytes);
	} else {
#ifdef HAS_MALLINFO2
		bytes = mallinfo2().uordblks + mallinfo2().hblkhd;
#endif
	}
	return bytes;
}

static void set_up(const char *setup, uint64_t *state)
{
	for (unsigned i = 0; i < operations / 10; i++)
		change_a_slot(state);
	if (!strcmp(setup, "sbrk"))
		memset(sbrk(10000), 0x11, 10000);
	if (!strcmp(setup, "no-brk") &&
	    mmap((char *)sbrk(0) + getpagesize(), 1, PROT_NONE,
		 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED)
		abort();
	for (unsigned i = 0; i < operations; i++)
		change_a_slot(state);
}

/* Overwrites the header that follows a block, or what a freed block holds. */
static void damage(const char *how)
{
	size_t slot = 0;

	while (slots[slot].size < 200 || slots[slot].size > 1000)
		slot++;

	char *volatile block = slots[slot].block;

	if (!strcmp(how, "overflow"))
		memset(block, 0x41, slots[slot].size + 8);
#ifdef HAS_MALLINFO2
	if (!strcmp(how, "overflow-top"))
		memset((char *)sbrk(0) - mallinfo2().keepcost + 8, 0x41, 8);
#endif
	if (!strcmp(how, "use-after-free")) {
		block = malloc(500);
		free(block);
		memset(block, 0x41, 16); // NOLINT(clang-analyzer-unix.Malloc)
	}
}

/* Leaves 8 MB of the big block written, and 8 MB only read. Frees nine in ten of the others. */
static void thin_out(void)
{
	volatile char *big = slots[SLOTS].block;

	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
	for (size_t at = 0; at < 8 << 20; at += 4096)
		big[at] = (char)(big[at + (8 << 20)] + 1);
	for (size_t i = 0; i < SLOTS; i++) {
		if (slots[i].block)
			memset(slots[i].block, 1, malloc_usable_size(slots[i].block));
	}
	for (size_t i = 0; i < SLOTS; i++)
		if (i % 10)
			free(atomic_exchange(&slots[i].block, NULL));
}

int main(int count, char **arguments)
{
	const char *mode = count > 1 ? arguments[1] : "idle";
	const char *setup = count > 2 ? arguments[2] : "";
	bool is_small = !strcmp(mode, "step") || !strcmp(mode, "small");
	uint64_t state = THREADS;
	char line[100];

	is_busy = !strcmp(mode, "busy");
	if (is_small || is_busy) {
		slot_count = 200;
		operations = 3000;
	}
	set_up(setup, &state);
	if (strcmp(mode, "alone") != 0 && strcmp(mode, "step") != 0)
		start_threads();
	slots[SLOTS].block = malloc(is_small || is_busy ? 1 << 20 : 100 << 20);
	if (!strcmp(setup, "protected")) {
		free(slots[SLOTS].block);
		slots[SLOTS].block = aligned_alloc(getpagesize(), 100 << 20);
		mprotect(slots[SLOTS].block, malloc_usable_size(slots[SLOTS].block), PROT_READ);
	}
	if (!strcmp(setup, "remapped")) {
		free(slots[SLOTS].block);
		slots[SLOTS].block = realloc(aligned_alloc(256, 50 << 20), 100 << 20);
	}
	if (!strcmp(setup, "sparse"))
		thin_out();
#ifdef BESIDE_GLIBC
	void *__libc_malloc(size_t size);

	slots[SLOTS + 1].block = __libc_malloc(1000);
#endif
	for (size_t i = 0; i <= SLOTS && !is_busy && !is_small; i++)
		slots[i].size = slots[i].block ? malloc_usable_size(slots[i].block) : 0;
	if (!is_busy && !is_small)
		damage(setup);
	if (write(STDOUT_FILENO, line,
		  snprintf(line, sizeof(line), "%lu %d %zu\nready\n", (unsigned long)slots,
			   SLOTS + 2,
			   strcmp(mode, "alone") != 0 || *setup ? 0 : allocated_bytes())) < 0)
		return 1;
	while (!strcmp(mode, "step"))
		change_a_slot(&state);
	return (int)read(STDIN_FILENO, line, 1);
}
