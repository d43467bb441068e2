/* Runs the hooks' stubs on made-up functions, and has Capstone read those of the real ones. */
#include <capstone/capstone.h>
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "base/alloc.h"
#include "engine/inline/hook_templates.h"
#include "hooks.h"
#include "runtime/malloc/malloc.h"
#include "runtime/swift/hooks.h"
#include "support/check.h"
#include "support/functions.h"

#define FUNCTION (CODE_BYTES - CODE_BYTES % 1024 - 1024)
#define RING_WORDS 4096
#define BLOCK 0x12340
#define SIZE 100

/* What a function finds in its registers, and then its caller. */
struct state {
	uint64_t arguments[6];
	uint64_t evidence; /* x7: what its first instructions made */
	uint64_t x8;
	uint64_t kept[12]; /* x18 to x27 */
	uint64_t vectors[64];
	uint64_t result;
	uint64_t kept_after[10]; /* x18 to x27 */
	uint64_t stack_pointer;
};

/* Sets every other register too. The function is given `state` in x28, and returns x27. */
void call_function(uint64_t first, uint64_t second, const void *function, struct state *state,
		   uint64_t result);
extern const char after_call[] __attribute__((visibility("hidden")));

struct made_up {
	const char *name;
	const uint8_t *start, *end;
};

extern const struct made_up made_up[] __attribute__((visibility("hidden")));

__asm__(".pushsection .text\n"
	".balign 4\n"
	"call_function:\n"
	"	stp x29, x30, [sp, -160]!\n"
	"	mov x29, sp\n"
	"	.irp n, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28\n"
	"	str x\\n, [sp, 8 * (\\n - 17)]\n"
	"	.endr\n"
	"	.irp n, 8, 9, 10, 11, 12, 13, 14, 15\n"
	"	str d\\n, [sp, 8 * (\\n + 4)]\n"
	"	.endr\n"
	"	mov x16, x2\n"
	"	mov x28, x3\n"
	"	mov x27, x4\n"
	"	.irp n, 2, 3, 4, 5, 8, 18, 19, 20, 21, 22, 23, 24, 25, 26\n"
	"	mov x\\n, 0x1000 + \\n\n"
	"	.endr\n"
	"	.irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,"
	"	     22, 23, 24, 25, 26, 27, 28, 29, 30, 31\n"
	"	movi v\\n\\().16b, \\n + 1\n"
	"	.endr\n"
	"	blr x16\n"
	"after_call:\n"
	"	str x0, [x28, 672]\n"
	"	.irp n, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27\n"
	"	str x\\n, [x28, 680 + 8 * (\\n - 18)]\n"
	"	.endr\n"
	"	sub x0, sp, x29\n"
	"	str x0, [x28, 760]\n"
	"	.irp n, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28\n"
	"	ldr x\\n, [sp, 8 * (\\n - 17)]\n"
	"	.endr\n"
	"	.irp n, 8, 9, 10, 11, 12, 13, 14, 15\n"
	"	ldr d\\n, [sp, 8 * (\\n + 4)]\n"
	"	.endr\n"
	"	ldp x29, x30, [sp], 160\n"
	"	ret\n"
	".popsection\n"

	".macro function first, second, third, last=nop\n"
	".pushsection .rodata\n"
	"3:	.asciz \"\\first\"\n"
	".balign 4\n"
	"1:	\\first\n"
	"	\\second\n"
	"	\\third\n"
	"	.irp n, 0, 1, 2, 3, 4, 5\n"
	"	str x\\n, [x28, 8 * \\n]\n"
	"	.endr\n"
	"	stp x7, x8, [x28, 48]\n"
	"	.irp n, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27\n"
	"	str x\\n, [x28, 64 + 8 * (\\n - 18)]\n"
	"	.endr\n"
	"	.irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,"
	"	     22, 23, 24, 25, 26, 27, 28, 29, 30, 31\n"
	"	str q\\n, [x28, 160 + 16 * \\n]\n"
	"	.endr\n"
	"4:	mov x0, x27\n"
	"	\\last\n"
	"	ret\n"
	"2:\n"
	".popsection\n"
	"	.quad 3b, 1b, 2b\n"
	".endm\n"

	".pushsection .data.rel.ro, \"aw\"\n"
	".balign 8\n"
	"made_up:\n"
	"function \"bti c\", \"add x7, x0, 1\", nop\n"
	"function paciasp, \"mov x7, x1\", nop, autiasp\n"
	"function pacibsp, \"mov x7, x1\", nop, autibsp\n"
	"function \"stp x19, x30, [sp, -32]!\", \"ldr x7, [sp]\", nop, \"ldp x19, x30, [sp], 32\"\n"
	"function \"str x20, [sp, -16]!\", \"ldr x7, [sp]\", nop, \"ldr x20, [sp], 16\"\n"
	"function \"sub sp, sp, 208\", \"str x1, [sp, 200]\", \"ldr x7, [sp, 200]\","
	"	\"add sp, sp, 208\"\n"
	"function \"cmp x1, 7\", \"cset x7, eq\", nop\n"
	"function \"cmp x1, 8\", \"b.eq 4f\", \"cset x7, lo\"\n"
	"function \"mov x3, x0\", \"mov x7, x3\", nop\n"
	"function \"mov x15, x1\", \"mov x7, x15\", nop\n"
	"function \"adrp x14, 1b\", \"adr x7, 1b\", \"sub x7, x7, x14\"\n"
	".quad 0\n"
	".popsection\n");

