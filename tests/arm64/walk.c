/* What the walker inside a target finds out about its thread, and about signed addresses. */
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

/* Bare code brings its own. */
#define memcpy bare_memcpy
#define memset bare_memset
#include "../../probes/inline_walk.h"
#include "support/check.h"

#define STACK_BYTES (1 << 20)

/* It lies between the thread pointer and the end of the stack's block. */
static __thread volatile char large[100000];
static struct rc_inline_common *common;
static char *other_stack;

static void *look_at_thread(void *name)
{
	__u64 stack = (__u64)__builtin_frame_address(0);

	large[0] = 1;
	/* The search, and then what it has left. */
	common->descriptor_layout = common->stack_field = 0;
	for (int turn = 0; turn < 2; turn++) {
		CHECK(thread_id(&common->descriptor_layout) == (__u32)gettid(), "%s: its id",
		      (char *)name);
		CHECK(end_of_stack(common, stack) == thread_pointer(), "%s: its end", (char *)name);
		CHECK(!end_of_stack(common, (__u64)other_stack), "%s: a coroutine's", (char *)name);
	}
	return NULL;
}

static void *hold_robust_mutex(void *name)
{
	pthread_mutexattr_t attributes;
	pthread_mutex_t mutex;

	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
	/* User-mode QEMU has no robust lists, and so glibc may refuse. */
	bool held = !pthread_mutex_init(&mutex, &attributes) && !pthread_mutex_lock(&mutex);

	look_at_thread(name);
	if (held)
		pthread_mutex_unlock(&mutex);
	return NULL;
}

static void in_thread(void *(*work)(void *), const char *name, void *stack, size_t size)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	if (stack)
		pthread_attr_setstack(&attributes, stack, size);
	else if (size)
		pthread_attr_setstacksize(&attributes, size);
	if (CHECK(!pthread_create(&thread, &attributes, work, (void *)name), "%s: no thread", name))
		pthread_join(thread, NULL);
}

static void set_thread_pointer(const volatile void *pointer)
{
	__asm__ volatile("msr tpidr_el0, %0" : : "r"(pointer) : "memory");
}

static __attribute__((noinline)) void look(__u64 stack, __u64 found[static 2])
{
	found[0] = thread_id(&common->descriptor_layout);
	found[1] = end_of_stack(common, stack);
}

static void look_with(const volatile void *pointer, __u64 stack, __u64 found[static 2])
{
	void *own = __builtin_thread_pointer();

	common->descriptor_layout = common->stack_field = 0;
	set_thread_pointer(pointer);
	look(stack, found);
	set_thread_pointer(own);
}

/* After a page that cannot be read. */
static void test_other_libraries(char *block)
{
	volatile __u64 *end = (void *)(block + STACK_BYTES - 1024);
	volatile __u64 *musl = end - 25;
	__u64 found[2];

	look_with(block + 512, (__u64)block, found);
	CHECK(!found[0] && !found[1], "an unknown descriptor gives %llu", found[0]);
	musl[0] = (__u64)musl;
	musl[4] = 1234;
	musl[7] = (__u64)block;
	musl[8] = STACK_BYTES;
	musl[15] = (__u64)&musl[15]; /* its list of robust mutexes */
	look_with(end, (__u64)block + 4096, found);
	CHECK(found[0] == 1234 && found[1] == (__u64)end, "musl's gives %llu", found[0]);
}

static void test_signatures(void)
{
	const __u64 address = (__u64)test_signatures;
	int signed_ones = 0;

	for (__u64 modifier = 0; modifier < 16; modifier++) {
		register __u64 word __asm__("x17") = address;
		register __u64 salt __asm__("x16") = modifier;

		__asm__("pacia1716" : "+r"(word) : "r"(salt));
		signed_ones += word != address;
		CHECK(without_signature(word) == address, "%llx keeps its signature", word);
	}
	CHECK(signed_ones, "this CPU signs nothing");
}

static void add_rule(__u64 address, __u16 flags)
{
	struct rc_rule_slot *slot = &common->rules[RC_RULE_HASH(address) % RC_STACK_RULES];

	*slot = (struct rc_rule_slot){ address, RC_FRAME_POINTER_RULE };
	slot->rule.flags |= flags;
}

/* The words of the stack of an async function with that context. */
static __u64 count_awaits(__u64 context)
{
	const __u64 function = 0x100000, executor = 0x200000;
	/* The frame pointer that it has saved is marked as that of an async frame. */
	__u64 stack[4] = { 0, context, 1ULL << 60, executor };
	struct walk walk = { { (__u64)stack, (__u64)&stack[2], function },
			     .end_of_stack = (__u64)&stack[4] };

	add_rule(function, RC_RULE_ASYNC);
	add_rule(executor, RC_RULE_RUNS_ASYNC);
	walk_stack(common, &walk);
	return walk.count;
}

/* With checks that the kernel does not make for a system call, as glibc asks for by default. */
static void test_tagged_contexts(void)
{
	const __u64 resume = 0x300000;
	char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_MTE,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	__u64 *contexts[3];

	common->has_tag_checks = getauxval(AT_HWCAP2) & TAG_CHECK_CAPABILITY;
	if (!CHECK(common->has_tag_checks &&
			   !prctl(PR_SET_TAGGED_ADDR_CTRL, PR_TAGGED_ADDR_ENABLE | PR_MTE_TCF_ASYNC,
				  0, 0, 0),
		   "this CPU checks no tags"))
		return;
	for (__u64 i = 0; i < 3; i++) {
		contexts[i] = (__u64 *)(page + 16 * i + ((i + 5) << 56));
		__asm__ volatile(".arch armv8.5-a+memtag; stg %0, [%0]"
				 :
				 : "r"(contexts[i])
				 : "memory");
		contexts[i][0] = i ? (__u64)contexts[i - 1] : 0;
		contexts[i][1] = resume;
	}
	add_rule(resume + 1, RC_RULE_RESUMES);
	CHECK(count_awaits((__u64)contexts[2]) == 4, "tagged contexts are not followed");
	count_awaits((__u64)contexts[2] ^ 1ULL << 57);
	count_awaits(RC_ADDRESS_OF((__u64)contexts[2]));
	CHECK(set_tag_checks(0) == 0, "the checks stay off");
}

int main(void)
{
	const size_t guard = 65536;
	char *pages = mmap(NULL, guard + 2 * STACK_BYTES, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	mprotect(pages, guard, PROT_NONE);
	other_stack = (char *)&common;
	common = calloc(1, sizeof(*common));
	CHECK(thread_id(&common->descriptor_layout) == (__u32)getpid(), "the main thread's id");
	in_thread(look_at_thread, "a usual thread", NULL, 0);
	in_thread(look_at_thread, "an odd size", NULL, STACK_BYTES + 1000);
	in_thread(look_at_thread, "its own stack", pages + guard + STACK_BYTES, STACK_BYTES);
	in_thread(hold_robust_mutex, "a robust mutex", NULL, 0);
	test_other_libraries(pages + guard);
	test_signatures();
	test_tagged_contexts();
	puts("walk: threads of glibc and musl, signed addresses and tags");
	return check_status();
}
