/*
 * The hooks that run inside a target, for all that their stubs' fast paths do not handle. This is
 * copied there as bare code, with no data, library, lock or vector register.
 *
 * A bad read here kills the target. The table may be emptied at any moment, so nothing that is read
 * from it is trusted to be in bounds, and nothing in it is needed to return.
 */
#include "inline_allocs.h"
#include "inline_copies.h"

/* The code starts with the offset of its entry. */
__asm__(".text\n0: .long run_hook - 0b");

/*
 * Before a call, returns a function to call in its place, or 0 to let it go on. After that one has
 * returned, says whether the hooked function must still run.
 */
static __attribute__((used)) __u64 run_hook(struct rc_hook_call *call, int returned)
{
	const volatile struct rc_inline_control *control = call->probe->control;
	enum rc_hooked_call hook = call->probe->point.hook;
	int open = is_open(control);

	if (open && returned) {
		allocs_leave(control->extra, call);
		call->thread->inside = 0;
	}
	if (returned)
		return hook == RC_HOOKED_NEW && !call->result;
	if (!open)
		return 0;
	if (hook < RC_HOOKED_CHECK)
		return allocs_enter(control->extra, call);
	copies_enter(control->extra, call);
	return 0;
}
