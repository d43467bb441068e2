#include "base/index.h"

#include <string.h>

#include "base/large.h"

#define FIRST_CAPACITY 16
#define HASH_OF(slot) ((uint32_t)((slot) >> 32))
#define NUMBER_OF(slot) ((uint32_t)(slot)-1)

static inline uint32_t hash_key(const void *key, size_t size)
{
	uint64_t hash = 0;

	for (size_t offset = 0; offset < size; offset += sizeof(uint64_t)) {
		uint64_t word;

		memcpy(&word, (const char *)key + offset, sizeof(word));
		hash = (hash ^ word) * 0x9e3779b97f4a7c15;
		hash ^= hash >> 32;
	}
	return hash * 0xd6e8feb86659fd93 >> 32;
}

/* The key's slot, or the free one where it belongs. A null key matches nothing. */
static inline uint64_t *probe(const struct rc_index *index, uint32_t hash, const void *key,
			      size_t size)
{
	for (size_t at = hash;; at++) {
		uint64_t *slot = &index->slots[at & (index->capacity - 1)];

		if (!*slot || (key && HASH_OF(*slot) == hash &&
			       !memcmp(rc_index_at(index, NUMBER_OF(*slot)), key, size)))
			return slot;
	}
}

static void grow(struct rc_index *index)
{
	RC_AUTO_FREE uint64_t *old = index->slots;
	size_t old_capacity = index->capacity;

	index->capacity = old_capacity ? 2 * old_capacity : FIRST_CAPACITY;
	index->slots = rc_calloc_large(index->capacity, sizeof(*index->slots));
	for (size_t i = 0; i < old_capacity; i++)
		if (old[i])
			*probe(index, HASH_OF(old[i]), NULL, 0) = old[i];
}

uint32_t rc_index_find(const struct rc_index *index, const void *key)
{
	if (!index->count)
		return RC_NOT_FOUND;
	/* Most keys are one word, which then needs no loop and no call to compare. */
	if (index->key_size == sizeof(uint64_t))
		return NUMBER_OF(
			*probe(index, hash_key(key, sizeof(uint64_t)), key, sizeof(uint64_t)));
	return NUMBER_OF(*probe(index, hash_key(key, index->key_size), key, index->key_size));
}

uint32_t rc_index_add(struct rc_index *index, const void *key, bool *added)
{
	uint32_t hash = hash_key(key, index->key_size);

	if (index->count >= index->capacity / 4 * 3)
		grow(index);

	uint64_t *slot = probe(index, hash, key, index->key_size);

	if (added)
		*added = !*slot;
	if (!*slot) {
		index->items = rc_grow(index->items, index->count, index->item_size);
		memcpy(memset(rc_index_at(index, index->count), 0, index->item_size), key,
		       index->key_size);
		*slot = (uint64_t)hash << 32 | ++index->count;
	}
	return NUMBER_OF(*slot);
}

void *rc_index_take(struct rc_index *index, size_t *count)
{
	void *items = index->items;

	*count = index->count;
	index->items = NULL;
	rc_index_clear(index);
	return items;
}

void rc_index_clear(struct rc_index *index)
{
	free(index->items);
	free(index->slots);
	*index = (struct rc_index){ .key_size = index->key_size, .item_size = index->item_size };
}
