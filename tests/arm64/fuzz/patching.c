#include "patching.h"

#include <assert.h>

#include "arch/aarch64/detour.h"

static struct stubs stubs;

static void begin(const struct rc_code *code)
{
	stubs.region = (code->address - (64 << 20)) & -REGION_BYTES;
	stubs.size = stubs.jump_count = stubs.rule_count = 0;
	stubs.out_of_reach = false;
}

/* Whether the stub's instructions jump to the address, or put it in a register. */
static bool refers_to(uint64_t address)
{
	for (size_t at = 0; at < stubs.size; at += A64_BYTES) {
		struct a64_instruction in =
			a64_decode(a64_word(stubs.code + at), stubs.region + at);
		struct a64_instruction next = a64_decode(a64_word(stubs.code + at + A64_BYTES), 0);
		bool adds =
			in.kind == A64_ADRP && next.kind == A64_ADD && at + A64_BYTES < stubs.size;

		if (a64_is_relative(&in) && in.target + (adds ? next.immediate : 0) == address)
			return true;
	}
	return false;
}

static void check_window(const struct rc_code *code, const struct window *window)
{
	const struct a64_instruction *moved = &window->first;
	bool has_effect = a64_is_branch(moved) || moved->writes || moved->size;

	assert(window->address >= code->address && window->address % A64_BYTES == 0 &&
	       window->address + JUMP_BYTES <= code->address + code->size);
	assert(moved->kind != A64_UNKNOWN && moved->kind != A64_BTI &&
	       moved->kind != A64_LOAD_EXCLUSIVE && moved->kind != A64_STORE_EXCLUSIVE);
	begin(code);
	add_jump(&stubs, window, here(&stubs));
	emit_window(&stubs, window);
	if (stubs.out_of_reach)
		return;

	struct a64_instruction jump = a64_decode(a64_word(stubs.jumps[0].bytes), window->address);

	assert(jump.target == stubs.region && a64_is_call(&jump) == a64_is_call(moved));
	assert(a64_is_call(moved) || !a64_falls_through(moved) || refers_to(window->end_address));
	if (a64_is_relative(moved))
		assert(!has_effect || refers_to(moved->target));
	else
		assert(a64_word(stubs.code) == moved->word);
}

static void check_undo(const struct window *window)
{
	struct a64_instruction undo = a64_decode(undo_word(window), 0);

	assert(!window->reserved ||
	       (undo.kind == A64_ADD && undo.immediate == (uint64_t)window->reserved));
}

void fuzz_patch_entry(const struct rc_code *code)
{
	struct rc_disassembly listing = rc_disassemble(code->bytes, code->size, code->address);
	uint64_t end = code->address + code->size;
	struct window window;

	for (int subject = RC_SUBJECT_OBJECT; subject <= RC_SUBJECT_NONE; subject++) {
		struct rc_inline_probe probe = { .sites = true,
						 .wraps = subject == RC_SUBJECT_TYPE,
						 .point.subject = subject };

		if (window_at_entry(&listing, end, &probe, &window))
			continue;
		check_window(code, &window);
		check_undo(&window);
	}
	if (!window_after_first(&listing, end, 1, &window)) {
		check_window(code, &window);
		check_undo(&window);
	}
	begin(code);
	if (stubs_find_detour(&stubs, code, 0)) {
		assert(stubs.detour.address < end && stubs.detour.length <= MAX_PROLOGUE);
		emit_detoured_call(&stubs, code->address, RC_FRAME_BYTES);
		assert(!stubs.out_of_reach);
	}
}

void fuzz_patch_inside(const struct rc_code *code, uint64_t address, struct rc_rule rule)
{
	struct rc_disassembly listing = rc_disassemble(code->bytes, code->size, code->address);
	struct rc_inner_point inner = { .start = address, .probed = address, .rule = rule };
	struct rc_inline_probe probe = { .sites = true };
	struct window window;

	if (!window_inside(&listing, code->address + code->size, &inner, &probe, &window))
		check_window(code, &window);
}
