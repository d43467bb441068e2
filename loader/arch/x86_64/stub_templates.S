/*
 * The templates of an entry point's stub: for each kind of header, without sites and with them. The
 * loader copies one into the target, fills in the constants and the holes, and appends the
 * instructions that its jump displaced. It keeps every register but the flags.
 */
#include "arch/x86_64/stub_offsets.h"
#include "inline_hash.h"

#define LABEL(name) .globl name; name:
#define HOLE 0x7fffffff

	.macro	load_caller name
	movzbl	.Lprobe\name + RC_PROBE_RETURN_SLOT(%rip), %esi
	mov	32(%rsp, %rsi, 8), %rsi
	.endm

	.macro	template name, header, sites
	.section .rodata
	.balign 64
.Lprobe\name:
	.fill RC_PROBE_BYTES, 1, 0

	.if	\header == RC_STUB_TYPE
.Ltagged\name:
	shl	$3, %eax	/* RC_TAGGED_TYPE */
	.if	\sites
	load_caller \name
	.endif
	.endif
/* A branch, not a conditional move: the count word is slow to load after an atomic write. */
.Limmortal\name:
	mov	.Lprobe\name + RC_PROBE_TAG_IMMORTAL(%rip), %rcx
	jmp	.Lidentified\name

.Lmissed\name:
	.if	\sites
	pop	%rsi
	.endif
	pop	%rdx
	pop	%rcx
	pop	%rax
.Lgeneral\name:
	.irp register, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11
	push	%\register
	.endr
	mov	%rdi, %rdi	/* from the subject's register */
.Lsubject_hole\name:
	lea	.Lprobe\name(%rip), %rdx
	lea	72(%rsp), %rcx
	mov	%rbp, %r8
	.byte	0xe8	/* call count_call */
	.long	HOLE
.Lcounter_hole\name:
	.irp register, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax
	pop	%\register
	.endr
	jmp	.Lend\name

/*
 * For a plain retain or release of an object that has a private entry. No entry has a forwarder or
 * glue for its site, so a call from one of those misses.
 */
	.balign	64, 0xcc
.Lfast\name:
	push	%rax
	movzbl	HOLE(%rip), %eax
.Lgate_hole\name:
	test	%eax, %eax
	jz	.Lclosed\name
	push	%rcx
	push	%rdx
	.if	\sites
	push	%rsi
	xor	%esi, %esi
	.endif
	.if	\header == RC_STUB_TYPE
	mov	%edi, %eax
	and	.Lprobe\name + RC_PROBE_TAG_MASK(%rip), %eax
	jnz	.Ltagged\name
	.else
	xor	%eax, %eax
	.endif
	mov	.Lprobe\name + RC_PROBE_TAG_NOTHING(%rip), %rcx
	test	%rdi, %rdi
	jle	.Lidentified\name
	.if	\sites
	load_caller \name
	.endif
	mov	.Lprobe\name + RC_PROBE_POINTER_MASK(%rip), %rdx
	and	%rdi, %rdx
	mov	(%rdx), %rax
	.if	\header == RC_STUB_CLASS
	test	%rax, %rax
	jz	.Lmissed\name
	mov	(%rax), %rax
	.endif
	.if	\header == RC_STUB_TYPE_AND_COUNT
	mov	8(%rdx), %rdx
	not	%rdx
	mov	.Lprobe\name + RC_PROBE_TAG_OBJECT(%rip), %rcx
	test	%rdx, .Lprobe\name + RC_PROBE_IMMORTAL_BITS(%rip)
	jz	.Limmortal\name
	.else
	mov	.Lprobe\name + RC_PROBE_TAG_OBJECT(%rip), %rcx
	.endif
.Lidentified\name:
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
.Ltable_hole\name:
	cmp	%rcx, RC_ENTRY_OWNER(%rdx)
	jne	.Lmissed\name
	cmp	%rax, RC_ENTRY_TYPE(%rdx)
	jne	.Lmissed\name
	.if	\sites
	xor	RC_ENTRY_CALLER(%rdx), %rsi
	or	RC_ENTRY_GLUE(%rdx), %rsi
	jnz	.Lmissed\name
	.endif
	incq	RC_ENTRY_CALLS(%rdx)
	.if	\sites
	pop	%rsi
	.endif
	pop	%rdx
	pop	%rcx
.Lclosed\name:
	pop	%rax
.Lend\name:

	/* A struct stub_template. */
	.section .data.rel.ro
	.quad	.Lprobe\name
	.irp label, general\name, fast\name, end\name, counter_hole\name, gate_hole\name, table_hole\name, subject_hole\name
	.quad	.L\label - .Lprobe\name
	.endr
	.endm

	.section .data.rel.ro, "aw"
	.balign	8
LABEL(rc_stub_templates)
	.irp header, RC_STUB_TYPE_AND_COUNT, RC_STUB_TYPE, RC_STUB_CLASS
	template _\header\()_0, \header, 0
	template _\header\()_1, \header, 1
	.endr

	.section .rodata
	.balign	16
LABEL(rc_counter_code)
	.incbin	"inline_counter.bin"
LABEL(rc_counter_end)

	.section .note.GNU-stack, "", @progbits
