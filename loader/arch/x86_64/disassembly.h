/* A function's instructions, decoded by Capstone. */
#pragma once

#include <capstone/capstone.h>
#include <stdbool.h>

#include "target/flow.h"

struct rc_disassembly {
	csh handle;
	cs_insn *instructions;
	size_t count;
};

struct rc_disassembly rc_disassemble(const uint8_t *code, size_t size, uint64_t address);
void rc_disassembly_close(struct rc_disassembly *listing);

#define RC_AUTO_DISASSEMBLY __attribute__((cleanup(rc_disassembly_close)))

#define RC_REGISTER_WIDTHS 4

/* The 64-bit register that `name` is part of. `widths` is 1 to match only whole registers. */
rc_registers rc_register_of(unsigned name, int widths);

bool rc_is_branch(const struct rc_disassembly *listing, const cs_insn *instruction);
/* False unless it is a direct jump or call. */
bool rc_branch_target(const struct rc_disassembly *listing, const cs_insn *instruction,
		      uint64_t *target);
/* Null unless it is a direct branch to an instruction of the listing. */
const cs_insn *rc_jump_destination(const struct rc_disassembly *listing, const cs_insn *branch);
/* Whether any branch of the function leads to an address from `first` to `last`. */
bool rc_branches_into(const struct rc_disassembly *listing, uint64_t first, uint64_t last);
/* The low nibble of a conditional jump's opcode, or -1. */
int rc_condition_of(const cs_insn *instruction);
/* Whether it is known to leave the first two arguments, and the one numbered `subject`, intact. */
bool rc_keeps_arguments(const cs_insn *instruction, unsigned subject);
/* Whether it writes only to what the first argument points to, and to rax or a vector register. */
bool rc_fills_object(const cs_insn *instruction);
