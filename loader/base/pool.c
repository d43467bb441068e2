#include "base/pool.h"

#include <string.h>

#include "base/hash.h"
#include "base/text.h"

struct rc_pooled {
	UT_hash_handle hh;
	uint32_t number;
	char key[]; /* and a NUL */
};

static const struct rc_pooled *find_or_add(struct rc_pool *pool, const void *key, size_t size)
{
	struct rc_pooled *item = pool->last;

	if (item && item->hh.keylen == size && !memcmp(item->key, key, size))
		return item;
	HASH_FIND(hh, pool->items, key, size, item);
	if (!item) {
		item = rc_calloc(1, sizeof(*item) + size + 1);
		item->number = pool->count++;
		memcpy(item->key, key, size);
		HASH_ADD_KEYPTR(hh, pool->items, item->key, size, item);
	}
	return pool->last = item;
}

uint32_t rc_pool_number(struct rc_pool *pool, const void *key, size_t size)
{
	return find_or_add(pool, key, size)->number;
}

const char *rc_pool_add(struct rc_pool *pool, const char *text)
{
	RC_AUTO_FREE char *valid = rc_text_valid(text ?: "");

	return find_or_add(pool, valid, strlen(valid))->key;
}

void rc_pool_destroy(struct rc_pool *pool)
{
	RC_HASH_DESTROY(pool->items, free);
	*pool = (struct rc_pool){ 0 };
}
