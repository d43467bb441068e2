/*
 * Where the pages of a live copy are kept while it changes. A page keeps its place from pass to
 * pass. Those of the first pass are in the final buffer, in order, and later ones in a second.
 */
#pragma once

#include "target/pagemap.h"

struct rc_piece {
	struct rc_run run;
	bool is_late;  /* it is in the second buffer */
	bool is_stale; /* it has yet to be copied */
};

struct rc_pieces {
	struct rc_space *first; /* only the buffers of these two are used */
	struct rc_space late;
	uint64_t first_length;
	struct rc_piece *items; /* ascending */
	size_t count;
};

/*
 * Makes the pieces cover exactly these ascending ranges. A piece is stale unless its pages were
 * covered before and are unchanged. `spares_disk` moves stale pages out of a file, to memory.
 */
RC_MUST_CHECK struct rc_error *
rc_pieces_update(struct rc_pieces *pieces, const struct rc_page_ranges *ranges, bool spares_disk);

uint64_t rc_pieces_stale_bytes(const struct rc_pieces *pieces);

/* Gives the first space its runs, each of them contiguous in its buffer. */
RC_MUST_CHECK struct rc_error *rc_pieces_assemble(struct rc_pieces *pieces);
void rc_pieces_destroy(struct rc_pieces *pieces);
