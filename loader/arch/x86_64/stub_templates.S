/*
 * The templates of an entry point's stub: a fast path for a call whose subject has a private entry,
 * and a general one that calls the counter. The loader copies one into the target, fills in the
 * constants and the holes, and appends the instructions that its jump displaced.
 *
 * A stub loses the flags. Unless it `saves` them, it also loses rax, r10 and r11.
 */
#include "arch/x86_64/stub_holes.h"
#include "cpu.h"
#include "inline_hash.h"

#define LABEL(name) .globl name; name:
#define HOLE(kind) (RC_HOLE + RC_HOLE_##kind)
#define PROBE(member) (.Lprobe\name + RC_PROBE_##member)(%rip)
#define RC_FRAME_REGISTERS rdi, rsi, rdx, rcx, r8, r9, rax, r10, r11
/* Glue is looked through for so many bytes of stack, and beyond that by the counter. */
#define NEAR_BYTES 4096

	.macro	general name
.Lgeneral\name:
	lea	-RC_FRAME_BYTES(%rsp), %rsp
	.set	.Lslot, 0
	.irp register, RC_FRAME_REGISTERS
	mov	%\register, .Lslot(%rsp)
	.set	.Lslot, .Lslot + 8
	.endr
	mov	%rdi, %rdi	/* from the subject's register */
.Lsubject\name:
	mov	%rsp, %rsi
	lea	.Lprobe\name(%rip), %rdx
	mov	%rbp, %rcx
	.byte	0xe8	/* call enter_call */
	.long	HOLE(COUNTER)
	test	%eax, %eax
	.set	.Lslot, 0
	.irp register, RC_FRAME_REGISTERS
	mov	.Lslot(%rsp), %\register
	.set	.Lslot, .Lslot + 8
	.endr
	.byte	0x0f, 0x85	/* jnz to a wrapper, if there is one */
	.long	HOLE(WRAPPER)
	lea	RC_FRAME_BYTES(%rsp), %rsp
	jmp	.Lend\name
	.endm

	.macro	pop_saved saves
	.if	\saves
	pop	%r11
	pop	%r10
	pop	%rax
	.endif
	.endm

/* From the tag in rax, the type in r11 and the rest of the hash in r10, to the entry in r10. */
	.macro	find_entry missed
	add	%fs:RC_THREAD_BYTE, %r10d
	add	%fs:0, %rax
	lea	(%r10, %r11, 8), %r10d
	and	$RC_ENTRY_OFFSET_MASK, %r10d
	add	HOLE(TABLE)(%rip), %r10
	cmp	%rax, RC_ENTRY_OWNER(%r10)
	jne	\missed
	cmp	%r11, RC_ENTRY_TYPE(%r10)
	jne	\missed
	.endm

/* For the return address in rsi. Leaves it in r10, less the address. */
	.macro	load_step
	movzwl	%si, %r10d
	shl	$3, %r10d
	add	HOLE(TABLE)(%rip), %r10
	mov	RC_TABLE_STEPS(%r10), %r10
	xor	%rsi, %r10
	.endm

/* As find_site. rdx is the end of the last frame, r8 the frame pointer, and rcx the last glue. */
	.macro	look_through name, saves
.Lthrough\name:
	push	%rcx
	push	%rdx
	push	%r8
	lea	32(%rsp), %rdx
	add	$HOLE(RETURN), %rdx
	mov	%rbp, %r8
	movzbl	PROBE(FRAME_SLOT), %ecx
	jrcxz	.Lstep\name
	mov	24 + 24 * \saves(%rsp, %rcx, 8), %r8
	xor	%ecx, %ecx
.Lstep\name:
	rol	$64 - RC_STEP_SHIFT, %r10
	cmp	$0xffff, %r10
	ja	.Lstuck\name
	test	$RC_STEP_GLUE, %r10d
	cmovnz	%rsi, %rcx
	test	$RC_STEP_FROM_FRAME, %r10d
	jz	.Lframeless\name
	cmp	%rdx, %r8
	jb	.Lstuck\name
	mov	%r8, %rsi
	sub	%rsp, %rsi
	cmp	$NEAR_BYTES, %rsi
	ja	.Lstuck\name
	lea	16(%r8), %rdx
	mov	(%r8), %r8
.Lleft\name:
	mov	-8(%rdx), %rsi
	load_step
	jnz	.Lstep\name

	lea	(%rsi, %rcx), %r10d
	shl	$RC_SITE_SHIFT, %r10d
	add	%eax, %r10d
	find_entry .Lstuck\name
	xor	RC_ENTRY_CALLER(%r10), %rsi
	xor	RC_ENTRY_GLUE(%r10), %rcx
	or	%rcx, %rsi
	pop	%r8
	pop	%rdx
	pop	%rcx
	jz	.Lfound\name
	jmp	.Lmissed\name

.Lframeless\name:
	movzbl	%r10b, %esi
	lea	(%rdx, %rsi, 8), %rdx
	lea	NEAR_BYTES(%rsp), %rsi
	cmp	%rsi, %rdx
	ja	.Lstuck\name
	shr	$RC_STEP_SLOT_SHIFT, %r10d
	and	$RC_STEP_SLOT, %r10d
	jz	.Lleft\name
	neg	%r10
	mov	(%rdx, %r10, 8), %r8
	jmp	.Lleft\name

