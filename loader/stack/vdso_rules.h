/* On arm64 the vDSO has no .eh_frame, and not every function of it has a frame. */
#pragma once

#include "stack/rule_table.h"

/* Adds rules for any of its instructions, and for its calls. It is mapped at `address`. */
void rc_rule_table_add_vdso(struct rc_rule_table table, uint32_t space, uint64_t address);
