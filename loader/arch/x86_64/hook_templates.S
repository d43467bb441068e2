/*
 * The templates of a hook's stub, and the slow path that all of them share. A stub runs at the start
 * of a function of the C calling convention, so rax, r10, r11 and the flags are free. A fast path
 * leaves the stack alone, and either falls through to the function or jumps to the slow path.
 */
#include "hook_offsets.h"

#define LABEL(name) .globl name; name:
#define HOLE 0x7fffffff

	.macro	begin name
	.section .rodata
	.balign	64
.Lprobe\name:
	.fill	RC_HOOK_PROBE_BYTES, 1, 0
.Lslow\name:
	lea	HOLE(%rsp), %rsp	/* takes back what the first instruction pushed */
.Lundo_hole\name:
	lea	.Lprobe\name(%rip), %r11
	.byte	0xe9	/* jmp rc_hook_slow_path */
	.long	HOLE
.Lslow_hole\name:
	.balign	64, 0xcc
.Lfast\name:
	movzbl	HOLE(%rip), %eax
.Lgate_hole\name:
	test	%eax, %eax
	jz	.Lend\name
	mov	HOLE(%rip), %r11
.Ltable_hole\name:
	.endm

/* Leaves the thread's state in r11. */
	.macro	find_thread name
	mov	%fs:0, %r10
	imul	$RC_HOOK_THREAD_HASH, %r10, %rax
	shr	$RC_HOOK_THREAD_FOLD, %rax
	and	$RC_HOOK_THREAD_MASK, %eax
	add	%rax, %r11
	cmp	%r10, RC_THREAD_OWNER(%r11)
	jne	.Lslow\name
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
	jmp	.Lslowalways
	end	always

	begin	malloc
	find_thread malloc
	mov	RC_THREAD_COUNTDOWN(%r11), %rax
	sub	%rdi, %rax
	jbe	.Lslowmalloc
	dec	%rax
	mov	%rax, RC_THREAD_COUNTDOWN(%r11)
	movq	$0, RC_THREAD_TYPE(%r11)
	end	malloc

	begin	free
	mov	%edi, %eax
	shr	$4, %eax
	and	$RC_FILTER_SLOTS - 1, %eax
	cmpl	$0, RC_HOOK_TABLE_FILTER(%r11, %rax, 4)
	jne	.Lslowfree
	end	free

	begin	object
	find_thread object
	mov	%rdi, RC_THREAD_TYPE(%r11)
	mov	%rsi, RC_THREAD_SIZE(%r11)
	end	object

	begin	after_check
	find_thread after_check
	cmpq	$0, RC_THREAD_COUNTDOWN(%r11)
	je	.Lslowafter_check
	end	after_check

/* Swift's count word: its high half is 0 if the object is unique, and its low one -1 if immortal. */
	begin	check
	test	%rdi, %rdi
	jz	.Lendcheck
	cmpl	$0, 12(%rdi)
	je	.Lendcheck
	cmpl	$-1, 8(%rdi)
	jne	.Lslowcheck
	end	check

	.macro	restore_arguments
	.set	.Lslot, 0
	.irp register, rdi, rsi, rdx, rcx, r8, r9
	mov	.Lslot(%rsp), %\register
	.set	.Lslot, .Lslot + 8
	.endr
	.endm

/* Its frame is a struct rc_hook_call. The probe is in r11. */
	.section .rodata
LABEL(rc_hook_slow_path)
	push	%rbp
	mov	%rsp, %rbp
	sub	$RC_CALL_BYTES, %rsp
	.set	.Lslot, 0
	.irp register, rdi, rsi, rdx, rcx, r8, r9
	mov	%\register, .Lslot(%rsp)
	.set	.Lslot, .Lslot + 8
	.endr
	mov	%r11, RC_CALL_PROBE(%rsp)
	xor	%esi, %esi
	call	.Lrun_hook
	test	%rax, %rax
	jz	.Lgo_on
	restore_arguments
	call	*%rax
	mov	%rax, RC_CALL_RESULT(%rsp)
	mov	$1, %esi
	call	.Lrun_hook
	test	%rax, %rax
	jnz	.Lgo_on
	mov	RC_CALL_RESULT(%rsp), %rax
	/* A copy that stayed on the stack could hide the block from a search for leaks. */
	movq	$0, RC_CALL_RESULT(%rsp)
	leave
	ret
.Lgo_on:
	restore_arguments
	mov	RC_CALL_PROBE(%rsp), %r11
	leave
	jmp	*RC_HOOK_PROBE_ORIGINAL(%r11)
.Lrun_hook:
	lea	8(%rsp), %rdi
	.byte	0xe9	/* jmp run_hook */
	.long	HOLE
LABEL(rc_hook_slow_path_end)

	.balign	16
LABEL(rc_hook_code)
	.incbin	"inline_hooks.bin"
LABEL(rc_hook_code_end)

	.section .note.GNU-stack, "", @progbits
