/* Telling apart the copies of GObject in one process, each with its own table of names. */
#pragma once

#include "runtime/runtime.h"

/* Where the type's TypeNode has the quark of its name, or 0. */
uint64_t rc_gtype_quark_address(const struct rc_memory *memory, const struct rc_anchors *anchors,
				uint64_t type);

/*
 * False if the program has one copy at most. Otherwise gives the anchors of the one that has the
 * type, or zeros.
 */
bool rc_gtype_choose_copy(const struct rc_program *program, const struct rc_memory *memory,
			  uint64_t type, struct rc_anchors *anchors);
