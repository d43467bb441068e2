#include <criterion/criterion.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

#include "base/alloc.h"
#include "code.h"
#include "runtime/runtime.h"
#include "seeded.h"
#include "target/arch.h"
#include "target/flow.h"
#include "target/relocations.h"
#include "target/words.h"

Test(probe_placement, moves_to_an_emulated_instruction)
{
	cr_assert_eq(rc_arch_cheapest_probe(CODE(PUSH_RBP, RET), 0), 0);
	cr_assert_eq(rc_arch_cheapest_probe(CODE(ENDBR64, PUSH_RBP, RET), 0), 4);
	/* mov %rdi,%rax; test %rdi,%rdi; jle */
	cr_assert_eq(rc_arch_cheapest_probe(CODE(0x48, 0x89, 0xf8, TEST_RDI, 0x7e, 0x00, RET), 0),
		     6);
}

Test(probe_placement, stays_where_moving_would_miscount)
{
	/* mov %eax,%edi, and mov %al,%sil: an argument is lost */
	cr_assert_eq(rc_arch_cheapest_probe(CODE(0x89, 0xc7, PUSH_RBP, RET), 0), 0);
	cr_assert_eq(rc_arch_cheapest_probe(CODE(0x40, 0x88, 0xc6, PUSH_RBP, RET), 0), 0);
	/* mov %rax,(%rbx): the header may have changed */
	cr_assert_eq(rc_arch_cheapest_probe(CODE(0x48, 0x89, 0x03, PUSH_RBP, RET), 0), 0);
	/* jne back to the start */
	cr_assert_eq(rc_arch_cheapest_probe(CODE(TEST_RDI, 0x75, 0xfb, RET), 0), 0);
	cr_assert_eq(rc_arch_cheapest_probe(CODE(TEST_RDI, RET, PUSH_RBP), 0), 0);
}

Test(first_callee, is_a_direct_call_or_jump_before_the_return)
{
	cr_assert_eq(rc_first_callee(CODE(PUSH_RBP, 0xe9, 0x10, 0, 0, 0), 0x1000), 0x1016);
	cr_assert_eq(rc_first_callee(CODE(RET, 0xe8, 0x10, 0, 0, 0), 0x1000), 0);
	cr_assert_eq(rc_first_callee(CODE(0xff, 0xd0), 0x1000), 0); /* call *%rax */
}

Test(unwind_table, gives_the_sizes_that_symbols_give)
{
	const char *names[] = { "rc_index_find", "rc_index_add", "rc_module_open",
				"rc_image_open" };
	struct rc_function named[RC_LENGTH(names)];
	struct rc_module *self = rc_module_open(open("/proc/self/exe", O_RDONLY), "self");
	RC_AUTO_FREE struct rc_function *all = NULL;
	size_t count = rc_module_list_functions(self, &all);
	size_t same = 0;

	rc_module_find_functions(self, names, RC_LENGTH(names), named);
	for (size_t i = 0; i < count; i++)
		for (size_t j = 0; j < RC_LENGTH(names); j++)
			same += all[i].address == named[j].address &&
				rc_module_without_padding(self, all, i).size == named[j].size;
	cr_assert_eq(same, RC_LENGTH(names));
	rc_module_close(self);
}

Test(words, behave_as_an_array)
{
	static uint64_t model[20000];
	struct rc_index words = { 0 };
	uint64_t seed = 4;
	uint64_t value;

	for (int round = 0; round < 30000; round++) {
		uint64_t index = 1 + next_random(&seed) % (RC_LENGTH(model) - 1);

		model[index] = next_random(&seed) | 1;
		rc_words_put(&words, 8 * index, model[index]);
	}
	for (size_t index = 0; index < RC_LENGTH(model); index++)
		if (rc_words_get(&words, 8 * index, &value) ? value != model[index] : model[index])
			cr_assert_fail("word %zu", index);
	cr_assert_gt(words.count, 15000);
	rc_index_clear(&words);
}

static int copy_of_this_program(off_t *size)
{
	RC_AUTO_CLOSE int original = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
	int copy = memfd_create("module", MFD_CLOEXEC);

	*size = sendfile(copy, original, NULL, 1U << 30);
	return copy;
}

static uint64_t examine(struct rc_module *module)
{
	static const char *const name = "rc_index_add";
	RC_AUTO_FREE struct rc_function *all = NULL;
	struct rc_function function;
	struct rc_relocated word;

	rc_runtime_in(module);
	rc_module_needs(module, "libc.");
	rc_module_export(module, name);
	rc_module_relocated_word(module, rc_module_first_code(module), &word);
	rc_module_list_functions(module, &all);
	rc_module_find_functions(module, &name, 1, &function);
	return function.address;
}

Test(module, reads_a_real_file_and_survives_damaged_headers)
{
	off_t size;
	RC_AUTO_CLOSE int fd = copy_of_this_program(&size);
	struct rc_module *module = rc_module_open(dup(fd), "copy");
	uint8_t code[16];
	Elf64_Ehdr header;
	uint64_t seed = 5;

	cr_assert_eq(rc_module_read(module, examine(module), code, sizeof(code)), sizeof(code));
	cr_assert_arr_eq(code, (const void *)rc_index_add, sizeof(code));
	cr_assert(rc_module_needs(module, "libc.") && !rc_module_needs(module, "libswift"));
	gelf_getehdr(module->elf, &header);
	rc_module_close(module);

	for (int round = 0; round < 1500; round++) {
		uint64_t choice = next_random(&seed);
		off_t place = round % 3 ? (off_t)(header.e_shoff + choice % (size - header.e_shoff))
					: (off_t)(choice % 800);
		uint8_t bad = round % 2 ? 0 : choice >> 56;
		uint8_t good;

		cr_assert(pread(fd, &good, 1, place) == 1 && pwrite(fd, &bad, 1, place) == 1);
		module = rc_module_open(dup(fd), "copy");
		if (module) {
			examine(module);
			rc_module_close(module);
		}
		cr_assert_eq(pwrite(fd, &good, 1, place), 1);
	}
}

Test(role, tells_tools_from_programs)
{
	cr_assert_eq(rc_runtime_role("/usr/bin/swift-package"), RC_ROLE_BUILD_TOOL);
	cr_assert_eq(rc_runtime_role("/usr/bin/swift-format"), RC_ROLE_PROGRAM);
	cr_assert_eq(rc_runtime_role("/src/.build/AppPackageTests.xctest"), RC_ROLE_PRODUCT);
}
