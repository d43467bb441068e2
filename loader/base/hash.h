/* uthash, failing as our other allocations do. */
#pragma once

#include "base/alloc.h"

#define uthash_malloc(size) rc_allocated(malloc(size))

#include <uthash.h>

/* Empties a table, passing each item to `release`. */
#define RC_HASH_DESTROY(head, release)                                                             \
	do {                                                                                       \
		typeof(head) item_ = (head);                                                       \
		HASH_CLEAR(hh, head);                                                              \
		while (item_) {                                                                    \
			typeof(head) next_ = item_->hh.next;                                       \
			release(item_);                                                            \
			item_ = next_;                                                             \
		}                                                                                  \
	} while (0)
