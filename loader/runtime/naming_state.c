#include "runtime/naming_state.h"

#include <string.h>

#include "base/alloc.h"

#define SLOT_BITS 14
#define LONGEST_KEPT 512

struct rc_recent_name {
	uint64_t type;
	char *name;
};

static struct rc_recent_name *slot_of(const struct rc_naming_state *state, uint64_t type)
{
	return &state->recent[type * 0x9e3779b97f4a7c15 >> (64 - SLOT_BITS)];
}

const char *rc_recall_name(const struct rc_naming_state *state, uint64_t type)
{
	return state->recent && slot_of(state, type)->type == type ? slot_of(state, type)->name
								   : NULL;
}

void rc_remember_name(struct rc_naming_state *state, uint64_t type, const char *name)
{
	if (strlen(name) > LONGEST_KEPT)
		return;
	if (!state->recent)
		state->recent = rc_calloc(1U << SLOT_BITS, sizeof(*state->recent));
	free(slot_of(state, type)->name);
	*slot_of(state, type) = (struct rc_recent_name){ type, rc_strdup(name) };
}

void rc_naming_state_destroy(struct rc_naming_state *state)
{
	for (size_t i = 0; state->recent && i < 1U << SLOT_BITS; i++)
		free(state->recent[i].name);
	free(state->recent);
	state->recent = NULL;
}
