/* Calling a function so that an exception can pass over the stub: see struct detour. */
#pragma once

#include "arch/aarch64/emit.h"

/*
 * The stub's frame takes `above` bytes, and x29 and x30 are as the function was entered with. All
 * that is so again afterwards, but of the frame only what leave_call reads has been kept.
 */
void emit_detoured_call(struct stubs *stubs, uint64_t function, int32_t above);
