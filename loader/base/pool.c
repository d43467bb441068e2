#include "base/pool.h"

#include <string.h>

#include "base/hash.h"
#include "base/text.h"

struct rc_pooled {
	UT_hash_handle hh;
	char text[];
};

const char *rc_pool_add(struct rc_pool *pool, const char *text)
{
	RC_AUTO_FREE char *valid = rc_text_valid(text ?: "");
	size_t length = strlen(valid);
	struct rc_pooled *pooled;

	HASH_FIND(hh, pool->texts, valid, length, pooled);
	if (!pooled) {
		pooled = rc_calloc(1, sizeof(*pooled) + length + 1);
		memcpy(pooled->text, valid, length);
		HASH_ADD_KEYPTR(hh, pool->texts, pooled->text, length, pooled);
	}
	return pooled->text;
}

void rc_pool_destroy(struct rc_pool *pool)
{
	RC_HASH_DESTROY(pool->texts, free);
}
