/*
 * The templates of a hook's stub, and the slow path that all of them share. A stub runs at the start
 * of a function of the C calling convention, so x9 to x17 and the flags are free. A fast path uses
 * x14 to x17 alone, and either falls through to the function or jumps to the slow path.
 *
 * The region has no branch target checks, and it goes back to the function by a direct branch.
 */
#include "hook_offsets.h"

#define LABEL(name) .globl name; name:

	.macro	begin name
	.section .rodata
	.balign	64
.Lprobe\name:
	.fill	RC_HOOK_PROBE_BYTES, 1, 0
.Lhash\name:
	.long	RC_HOOK_THREAD_HASH
.Lslow\name:
	nop		/* takes back what the first instruction did */
.Lundo_hole\name:
	adr	x16, .Lprobe\name
	b	.	/* rc_hook_slow_path */
.Lslow_hole\name:
/*
 * A branch does not order two loads, so the table's address may be older than the open gate. It is
 * then null, or that of an empty table, which is still mapped. Testing costs less than an acquire.
 */
.Lfast\name:
	ldr	x17, .
.Lgate_hole\name:
	cbz	x17, .Lend\name
	ldr	x16, .
.Ltable_hole\name:
	cbz	x16, .Lend\name
	.endm

/* Leaves the thread's state in x16, and its countdown in x14. */
	.macro	find_thread name
	mrs	x17, tpidr_el0
	ldr	w15, .Lhash\name
	mul	x15, x17, x15
	ubfx	x15, x15, RC_HOOK_THREAD_FOLD + RC_HOOK_THREAD_SHIFT, RC_HOOK_THREAD_BITS
	add	x16, x16, x15, lsl RC_HOOK_THREAD_SHIFT
	ldp	x15, x14, [x16, RC_THREAD_OWNER]
	cmp	x15, x17
	b.ne	.Lslow\name
	.endm

/* A struct hook_template. */
	.macro	end name
.Lend\name:
	.section .data.rel.ro, "aw"
	.balign	8
LABEL(rc_hook_\name)
	.quad	.Lprobe\name
	.irp label, fast\name, end\name, undo_hole\name, slow_hole\name, gate_hole\name, table_hole\name
	.quad	.L\label - .Lprobe\name
	.endr
	.endm

	begin	always
	b	.Lslowalways
	end	always

	begin	malloc
	find_thread malloc
	subs	x14, x14, x0
	b.ls	.Lslowmalloc
	sub	x14, x14, 1
	stp	x14, xzr, [x16, RC_THREAD_COUNTDOWN]	/* and the type */
	end	malloc

/* Whatever gave this thread the block has also ordered the filter's update before this load. */
	begin	free
	ubfx	x17, x0, 4, RC_FILTER_BITS
	add	x16, x16, RC_HOOK_TABLE_FILTER
	ldr	w17, [x16, x17, lsl 2]
	cbnz	w17, .Lslowfree
	end	free

	begin	object
	find_thread object
	stp	x0, x1, [x16, RC_THREAD_TYPE]	/* and the size */
	end	object

	begin	after_check
	find_thread after_check
	cbz	x14, .Lslowafter_check
	end	after_check

/* Swift's count word: its high half is 0 if the object is unique, and its low one -1 if immortal. */
	begin	check
	cbz	x0, .Lendcheck
	ldp	w16, w17, [x0, 8]
	cbz	w17, .Lendcheck
	cmn	w16, 1
	b.ne	.Lslowcheck
	end	check

	.macro	move_arguments pair, single
	\pair	x0, x1, [sp]
	\pair	x2, x3, [sp, 16]
	\pair	x4, x5, [sp, 32]
	\single	x8, [sp, RC_CALL_KEPT]
	.endm

/* Its frame is a struct rc_hook_call. The probe is in x16, and the link register is not signed. */
	.section .rodata
	.balign	4
LABEL(rc_hook_slow_path)
	stp	x29, x30, [sp, -16]!
	mov	x29, sp
	sub	sp, sp, RC_CALL_BYTES
	move_arguments stp, str
	str	x16, [sp, RC_CALL_PROBE]
	mov	w1, 0
	bl	.Lrun_hook
	cbz	x0, .Lgo_on
	mov	x16, x0
	move_arguments ldp, ldr
	blr	x16
	str	x0, [sp, RC_CALL_RESULT]
	mov	w1, 1
	bl	.Lrun_hook
	cbnz	x0, .Lgo_on
	ldr	x0, [sp, RC_CALL_RESULT]
	/* A copy that stayed on the stack could hide the block from a search for leaks. */
	str	xzr, [sp, RC_CALL_RESULT]
	mov	sp, x29
	ldp	x29, x30, [sp], 16
	ret
.Lgo_on:
	move_arguments ldp, ldr
	ldr	x16, [sp, RC_CALL_PROBE]
	ldr	x16, [x16, RC_HOOK_PROBE_ORIGINAL]
	mov	sp, x29
	ldp	x29, x30, [sp], 16
	br	x16
.Lrun_hook:
	mov	x0, sp
	b	.	/* run_hook */
LABEL(rc_hook_slow_path_end)

	.balign	16
LABEL(rc_hook_code)
	.incbin	"inline_hooks.bin"
LABEL(rc_hook_code_end)

	.section .note.GNU-stack, "", @progbits
