/* Several recordings on one web page, each in sections of its own. */
#pragma once

#include "cli/options.h"

#define RC_MOST_SECTIONS 32

/*
 * The parts of all the recordings, if they are to be shown so; else 0. That is when the page is all
 * that is asked of them, and they are not runs to add up.
 */
unsigned rc_parts_in_sections(const struct rc_options *options);