_Static_assert(offsetof(struct state, result) == 672 && sizeof(struct state) == 768, "as above");

static struct stubs stubs;
static uint8_t *region;
static struct rc_inline_control *control;
static struct rc_hook_table *table;
static const char *current;

static void *zeros(size_t size, int protection)
{
	return mmap(NULL, size, PROT_READ | PROT_WRITE | protection,
		    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

static void empty_table(uint64_t every)
{
	size_t size = sizeof(*table) + RC_LEVEL_START(1) * sizeof(struct rc_live_bucket);
	size_t common_size = sizeof(*control->common) + 8 * RING_WORDS;

	if (table) {
		munmap(table, size);
		munmap(control->common, common_size);
	}
	table = zeros(size, 0);
	table->every = every;
	table->levels = 1;
	table->record_limit = 100;
	table->layout = rc_runtimes[0]->layout;
	*control = (struct rc_inline_control){ table, zeros(common_size, 0), .open = 1 };
	control->common->ring_mask = RING_WORDS - 1;
	control->common->stack_limit = 100;
}

static const char *install(const struct made_up *function, enum rc_hooked_call hook, void *malloc)
{
	size_t size = function->end - function->start;
	const char *problem = NULL;

	hook_stubs_begin(&stubs, (uintptr_t)region);
	if (hook)
		problem = hook_stubs_add(&stubs, (struct rc_point){ .hook = hook, .arguments = 2 },
					 (uintptr_t)malloc, function->start, size,
					 stubs.region + FUNCTION);
	memcpy(region, stubs.code, stubs.size);
	memcpy(region + FUNCTION, function->start, size);
	if (hook && !problem)
		memcpy((void *)stubs.jumps[0].address, stubs.jumps[0].bytes, JUMP_BYTES);
	__builtin___clear_cache((char *)region, (char *)region + CODE_BYTES);
	return problem;
}

static struct state call(uint64_t first)
{
	struct state state = { 0 };

	call_function(first, 7, region + FUNCTION, &state, BLOCK);
	return state;
}

/* Returns what the function saw without the hook. */
static struct state hook(const struct made_up *function, enum rc_hooked_call kind, uint64_t first)
{
	install(function, RC_HOOKED_NONE, NULL);

	struct state plain = call(first);
	const char *problem = install(function, kind, NULL);

	current = function->name;
	CHECK(!problem, "%s: %s", current, problem);
	return plain;
}

static void call_unchanged(const struct state *plain, const char *path)
{
	struct state hooked = call(plain->arguments[0]);

	for (size_t i = 0; i < sizeof(hooked) / 8; i++)
		CHECK(((uint64_t *)&hooked)[i] == ((const uint64_t *)plain)[i],
		      "%s, %s: word %zu of the state differs", current, path, i);
}

static struct rc_hook_thread *own_thread(void)
{
	uint64_t owner = (uintptr_t)__builtin_thread_pointer();

	return &table->threads[(owner * RC_HOOK_THREAD_HASH >> RC_HOOK_THREAD_FOLD >>
				RC_HOOK_THREAD_SHIFT) %
			       RC_HOOK_THREADS];
}

/* The slow path would crash without the pointer that this takes from the stub's constants. */
static void call_fast(const struct state *plain, const char *path)
{
	uint64_t entry = stubs_jump_target(stubs.jumps[0].bytes, stubs.jumps[0].address);
	struct rc_hook_probe *probe = (void *)((entry - RC_HOOK_PROBE_BYTES) & -64ULL);

	CHECK(probe->control == control, "%s: these are not its constants", current);
	probe->control = NULL;
	call_unchanged(plain, path);
	probe->control = control;
}

static uint64_t total(int sum)
{
	uint64_t all = 0;

	for (uint64_t i = 0; i <= table->last_record; i++)
		all += table->records[i].sums[sum];
	return all;
}

static void test_allocation(const struct made_up *function)
{
	struct state plain = hook(function, RC_HOOKED_MALLOC, SIZE);

	empty_table(1);
	control->open = 0;
	call_fast(&plain, "closed");
	*control = (struct rc_inline_control){ NULL, control->common, .open = 1 };
	call_fast(&plain, "no table");
	control->extra = table;
	call_unchanged(&plain, "sampled");
	CHECK(total(RC_SUM_MADE_BYTES) == SIZE, "%s: no sample", current);
	CHECK(RC_ADDRESS_OF(control->common->ring[2]) == (uintptr_t)after_call,
	      "%s: its stack starts at %llx", current, control->common->ring[2]);
	own_thread()->countdown = SIZE + 1;
	own_thread()->type = 1;
	call_fast(&plain, "not sampled");
	CHECK(!own_thread()->countdown && !own_thread()->type, "%s: no countdown", current);
	own_thread()->countdown = SIZE;
	call_unchanged(&plain, "at the countdown's end");
	CHECK(total(RC_SUM_MADE_BYTES) == 2 * SIZE, "%s: the last byte is not sampled", current);

	plain = hook(function, RC_HOOKED_FREE, BLOCK + 16);
	call_fast(&plain, "another block");
	plain = hook(function, RC_HOOKED_FREE, BLOCK);
	call_unchanged(&plain, "a sampled block");
	CHECK(total(RC_SUM_FREED_BYTES) == 2 * SIZE, "%s: it is not freed", current);
	call_fast(&plain, "a forgotten block");

	plain = hook(function, RC_HOOKED_OBJECT, 0x5550);
	call_fast(&plain, "a type");
	CHECK(own_thread()->type == 0x5550 && own_thread()->size == 7, "%s: no type", current);
	plain = hook(function, RC_HOOKED_ALLOCATE_ARRAY, 30);
	call_unchanged(&plain, "an array");
	CHECK(total(RC_SUM_MADE_BYTES) == 2 * SIZE + 30 * 7, "%s: no array", current);
}

static void test_copy(const struct made_up *function)
{
	static const uint64_t class[4] = { 0, 0, 0, 16 };
	static uint64_t object[2] = { (uintptr_t) class };
	const uint64_t unique = 2, shared = 1ULL << 33 | 2, immortal = 0x80000004ffffffff;
	struct state plain = hook(function, RC_HOOKED_CHECK, 0);

	empty_table(0);
	call_fast(&plain, "no object");
	plain = hook(function, RC_HOOKED_CHECK, (uintptr_t)object);
	object[1] = unique;
	call_fast(&plain, "unique");
	object[1] = immortal;
	call_fast(&plain, "immortal");
	object[1] = shared;
	call_unchanged(&plain, "shared");
	CHECK(own_thread()->checked->return_address == (uintptr_t)after_call, "%s: no check",
	      current);
	plain = hook(function, RC_HOOKED_COPY_OBJECT, (uintptr_t) class);
	call_unchanged(&plain, "a copy");
	call_unchanged(&plain, "the next object");
	call_fast(&plain, "a later object");
	CHECK(total(RC_SUM_COPIES) == 1, "%s: not one copy", current);
}

static void *small_malloc(size_t size)
{
	return size <= SIZE ? (void *)(2 * BLOCK) : NULL;
}

/* No exception could pass the stub's frame, so an operator runs only after that is gone. */
static void test_operator_new(const struct made_up *function)
{
	struct state plain = hook(function, RC_HOOKED_NEW, SIZE + 1);

	install(function, RC_HOOKED_NEW, small_malloc);
	empty_table(1);
	CHECK(call(SIZE).result == 2 * BLOCK, "%s: malloc's block is not returned", current);

	struct state failed = call(SIZE + 1);

	CHECK(failed.result == BLOCK && failed.arguments[0] == SIZE + 1 &&
		      failed.evidence == plain.evidence,
	      "%s: the operator did not run", current);
}

/* realloc(NULL, size) allocates, and would not reach a jump after such a test. */
static void test_a_first_branch_may_only_pass_over_nothing(void)
{
	static const uint32_t code[] = { 0xb4000040, 0xd503201f,
					 0xd65f03c0 }; /* cbz x0; nop; ret */
	const struct made_up function = { "cbz", (const void *)code, (const void *)(code + 3) };

	CHECK(!install(&function, RC_HOOKED_FREE, NULL), "free(NULL) does nothing");
	CHECK(install(&function, RC_HOOKED_REALLOCATE, NULL), "a call can miss the hook");
	CHECK(install(&function, RC_HOOKED_MALLOC, NULL), "a call can miss the hook");
}

/* The manual gives these. With a fast path go the jump to the stub and the jump back. */
static void test_added_instructions(void)
{
	const struct hook_template *hooks[] = { &rc_hook_malloc, &rc_hook_free, &rc_hook_object,
						&rc_hook_after_check, &rc_hook_check };
	const size_t expected[] = { 18, 10, 15, 15, 11 };

	for (size_t i = 0; i < RC_LENGTH(hooks); i++)
		CHECK((hooks[i]->size - hooks[i]->fast) / 4 + 2 == expected[i],
		      "hook %zu does not add %zu instructions", i, expected[i]);
}

struct library {
	const struct rc_runtime_ops *ops;
	size_t hooked;
};

/* From the slow path's entry to the end: all decodes, and leaves only as it should. */
static void read_stub(const struct function *function, uint64_t start)
{
	cs_insn *instructions;
	csh capstone;
	size_t size = stubs.region + stubs.size - start;
	bool resumes = false;

	cs_open(CS_ARCH_ARM64, CS_MODE_ARM, &capstone);
	cs_option(capstone, CS_OPT_DETAIL, CS_OPT_ON);

	size_t count = cs_disasm(capstone, stubs.code + (start - stubs.region), size, start, 0,
				 &instructions);

	CHECK(4 * count == size, "%s: Capstone reads %zu of %zu bytes", function->name, 4 * count,
	      size);
	for (size_t i = 0; i < count; i++) {
		const cs_arm64 *detail = &instructions[i].detail->arm64;

		if (!cs_insn_group(capstone, &instructions[i], CS_GRP_BRANCH_RELATIVE))
			continue;

		uint64_t target = detail->operands[detail->op_count - 1].imm;

		resumes |= target == stubs.jumps[0].end;
		CHECK(target - stubs.region < stubs.size || target < stubs.region, "%s: %s %s",
		      function->name, instructions[i].mnemonic, instructions[i].op_str);
	}
	CHECK(resumes, "%s: its stub never goes back", function->name);
	cs_free(instructions, count);
	cs_close(&capstone);
}

static void hook_real_function(const struct function *function, void *context)
{
	struct library *library = context;
	const char *name = function->name + (strncmp(function->name, "__libc_", 7) ? 0 : 7);

	for (size_t i = 0; i < library->ops->entry_count; i++) {
		const struct rc_entry *entry = &library->ops->entries[i];

		if (strcmp(entry->symbol, name) != 0)
			continue;
		hook_stubs_begin(&stubs, 64 << 20);

		const char *problem = hook_stubs_add(&stubs, entry->point, 0, function->code,
						     function->size, function->address);

		if (CHECK(!problem, "%s: %s", function->name, problem))
			read_stub(function,
				  stubs_jump_target(stubs.jumps[0].bytes, stubs.jumps[0].address));
		library->hooked++;
	}
}

static size_t hook_library(const char *path, const struct rc_runtime_ops *ops, size_t least)
{
	struct library library = { ops, 0 };

	for_each_function(path, hook_real_function, &library);
	CHECK(library.hooked >= least, "only %zu functions of %s", library.hooked, path);
	return library.hooked;
}

int main(int argc RC_UNUSED, char **argv)
{
	size_t count = 0;
	Dl_info libc;

	region = zeros(REGION_BYTES, PROT_EXEC);
	control = (void *)(region + CODE_BYTES);
	for (; made_up[count].name; count++) {
		test_allocation(&made_up[count]);
		test_copy(&made_up[count]);
		test_operator_new(&made_up[count]);
	}
	test_a_first_branch_may_only_pass_over_nothing();
	test_added_instructions();
	dladdr(stdout, &libc);

	size_t real = hook_library(argv[1], &rc_swift_alloc_hooks, 4) +
		      hook_library(argv[1], &rc_swift_copy_hooks, 7) +
		      hook_library(libc.dli_fname, &rc_malloc_hooks, 8);

	printf("hooks: ran on %zu prologues, and read on %zu real functions\n", count, real);
	return check_status();
}
