/*
 * The machine code of a patch: where each entry point gets its jump, and the stub that it jumps to.
 * The instructions themselves are in arch/CPU: see emit.h.
 */
#pragma once

#include "cpu.h"
#include "inline.h"
#include "runtime/runtime.h"
#include "target/moves.h"

/* The region near the runtime: code, then the control block, which runs into the last part. */
#define WIPED_OFFSET (REGION_BYTES - WIPED_BYTES)
#define CODE_BYTES (WIPED_OFFSET - offsetof(struct rc_inline_control, open))

#define MAX_BYPASSES 512
#define MAX_PROLOGUE 16

struct jump {
	uint64_t address;
	uint64_t end; /* of the instructions that it covers */
	uint8_t bytes[JUMP_BYTES];
};

/*
 * An instruction of the target's own, through which a wrapped function returns to its stub. An
 * unwinder finds a table for it, and so passes over the stub's frame.
 */
struct detour {
	uint64_t address; /* 0 for none */
	uint32_t bytes;	  /* of its function's frame; 0 if that is found by the frame pointer */
	/* The rest is for one that calls a register. These instructions build that frame. */
	uint32_t prologue[MAX_PROLOGUE];
	uint8_t length;
	uint8_t holder;
	uint32_t holder_offset; /* where the frame has the register's old value */
};

struct stubs {
	uint64_t region;
	struct detour detour;
	uint8_t code[CODE_BYTES];
	size_t size;
	struct jump jumps[RC_INLINE_POINTS];
	size_t jump_count;
	/* For each instruction that a jump covers, other than the first: where its copy is. */
	struct rc_move moves[RC_INLINE_POINTS * (JUMP_BYTES - 1)];
	size_t move_count;
	/* Copies that do not count, for a thread whose current call a uprobe has counted. */
	struct rc_move bypasses[MAX_BYPASSES];
	size_t bypass_count;
	/* For the stubs that call their function, and so are on its stack. */
	struct rc_rule_slot rules[RC_INLINE_POINTS];
	size_t rule_count;
	bool out_of_reach; /* an instruction could not be encoded, so none of this may run */
};

void stubs_begin(struct stubs *stubs, uint64_t region);
/* In one of DETOUR_HOSTS. False if it has none. */
bool stubs_find_detour(struct stubs *stubs, const struct rc_code *code, uint64_t bias);
/* `code` is the whole function at `address`. Returns why it cannot be patched safely, or null. */
const char *stubs_add(struct stubs *stubs, struct rc_inline_probe probe, size_t point,
		      const uint8_t *code, size_t size, uint64_t address);

/* The same for a point in the middle of the function. Its addresses are the process's. */
const char *stubs_add_inner(struct stubs *stubs, struct rc_inline_probe probe, size_t point,
			    const uint8_t *code, size_t size, uint64_t address,
			    const struct rc_inner_point *inner);

/* The same two for the hooks of hooks.h, which take the counter's place. */
void hook_stubs_begin(struct stubs *stubs, uint64_t region);
const char *hook_stubs_add(struct stubs *stubs, struct rc_point point, uint64_t malloc,
			   const uint8_t *code, size_t size, uint64_t address);

/* With a shadow stack, a return to where there was no call is fatal. */
bool stubs_has_shadow_stack(pid_t pid);

/* The target of the jump or call that starts at `bytes`, or 0 if none does. */
uint64_t stubs_jump_target(const uint8_t *bytes, uint64_t address);

/* Seconds that a stub adds to a call, measured in this process; 0 if it cannot be. */
double stubs_measure(const struct rc_layout *layout, bool sites);