.Lstuck\name:
	pop	%r8
	pop	%rdx
	pop	%rcx
	.endm

	.macro	template name, given, by, extra, saves
	.section .rodata
	.balign 64
.Lprobe\name:
	.fill RC_PROBE_BYTES, 1, 0

	.if	\by == RC_STUB_BY_SITE
	look_through \name, \saves
	.endif
.Lmissed\name:
	.if	\by == RC_STUB_BY_SITE
	pop	%rsi
	.endif
	pop_saved \saves
	general	\name

	.if	\given == RC_STUB_TYPE
.Ltagged\name:
	shl	$3, %r11d	/* RC_TAGGED_TYPE */
	.endif
/* Branches, not conditional moves: the count word is slow to load after an atomic write. */
.Limmortal\name:
	mov	PROBE(TAG_IMMORTAL), %rax
	jmp	.Lidentified\name
.Lnothing\name:
	mov	PROBE(TAG_NOTHING), %rax
	xor	%r11d, %r11d
	.if	\by == RC_STUB_BY_SITE
	xor	%esi, %esi
	jmp	.Lsited\name
	.else
	jmp	.Lidentified\name
	.endif

	.balign	32, 0xcc
.Lfast\name:
	cmpb	$0, HOLE(GATE)(%rip)
	je	.Lend\name
	.if	\saves
	push	%rax
	push	%r10
	push	%r11
	.endif
	.if	\by == RC_STUB_BY_SITE
	push	%rsi
	.endif
	.if	\given == RC_STUB_NO_OBJECT
	mov	%rdi, %r11
	.else
	.if	\given == RC_STUB_TYPE
	mov	%edi, %r11d
	and	PROBE(TAG_MASK), %r11d
	jnz	.Ltagged\name
	.endif
	test	%rdi, %rdi
	jle	.Lnothing\name
	mov	PROBE(POINTER_MASK), %r10
	and	%rdi, %r10
	mov	(%r10), %r11
	.endif
	.if	\given == RC_STUB_CLASS
	test	%r11, %r11
	jz	.Lmissed\name
	mov	(%r11), %r11
	.elseif	\given == RC_STUB_TYPE_AND_COUNT
	mov	8(%r10), %r10
	not	%r10
	test	%r10, PROBE(IMMORTAL_BITS)
	jz	.Limmortal\name
	.elseif	\given == RC_STUB_TYPE && \extra == RC_STUB_UNLESS_DYING
	mov	HOLE(COUNT)(%r10), %r10
	test	%r10, PROBE(DYING_BITS)
	jnz	.Lmissed\name
	.endif
	mov	PROBE(USUAL_TAG), %rax
.Lidentified\name:
	.if	\by == RC_STUB_BY_SITE
	mov	HOLE(RETURN)(%rsp), %rsi
	load_step
	jnz	.Lthrough\name
.Lsited\name:
	mov	%esi, %r10d
	shl	$RC_SITE_SHIFT, %r10d
	add	%eax, %r10d
	find_entry .Lmissed\name
	xor	RC_ENTRY_CALLER(%r10), %rsi
	or	RC_ENTRY_GLUE(%r10), %rsi
	jnz	.Lmissed\name
.Lfound\name:
	pop	%rsi
	.else
	mov	%eax, %r10d
	find_entry .Lmissed\name
	.endif
	.if	\by == RC_STUB_BY_STACK
	mov	RC_ENTRY_CALLS(%r10), %rax
	cmp	RC_ENTRY_LIMIT(%r10), %rax
	jae	.Lmissed\name
	.endif
	.if	\extra == RC_STUB_WEIGHTED
	mov	%esi, %eax
	add	%rax, RC_ENTRY_WEIGHT(%r10)
	.endif
	incq	RC_ENTRY_CALLS(%r10)
	pop_saved \saves
.Lend\name:

	/* A struct stub_template. */
	.section .data.rel.ro
	.quad	.Lprobe\name
	.irp label, general\name, fast\name, end\name, subject\name
	.quad	.L\label - .Lprobe\name
	.endr
	.endm

	.section .data.rel.ro, "aw"
	.balign	8
LABEL(rc_stub_templates)
	.irp given, RC_STUB_TYPE_AND_COUNT, RC_STUB_TYPE, RC_STUB_CLASS, RC_STUB_NO_OBJECT
	.irp by, RC_STUB_BY_TYPE, RC_STUB_BY_SITE, RC_STUB_BY_STACK
	.irp extra, RC_STUB_PLAIN, RC_STUB_WEIGHTED, RC_STUB_UNLESS_DYING
	template _lean\given\by\extra, \given, \by, \extra, 0
	template _saving\given\by\extra, \given, \by, \extra, 1
	.endr
	.endr
	.endr

	.section .rodata
	.balign	16
LABEL(rc_counter_code)
	.incbin	"inline_counter.bin"
LABEL(rc_counter_end)

	.section .note.GNU-stack, "", @progbits
