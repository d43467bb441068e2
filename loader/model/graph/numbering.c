#include "model/graph/numbering.h"

#include <string.h>

#include "base/hash.h"

struct rc_numbered {
	UT_hash_handle hh;
	uint32_t number;
	char key[];
};

uint32_t rc_number_of(struct rc_numbering *numbering, const void *key, size_t size)
{
	struct rc_numbered *item = numbering->last;

	if (item && item->hh.keylen == size && !memcmp(item->key, key, size))
		return item->number;
	HASH_FIND(hh, numbering->items, key, size, item);
	if (!item) {
		item = rc_calloc(1, sizeof(*item) + size);
		item->number = numbering->count++;
		memcpy(item->key, key, size);
		HASH_ADD_KEYPTR(hh, numbering->items, item->key, size, item);
	}
	numbering->last = item;
	return item->number;
}

void rc_numbering_destroy(struct rc_numbering *numbering)
{
	RC_HASH_DESTROY(numbering->items, free);
}
