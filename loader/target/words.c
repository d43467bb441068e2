#include "target/words.h"

#include "base/alloc.h"

#define FIRST_CAPACITY 1024
#define GOLDEN_RATIO 0x9e3779b97f4a7c15ULL

static struct rc_word *find_slot(const struct rc_words *words, uint64_t address)
{
	size_t mask = words->capacity - 1;
	size_t index = (address / 8 * GOLDEN_RATIO) >> __builtin_clzll(mask);

	while (words->slots[index].address && words->slots[index].address != address)
		index = (index + 1) & mask;
	return &words->slots[index];
}

static void enlarge(struct rc_words *words)
{
	struct rc_words old = *words;

	words->capacity = old.capacity ? 2 * old.capacity : FIRST_CAPACITY;
	words->slots = rc_calloc(words->capacity, sizeof(*words->slots));
	for (size_t i = 0; i < old.capacity; i++)
		if (old.slots[i].address)
			*find_slot(words, old.slots[i].address) = old.slots[i];
	free(old.slots);
}

void rc_words_put(struct rc_words *words, uint64_t address, uint64_t value)
{
	if (!address || words->count >= RC_MAX_WORDS)
		return;
	if (4 * words->count >= 3 * words->capacity)
		enlarge(words);

	struct rc_word *slot = find_slot(words, address);

	words->count += !slot->address;
	*slot = (struct rc_word){ address, value };
}

bool rc_words_get(const struct rc_words *words, uint64_t address, uint64_t *value)
{
	const struct rc_word *slot = words->count ? find_slot(words, address) : NULL;

	if (!slot || !slot->address)
		return false;
	*value = slot->value;
	return true;
}

void rc_words_destroy(struct rc_words *words)
{
	free(words->slots);
	*words = (struct rc_words){ 0 };
}
