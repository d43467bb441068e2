/* Unwind rules for any instruction, not only for calls, as a sample can land anywhere. */
#pragma once

#include "stack/rules.h"

/*
 * As for a call, a rule is listed one byte after the address at which it holds. It holds up to the
 * next, and is repeated every RC_RULE_STRIDE bytes. Where there is none, there is a frame pointer.
 */
size_t rc_list_instruction_rules(struct rc_binary *binary, const struct rc_call_rule **rules);
