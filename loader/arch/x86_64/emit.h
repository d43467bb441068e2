/* Appending machine code to a region. */
#pragma once

#include "arch/x86_64/window.h"

#define JMP 0xe9
#define CALL 0xe8
#define JNE 0x85 /* after 0x0f */
#define INT3 0xcc

uint64_t here(const struct stubs *stubs);
void emit(struct stubs *stubs, const void *bytes, size_t size);
/* Fills the displacement that ends at `end`. The region is chosen so that all are in reach. */
void point_at(struct stubs *stubs, uint64_t end, uint64_t target);
void emit_branch(struct stubs *stubs, uint8_t opcode, uint64_t target);
void emit_relocated(struct stubs *stubs, const cs_insn *instruction);
/* Runs the window's instructions and returns to the function. */
void emit_window(struct stubs *stubs, const struct window *window);
/* lea BYTES(%rsp),%rsp, which keeps the flags. */
void emit_stack_move(struct stubs *stubs, int32_t bytes);
/* Calls a function from a frame that takes `bytes`, and that walks must pass over. */
void emit_hidden_call(struct stubs *stubs, uint64_t function, uint32_t bytes);
void add_jump(struct stubs *stubs, const struct window *window, uint64_t entry);
