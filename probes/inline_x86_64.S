/*
 * The template of an entry point's stub. The loader copies it into the target, fills in the
 * constants and the holes, and appends the instructions that its jump displaced. It keeps every
 * register but the flags, which hold nothing where the jump is placed.
 */
#include "inline_offsets.h"

#define LABEL(name) .globl name; name:
#define HOLE 0x7fffffff

	.section .rodata
	.balign 64
LABEL(rc_stub_template)
.Lprobe:
	.fill RC_PROBE_BYTES, 1, 0

/* A branch, not a conditional move: the count word is slow to load after an atomic write. */
.Limmortal:
	mov	.Lprobe + RC_PROBE_TAG_IMMORTAL(%rip), %rcx
	jmp	.Lidentified

.Lmissed:
	pop	%rdx
	pop	%rcx
	pop	%rax
LABEL(rc_stub_general)
	.irp register, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11
	push	%\register
	.endr
	lea	.Lprobe(%rip), %rdx
	lea	72(%rsp), %rcx
	mov	%rbp, %r8
	.byte	0xe8			/* call count_call */
	.long	HOLE
LABEL(rc_stub_counter_hole)
	.irp register, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax
	pop	%\register
	.endr
	jmp	.Lend

/* For a plain retain or release of an object that has a private entry. */
	.balign	64, 0xcc
LABEL(rc_stub_fast)
	push	%rax
	movzbl	HOLE(%rip), %eax
LABEL(rc_stub_gate_hole)
	test	%eax, %eax
	jz	.Lclosed
	push	%rcx
	push	%rdx
	xor	%eax, %eax
	mov	.Lprobe + RC_PROBE_TAG_NOTHING(%rip), %rcx
	test	%rdi, %rdi
	jle	.Lidentified
	mov	.Lprobe + RC_PROBE_POINTER_MASK(%rip), %rdx
	and	%rdi, %rdx
	mov	(%rdx), %rax
	mov	8(%rdx), %rdx
	not	%rdx
	mov	.Lprobe + RC_PROBE_TAG_OBJECT(%rip), %rcx
	test	%rdx, .Lprobe + RC_PROBE_IMMORTAL_BITS(%rip)
	jz	.Limmortal
.Lidentified:
	add	%fs:0, %rcx
	mov	%rcx, %rdx
	shr	$RC_OWNER_FOLD, %rdx
	add	%rcx, %rdx
	lea	(%rdx, %rax, 8), %edx
	and	$RC_ENTRY_OFFSET_MASK, %edx
	add	HOLE(%rip), %rdx
LABEL(rc_stub_table_hole)
	cmp	%rcx, RC_ENTRY_OWNER(%rdx)
	jne	.Lmissed
	cmp	%rax, RC_ENTRY_TYPE(%rdx)
	jne	.Lmissed
	incq	RC_ENTRY_CALLS(%rdx)
	pop	%rdx
	pop	%rcx
.Lclosed:
	pop	%rax
.Lend:
LABEL(rc_stub_end)

	.balign	16
LABEL(rc_counter_code)
	.incbin	"inline_counter.bin"
LABEL(rc_counter_end)

	.section .note.GNU-stack, "", @progbits
