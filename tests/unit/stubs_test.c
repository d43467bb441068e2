/* Stubs are tested by running them, here, on made-up functions. */
#include <criterion/criterion.h>
#include <string.h>
#include <sys/mman.h>

#include "code.h"
#include "engine/inline/stubs.h"
#include "target/flow.h"

#define FUNCTION (CODE_BYTES - 128)

static struct stubs stubs;
static uint8_t *region;
static struct rc_inline_table *table;

static void set_up(void)
{
	region = mmap(NULL, REGION_BYTES + sizeof(*table), PROT_READ | PROT_WRITE | PROT_EXEC,
		      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	table = (struct rc_inline_table *)(region + REGION_BYTES);
	table->shared_limit = 100;
	memcpy(region + CODE_BYTES, &(struct rc_inline_control){ table, 1, 0 },
	       sizeof(struct rc_inline_control));
	stubs_begin(&stubs, (uintptr_t)region);
}

TestSuite(stubs, .init = set_up);

static const char *patch(const uint8_t *code, size_t size)
{
	struct rc_inline_probe probe = { .layout = rc_runtimes[0]->layout };
	const char *problem = stubs_add(&stubs, probe, 0, code, size, stubs.region + FUNCTION);

	memcpy(region, stubs.code, CODE_BYTES);
	memcpy(region + FUNCTION, code, size);
	if (!problem)
		memcpy((void *)stubs.jumps[0].address, stubs.jumps[0].bytes, JUMP_BYTES);
	return problem;
}

static long call(const void *object)
{
	return ((long (*)(const void *))(region + FUNCTION))(object);
}

Test(stubs, a_displaced_load_still_finds_its_data_and_every_call_counts)
{
	const uint64_t object[2] = { 0x1230, 3 };

	/* mov 58(%rip),%rax, which is 66 bytes into the function */
	cr_assert_null(patch(CODE(PUSH_RBP, 0x48, 0x8b, 0x05, 58, 0, 0, 0, POP_RBP, RET)));
	cr_assert_eq(stubs.move_count, 0);
	memcpy(region + FUNCTION + 66, &(long){ 42 }, sizeof(long));
	for (int i = 0; i < 100; i++)
		cr_assert_eq(call(object), 42);

	const struct rc_inline_entry *own = &table->private_entries[table->taken[0] - 1];

	cr_assert(table->shared_count == 1 && table->taken_count == 1 && own->type == object[0]);
	cr_assert_eq(table->shared_entries[0].calls + own->calls, 100);
}

Test(stubs, a_displaced_branch_goes_both_ways)
{
	const uint64_t object[2] = { 0x1230, 3 };

	/* mov %rdi,%rax; test %rdi,%rdi; jle to the ret; inc %rax */
	cr_assert_null(patch(CODE(0x48, 0x89, 0xf8, TEST_RDI, 0x7e, 3, 0x48, 0xff, 0xc0, RET)));
	cr_assert_eq(stubs.jumps[0].address, stubs.region + FUNCTION + 3);
	cr_assert(stubs.move_count == 1 && stubs.moves[0].from == stubs.region + FUNCTION + 6);
	cr_assert_eq(call(NULL), 0);
	cr_assert_eq(call(object), (long)object + 1);
}

Test(stubs, a_test_that_comes_first_still_decides_its_branch)
{
	const uint64_t object[2] = { 0x1230, 3 };

	/* je over the next two; mov $1,%eax; ret; xor %eax,%eax */
	cr_assert_null(patch(CODE(TEST_RDI, 0x74, 6, 0xb8, 1, 0, 0, 0, RET, 0x31, 0xc0, RET)));
	for (int i = 0; i < 100; i++)
		cr_assert(call(NULL) == 0 && call(object) == 1);
}

Test(stubs, what_is_unsafe_is_refused)
{
	cr_assert(strstr(patch(CODE(PUSH_RBP, POP_RBP, RET)), "too short"));
	cr_assert(strstr(patch(CODE(TEST_RDI, MOV_RSP_RBP, MOV_RSP_RBP, RET)), "does not start"));
	cr_assert(strstr(patch(CODE(PUSH_RBP, 0xe8, 0, 1, 0, 0, POP_RBP, RET)), "calls or jumps"));
	/* jne to the second instruction that the jump would cover */
	cr_assert(strstr(patch(CODE(PUSH_RBP, MOV_RSP_RBP, TEST_RDI, 0x75, 0xfb, RET)),
			 "branches back"));
	cr_assert(strstr(patch(CODE(PUSH_RBP, MOV_RSP_RBP, TEST_RDI, RET, 0x06)), "decoded"));
	cr_assert_eq(stubs.jump_count, 0);
}

#define RAX (1U << 0)
#define RBX (1U << 3)
#define RDI (1U << 7)

Test(flow, follows_copies_through_branches_and_calls)
{
	struct rc_flow_step *steps;
	size_t count = rc_follow_argument(CODE(0x48, 0x89, 0xfb,       /* mov %rdi,%rbx */
					       0x48, 0x8d, 0x47, 0x08, /* lea 8(%rdi),%rax */
					       0x74, 0x02,	       /* je over the next */
					       0x31, 0xc0,	       /* xor %eax,%eax */
					       0xe8, 0, 1, 0, 0,       /* call */
					       RET),
					  0, rc_first_argument, &steps);
	const rc_registers expected[] = { RDI,	     RDI | RBX, RDI | RBX | RAX, RDI | RBX | RAX,
					  RDI | RBX, RBX };

	cr_assert_eq(count, 6);
	for (size_t i = 0; i < count; i++)
		cr_assert_eq(steps[i].holders, expected[i], "step %zu", i);
	cr_assert(steps[4].is_call && steps[4].callee == 0x110 && !steps[2].callee);
	free(steps);
}
