/* The blocks that glibc's malloc has handed out, from the chunk headers alone. */
#pragma once

#include "target/space.h"

/* An arena's heaps start at multiples of 64 MiB, or of four huge pages if those are asked for. */
#define RC_GLIBC_HEAP_ALIGNMENT (8ULL << 20)

/*
 * Whether a heap starts at the address and its chunks lead exactly to its end. It may not while a
 * thread is within malloc. `chunks` runs from the first chunk to that end.
 */
bool rc_glibc_heap_at(struct rc_space *space, uint64_t address, struct rc_span *chunks);

/*
 * The same for a piece that the main arena has mapped, which may lie anywhere in a mapping. Pages
 * are to be asked in ascending order; `tried` starts as 0, and keeps long walks from being
 * repeated.
 */
bool rc_glibc_piece_at(struct rc_space *space, uint64_t page, uint64_t *tried,
		       struct rc_span *chunks);

/* Takes the next block in use off `chunks`. Those in malloc's caches count as in use. */
bool rc_glibc_next_block(struct rc_space *space, struct rc_span *chunks, struct rc_span *block);

/* Whether the page starts like a block that has a mapping of its own. */
bool rc_glibc_mapped_block(struct rc_space *space, uint64_t page, struct rc_span *block);

/* The size of a block that one of the above has given. */
uint64_t rc_glibc_block_size(struct rc_space *space, uint64_t block);
