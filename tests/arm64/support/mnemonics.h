/* The mnemonics of general registers and of memory, with their syntax in the Arm manual. */
#pragma once

#include "arch/aarch64/instruction.h"

enum trait {
	READS_FLAGS = 1 << 0,
	SETS_FLAGS = 1 << 1,
	INVERTS = 1 << 2,
	AUTHENTICATES = 1 << 3,
	PAIR = 1 << 4,
	LINKS = 1 << 5,
};

struct syntax {
	const char *pattern; /* an extended regular expression */
	enum a64_kind kind;
	/*
	 * A letter for each general register outside the address: (r)esult, (m)odified result,
	 * (f)irst, (s)econd, (d)ata, (e) for data2, (x) for any other that is read, and (y) for any
	 * other that is modified. A capital is a zero register that an alias leaves out.
	 */
	const char *roles;
	enum trait traits;
	const char *implied; /* the operands, if the text has none */
};

/* Null if there is none. */
const struct syntax *syntax_of(const char *mnemonic);
