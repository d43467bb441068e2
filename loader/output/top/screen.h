#pragma once

#include "output/top/board.h"

/* On a terminal that has been taken. Scrolls the board so that its cursor is in sight. */
void rc_screen_draw(struct rc_board *board, bool unicode);
