/*
 * The counter that runs inside a target, for all that a stub's fast path does not handle. It is
 * copied there as bare code, with no data, library, lock or vector register.
 *
 * A bad read here kills the target. So it reads only the header of an object that the runtime is
 * about to use, no metadata that the runtime would not, and the stack as inline_walk.h says.
 */
#include "inline_sites.h"
#include "inline_stacks.h"

/* The code starts with the offsets of its two entries. */
__asm__(".text\n0: .long enter_call - 0b, leave_call - 0b");

OUT_OF_LINE int enter_with_stack(__u64 subject, struct rc_inline_frame *frame,
				 const struct rc_inline_probe *probe, __u64 frame_pointer)
{
	struct hook hook = { probe, probe->control->common, frame, frame_pointer };
	struct call call = identify(probe, subject);

	frame->run = probe->control->owner;
	if (call.operand <= RC_OPERAND_IMMORTAL)
		return count_with_stack(&hook, &call);

	struct rc_inline_table *table = probe->control->table;
	struct place place = place_of(probe->tags[call.operand], &call);
	struct rc_inline_entry *own = private_entry(table, place, &call, 0);

	/* There is no event, so no stack is ever due. */
	if (own) {
		count_private(own, probe, frame);
		own->limit = ~0ULL;
	} else {
		count_shared(table, shared_entry(table, probe->tags[call.operand], &call, 0), place,
			     &call, 0);
	}
	return 0;
}

/* Returns whether leave_call is to be called when the function returns. */
static __attribute__((used)) int enter_call(__u64 subject, struct rc_inline_frame *frame,
					    const struct rc_inline_probe *probe,
					    __u64 frame_pointer)
{
	if (!is_open(probe->control))
		return 0;
	if (probe->stacks)
		return enter_with_stack(subject, frame, probe, frame_pointer);

	struct rc_inline_table *table = probe->control->table;
	struct call call = identify(probe, subject);

	if (probe->sites && call.operand <= RC_OPERAND_IMMORTAL)
		find_site(table, first_cursor(probe, frame, frame_pointer), call.site);

	__u64 tag = probe->tags[call.operand];
	struct place place = place_of(tag, &call);
	struct rc_inline_entry *own = private_entry(table, place, &call, 1);

	if (own) {
		count_private(own, probe, frame);
		return 0;
	}

	/* A copy, so that the usual path keeps the call in registers. */
	struct call key = call;

	count_shared(table, shared_entry(table, tag, &key, 1), place, &key,
		     weight_of(probe, frame));
	return 0;
}

static __attribute__((used)) void leave_call(__u64 result, struct rc_inline_frame *frame,
					     const struct rc_inline_probe *probe)
{
	/* A slow function can return in a later run, or in a child. */
	if (is_open(probe->control) && frame->run == probe->control->owner)
		send_call(&(struct hook){ probe, probe->control->common, frame, 0 }, result);
}
