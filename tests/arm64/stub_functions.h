/* The made-up functions that stubs.c patches, and a way to call them with every register known. */
#pragma once

#include <stdint.h>

struct machine {
	uint64_t general[30];
	uint64_t flags;
	uint64_t unused;
	uint64_t vectors[64];
};

/* They are local to the assembly below. */
#pragma GCC visibility push(hidden)

/* Loads the machine, calls the function so that it returns to `after_call`, and stores it. */
void run_function(struct machine *machine, const void *function);
extern const uint8_t after_call[];
extern uint64_t stack_at_call;

struct shape {
	const char *name; /* null after the last */
	const uint8_t *code;
	uint64_t size;
	const uint8_t *point; /* in the middle, if it has one */
};

extern const struct shape entries[], middles[], wrapped[], refused[];
/* It calls the first of `entries` through four frames. Their return addresses, from the inside. */
extern const uint8_t glue[];
extern const uint64_t glue_returns[];
extern uint8_t functions_start[], functions_end[];

#pragma GCC visibility pop

#define LIST(name) ".pushsection .data; .balign 8; " #name ":; .popsection\n"
#define END_LIST ".pushsection .data; .quad 0; .popsection\n"
/* Label 5 is the point. */
#define MIDDLE(name, code)                                                                         \
	"1: " code "\n2: .pushsection .rodata; 3: .asciz \"" name "\"; .popsection\n"              \
	".pushsection .data; .quad 3b, 1b, 2b - 1b, 5b; .popsection\n"
#define SHAPE(name, code) MIDDLE(name, "5: " code)
#define EITHER_WAY(name, first, branch) SHAPE(name, first "; " branch " 4f; mov x9, #1; 4: ret")
#define LITERAL(load) SHAPE(load, "nop; " load ", 4f; ret; 4: .quad -2, -3")
#define WRAPPED(name, first, last)                                                                 \
	SHAPE(name, ".cfi_startproc; " first "; stp x29, x30, [sp, #-32]!;"                        \
		    ".cfi_adjust_cfa_offset 32; .cfi_rel_offset 29, 0; .cfi_rel_offset 30, 8;"     \
		    "mov x29, sp; blr x2; mov x1, #42; ldp x29, x30, [sp], #32; " last "; ret;"    \
		    ".cfi_endproc")
#define EACH_REGISTER(operation)                                                                   \
	".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,"    \
	"29\n" operation " x\\n, [x30, #8 * \\n]\n" operation " q\\n, [x30, #256 + 16 * \\n]\n"    \
	".endr\n" operation " q30, [x30, #736]\n" operation " q31, [x30, #752]\n"

