/* The stubs of stubs.h that count. */
#include "engine/inline/counting.h"
#include "target/arch.h"

#define LARGEST_STUB 1536

void stubs_begin(struct stubs *stubs, uint64_t region)
{
	stubs_clear(stubs, region);
	emit_counter(stubs);
}

static const char *prepare_stub(const struct stubs *stubs, struct rc_inline_probe *probe,
				size_t point, const struct window *window)
{
	if (point >= RC_INLINE_POINTS || stubs->jump_count == RC_INLINE_POINTS ||
	    stubs->size + LARGEST_STUB > CODE_BYTES ||
	    stubs->bypass_count + JUMP_BYTES > MAX_BYPASSES)
		return "there is no room for its stub";
	for (const struct jump *jump = stubs->jumps; jump < stubs->jumps + stubs->jump_count;
	     jump++)
		if (jump->address < window->end_address && window->address < jump->end)
			return "two of its points are too close";
	for (int operand = 0; operand < RC_OPERAND_KINDS; operand++)
		probe->tags[operand] = RC_TAG(point, operand);
	probe->usual_tag = probe->tags[probe->point.guard == RC_IF_UNCOUNTED ? RC_OPERAND_UNCHANGED
									     : RC_OPERAND_OBJECT];
	probe->entry = point;
	probe->control = (void *)(stubs->region + CODE_BYTES);
	return NULL;
}

static const char *emit_entry_stub(struct stubs *stubs, struct rc_inline_probe *probe,
				   const struct window *window)
{
	/* A weak reference's object may be freed and unmapped, so we count the function's result.
	 */
	if (probe->point.subject == RC_SUBJECT_WEAK_SLOT) {
		probe->point.subject = RC_SUBJECT_OBJECT;
		probe->count_source = RC_COUNT_RAISED;
		add_jump(stubs, window, emit_weak_wrapper(stubs, probe, window));
		return NULL;
	}

	/* gcc lets a caller rely on the registers that a function happens to keep. Swift's runtime
	 * is always built with clang. */
	bool saves = window->uses_scratch || probe->layout.header != RC_HEADER_TYPE_AND_COUNT;
	struct counting counting = emit_counting(
		stubs, probe, rc_arch_argument_register(probe->point.argument), saves);
	uint64_t body = here(stubs);

	add_jump(stubs, window, counting.entry);
	emit_window(stubs, window);
	return probe->wraps ? emit_result_wrapper(stubs, probe, window, counting, body) : NULL;
}

const char *stubs_add(struct stubs *stubs, struct rc_inline_probe probe, size_t point,
		      const uint8_t *code, size_t size, uint64_t address)
{
	RC_AUTO_DISASSEMBLY struct rc_disassembly listing = rc_disassemble(code, size, address);
	struct window window;

	return window_at_entry(&listing, address + size, &probe, &window)
		       ?: prepare_stub(stubs, &probe, point, &window)
		       ?: emit_entry_stub(stubs, &probe, &window)
			  ?: add_bypasses(stubs, &listing, &window);
}

const char *stubs_add_inner(struct stubs *stubs, struct rc_inline_probe probe, size_t point,
			    const uint8_t *code, size_t size, uint64_t address,
			    const struct rc_inner_point *inner)
{
	RC_AUTO_DISASSEMBLY struct rc_disassembly listing = rc_disassemble(code, size, address);
	struct window window;
	const char *problem = window_inside(&listing, address + size, inner, &probe, &window)
				      ?: prepare_stub(stubs, &probe, point, &window);

	if (problem)
		return problem;
	if (probe.point.guard == RC_IF_SWAPPED) {
		probe.point.guard = RC_ALWAYS;
		probe.count_source = RC_COUNT_IN_RESULT;
	}
	emit_inner_stub(stubs, &probe, &listing, &window, inner);
	return NULL;
}
