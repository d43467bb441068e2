/* The machine code of the hooks on an allocator. See arch/CPU/hook_templates.S. */
#include <assert.h>
#include <string.h>

#include "engine/inline/hook_templates.h"
#include "hooks.h"

#define SAME_OFFSET(type, member, offset)                                                          \
	static_assert(offsetof(struct type, member) == (offset), #member)

SAME_OFFSET(rc_hook_thread, owner, RC_THREAD_OWNER);
SAME_OFFSET(rc_hook_thread, countdown, RC_THREAD_COUNTDOWN);
SAME_OFFSET(rc_hook_thread, type, RC_THREAD_TYPE);
SAME_OFFSET(rc_hook_thread, size, RC_THREAD_SIZE);
SAME_OFFSET(rc_hook_table, filter, RC_HOOK_TABLE_FILTER);
SAME_OFFSET(rc_hook_probe, original, RC_HOOK_PROBE_ORIGINAL);
SAME_OFFSET(rc_hook_call, result, RC_CALL_RESULT);
SAME_OFFSET(rc_hook_call, probe, RC_CALL_PROBE);
SAME_OFFSET(rc_hook_call, kept, RC_CALL_KEPT);
SAME_OFFSET(rc_hook_call, frame_pointer, RC_CALL_BYTES);
static_assert(RC_THREAD_COUNTDOWN == RC_THREAD_OWNER + 8 &&
		      RC_THREAD_TYPE == RC_THREAD_OWNER + 16 &&
		      RC_THREAD_SIZE == RC_THREAD_OWNER + 24,
	      "neighbours are loaded and stored in pairs");
static_assert(RC_CALL_BYTES % 16 == 0, "the stack's alignment");
static_assert(sizeof(struct rc_hook_probe) <= RC_HOOK_PROBE_BYTES, "the constants");

#define LARGEST_STUB 384

static const struct hook_template *template_for(enum rc_hooked_call hook)
{
	static const struct hook_template *const templates[RC_HOOKED_CALLS] = {
		[RC_HOOKED_MALLOC] = &rc_hook_malloc,
		[RC_HOOKED_FREE] = &rc_hook_free,
		[RC_HOOKED_OBJECT] = &rc_hook_object,
		[RC_HOOKED_CHECK] = &rc_hook_check,
		[RC_HOOKED_COPY_OBJECT] = &rc_hook_after_check,
		[RC_HOOKED_COPY_BLOCK] = &rc_hook_after_check,
		[RC_HOOKED_COPY_BLOCK_ARRAY] = &rc_hook_after_check,
	};

	return templates[hook] ?: &rc_hook_always;
}

void hook_stubs_begin(struct stubs *stubs, uint64_t region)
{
	uint32_t entry;

	stubs_clear(stubs, region);
	memcpy(&entry, rc_hook_code, sizeof(entry));
	emit(stubs, rc_hook_code, rc_hook_code_end - rc_hook_code);
	emit(stubs, rc_hook_slow_path, rc_hook_slow_path_end - rc_hook_slow_path);
	hook_aim(stubs, here(stubs), region + entry);
}

/* Returns where its constants are. It falls through to whatever is emitted next. */
static uint64_t emit_template(struct stubs *stubs, const struct hook_template *stub, uint32_t undo)
{
	uint64_t control = stubs->region + CODE_BYTES;

	emit_alignment(stubs);

	uint64_t start = here(stubs);

	emit(stubs, stub->code, stub->size);
	memcpy(stubs->code + (start - stubs->region) + stub->undo_hole - sizeof(undo), &undo,
	       sizeof(undo));
	hook_aim(stubs, start + stub->slow_hole, stubs->region + (rc_hook_code_end - rc_hook_code));
	hook_aim(stubs, start + stub->gate_hole,
		 control + offsetof(struct rc_inline_control, open));
	hook_aim(stubs, start + stub->table_hole,
		 control + offsetof(struct rc_inline_control, extra));
	return start;
}

/* Whether a call whose first argument is 0 is of no interest. realloc(NULL, size) allocates. */
static bool ignores_null(struct rc_point point)
{
	return point.hook == RC_HOOKED_FREE || point.hook == RC_HOOKED_CHECK ||
	       point.hook == RC_HOOKED_ALLOCATE_INTO || point.hook == RC_HOOKED_DUPLICATE ||
	       point.hook == RC_HOOKED_COPY_BLOCK;
}

const char *hook_stubs_add(struct stubs *stubs, struct rc_point point, uint64_t malloc,
			   const uint8_t *code, size_t size, uint64_t address)
{
	RC_AUTO_DISASSEMBLY struct rc_disassembly listing = rc_disassemble(code, size, address);
	const struct hook_template *stub = template_for(point.hook);
	struct window window;
	const char *problem =
		window_after_first(&listing, address + size, point.arguments, &window);

	if (problem)
		return problem;
	if (hook_misses_null(&window) && !ignores_null(point))
		return "some calls branch away before its jump";
	if (stubs->jump_count == RC_INLINE_POINTS || stubs->size + LARGEST_STUB > CODE_BYTES)
		return "there is no room for its stub";

	uint64_t start = emit_template(stubs, stub, hook_undo(&window));
	uint64_t body = here(stubs);
	struct rc_hook_probe probe;

	/* Padding too, so that the same stubs have the same bytes. */
	memset(&probe, 0, sizeof(probe));
	probe.original = body;
	probe.control = (void *)(stubs->region + CODE_BYTES);
	probe.malloc = malloc;
	probe.point = point;

	/* The slow path always goes on from the function's first instruction. */
	if (hook_repeats_first(&window))
		emit_first(stubs, &listing);
	emit_window(stubs, &window);
	if (!hook_repeats_first(&window)) {
		probe.original = here(stubs);
		emit_first(stubs, &listing);
		emit_jump(stubs, body);
	}
	memcpy(stubs->code + (start - stubs->region), &probe, sizeof(probe));
	add_jump(stubs, &window, start + stub->fast);
	return NULL;
}
