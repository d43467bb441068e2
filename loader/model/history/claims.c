/* An object's uses as the pairing sees them: in order, and by where in the program they are. */
#include <string.h>

#include "base/order.h"
#include "model/history/pairing.h"

static int compare_times(const void *left, const void *right)
{
	return RC_ASCENDING(((const struct rc_claim *)left)->use.when,
			    ((const struct rc_claim *)right)->use.when);
}

size_t rc_list_claims(const struct rc_object *object, struct rc_claim **claims)
{
	size_t count = 0;

	*claims = rc_calloc(object->use_count + 1, sizeof(**claims));
	if (object->born)
		(*claims)[count++].use =
			(struct rc_object_use){ RC_USE_BIRTH, object->birth_stack, 1, 0 };
	for (uint32_t i = 0; i < object->use_room; i++)
		if (object->uses[i].kind == RC_USE_RETAIN || object->uses[i].kind == RC_USE_RELEASE)
			(*claims)[count++].use = object->uses[i];
	qsort(*claims, count, sizeof(**claims), compare_times);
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

void rc_describe_claim(const struct rc_history *history, uint32_t type, struct rc_claim *claim)
{
	const struct rc_stacks *stacks = &history->profile->stacks;
	const struct rc_precedent *precedent =
		rc_history_precedent(history, type, claim->use.who, claim->use.kind);
	uint32_t place = rc_history_place(history, claim->use.who);
	uint32_t stack = claim->use.who;

	claim->left = claim->use.count;
	claim->usual = precedent;
	claim->partner = precedent ? precedent->partner : 0;
	for (; stack && rc_stack_at(stacks, stack)->place != place;
	     stack = rc_stack_at(stacks, stack)->key.caller)
		claim->indirect |= !(rc_stack_frame(stacks, stack)->flags &
				     (RC_FRAME_INLINED | RC_FRAME_GLUE));

	const char *function = rc_stack_frame(stacks, stack)->function;

	claim->caller = hash_text(rc_history_mix(0, rc_stack_at(stacks, stack)->key.caller),
				  function, strlen(function));
	claim->frame = rc_stack_frame(stacks, stack);
	claim->depth = rc_stack_at(stacks, stack)->depth;
	claim->owner = owner_of(function);
}

uint32_t rc_claims_nearness(const struct rc_stacks *stacks, const struct rc_claim *left,
			    const struct rc_claim *right)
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

bool rc_claim_is_above(const struct rc_stacks *stacks, const struct rc_claim *release,
		       const struct rc_claim *other)
{
	return rc_claims_nearness(stacks, other, release) + 1 >= 2 * release->depth;
}

void rc_claim_give_back(struct rc_claim *release, struct rc_claim *retain)
{
	uint64_t amount = release->left < retain->left ? release->left : retain->left;

	release->partner = release->partner ?: rc_use_identity(&retain->use);
	release->left -= amount;
	retain->left -= amount;
	retain->payer = release;
	retain->round = release->round;
}
