#pragma once

#include "output/top/state.h"

/* On a terminal that has been taken. Scrolls the state so that its cursor is in sight. */
void rc_screen_draw(struct rc_top_state *state, bool unicode);
