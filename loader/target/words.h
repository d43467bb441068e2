/* An index from nonzero addresses to words, such as a sparse copy of memory. It starts as zeros. */
#pragma once

#include "base/index.h"

/* Further words are not kept; a hostile target could otherwise feed us without end. */
#define RC_MAX_WORDS (1U << 22)

struct rc_word {
	uint64_t key;
	uint64_t value;
};

static inline void rc_words_put(struct rc_index *words, uint64_t address, uint64_t value)
{
	if (!words->key_size)
		*words = RC_INDEX_OF(struct rc_word);
	if (address && words->count < RC_MAX_WORDS)
		((struct rc_word *)rc_index_item(words, &address, NULL))->value = value;
}

static inline bool rc_words_get(const struct rc_index *words, uint64_t address, uint64_t *value)
{
	uint32_t number = rc_index_find(words, &address);

	if (number != RC_NOT_FOUND)
		*value = ((const struct rc_word *)words->items)[number].value;
	return number != RC_NOT_FOUND;
}
