/* The code of a stub that counts: a copy of a template, and what goes around it. */
#pragma once

#include "engine/inline/emit.h"

/* The numbers are offsets into `code`. */
struct stub_template {
	const uint8_t *code;
	uint64_t general, fast, size;
	uint64_t subject; /* the end of the instruction that passes it to the counter */
};

/* By what it is given, what it counts by, what else it does, and template_variant. */
extern const struct stub_template rc_stub_templates[][3][3][2];

struct counting {
	const struct stub_template *stub;
	uint64_t start; /* of its constants */
	uint64_t entry;
	uint64_t wrapper_hole;
};

enum counter_entry {
	ENTER_CALL,
	LEAVE_CALL,
};

/* It goes at the region's start. */
void emit_counter(struct stubs *stubs);
uint64_t counter_entry(const struct stubs *stubs, enum counter_entry entry);
/*
 * Counts a call whose subject is in the register `holder`, and falls through to whatever is emitted
 * next. Unless it `saves` them, it may lose registers that a function need not keep.
 */
struct counting emit_counting(struct stubs *stubs, const struct rc_inline_probe *probe,
			      uint8_t holder, bool saves);

/* arch/CPU/stubs.c implements the rest. Each template has two variants. */
int template_variant(bool saves);
void fill_holes(struct stubs *stubs, const struct rc_inline_probe *probe, uint8_t holder,
		bool saves, struct counting *counting);

/*
 * For a call whose result the counter wants: the stub calls the function, with its own frame still
 * on the stack. `body` is the end of the counting code, where the window's instructions are.
 * Returns why it cannot, or null.
 */
const char *emit_result_wrapper(struct stubs *stubs, const struct rc_inline_probe *probe,
				const struct window *window, struct counting counting,
				uint64_t body);
/* A whole stub that calls the function, and then counts its result. Returns its entry. */
uint64_t emit_weak_wrapper(struct stubs *stubs, struct rc_inline_probe *probe,
			   const struct window *window);
/* A whole stub for a point in the middle of a function, with its jump and its bypasses. */
void emit_inner_stub(struct stubs *stubs, const struct rc_inline_probe *probe,
		     const struct rc_disassembly *listing, const struct window *window,
		     const struct rc_inner_point *inner);
/* For threads between the function's first instruction and the jump. Returns why not, or null. */
const char *add_bypasses(struct stubs *stubs, const struct rc_disassembly *listing,
			 const struct window *window);

/* One that does nothing, and has a window. */
extern const struct timed_function {
	uint8_t code[12];
	size_t size;
} timed_function;
