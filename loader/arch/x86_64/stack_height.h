/* Unwind rules from the code itself. Swift gives value witnesses and other helpers no .eh_frame. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "unwind.h"

/* As rc_rule_at, with offsets into the function. Opaque unless every path there agrees. */
struct rc_rule rc_rule_from_code(const uint8_t *code, size_t size, uint64_t offset, uint64_t *end);
