/* Taking over the terminal, and giving it back. */
#pragma once

#include "base/error.h"

#define RC_NO_KEY (-1)

struct rc_terminal {
	struct screen *screen; /* null unless it is taken */
};

/* Changes nothing. */
RC_MUST_CHECK struct rc_error *rc_terminal_check(void);

/* Messages are held until it is given back. */
void rc_terminal_take(struct rc_terminal *terminal);
/* Does nothing unless it is taken. */
void rc_terminal_restore(struct rc_terminal *terminal);

/* Never waits. A change of size is a key too. */
int rc_terminal_key(void);
