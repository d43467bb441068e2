/* Which cause of CPU time an instruction belongs to, by the function that it is in. */
#pragma once

#include "model/causes.h"
#include "runtime/provenance.h"

enum rc_cause rc_cause_at(const struct rc_program *program, uint64_t address);
/* If so, its cause is that of its caller. */
bool rc_is_in_outline_atomic(const struct rc_program *program, uint64_t address);
