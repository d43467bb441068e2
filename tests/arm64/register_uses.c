/* Which registers a call may read, on functions of this program's own. None of them is run. */
#include "target/register_uses.h"

#include <fcntl.h>
#include <stdio.h>

#include "arch/aarch64/decode.h"
#include "base/alloc.h"
#include "support/check.h"

#define X(number) (1U << (number))
#define OF_SWIFT (X(20) | X(22))

__asm__(".macro function name\n"
	"	.type \\name, %function\n"
	"\\name:\n"
	".endm\n"
	".pushsection .text\n"
	"function ordinary\n"
	"	stp x29, x30, [sp, -32]!\n"
	"	stp x19, x23, [sp, 16]\n"
	"	mov x29, sp\n"
	"	bl getpid\n"
	"function frameless\n"
	"	stp x30, x19, [sp, -16]!\n"
	"	mov x19, x0\n"
	"	bl getpid\n"
	"	mov x0, x19\n"
	"	cbz x0, frameless\n"
	"function outlined_tail\n"
	"	mov x0, x19\n"
	"	b getpid\n"
	"function outlined_spill\n"
	"	stp x23, x24, [sp, 8]\n"
	"	ret\n"
	"function outlined_nested\n"
	"	str x30, [sp, -16]!\n"
	"	bl outlined_spill\n"
	"	mov x25, x28\n"
	"	mov x0, x25\n"
	"	ldr x30, [sp], 16\n"
	"	b outlined_tail\n"
	"function endless\n"
	"	bl endless\n"
	".globl caller\n"
	"function caller\n"
	"	bl getpid\n"
	"	blr x8\n"
	"	bl ordinary\n"
	"	bl frameless\n"
	"	bl outlined_tail\n"
	"	bl outlined_spill\n"
	"	bl outlined_nested\n"
	"	bl endless\n"
	".popsection\n");

extern const uint8_t caller[];
extern const uint8_t __ehdr_start[];

static const a64_registers expected[] = {
	0,
	OF_SWIFT,
	OF_SWIFT,
	OF_SWIFT,
	OF_SWIFT | X(19),
	OF_SWIFT | X(23) | X(24),
	OF_SWIFT | X(19) | X(23) | X(24) | X(28),
	X(30) - X(19),
};

int main(int argc RC_UNUSED, char **argv)
{
	struct rc_module *module = rc_module_open(open(argv[0], O_RDONLY | O_CLOEXEC), argv[0]);
	struct rc_binaries binaries = { 0 };
	RC_AUTO_FREE struct rc_register_use *uses = NULL;
	size_t count = rc_list_register_uses(rc_binary_of(&binaries, 0, module), caller,
					     RC_LENGTH(expected) * A64_BYTES,
					     (uintptr_t)caller - (uintptr_t)__ehdr_start, &uses);

	CHECK(count == RC_LENGTH(expected), "%zu instructions were listed", count);
	for (size_t i = 0; i < count; i++) {
		a64_registers passed = 0;

		for (size_t bit = 0; bit < rc_preserved_count; bit++)
			passed |= uses[i].passed >> bit & 1 ? X(rc_preserved[bit].in_ptrace) : 0;
		CHECK(passed == expected[i], "call %zu may read %#x, not %#x", i, expected[i],
		      passed);
	}
	printf("register_uses: %zu calls\n", count);
	return check_status();
}
