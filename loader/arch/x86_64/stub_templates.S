/*
 * The templates of an entry point's stub: a fast path, and a general one that calls the counter.
 * The loader copies one into the target, fills in the constants and the holes, and appends the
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

	.macro	constants name
	.section .rodata
	.balign 64
.Lprobe\name:
	.fill RC_PROBE_BYTES, 1, 0
	.endm

	.macro	general name
.Lgeneral\name:
	lea	-RC_FRAME_BYTES(%rsp), %rsp
	.set	.Lslot, 0
	.irp register, RC_FRAME_REGISTERS
	mov	%\register, .Lslot(%rsp)
	.set	.Lslot, .Lslot + 8
	.endr
	mov	%rdi, %rdi	/* from the subject's register */
.Lsubject_hole\name:
	mov	%rsp, %rsi
	lea	.Lprobe\name(%rip), %rdx
	mov	%rbp, %rcx
	.byte	0xe8	/* call enter_call */
	.long	HOLE
.Lcounter_hole\name:
	test	%eax, %eax
	.set	.Lslot, 0
	.irp register, RC_FRAME_REGISTERS
	mov	.Lslot(%rsp), %\register
	.set	.Lslot, .Lslot + 8
	.endr
	.byte	0x0f, 0x85	/* jnz to a wrapper, if there is one */
	.long	0
.Lwrapper_hole\name:
	lea	RC_FRAME_BYTES(%rsp), %rsp
	jmp	.Lend\name
	.endm

/* A struct stub_template. */
	.macro	describe name
	.section .data.rel.ro
	.quad	.Lprobe\name
	.quad	.Lgeneral\name - .Lprobe\name, .Lfast\name - .Lprobe\name, .Lend\name - .Lprobe\name
	.irp hole, counter_hole\name, gate_hole\name, table_hole\name, subject_hole\name, wrapper_hole\name
	.quad	.L\hole - .Lprobe\name
	.endr
	.endm

/*
 * For a call whose subject has a private entry. No entry has a forwarder or glue for its site, so a
 * call from one of those misses.
 */
	.macro	counting name, given, by, weighted
	constants \name
	.if	\given == RC_STUB_TYPE
.Ltagged\name:
	shl	$3, %eax	/* RC_TAGGED_TYPE */
	.if	\by == RC_STUB_BY_SITE
	load_caller \name
	.endif
	.endif
/* A branch, not a conditional move: the count word is slow to load after an atomic write. */
.Limmortal\name:
	mov	.Lprobe\name + RC_PROBE_TAG_IMMORTAL(%rip), %rcx
	jmp	.Lidentified\name

.Lmissed\name:
	.if	\by == RC_STUB_BY_SITE
	pop	%rsi
	.endif
	pop	%rdx
	pop	%rcx
	pop	%rax
	general	\name

	.balign	64, 0xcc
.Lfast\name:
	push	%rax
	movzbl	HOLE(%rip), %eax
.Lgate_hole\name:
	test	%eax, %eax
	jz	.Lclosed\name
	push	%rcx
	push	%rdx
	.if	\by == RC_STUB_BY_SITE
	push	%rsi
	xor	%esi, %esi
	.endif
	.if	\given == RC_STUB_NO_OBJECT
	mov	%rdi, %rax
	.if	\by == RC_STUB_BY_SITE
	load_caller \name
	.endif
	.else
	.if	\given == RC_STUB_TYPE
	mov	%edi, %eax
	and	.Lprobe\name + RC_PROBE_TAG_MASK(%rip), %eax
	jnz	.Ltagged\name
	.else
	xor	%eax, %eax
	.endif
	mov	.Lprobe\name + RC_PROBE_TAG_NOTHING(%rip), %rcx
	test	%rdi, %rdi
	jle	.Lidentified\name
	.if	\by == RC_STUB_BY_SITE
	load_caller \name
	.endif
	mov	.Lprobe\name + RC_PROBE_POINTER_MASK(%rip), %rdx
	and	%rdi, %rdx
	mov	(%rdx), %rax
	.endif
	.if	\given == RC_STUB_CLASS
	test	%rax, %rax
	jz	.Lmissed\name
	mov	(%rax), %rax
	.endif
	mov	.Lprobe\name + RC_PROBE_TAG_OBJECT(%rip), %rcx
	.if	\given == RC_STUB_TYPE_AND_COUNT
	mov	8(%rdx), %rdx
	not	%rdx
	test	%rdx, .Lprobe\name + RC_PROBE_IMMORTAL_BITS(%rip)
	jz	.Limmortal\name
	.endif
.Lidentified\name:
	add	%fs:0, %rcx
	mov	%rcx, %rdx
	shr	$RC_OWNER_FOLD, %rdx
	add	%rcx, %rdx
	.if	\by == RC_STUB_BY_SITE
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
	.if	\by == RC_STUB_BY_SITE
	xor	RC_ENTRY_CALLER(%rdx), %rsi
	or	RC_ENTRY_GLUE(%rdx), %rsi
	jnz	.Lmissed\name
	pop	%rsi
	.elseif	\by == RC_STUB_BY_STACK
	mov	RC_ENTRY_CALLS(%rdx), %rax
	cmp	RC_ENTRY_LIMIT(%rdx), %rax
	jae	.Lmissed\name
	.endif
	.if	\weighted
	mov	%esi, %eax
	add	%rax, RC_ENTRY_WEIGHT(%rdx)
	.endif
	incq	RC_ENTRY_CALLS(%rdx)
	pop	%rdx
	pop	%rcx
.Lclosed\name:
	pop	%rax
.Lend\name:
	describe \name
	.endm

	.section .data.rel.ro, "aw"
	.balign	8
LABEL(rc_stub_templates)
	.irp given, RC_STUB_TYPE_AND_COUNT, RC_STUB_TYPE, RC_STUB_CLASS, RC_STUB_NO_OBJECT
	.irp by, RC_STUB_BY_TYPE, RC_STUB_BY_SITE, RC_STUB_BY_STACK
	counting _plain\given\by, \given, \by, 0
	counting _weighted\given\by, \given, \by, 1
	.endr
	.endr

	.section .rodata
	.balign	16
LABEL(rc_counter_code)
	.incbin	"inline_counter.bin"
LABEL(rc_counter_end)

	.section .note.GNU-stack, "", @progbits
