/* An object's uses as the pairing sees them: in order, and by where in the program they are. */
#include <string.h>

#include "analysis/history/pairing.h"
#include "base/order.h"

static int compare_times(const void *left, const void *right)
{
	return RC_ASCENDING(((const struct rc_ref_delta *)left)->use.when,
			    ((const struct rc_ref_delta *)right)->use.when);
}

size_t rc_list_deltas(const struct rc_object *object, struct rc_ref_delta **deltas)
{
	size_t count = 0;

	*deltas = rc_calloc(object->use_count + 1, sizeof(**deltas));
	if (object->born)
		(*deltas)[count++].use =
			(struct rc_object_use){ RC_USE_BIRTH, object->birth_stack, 1, 0 };
	for (uint32_t i = 0; i < object->use_capacity; i++)
		if (object->uses[i].kind == RC_USE_RETAIN || object->uses[i].kind == RC_USE_RELEASE)
			(*deltas)[count++].use = object->uses[i];
	qsort(*deltas, count, sizeof(**deltas), compare_times);
	return count;
}

/* Never 0. */
static uint64_t hash_text(uint64_t hash, const char *text, size_t length)
{
	for (size_t i = 0; i < length; i++)
		hash = rc_history_mix(hash, (uint8_t)text[i]);
	return hash | 1;
}

/* "App.Cache" of App.Cache.add(_:), "[Cache" of -[Cache add:], and "cache" of cache_add. */
static uint64_t owner_of(const char *function)
{
	const char *name = function + strspn(function, "+-_");
	size_t whole = strcspn(name, "(");
	size_t length = strcspn(name, ".");

	if (length < whole)
		length += 1 + strcspn(name + length + 1, ".");
	else
		length = strcspn(name, " _");
	return length < whole ? hash_text(0, name, length) : 0;
}

void rc_describe_delta(const struct rc_history *history, uint32_t type, struct rc_ref_delta *delta)
{
	const struct rc_stacks *stacks = &history->profile->stacks;
	const struct rc_freed_stats *stats =
		rc_history_freed_stats(history, type, delta->use.who, delta->use.kind);
	uint32_t place = rc_history_place(history, delta->use.who);
	uint32_t stack = delta->use.who;

	delta->left = delta->use.count;
	delta->usual = stats;
	delta->partner = stats ? stats->partner : 0;
	for (; stack && rc_stack_at(stacks, stack)->place != place;
	     stack = rc_stack_at(stacks, stack)->key.caller)
		delta->indirect |= !(rc_stack_frame(stacks, stack)->flags &
				     (RC_FRAME_INLINED | RC_FRAME_GLUE));

	const char *function = rc_stack_frame(stacks, stack)->function;

	delta->caller = hash_text(rc_history_mix(0, rc_stack_at(stacks, stack)->key.caller),
				  function, strlen(function));
	delta->frame = rc_stack_frame(stacks, stack);
	delta->depth = rc_stack_at(stacks, stack)->depth;
	delta->owner = owner_of(function);
}

uint32_t rc_delta_nearness(const struct rc_stacks *stacks, const struct rc_ref_delta *left,
			   const struct rc_ref_delta *right)
{
	uint32_t at[2] = { left->use.who, right->use.who };
	const char *callee[2] = { NULL, NULL };

	while (at[0] != at[1]) {
		int deeper = rc_stack_at(stacks, at[1])->depth > rc_stack_at(stacks, at[0])->depth;

		callee[deeper] = rc_stack_frame(stacks, at[deeper])->function;
		at[deeper] = rc_stack_at(stacks, at[deeper])->key.caller;
	}

	const struct rc_frame *last = rc_stack_frame(stacks, at[0]);
	uint32_t shared = 2 * rc_stack_at(stacks, at[0])->depth;

	if (callee[0] && callee[0] == callee[1])
		return shared + 1;
	/* Without a line of its own, a frame stands for any part of its function. */
	return shared - (shared && (last->flags & RC_FRAME_APPROXIMATE));
}

bool rc_delta_is_above(const struct rc_stacks *stacks, const struct rc_ref_delta *release,
		       const struct rc_ref_delta *other)
{
	return rc_delta_nearness(stacks, other, release) + 1 >= 2 * release->depth;
}

void rc_delta_cancel(struct rc_ref_delta *release, struct rc_ref_delta *retain)
{
	uint64_t amount = release->left < retain->left ? release->left : retain->left;

	release->partner = release->partner ?: rc_use_identity(&retain->use);
	release->left -= amount;
	retain->left -= amount;
	retain->released_by = release;
	retain->round = release->round;
}
