/* One copy of each text, as valid UTF-8, so that equal texts have one address. */
#pragma once

struct rc_pool {
	struct rc_pooled *texts;
};

/* The copy lasts as long as the pool. Null stands for "". */
const char *rc_pool_add(struct rc_pool *pool, const char *text) __attribute__((returns_nonnull));
void rc_pool_destroy(struct rc_pool *pool);
