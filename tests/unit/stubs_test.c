/* Stubs are tested by running them, here, on made-up functions. */
#include <criterion/criterion.h>
#include <string.h>
#include <sys/mman.h>

#include "code.h"
#include "engine/inline/counting.h"
#include "engine/inline/hook_templates.h"
#include "engine/inline/stub_offsets.h"
#include "target/flow.h"
#include "target/swaps.h"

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
	memcpy(region + CODE_BYTES, &(struct rc_inline_control){ .table = table, .open = 1 },
	       sizeof(struct rc_inline_control));
	stubs_begin(&stubs, (uintptr_t)region);
}

TestSuite(stubs, .init = set_up);

static const char *install(const char *problem, const uint8_t *code, size_t size)
{
	memcpy(region, stubs.code, CODE_BYTES);
	memcpy(region + FUNCTION, code, size);
	if (!problem)
		memcpy((void *)stubs.jumps[0].address, stubs.jumps[0].bytes, JUMP_BYTES);
	return problem;
}

static const char *patch_as(struct rc_inline_probe probe, const uint8_t *code, size_t size)
{
	probe.layout = rc_runtimes[0]->layout;
	return install(stubs_add(&stubs, probe, 0, code, size, stubs.region + FUNCTION), code,
		       size);
}

static const char *patch(const uint8_t *code, size_t size)
{
	return patch_as((struct rc_inline_probe){ 0 }, code, size);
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

#define SUB_RSP(bytes) 0x48, 0x83, 0xec, bytes
#define ADD_RSP(bytes) 0x48, 0x83, 0xc4, bytes
#define MOV_RDI_RAX 0x48, 0x89, 0xf8
#define ZERO_ECX 0xb9, 0, 0, 0, 0
#define CALLER_OFFSET 64

struct shape {
	const uint8_t *code;
	size_t size;
};

/* Each function returns its argument. Its caller is at a known address, so that has the site. */
static void check_prologues(enum rc_subject subject)
{
	const struct shape shapes[] = {
		{ CODE(ENDBR64, SUB_RSP(0x48), 0x48, 0x89, 0x5c, 0x24, 0x20, MOV_RDI_RAX,
		       ADD_RSP(0x48), RET) },
		{ CODE(SUB_RSP(0x18), MOV_RDI_RAX, ADD_RSP(0x18), RET) },
		{ CODE(ADD_RSP(0x80), MOV_RDI_RAX, SUB_RSP(0x80), RET) },
		{ CODE(ENDBR64, PUSH_RBP, SUB_RSP(16), ZERO_ECX, MOV_RDI_RAX, ADD_RSP(16), POP_RBP,
		       RET) },
		{ CODE(PUSH_RBP, MOV_RSP_RBP, 0x53, ZERO_ECX, MOV_RDI_RAX, 0x5b, POP_RBP, RET) },
		/* xor %eax,%eax; add %rdi,%rax */
		{ CODE(0x31, 0xc0, 0x48, 0x01, 0xf8, TEST_RDI, RET) },
		/* cmp $1,%rdi; mov; jbe to a trap */
		{ CODE(0x48, 0x83, 0xff, 1, MOV_RDI_RAX, 0x76, 1, RET, 0x0f, 0x0b) },
		/* a jump over a trap */
		{ CODE(MOV_RDI_RAX, 0xe9, 2, 0, 0, 0, 0x0f, 0x0b, RET) },
		/* a call, of what follows the return */
		{ CODE(PUSH_RBP, MOV_RSP_RBP, 0xe8, 2, 0, 0, 0, POP_RBP, RET, MOV_RDI_RAX, RET) },
	};
	const uint64_t object[2] = { 0x1230, 3 };
	/* push %rbp; call the function; pop %rbp; ret */
	const uint8_t caller[] = { PUSH_RBP, 0xe8, -(CALLER_OFFSET + 6), 0xff, 0xff, 0xff,
				   POP_RBP,  RET };
	uint8_t *start = region + FUNCTION + CALLER_OFFSET;
	size_t count = sizeof(shapes) / sizeof(*shapes) - (subject == RC_SUBJECT_WEAK_SLOT);

	for (size_t i = 0; i < count; i++) {
		stubs_begin(&stubs, (uintptr_t)region);

		const char *problem = patch_as(
			(struct rc_inline_probe){ .point.subject = subject, .sites = true },
			shapes[i].code, shapes[i].size);

		cr_assert_null(problem, "shape %zu: %s", i, problem);
		memcpy(start, caller, sizeof(caller));
		cr_assert_eq(((const void *(*)(const void *))start)(object), object, "shape %zu",
			     i);
		cr_assert(table->shared_count == 1 && table->shared_entries[0].calls == i + 1,
			  "shape %zu", i);
	}
	cr_assert_eq(table->shared_entries[0].type, object[0]);
	cr_assert_eq(table->shared_entries[0].site[1], (uintptr_t)start + 6);
}

Test(stubs, the_usual_prologues_count_once_at_their_caller)
{
	check_prologues(RC_SUBJECT_OBJECT);
}

Test(stubs, and_so_they_do_where_the_result_is_counted)
{
	check_prologues(RC_SUBJECT_WEAK_SLOT);
}

static struct rc_inline_common *share_area(void)
{
	const size_t words = 4096;
	struct rc_inline_common *common =
		mmap(NULL, sizeof(*common) + 8 * words, PROT_READ | PROT_WRITE,
		     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	common->ring_mask = words - 1;
	((struct rc_inline_control *)(region + CODE_BYTES))->common = common;
	return common;
}

Test(stubs, a_wrapped_function_keeps_its_frame_and_its_result_is_sent)
{
	/* Each returns its second argument, and the later ones by way of their frame. */
	const struct shape shapes[] = {
		{ CODE(0x31, 0xc0, 0x48, 0x01, 0xf0, TEST_RDI, RET) },
		/* mov %rsi,8(%rsp); mov 8(%rsp),%rax */
		{ CODE(SUB_RSP(0x18), 0x48, 0x89, 0x74, 0x24, 8, 0x48, 0x8b, 0x44, 0x24, 8,
		       ADD_RSP(0x18), RET) },
		/* push %rsi; mov -8(%rbp),%rax; leave */
		{ CODE(PUSH_RBP, MOV_RSP_RBP, 0x56, ZERO_ECX, 0x48, 0x8b, 0x45, 0xf8, 0xc9, RET) },
		/* It adds rsp modulo 16, which is 0 after one push: mov %esp,%eax; and $15,%eax */
		{ CODE(0x53, ZERO_ECX, 0x89, 0xe0, 0x83, 0xe0, 15, 0x48, 0x01, 0xf0, 0x5b, RET) },
	};
	struct rc_inline_common *common = share_area();
	struct rc_inline_probe probe = { .stacks = true,
					 .sends = true,
					 .wraps = true,
					 .point = { .events = RC_ALLOCS,
						    .subject = RC_SUBJECT_TYPE } };
	struct rc_inline_event event;
	/* None, and a `ret` in each kind of frame. */
	const uint64_t ret = (uintptr_t)region + REGION_BYTES - 1;
	const struct detour detours[] = { { 0 }, { ret, .bytes = 216 }, { .address = ret } };

	*(uint8_t *)ret = RET;
	for (size_t turn = 0; turn < 3 * sizeof(shapes) / sizeof(*shapes); turn++) {
		size_t i = turn / 3;
		uint64_t position = common->head;

		stubs_begin(&stubs, (uintptr_t)region);
		stubs.detour = detours[turn % 3];
		cr_assert_null(patch_as(probe, shapes[i].code, shapes[i].size), "shape %zu", i);
		cr_assert_eq(((long (*)(long, long))(region + FUNCTION))(0x1230, 0x4560 + i),
			     0x4560 + i);
		cr_assert(RC_RECORD_IS_AT(common->ring[position], position), "shape %zu", i);
		memcpy(&event, &common->ring[position + 1], sizeof(event));
		cr_assert(event.key.type == 0x1230 && event.call.address == 0x4560 + i, "shape %zu",
			  i);
	}
	/* lea 8(%rsp),%rbx, which would point into the old frame */
	cr_assert(
		strstr(patch_as(probe, CODE(0x48, 0x8d, 0x5c, 0x24, 8, ZERO_ECX, RET)), "result"));
}

/* A fast path takes no branch. With it go the jump to the stub and the jump back. */
Test(stubs, a_retain_gains_as_many_instructions_as_the_manual_says)
{
	const size_t expected[] = {
		[RC_STUB_BY_TYPE] = 25, [RC_STUB_BY_SITE] = 39, [RC_STUB_BY_STACK] = 28
	};

	for (size_t by = 0; by < sizeof(expected) / sizeof(*expected); by++) {
		const struct stub_template *stub =
			rc_stub_templates[RC_STUB_TYPE_AND_COUNT][by][RC_STUB_PLAIN];
		RC_AUTO_DISASSEMBLY struct rc_disassembly listing =
			rc_disassemble(stub->code + stub->fast, stub->size - stub->fast, 0);

		cr_expect_eq(listing.count + 2, expected[by], "%zu: %zu", by, listing.count + 2);
	}
}

static size_t added_by(const struct hook_template *hook)
{
	RC_AUTO_DISASSEMBLY struct rc_disassembly listing =
		rc_disassemble(hook->code + hook->fast, hook->size - hook->fast, 0);

	return listing.count + 2;
}

Test(stubs, and_so_does_a_hooked_call)
{
	cr_expect_eq(added_by(&rc_hook_malloc), 19);
	cr_expect_eq(added_by(&rc_hook_free), 11);
	cr_expect_eq(added_by(&rc_hook_object), 15);
	cr_expect_eq(added_by(&rc_hook_after_check), 15);
	cr_expect_eq(added_by(&rc_hook_check), 12);
}

Test(stubs, what_is_unsafe_is_refused)
{
	cr_assert(strstr(patch(CODE(PUSH_RBP, POP_RBP, RET)), "too short"));
	/* mov (%rdi),%rdi */
	cr_assert(strstr(patch(CODE(0x48, 0x8b, 0x3f, TEST_RDI, TEST_RDI, RET)), "does not start"));
	/* call *%rsi */
	cr_assert(strstr(patch(CODE(PUSH_RBP, 0xff, 0xd6, TEST_RDI, POP_RBP, RET)),
			 "calls or jumps"));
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

#define LOAD_COUNT 0x48, 0x8b, 0x47, 0xf8
#define SWAP_RSI 0xf0, 0x48, 0x0f, 0xb1, 0x77, 0xf8
#define LEA_RAX_RSI(bytes) 0x48, 0x8d, 0x70, bytes
#define JNE_BACK(bytes) 0x75, 0x100 - (bytes)

static void check_swaps(const uint8_t *code, size_t size, size_t count, bool incomplete)
{
	struct rc_swaps swaps = rc_find_swaps(NULL, code, size, 0);

	cr_assert(swaps.count == count && swaps.incomplete == incomplete);
	free(swaps.items);
}

Test(swaps, a_flag_that_is_set_by_adding_is_no_increment)
{
	/* movabs $INT64_MAX,%rcx; ... lea (%rcx,%rax),%rsi; inc %rsi */
	check_swaps(CODE(0x48, 0xb9, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x7f, LOAD_COUNT,
			 0x48, 0x8d, 0x34, 0x01, 0x48, 0xff, 0xc6, SWAP_RSI, JNE_BACK(15), RET),
		    0, false);
	check_swaps(CODE(LOAD_COUNT, LEA_RAX_RSI(1), SWAP_RSI, JNE_BACK(12), RET), 1, false);
}

Test(swaps, what_cannot_be_counted_exactly_is_reported)
{
	/* It adds an unknown amount. */
	check_swaps(CODE(LOAD_COUNT, 0x48, 0x8d, 0x34, 0x01, SWAP_RSI, JNE_BACK(12), RET), 0, true);
	/* It goes up or down. */
	check_swaps(CODE(LOAD_COUNT, LEA_RAX_RSI(1), 0x74, 4, LEA_RAX_RSI(0xff), SWAP_RSI, RET), 0,
		    true);
	/* It comes after a byte that is no instruction. */
	check_swaps(CODE(0x06, LOAD_COUNT, LEA_RAX_RSI(1), SWAP_RSI, RET), 0, true);
	/* It reads again for each try. */
	check_swaps(CODE(LOAD_COUNT, LEA_RAX_RSI(0xff), SWAP_RSI, JNE_BACK(16), RET), 0, true);
	check_swaps(CODE(LOAD_COUNT, LEA_RAX_RSI(0xff), SWAP_RSI, JNE_BACK(12), RET), 1, false);
}
