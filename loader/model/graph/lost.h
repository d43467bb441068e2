/* Which of the leaked nodes are lost themselves, and which are only held by a leak. */
#pragma once

#include "model/graph/census.h"

/* Gives every leaked node a path: from a cycle's anchor, which is marked, or from a lost node. */
void rc_anchor_leaks(struct rc_reach *reach, const struct rc_census *census);
