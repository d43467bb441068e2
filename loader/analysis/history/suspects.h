/* The stacks whose references were never given back, ranked by how likely each is a leak. */
#pragma once

#include "analysis/history/pairing.h"

struct rc_suspect {
	struct rc_use_key key;
	uint64_t objects;    /* in which it is left over */
	uint64_t references; /* that it has in those */
	uint64_t proven;     /* of `objects`: no other pairing fits */
	uint64_t possible;   /* other objects, in which it might be left in place of another */
	uint64_t freed;	     /* objects that had it too, and were freed */
};

/* Adds to an index of rc_suspect. The deltas are paired, and stand for so many alike objects. */
void rc_suspects_add(struct rc_index *suspects, const struct rc_history *history, uint32_t type,
		     const struct rc_ref_delta *deltas, size_t count, uint64_t objects);
/* Empties the index. Returns the suspects, the likeliest first, to be freed. */
struct rc_suspect *rc_suspects_rank(struct rc_index *suspects, const struct rc_history *history,
				    size_t *count);

static inline bool rc_suspect_is_certain(const struct rc_suspect *suspect)
{
	return suspect->objects && suspect->proven == suspect->objects;
}
