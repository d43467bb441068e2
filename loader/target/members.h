/* The members of C structs, from DWARF. */
#pragma once

#include "target/lines.h"

/*
 * The name of the member at that offset, such as `timer` or `state.timer`; or null. The struct goes
 * by its tag or a typedef, in the compilation unit that has code at `address`.
 */
char *rc_member_name(struct rc_lines *lines, uint64_t address, const char *type, uint64_t offset);
