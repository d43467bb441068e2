#include "odd_stacks.h"

#include <alloca.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#define PAGE ((uintptr_t)getpagesize())
#define STACK_BYTES (16 * PAGE)
#define ROUNDS 600

void *swift_retain(void *object);
void swift_release(void *object);

void *touched;

void touch(void)
{
	swift_retain(touched);
	swift_release(touched);
	__asm__ volatile(""); /* so that the release is no tail call */
}

static odd_work *current;
static int corrupting;

static __attribute__((noinline)) void call_with_frame(odd_work *work, uintptr_t frame_pointer,
						      uintptr_t return_address)
{
	volatile uintptr_t *frame = __builtin_frame_address(0);
	uintptr_t saved[] = { frame[0], frame[1] };

	frame[0] = frame_pointer;
	frame[1] = return_address ?: frame[1];
	work();
	frame[0] = saved[0];
	frame[1] = saved[1];
}

/* It has no frame pointer, and its unwind rule says that the frame ends far above. */
static __attribute__((noinline)) uintptr_t address_in_large_frame(uintptr_t (*callee)(void))
{
	volatile char large[160 << 10];

	large[0] = 0;
	return callee() + large[0];
}

static __attribute__((noinline)) uintptr_t own_return_address(void)
{
	return (uintptr_t)__builtin_return_address(0);
}

static uintptr_t large_frame;

static __attribute__((constructor)) void find_large_frame(void)
{
	uintptr_t (*volatile callee)(void) = own_return_address;

	large_frame = address_in_large_frame(callee);
}

void with_corrupt_frames(odd_work *work)
{
	uintptr_t here = (uintptr_t)__builtin_frame_address(0);
	uintptr_t loop[2] = { (uintptr_t)loop, own_return_address() };
	uintptr_t addresses[] = { 0, 1, 0x4141414141414141, UINTPTR_MAX, large_frame, here };
	unsigned seed = 1;

	for (uintptr_t round = 0; round < ROUNDS; round++) {
		uintptr_t next_page = (here | (PAGE - 1)) + 1 + round / 10 * PAGE;
		uintptr_t frames[] = { 0,
				       8,
				       UINTPTR_MAX - 7,
				       round % 20 < 10 ? 0x7ffffffffff0 : 0xfffffffffff0,
				       (uintptr_t)loop,
				       here + 1,
				       here + round / 10 * 8,
				       next_page,
				       next_page - 8,
				       (uintptr_t)rand_r(&seed) << 16 };

		call_with_frame(work, frames[round % 10], addresses[rand_r(&seed) % 6]);
	}
}

void with_corrupt_contexts(odd_work *work)
{
	uintptr_t async_frame = *(uintptr_t *)__builtin_frame_address(0);
	volatile uintptr_t *slot = (uintptr_t *)async_frame - 1;
	char *pages =
		mmap(NULL, 3 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	uintptr_t end = (uintptr_t)pages + PAGE;
	/* Unreadable, unmapped, half readable, not a context, and its own caller. */
	uintptr_t pointers[] = { end, end + PAGE, end - 8, end - 16, *slot };

	if (mprotect(pages + PAGE, PAGE, PROT_NONE) || munmap(pages + 2 * PAGE, PAGE))
		abort();
	for (int round = 0; round < ROUNDS; round++) {
		volatile uintptr_t *word = round % 2 ? slot : (uintptr_t *)*slot;
		uintptr_t saved = *word;

		*word = pointers[round % 5];
		work();
		*word = saved;
	}
}

static __attribute__((noinline)) void run_current(void)
{
	if (corrupting)
		with_corrupt_frames(current);
	else
		for (int round = 0; round < ROUNDS; round++)
			current();
}

static char *guarded_stack(odd_work *work, int corrupt)
{
	char *pages = mmap(NULL, 8 * STACK_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	current = work;
	corrupting = corrupt;
	if (pages == MAP_FAILED || mprotect(pages + PAGE, STACK_BYTES, PROT_READ | PROT_WRITE))
		abort();
	return pages + PAGE;
}

void in_coroutine(odd_work *work, int corrupt)
{
	ucontext_t caller, coroutine;

	getcontext(&coroutine);
	coroutine.uc_stack = (stack_t){ guarded_stack(work, corrupt), 0, STACK_BYTES };
	coroutine.uc_link = &caller;
	makecontext(&coroutine, run_current, 0);
	swapcontext(&caller, &coroutine);
}

static void handle(int signal __attribute__((unused)))
{
	run_current();
}

void in_signal_handler(odd_work *work, int corrupt)
{
	sigaltstack(&(stack_t){ guarded_stack(work, corrupt), 0, STACK_BYTES }, NULL);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handle, .sa_flags = SA_ONSTACK },
		  NULL);
	raise(SIGUSR1);
}

static void *run_with_little_room(void *bytes_left)
{
	pthread_attr_t attributes;
	void *low;
	size_t size;

	pthread_getattr_np(pthread_self(), &attributes);
	pthread_attr_getstack(&attributes, &low, &size);

	volatile char *filler = alloca((char *)&size - (char *)low - *(int *)bytes_left);

	filler[0] = 0;
	run_current();
	return (void *)(uintptr_t)filler[0];
}

void in_small_thread(odd_work *work, int bytes_left, int corrupt)
{
	pthread_attr_t attributes;
	pthread_t thread;

	current = work;
	corrupting = corrupt;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN);
	if (pthread_create(&thread, &attributes, run_with_little_room, &bytes_left))
		abort();
	pthread_join(thread, NULL);
}
