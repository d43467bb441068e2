/* One copy of each key, numbered from 0 in the order of first sight. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct rc_pool {
	struct rc_pooled *items;
	struct rc_pooled *last; /* that was asked for */
	uint32_t count;
};

/* Keys are compared as bytes, so they must have no padding. A new one gets the old `count`. */
uint32_t rc_pool_number(struct rc_pool *pool, const void *key, size_t size);
/* Interns a text as valid UTF-8, so equal texts have one address. Null stands for "". */
const char *rc_pool_add(struct rc_pool *pool, const char *text) __attribute__((returns_nonnull));
void rc_pool_destroy(struct rc_pool *pool);

#define RC_AUTO_POOL __attribute__((cleanup(rc_pool_destroy)))
