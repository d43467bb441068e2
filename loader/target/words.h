/* A sparse copy of memory. It holds a few words for each type, so it has to be compact. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Further words are not kept; a hostile target could otherwise feed us without end. */
#define RC_MAX_WORDS (1U << 22)

struct rc_word {
	uint64_t address; /* 0 in a free slot */
	uint64_t value;
};

struct rc_words {
	struct rc_word *slots;
	size_t capacity;
	size_t count;
};

void rc_words_put(struct rc_words *words, uint64_t address, uint64_t value);
bool rc_words_get(const struct rc_words *words, uint64_t address, uint64_t *value);
void rc_words_destroy(struct rc_words *words);
