/*
 * Items in one flat array, found by the bytes that they start with. For what comes by the million,
 * where uthash's 56 bytes an item would show. An item's number never changes; its address can.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define RC_NOT_FOUND UINT32_MAX

struct rc_index {
	size_t key_size; /* a multiple of 8, with no padding in it */
	size_t item_size;
	void *items;
	size_t count;
	uint64_t *slots; /* the hash's high half, and the item's number plus one */
	size_t capacity;
};

/* For a struct whose first member is `key`. */
#define RC_INDEX_OF(type)                                                                          \
	((struct rc_index){ .key_size = sizeof(typeof(((type *)0)->key)),                          \
			    .item_size = sizeof(type) })
/* For items that are all key. */
#define RC_SET_OF(type) ((struct rc_index){ .key_size = sizeof(type), .item_size = sizeof(type) })

uint32_t rc_index_find(const struct rc_index *index, const void *key);
/* Finds, or adds an item that is zero after its key. `added` may be null. */
uint32_t rc_index_add(struct rc_index *index, const void *key, bool *added);
/* Hands over the items, to be freed, and leaves it empty. */
void *rc_index_take(struct rc_index *index, size_t *count);
/* Leaves it empty and usable. */
void rc_index_clear(struct rc_index *index);

static inline void *rc_index_at(const struct rc_index *index, uint32_t number)
{
	return (char *)index->items + number * index->item_size;
}

/* The item itself, until the next one is added. */
static inline void *rc_index_item(struct rc_index *index, const void *key, bool *added)
{
	return rc_index_at(index, rc_index_add(index, key, added));
}