/* clang-format off */
__asm__(".arch armv8.5-a\n"
	".pushsection .data; .balign 8; stack_at_call: .quad 0; .popsection\n"
	".pushsection .text; .balign 4\n"
	"run_function: .cfi_startproc; .cfi_undefined 30\n"
	"	sub sp, sp, #784; stp x0, x30, [sp]; add x30, sp, #16\n" EACH_REGISTER("str")
	"	mov x2, sp; adrp x3, stack_at_call; str x2, [x3, :lo12:stack_at_call]\n"
	"	str x1, [sp, #256]; ldr x2, [x0, #240]; msr nzcv, x2; mov x30, x0\n"
	EACH_REGISTER("ldr")
	"	ldr x30, [sp, #256]; blr x30\n"
	"after_call: ldr x30, [sp]\n" EACH_REGISTER("str")
	"	mrs x0, nzcv; str x0, [x30, #240]; add x30, sp, #16\n" EACH_REGISTER("ldr")
	"	ldr x30, [sp, #8]; add sp, sp, #784; ret; .cfi_endproc\n"

	".balign 65536; functions_start:\n"
	LIST(entries)
	SHAPE("a frame", "framed: stp x29, x30, [sp, #-48]!; mov x29, sp; ldp x29, x30, [sp], #48; ret")
	SHAPE("a large frame", "sub sp, sp, #2048; str x1, [sp]; ldr x9, [sp]; add sp, sp, #2048; ret")
	SHAPE("a signature", "paciasp; stp x29, x30, [sp, #-16]!; ldp x29, x30, [sp], #16; autiasp; ret")
	SHAPE("a late signature", "bti c; paciasp; autiasp; ret")
	SHAPE("a scratch register", "add x16, x1, #1; add x17, x16, #1; ret")
	SHAPE("a return", "bti c; ret")
	SHAPE("an indirect jump", "adr x9, 4f; br x9; udf #0; 4: ret")
	SHAPE("a jump", "nop; b 4f; udf #0; 4: ret")
	SHAPE("a call", "str x30, [sp, #-16]!; bl 4f; ldr x30, [sp], #16; ret; 4: mov x9, x30; ret")
	SHAPE("a test for null", "cbz x0, 4f; ldr x9, [x0]; 4: ret")
	SHAPE("adr", "nop; adr x9, 1b + 1; ret")
	SHAPE("adr to nowhere", "nop; adr xzr, 1b; ret")
	SHAPE("adrp", "nop; adrp x16, stack_at_call; ret")
	EITHER_WAY("a comparison", "ccmp x0, x0, #0, mi", "b.eq")
	EITHER_WAY("b.al", "nop", "b.al")
	EITHER_WAY("cbz", "cset w15, cs", "cbz w15,")
	EITHER_WAY("cbnz", "cset x14, cs", "cbnz x14,")
	EITHER_WAY("tbz", "csetm x17, vs", "tbz x17, #40,")
	EITHER_WAY("tbnz", "cset w13, vs", "tbnz w13, #0,")
	LITERAL("ldr w9") LITERAL("ldr x16") LITERAL("ldrsw x17") LITERAL("ldr xzr")
	LITERAL("ldr s1") LITERAL("ldr d16") LITERAL("ldr q31") LITERAL("prfm pldl1keep")
	END_LIST

	LIST(middles)
	MIDDLE("a leaf", "sub x16, x0, #8; mov x0, #0; 5: cset x9, hi; ret")
	MIDDLE("a call inside", "paciasp; stp x29, x30, [sp, #-32]!; mov x1, x0; 5: bl 4f;"
	       "ldp x29, x30, [sp], #32; autiasp; ret; 4: mov x9, x30; ret")
	MIDDLE("a frame that has grown", "stp x29, x30, [sp, #-32]!; mov x29, sp; sub sp, sp, #64;"
	       "mov x1, x0; 5: dmb ish; mov sp, x29; ldp x29, x30, [sp], #32; ret")
	MIDDLE("a swap", "mov x1, x0; mov x0, #7 << 33; sub x17, x0, #1;"
	       "4: add x17, x17, #1; 5: cmp x17, x0; b.eq 4b; ret")
	MIDDLE("a status", "mov x1, #7 << 33; mov x17, #2; 4: sub x17, x17, #1; 5: cbnz w17, 4b; ret")
	END_LIST

	LIST(wrapped)
	WRAPPED("a push", "", "")
	WRAPPED("a signed push", "paciasp; .cfi_negate_ra_state", "autiasp")
	WRAPPED("a reservation", "sub sp, sp, #1024; .cfi_def_cfa_offset 1024", "add sp, sp, #1024")
	WRAPPED("a move", "mov x16, x2; mov x2, #0; mov x2, x16", "")
	END_LIST

	LIST(refused)
	SHAPE("too short", "ret")
	SHAPE("does not start", "ldr x0, [x0]; nop; ret")
	SHAPE("does not start", "mov x29, sp; nop; ret")
	SHAPE("does not start", "cbnz x0, 4f; nop; 4: ret")
	SHAPE("does not start", "nop; bti j; ret")
	SHAPE("does not start", "hint #39; paciasp; ret")
	SHAPE("calls or jumps", "str x30, [sp, #-16]!; blr x1; ret")
	SHAPE("branches back", "nop; 4: subs x1, x1, #1; b.ne 4b; ret")
	SHAPE("branches back", "ldr x1, [x0]; cbz x1, 1b; ret")
	SHAPE("exclusive", "ldxr x1, [x0]; add x1, x1, #1; stxr w2, x1, [x0]; ret")
	SHAPE("return address", "nop; bl framed; udf #0")
	SHAPE("too much of the stack", "sub sp, sp, #8192; nop; ret")
	END_LIST

	"glue: stp x29, x30, [sp, #-16]!; mov x29, sp; sub sp, sp, #32; bl 1f\n"
	"6:	mov sp, x29; ldp x29, x30, [sp], #16; ret\n"
	"1:	paciasp; stp x29, x30, [sp, #-48]!; mov x29, sp; bl 1f\n"
	"7:	ldp x29, x30, [sp], #48; autiasp; ret\n"
	"1:	stp x29, x30, [sp, #-32]!; mov x29, sp; sub sp, sp, #16; bl 1f\n"
	"8:	mov sp, x29; ldp x29, x30, [sp], #32; ret\n"
	"1:	str x30, [sp, #-16]!; bl framed\n"
	"9:	ldr x30, [sp], #16; ret\n"
	LIST(glue_returns) ".pushsection .data; .quad 9b, 8b, 7b, 6b; .popsection\n"
	".balign 65536; functions_end:; .popsection\n");
/* clang-format on */
