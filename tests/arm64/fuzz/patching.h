/* Chooses windows in a function, and checks the code that would run in their place. */
#pragma once

#include "arch/aarch64/decode.h"
#include "target/symbols.h"
#include "unwind.h"

void fuzz_patch_entry(const struct rc_code *code);
void fuzz_patch_inside(const struct rc_code *code, uint64_t address, struct rc_rule rule);
