/* The machine code of the hooks on an allocator. See hook_templates.S. */
#include <assert.h>
#include <string.h>

#include "arch/x86_64/emit.h"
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
SAME_OFFSET(rc_hook_call, frame_pointer, RC_CALL_BYTES);
static_assert(RC_CALL_BYTES % 16 == 0, "the stack's alignment");
static_assert(sizeof(struct rc_hook_probe) <= RC_HOOK_PROBE_BYTES, "the constants");

#define ALIGNMENT 64
#define LARGEST_STUB 384

/* The numbers are offsets into `code`. That of a hole is the end of its instruction. */
struct hook_template {
	const uint8_t *code;
	uint64_t fast, size, undo_hole, slow_hole, gate_hole, table_hole;
};

extern const struct hook_template rc_hook_always, rc_hook_malloc, rc_hook_free, rc_hook_object,
	rc_hook_after_check, rc_hook_check;
extern const uint8_t rc_hook_code[], rc_hook_code_end[];
extern const uint8_t rc_hook_slow_path[], rc_hook_slow_path_end[];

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

	stubs_begin(stubs, region);
	stubs->size = 0;
	memset(stubs->code, INT3, sizeof(stubs->code));
	memcpy(&entry, rc_hook_code, sizeof(entry));
	emit(stubs, rc_hook_code, rc_hook_code_end - rc_hook_code);
	emit(stubs, rc_hook_slow_path, rc_hook_slow_path_end - rc_hook_slow_path);
	point_at(stubs, here(stubs), region + entry);
}

/* Returns where its constants are. It falls through to whatever is emitted next. */
static uint64_t emit_template(struct stubs *stubs, const struct hook_template *stub, int32_t pushed)
{
	uint64_t control = stubs->region + CODE_BYTES;

	stubs->size = (stubs->size + ALIGNMENT - 1) & -ALIGNMENT;

	uint64_t start = here(stubs);

	emit(stubs, stub->code, stub->size);
	memcpy(stubs->code + (start - stubs->region) + stub->undo_hole - sizeof(pushed), &pushed,
	       sizeof(pushed));
	point_at(stubs, start + stub->slow_hole, stubs->region + (rc_hook_code_end - rc_hook_code));
	point_at(stubs, start + stub->gate_hole,
		 control + offsetof(struct rc_inline_control, open));
	point_at(stubs, start + stub->table_hole,
		 control + offsetof(struct rc_inline_control, extra));
	return start;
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
	if (stubs->jump_count == RC_INLINE_POINTS || stubs->size + LARGEST_STUB > CODE_BYTES)
		return "there is no room for its stub";

	uint64_t start = emit_template(stubs, stub, (int32_t)window.reserved);
	uint64_t body = here(stubs);
	struct rc_hook_probe probe;

	/* Padding too, so that the same stubs have the same bytes. */
	memset(&probe, 0, sizeof(probe));
	probe.original = body;
	probe.control = (void *)(stubs->region + CODE_BYTES);
	probe.malloc = malloc;
	probe.point = point;

	/* The stub has lost the first instruction's flags and register, but not what it pushed. */
	if (!window.reserved)
		emit_relocated(stubs, listing.instructions);
	emit_window(stubs, &window);
	if (window.reserved) {
		probe.original = here(stubs);
		emit_relocated(stubs, listing.instructions);
		emit_branch(stubs, JMP, body);
	}
	memcpy(stubs->code + (start - stubs->region), &probe, sizeof(probe));
	add_jump(stubs, &window, start + stub->fast);
	return NULL;
}
