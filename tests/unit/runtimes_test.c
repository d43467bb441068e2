/* Decoding the code of the other runtimes, in forms that this machine's builds may not have. */
#include <criterion/criterion.h>

#include "base/alloc.h"
#include "code.h"
#include "runtime/objc/objc.h"
#include "target/flow.h"

#define MOV_RDI_RBX 0x48, 0x89, 0xfb
#define LOAD_40_RBX 0x48, 0x8b, 0x43, 0x28 /* mov 40(%rbx),%rax */
#define TEST_RAX 0x48, 0x85, 0xc0
#define JE_NEXT 0x74, 0x00

Test(runtimes, an_offset_comes_from_the_code_and_only_if_it_is_the_only_one)
{
	/* mov OFFSET(%rdi),%eax */
	cr_assert_eq(rc_arch_sole_use(CODE(0x8b, 0x47, 40, RET), 0, RC_LOADS_NUMBER), 40);
	cr_assert_eq(rc_arch_sole_use(CODE(0x8b, 0x47, 32, 0x8b, 0x47, 32), 0, RC_LOADS_NUMBER),
		     32);
	cr_assert_eq(rc_arch_sole_use(CODE(0x8b, 0x47, 32, 0x8b, 0x47, 40), 0, RC_LOADS_NUMBER), 0);
	/* mov 16(%rip),%edx; mov 16(%rip),%rcx */
	cr_assert_eq(rc_arch_sole_use(CODE(0x8b, 0x15, 16, 0, 0, 0, 0x48, 0x8b, 0x0d, 16, 0, 0, 0),
				      1000, RC_LOADS_POINTER),
		     1029);
}

Test(runtimes, only_a_lone_jump_forwards)
{
	cr_assert_eq(rc_forwards_to(CODE(0xe9, 16, 0, 0, 0), 1000), 1021);
	cr_assert_eq(rc_forwards_to(CODE(ENDBR64, 0xe9, 16, 0, 0, 0), 1000), 1025);
	cr_assert_eq(rc_forwards_to(CODE(PUSH_RBP, 0xe9, 16, 0, 0, 0), 1000), 0);
	cr_assert_eq(rc_forwards_to(CODE(ENDBR64), 1000), 0);
}

Test(runtimes, a_test_of_a_field_is_found_only_where_it_is_sure)
{
	struct rc_field_test test;

	cr_assert(rc_find_field_test(CODE(MOV_RDI_RBX, LOAD_40_RBX, TEST_RAX, JE_NEXT, RET), 0, 40,
				     &test));
	cr_assert(test.load == 3 && test.branch == 10 && test.holder == 3);
	/* Of another object; twice; and with a second way to the branch. */
	cr_assert_not(rc_find_field_test(CODE(LOAD_40_RBX, TEST_RAX, JE_NEXT, RET), 0, 40, &test));
	cr_assert_not(rc_find_field_test(CODE(MOV_RDI_RBX, LOAD_40_RBX, TEST_RAX, JE_NEXT,
					      LOAD_40_RBX, TEST_RAX, JE_NEXT, RET),
					 0, 40, &test));
	cr_assert_not(rc_find_field_test(
		CODE(MOV_RDI_RBX, 0x74, 7, LOAD_40_RBX, TEST_RAX, JE_NEXT, RET), 0, 40, &test));
}

Test(runtimes, a_probe_passes_an_initialisers_writes_but_not_the_loss_of_its_subject)
{
	/* mov %rdx,(%rdi), and xor %edx,%edx */
	cr_assert_eq(rc_arch_cheapest_probe(CODE(0x48, 0x89, 0x17, JE_NEXT, RET), 2), 3);
	cr_assert_eq(rc_arch_cheapest_probe(CODE(0x48, 0x89, 0x17, JE_NEXT, RET), 0), 0);
	cr_assert_eq(rc_arch_cheapest_probe(CODE(0x31, 0xd2, JE_NEXT, RET), 2), 0);
}

Test(runtimes, method_symbols_read_as_in_the_source)
{
	static const char *const cases[][2] = {
		{ "_i_NSObject__retain", "-[NSObject retain]" },
		{ "_c_Shop_Stock_add_at_", "+[Shop(Stock) add:at:]" },
		{ "_i__Private___hidden_", "-[_Private _hidden:]" },
		{ "_i_Shop__snake_case", "-[Shop snake_case]" },
		{ "_i_Shop__open_.cold", "-[Shop open:].cold" },
		{ "_i_plain_c_function", NULL },
		{ "_i_Shop__", NULL },
		{ "_c_", NULL },
	};

	for (size_t i = 0; i < RC_LENGTH(cases); i++) {
		RC_AUTO_FREE char *name = rc_objc_display_name(cases[i][0], NULL);

		cr_assert_str_eq(name ?: "", cases[i][1] ?: "");
	}
}
