/*
 * The templates of an entry point's stub, without sites and with them. The loader copies one into
 * the target, fills in the constants and the holes, and appends the instructions that its jump
 * displaced. It keeps every register but the flags, which hold nothing where the jump is placed.
 */
#include "inline_offsets.h"

#define LABEL(name) .globl name; name:
#define HOLE 0x7fffffff

	.macro	template sites
	.section .rodata
	.balign 64
.Lprobe\sites:
	.fill RC_PROBE_BYTES, 1, 0

/* A branch, not a conditional move: the count word is slow to load after an atomic write. */
.Limmortal\sites:
	mov	.Lprobe\sites + RC_PROBE_TAG_IMMORTAL(%rip), %rcx
	jmp	.Lidentified\sites

.Lmissed\sites:
	.if	\sites
	pop	%rsi
	.endif
	pop	%rdx
	pop	%rcx
	pop	%rax
.Lgeneral\sites:
	.irp register, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11
	push	%\register
	.endr
	lea	.Lprobe\sites(%rip), %rdx
	lea	72(%rsp), %rcx
	mov	%rbp, %r8
	.byte	0xe8	/* call count_call */
	.long	HOLE
.Lcounter_hole\sites:
	.irp register, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax
	pop	%\register
	.endr
	jmp	.Lend\sites

/*
 * For a plain retain or release of an object that has a private entry. No entry has a forwarder or
 * glue for its site, so a call from one of those misses.
 */
	.balign	64, 0xcc
.Lfast\sites:
	push	%rax
	movzbl	HOLE(%rip), %eax
.Lgate_hole\sites:
	test	%eax, %eax
	jz	.Lclosed\sites
	push	%rcx
	push	%rdx
	.if	\sites
	push	%rsi
	xor	%esi, %esi
	.endif
	xor	%eax, %eax
	mov	.Lprobe\sites + RC_PROBE_TAG_NOTHING(%rip), %rcx
	test	%rdi, %rdi
	jle	.Lidentified\sites
	.if	\sites
	movzbl	.Lprobe\sites + RC_PROBE_RETURN_SLOT(%rip), %esi
	mov	32(%rsp, %rsi, 8), %rsi
	.endif
	mov	.Lprobe\sites + RC_PROBE_POINTER_MASK(%rip), %rdx
	and	%rdi, %rdx
	mov	(%rdx), %rax
	mov	8(%rdx), %rdx
	not	%rdx
	mov	.Lprobe\sites + RC_PROBE_TAG_OBJECT(%rip), %rcx
	test	%rdx, .Lprobe\sites + RC_PROBE_IMMORTAL_BITS(%rip)
	jz	.Limmortal\sites
.Lidentified\sites:
	add	%fs:0, %rcx
	mov	%rcx, %rdx
	shr	$RC_OWNER_FOLD, %rdx
	add	%rcx, %rdx
	.if	\sites
	rol	$RC_SITE_SHIFT, %rsi
	add	%rsi, %rdx
	ror	$RC_SITE_SHIFT, %rsi
	.endif
	lea	(%rdx, %rax, 8), %edx
	and	$RC_ENTRY_OFFSET_MASK, %edx
	add	HOLE(%rip), %rdx
.Ltable_hole\sites:
	cmp	%rcx, RC_ENTRY_OWNER(%rdx)
	jne	.Lmissed\sites
	cmp	%rax, RC_ENTRY_TYPE(%rdx)
	jne	.Lmissed\sites
	.if	\sites
	xor	RC_ENTRY_CALLER(%rdx), %rsi
	or	RC_ENTRY_GLUE(%rdx), %rsi
	jnz	.Lmissed\sites
	.endif
	incq	RC_ENTRY_CALLS(%rdx)
	.if	\sites
	pop	%rsi
	.endif
	pop	%rdx
	pop	%rcx
.Lclosed\sites:
	pop	%rax
.Lend\sites:

	/* A struct stub_template. */
	.section .data.rel.ro
	.quad	.Lprobe\sites
	.irp label, general\sites, fast\sites, end\sites, counter_hole\sites, gate_hole\sites, table_hole\sites
	.quad	.L\label - .Lprobe\sites
	.endr
	.endm

	.section .data.rel.ro, "aw"
	.balign	8
LABEL(rc_stub_templates)
	template 0
	template 1

	.section .rodata
	.balign	16
LABEL(rc_counter_code)
	.incbin	"inline_counter.bin"
LABEL(rc_counter_end)

	.section .note.GNU-stack, "", @progbits
