/* Where a probe can be in a loop that changes a count. */
#include "target/swaps.h"

#define LOCK 0xf0
#define IS_WIDE_PREFIX(byte) (((byte)&0xf8) == 0x48)
#define MOVABS_BYTES 10

/* Most functions have none, and decoding is slow. */
bool rc_may_have_atomics(const uint8_t *code, size_t size)
{
	for (size_t at = 0; at + 1 < size; at++)
		if (code[at] == LOCK && IS_WIDE_PREFIX(code[at + 1]))
			return true;
	return false;
}

bool rc_place_increment(const struct rc_operations *listing, const struct rc_operation *swap,
			struct rc_swap *place)
{
	place->probed += swap->size;
	place->result.old = swap->to.number;
	return swap + 1 < listing->items + listing->count && !swap[1].is_locked;
}

/* Whether the instruction before a read belongs with it. */
static bool prepares(const struct rc_operation *before, const struct rc_operation *read)
{
	if (read->kind == RC_OP_UPDATE)
		return before->kind == RC_OP_COPY && rc_is_same_term(before->to, read->right) &&
		       rc_is_same_term(before->left, rc_constant(0));
	return before->kind == RC_OP_FENCE ||
	       (before->kind == RC_OP_COPY && before->size == MOVABS_BYTES &&
		before->left.kind == RC_CONSTANT && before->to.number != read->left.number);
}

/* A load alone is too short for a jump, and the loop may begin just after it. */
bool rc_place_decrement(const struct rc_operations *listing, const struct rc_operation *read,
			struct rc_swap *place)
{
	const struct rc_operation *start =
		read - (read > listing->items && prepares(read - 1, read));
	const struct rc_operation *probed = start->is_locked ? read : start;

	place->start = start->address;
	place->probed = probed->address;
	return !probed->is_locked && !rc_leads_into(listing, start->address + 1, read->address);
}
