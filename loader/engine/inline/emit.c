#include "engine/inline/emit.h"

#include <string.h>

#define CACHE_LINE 64

void stubs_clear(struct stubs *stubs, uint64_t region)
{
	stubs->region = region;
	stubs->size = stubs->jump_count = stubs->move_count = stubs->bypass_count = 0;
	stubs->rule_count = 0;
	stubs->out_of_reach = false;
	stubs->detour = (struct detour){ 0 };
	memset(stubs->code, trap_byte, sizeof(stubs->code));
}

uint64_t here(const struct stubs *stubs)
{
	return stubs->region + stubs->size;
}

void emit(struct stubs *stubs, const void *bytes, size_t size)
{
	memcpy(stubs->code + stubs->size, bytes, size);
	stubs->size += size;
}

void emit_alignment(struct stubs *stubs)
{
	stubs->size = (stubs->size + CACHE_LINE - 1) & -CACHE_LINE;
}
