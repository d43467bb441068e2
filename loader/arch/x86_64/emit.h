/* What x86-64 adds to engine/inline/emit.h. */
#pragma once

#include "engine/inline/emit.h"

#define JMP 0xe9
#define CALL 0xe8
#define JNE 0x85 /* after 0x0f */
#define INT3 0xcc

/* Fills the displacement that ends at `end`. The region is chosen so that all are in reach. */
void point_at(struct stubs *stubs, uint64_t end, uint64_t target);
void emit_branch(struct stubs *stubs, uint8_t opcode, uint64_t target);
void emit_relocated(struct stubs *stubs, const cs_insn *instruction);
/* Calls a function from a frame that takes `bytes`, and that walks must pass over. */
void emit_hidden_call(struct stubs *stubs, uint64_t function, uint32_t bytes);
