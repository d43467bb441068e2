/* Telling apart the copies of GObject in one process, each with its own table of names. */
#pragma once

#include "runtime/runtime.h"

/*
 * False if the program has one copy at most. Otherwise gives the anchors of the one that has the
 * type, or zeros.
 */
bool rc_gtype_choose_copy(const struct rc_program *program, const struct rc_memory *memory,
			  uint64_t type, struct rc_anchors *anchors);
