/* What an instruction's text says of it. This shares nothing with the decoder but its types. */
#pragma once

#include "arch/aarch64/instruction.h"

/* Fills in all but `address` and `word`. The kind is A64_UNKNOWN for a mnemonic that it lacks. */
struct a64_instruction parse_assembly(const char *mnemonic, const char *text);
