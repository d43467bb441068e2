/*
 * The templates of an entry point's stub: a fast path for a call whose subject has a private entry,
 * and a general one that calls the counter. The loader copies one into the target, fills in the
 * constants and the holes, and appends the instruction that its jump displaced.
 *
 * A stub keeps every register and the flags, so it suits any calling convention and any place in a
 * function. A fast path has no instruction that sets flags. The region is not a guarded page, and
 * needs no landing pads.
 */
#include "arch/aarch64/stub_holes.h"
#include "cpu.h"
#include "inline_hash.h"

	.arch_extension lse

#define LABEL(name) .globl name; name:
#define HOLE(kind) .inst RC_HOLE + RC_HOLE_##kind
#define PROBE(member) .Lprobe\name + RC_PROBE_##member
/* Above these bits are a return address's signature, and an async frame's tag. */
#define ADDRESS_MASK ((1 << RC_STEP_SHIFT) - 1)
/* Glue is looked through for 2 to this power bytes of stack, and beyond that by the counter. */
#define NEAR_SHIFT 12
#define STEP_WORDS RC_STEP_SHIFT
#define STEP_SLOT (RC_STEP_SHIFT + RC_STEP_SLOT_SHIFT)
#define STEP_FROM_FRAME 62
#define STEP_GLUE 63

