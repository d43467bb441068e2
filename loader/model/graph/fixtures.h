/* A test framework keeps its test cases for good, which would hide the cycles that they hold. */
#pragma once

#include "model/graph/reach.h"

/* Takes the cycles that only fixtures hold out of what is reachable. */
void rc_leak_fixture_cycles(struct rc_reach *reach);
