#include "runtime/dispatch/dispatch.h"

#include <string.h>

#include "runtime/dispatch/layout.h"

#define VTABLE_DISPOSE 8
#define VTABLE_TYPE 16
#define TYPE_CLASS_MASK 0xff /* 0 for a continuation */
#define MAX_WRAPPERS 16

static struct rc_dispatch_kind read_kind(struct rc_space *space, uint64_t text)
{
	struct rc_dispatch_kind kind = { 0 };

	if (!rc_space_module_at(space, text, 0) ||
	    !rc_space_read(space, text, kind.name, sizeof(kind.name)) ||
	    !memchr(kind.name, 0, sizeof(kind.name)))
		kind.name[0] = 0;
	return kind;
}

struct rc_dispatch_kind rc_dispatch_vtable_kind(struct rc_space *space, uint64_t vtable)
{
	if (vtable % 8 || !rc_space_module_at(space, vtable, 0) ||
	    !rc_space_module_at(space, rc_space_word(space, vtable), PF_X) ||
	    !rc_space_module_at(space, rc_space_word(space, vtable + VTABLE_DISPOSE), PF_X) ||
	    rc_space_word(space, vtable + VTABLE_TYPE) > UINT32_MAX)
		return (struct rc_dispatch_kind){ 0 };
	return read_kind(space, rc_space_word(space, vtable + VTABLE_KIND));
}

struct rc_dispatch_kind rc_dispatch_source_kind(struct rc_space *space, uint64_t source)
{
	uint64_t refs = rc_space_word(space, source + SOURCE_REFS);

	if (rc_space_word(space, refs + REFS_INVERTED_SOURCE) != ~source)
		return (struct rc_dispatch_kind){ 0 };
	return read_kind(space, rc_space_word(space, rc_space_word(space, refs + REFS_TYPE)));
}

bool rc_dispatch_timer_at(struct rc_space *space, uint64_t address, struct rc_dispatch_timer *timer)
{
	if (strncmp(rc_dispatch_source_kind(space, address).name, "timer", strlen("timer")) != 0)
		return false;

	uint64_t refs = rc_space_word(space, address + SOURCE_REFS);
	uint8_t flags = rc_space_number(space, refs + REFS_TIMER_FLAGS, 1);

	*timer = (struct rc_dispatch_timer){
		.work = rc_dispatch_work_at(space, rc_space_word(space, refs + REFS_HANDLERS)),
		.deadline = rc_space_word(space, refs + REFS_TIMER_TARGET),
		.clock = TIMER_CLOCK(flags),
		.armed = rc_space_word(space, refs + REFS_STATE) & REFS_ARMED,
		.repeats = rc_space_word(space, refs + REFS_TIMER_INTERVAL) < INT64_MAX,
		.is_after = flags & TIMER_IS_AFTER,
	};
	return true;
}

/* A concurrent queue passes each item on to its target inside a continuation with a vtable. */
static bool is_wrapper(struct rc_space *space, uint64_t item)
{
	uint64_t vtable = rc_space_word(space, item);

	return vtable > CONTINUATION_MAX_FLAGS &&
	       !(rc_space_word(space, vtable + VTABLE_TYPE) & TYPE_CLASS_MASK) &&
	       !rc_space_word(space, item + CONTINUATION_FUNCTION);
}

struct rc_dispatch_work rc_dispatch_work_at(struct rc_space *space, uint64_t continuation)
{
	for (int i = 0; i < MAX_WRAPPERS && is_wrapper(space, continuation); i++)
		continuation = rc_space_word(space, continuation + CONTINUATION_OTHER);

	uint64_t flags = rc_space_word(space, continuation);

	if (flags > CONTINUATION_MAX_FLAGS)
		return (struct rc_dispatch_work){ .context = continuation };
	/* A thread in dispatch_sync queues a part of its own stack. */
	if (!continuation || flags & CONTINUATION_IS_WAITER)
		return (struct rc_dispatch_work){ 0 };
	return (struct rc_dispatch_work){
		.continuation = continuation,
		.function = rc_space_word(space, continuation + CONTINUATION_FUNCTION),
		.context = rc_space_word(space, continuation + CONTINUATION_CONTEXT),
		.is_block = flags & CONTINUATION_IS_BLOCK,
	};
}

void rc_dispatch_visit_list(struct rc_space *space, uint64_t first, rc_dispatch_work_visitor *visit,
			    void *context)
{
	uint64_t earlier = 0;

	/* Brent's test for a loop: remember the item at each power of two. */
	for (uint64_t item = first, count = 1;
	     item != earlier && rc_space_at(space, item, OBJECT_NEXT + 8); count++) {
		if (!visit(context, rc_dispatch_work_at(space, item)))
			return;
		if (!(count & (count - 1)))
			earlier = item;
		item = rc_space_word(space, item + OBJECT_NEXT);
	}
}

void rc_dispatch_visit_queue(struct rc_space *space, uint64_t queue,
			     rc_dispatch_work_visitor *visit, void *context)
{
	rc_dispatch_visit_list(space, rc_space_word(space, queue + QUEUE_HEAD), visit, context);
}