/* The counter uses neither x18 nor any vector register. */
	.macro	each_pair operation
	\operation x0, x1, [sp]
	\operation x2, x3, [sp, #16]
	\operation x4, x5, [sp, #32]
	\operation x6, x7, [sp, #RC_FRAME_BYTES - 96]
	\operation x8, x9, [sp, #RC_FRAME_BYTES - 80]
	\operation x10, x11, [sp, #RC_FRAME_BYTES - 64]
	\operation x12, x13, [sp, #RC_FRAME_BYTES - 48]
	\operation x14, x15, [sp, #RC_FRAME_BYTES - 32]
	\operation x16, x17, [sp, #RC_FRAME_BYTES - 16]
	.endm

	.macro	general name
.Lgeneral\name:
	sub	sp, sp, #RC_FRAME_BYTES
	each_pair stp
	stp	x1, x30, [sp, #RC_FRAME_RESULT]
	mov	x0, x0	/* from the subject's register */
.Lsubject\name:
	mrs	x1, nzcv
	str	x1, [sp, #RC_FRAME_SCRATCH]
	mov	x1, sp
	adr	x2, .Lprobe\name
	mov	x3, x29
	HOLE(COUNTER)
	ldr	x1, [sp, #RC_FRAME_SCRATCH]
	msr	nzcv, x1
	mov	w30, w0
	each_pair ldp
	HOLE(WRAPPER)
	ldr	x30, [sp, #RC_FRAME_RESULT + 8]
	add	sp, sp, #RC_FRAME_BYTES
	b	.Lend\name
	.endm

	.macro	push_saved by
	.if	\by == RC_STUB_BY_SITE
	stp	x14, x15, [sp, #-RC_SITE_BYTES]!
	stp	x12, x13, [sp, #32]
	.else
	stp	x14, x15, [sp, #-32]!
	.endif
	stp	x16, x17, [sp, #16]
	.endm

	.macro	pop_saved by
	ldp	x16, x17, [sp, #16]
	.if	\by == RC_STUB_BY_SITE
	ldp	x12, x13, [sp, #32]
	ldp	x14, x15, [sp], #RC_SITE_BYTES
	.else
	ldp	x14, x15, [sp], #32
	.endif
	.endm

/* From the tag in x15, the type in x17 and the tag plus the site's hash, to the entry in x16. */
	.macro	find_entry name, hash
	mrs	x14, tpidr_el0
	add	x16, \hash, x14, lsr #8 * RC_THREAD_BYTE
	add	x15, x15, x14
	add	x16, x16, x17, lsl #3
	and	x16, x16, #RC_ENTRY_OFFSET_MASK
	HOLE(TABLE)
	add	x16, x16, x14
	ldr	x14, [x16, #RC_ENTRY_OWNER]
	eor	x15, x15, x14
	ldr	x14, [x16, #RC_ENTRY_TYPE]
	eor	x14, x14, x17
	orr	x14, x14, x15
	cbnz	x14, .Lmissed\name
	.endm

/*
 * Adds x14 to the word at x16. No other thread writes it, but a signal handler that retains may, so
 * this is one atomic instruction, or a pair that fails if an exception has come between its halves.
 * LDADD, because some cores run an STADD outside their cache, and would lose the entry's line.
 */
	.macro	add_private lse
	.if	\lse
	ldadd	x14, x15, [x16]
	.else
1:	ldxr	x15, [x16]
	add	x15, x15, x14
	stxr	w17, x15, [x16]
	cbnz	w17, 1b
	.endif
	.endm

/* For the return address in x13, which it strips. Leaves the step in x16, less the address. */
	.macro	load_step
	and	x13, x13, #ADDRESS_MASK
	HOLE(TABLE)
	add	x14, x14, #RC_TABLE_STEPS
	and	x16, x13, #RC_STEPS - 1
	ldr	x16, [x14, x16, lsl #3]
	eor	x16, x16, x13
	.endm

/* As find_site. x9 is the end of the last frame, x10 the frame pointer, and x12 the last glue. */
	.macro	look_through name
.Lthrough\name:
	stp	x9, x10, [sp, #RC_SITE_BYTES - RC_THROUGH_BYTES]!
	HOLE(STACK)
	HOLE(FRAME)
.Lstep\name:
	and	x14, x16, #ADDRESS_MASK
	cbnz	x14, .Lstuck\name
	tbz	x16, #STEP_GLUE, 1f
	mov	x12, x13
1:	tbz	x16, #STEP_FROM_FRAME, 2f
	and	x10, x10, #ADDRESS_MASK
	sub	x14, x10, x9
	tbnz	x14, #63, .Lstuck\name
	mov	x9, x10
2:	ubfx	x14, x16, #STEP_WORDS + 1, #7
	add	x9, x9, x14, lsl #4
	sub	x14, sp, x9
	asr	x14, x14, #NEAR_SHIFT
	add	x14, x14, #1
	cbnz	x14, .Lstuck\name
	ubfx	x14, x16, #STEP_SLOT, #6
	sub	x14, x9, x14, lsl #3
	ldr	x13, [x14]
	tbz	x16, #STEP_WORDS, 3f	/* RC_STEP_RECORD */
	ldur	x10, [x14, #-8]
3:	load_step
	cbnz	x16, .Lstep\name
	ldp	x9, x10, [sp], #RC_THROUGH_BYTES - RC_SITE_BYTES
	b	.Lsited\name
.Lstuck\name:
	ldp	x9, x10, [sp], #RC_THROUGH_BYTES - RC_SITE_BYTES
	.endm

	.macro	template name, given, by, extra, lse
	.section .rodata
	.balign 64
.Lprobe\name:
	.fill RC_PROBE_BYTES, 1, 0

	.if	\by == RC_STUB_BY_SITE
	look_through \name
	.endif
.Lmissed\name:
	pop_saved \by
	general	\name

	.if	\given == RC_STUB_TYPE
.Ltagged\name:
	lsl	x17, x17, #3	/* RC_TAGGED_TYPE */
	.endif
/* Branches, not conditional moves: the count word is slow to load after an atomic write. */
.Limmortal\name:
	ldr	x15, PROBE(TAG_IMMORTAL)
	b	.Lidentified\name
.Lnothing\name:
	ldr	x15, PROBE(TAG_NOTHING)
	mov	x17, #0
	.if	\by == RC_STUB_BY_SITE
	mov	x12, #0
	mov	x13, #0
	b	.Lsited\name
	.else
	b	.Lidentified\name
	.endif

	.balign	16, 0
.Lfast\name:
	push_saved \by
	HOLE(GATE)
	cbz	w14, .Lcounted\name
	.if	\given == RC_STUB_NO_OBJECT
	mov	x17, x0
	.else
	.if	\given == RC_STUB_TYPE
	ldr	w17, PROBE(TAG_MASK)
	and	w17, w17, w0
	cbnz	w17, .Ltagged\name
	.endif
	cbz	x0, .Lnothing\name
	tbnz	x0, #63, .Lnothing\name
	ldr	x16, PROBE(POINTER_MASK)
	and	x16, x16, x0
	.if	\given == RC_STUB_TYPE_AND_COUNT
	ldp	x17, x16, [x16]
	ldr	x15, PROBE(IMMORTAL_BITS)
	bic	x16, x15, x16
	cbz	x16, .Limmortal\name
	.else
	ldr	x17, [x16]
	.endif
	.endif
	.if	\given == RC_STUB_CLASS
	cbz	x17, .Lmissed\name
	ldr	x17, [x17]
	.elseif	\given == RC_STUB_TYPE && \extra == RC_STUB_UNLESS_DYING
	HOLE(COUNT)
	ldr	x16, [x16]
	ldr	x15, PROBE(DYING_BITS)
	and	x16, x16, x15
	cbnz	x16, .Lmissed\name
	.endif
	ldr	x15, PROBE(USUAL_TAG)
.Lidentified\name:
	.if	\by == RC_STUB_BY_SITE
	HOLE(RETURN)
	mov	x12, #0
	load_step
	cbnz	x16, .Lthrough\name
.Lsited\name:
	add	x16, x12, x13
	add	x16, x15, x16, lsl #RC_SITE_SHIFT
	find_entry \name, x16
	ldp	x14, x15, [x16, #RC_ENTRY_GLUE]
	eor	x14, x14, x12
	eor	x15, x15, x13
	orr	x14, x14, x15
	cbnz	x14, .Lmissed\name
	.else
	find_entry \name, x15
	.endif
	.if	\by == RC_STUB_BY_STACK
	/* A limit is either all ones or below 2 to the 63rd, as calls are. */
	ldr	x14, [x16, #RC_ENTRY_CALLS]
	ldr	x15, [x16, #RC_ENTRY_LIMIT]
	sub	x14, x14, x15
	orr	x14, x14, x15
	tbz	x14, #63, .Lmissed\name
	.endif
	.if	\extra == RC_STUB_WEIGHTED
	add	x16, x16, #RC_ENTRY_WEIGHT
	mov	w14, w1
	add_private \lse
	sub	x16, x16, #RC_ENTRY_WEIGHT - RC_ENTRY_CALLS
	.else
	add	x16, x16, #RC_ENTRY_CALLS
	.endif
	mov	x14, #1
	add_private \lse
.Lcounted\name:
	pop_saved \by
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
	template _exclusive\given\by\extra, \given, \by, \extra, 0
	template _lse\given\by\extra, \given, \by, \extra, 1
	.endr
	.endr
	.endr

	.section .rodata
	.balign	16
LABEL(rc_counter_code)
	.incbin	"inline_counter.bin"
LABEL(rc_counter_end)

	.section .note.GNU-stack, "", @progbits
