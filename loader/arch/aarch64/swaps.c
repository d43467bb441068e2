/*
 * Where a probe can be in a loop that changes a count. Never between an exclusive load and its
 * store: a trap or a stub's stores there would make the store fail each time, for ever.
 */
#include "target/swaps.h"

#include "arch/aarch64/decode.h"
#include "base/alloc.h"

/* Any call may be one, and decoding is quick. */
bool rc_may_have_atomics(const uint8_t *code RC_UNUSED, size_t size)
{
	return size >= A64_BYTES;
}

static rc_registers written_by(const struct rc_operation *atomic)
{
	rc_registers all = 0;

	for (size_t i = 0; i < atomic->parts; i++)
		all |= atomic[i].writes;
	return all;
}

/* The first is left to the probe of the function's entry. */
static bool can_probe(const struct rc_operations *listing, const struct rc_operation *at)
{
	return at > listing->items && at < listing->items + listing->count && !at->is_locked;
}

/* An exclusive loop is probed at its last branch, which tests the status of its store. */
bool rc_place_increment(const struct rc_operations *listing, const struct rc_operation *swap,
			struct rc_swap *place)
{
	bool is_loop = swap->parts > 1;
	const struct rc_operation *after = is_loop ? swap + swap->parts - 1 : swap + 1;
	struct rc_term proof = is_loop ? after[-1].to : swap->right;

	place->start = is_loop ? after->address : swap->address;
	place->probed = swap->address + (after - swap) * A64_BYTES;
	place->result = (struct rc_swap_result){ swap->to.number, proof.number, is_loop };
	return can_probe(listing, after) && !(written_by(swap) & a64_bit(place->holder)) &&
	       proof.number != swap->to.number &&
	       (is_loop || !(swap->writes & rc_register_in(proof))) &&
	       !rc_leads_into(listing, swap->address + 1, place->probed);
}

/* An exclusive read may go round its own loop many times, so it is probed just after that. */
bool rc_place_decrement(const struct rc_operations *listing, const struct rc_operation *read,
			struct rc_swap *place)
{
	const struct rc_operation *after = read + read->parts;

	if (can_probe(listing, read))
		return true;
	place->start = place->probed = read->address + read->parts * A64_BYTES;
	return can_probe(listing, after) && !(written_by(read) & a64_bit(place->holder)) &&
	       (!read->is_locked || rc_destination_of(listing, after - 1) == read) &&
	       !rc_leads_into(listing, read->address + 1, place->probed);
}
