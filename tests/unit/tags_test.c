#include <criterion/criterion.h>

#include "base/alloc.h"
#include "heap/tags.h"

#define HEAP 0xffff80000000ULL
#define LOW_HEAP 0x400000ULL
#define TAG_BITS (0xfULL << 56)
#define TAG (5ULL << 56)
#define SWIFT_TAG (6ULL << 60)
#define WORDS (RC_MIN_PAGE / 8)

/* The copy is one page of a module's variables. */
static void remove_tags(uint64_t words[WORDS], struct rc_thread_state *thread, uint64_t tag_bits)
{
	GElf_Phdr data = { PT_LOAD, PF_W, .p_vaddr = RC_MIN_PAGE, .p_memsz = 8 };
	struct rc_module *module = &(struct rc_module){ .segments = &data, .segment_count = 1 };
	struct rc_space space = {
		.buffer = (uint8_t *)words,
		.length = RC_MIN_PAGE,
		.runs = &(struct rc_run){ RC_MIN_PAGE, 2ULL * RC_MIN_PAGE, 0 },
		.run_count = 1,
		.anonymous =
			(struct rc_span[]){ { LOW_HEAP, 2 * LOW_HEAP }, { HEAP, HEAP + 4096 } },
		.anonymous_count = 2,
		.modules = &module,
		.module_count = 1,
		.threads = thread,
		.thread_count = 1,
	};

	rc_remove_tags(&space, tag_bits);
}

Test(tags, are_removed_from_pointers_and_from_nothing_else)
{
	const uint64_t cases[][2] = {
		{ TAG | HEAP, HEAP },
		{ TAG | (HEAP + 4096), HEAP + 4096 },
		{ SWIFT_TAG | TAG | HEAP | 1, SWIFT_TAG | HEAP | 1 },
		{ RC_SHIFTED_BITS | (TAG | HEAP) >> RC_SHIFT, RC_SHIFTED_BITS | HEAP >> RC_SHIFT },
		{ TAG | (HEAP + 8192), TAG | (HEAP + 8192) },
		{ 0xffffULL << 48 | HEAP, 0xffffULL << 48 | HEAP },
		/* The end of a string of 11 letters. */
		{ 0xebULL << 56 | 0x636261, 0xebULL << 56 | 0x636261 },
	};
	uint64_t words[WORDS] = { 0 };
	struct rc_thread_state thread = { .stack_pointer = TAG | HEAP,
					  .registers[19] = TAG | HEAP };

	for (size_t i = 0; i < RC_LENGTH(cases); i++)
		words[i] = cases[i][0];
	remove_tags(words, &thread, 0);
	cr_assert_eq(words[0], TAG | HEAP);
	remove_tags(words, &thread, TAG_BITS);
	for (size_t i = 0; i < RC_LENGTH(cases); i++)
		cr_assert_eq(words[i], cases[i][1], "case %zu", i);
	cr_assert_eq(thread.stack_pointer, HEAP);
	cr_assert_eq(thread.registers[19], HEAP);
}
