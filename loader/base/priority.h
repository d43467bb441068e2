/* Real-time priority, if we may have it, for short work that a target waits for. */
#pragma once

#include <sched.h>

struct rc_priority {
	int policy;
	struct sched_param parameters;
};

/* Returns what the calling thread had. */
static inline struct rc_priority rc_priority_raise(void)
{
	struct rc_priority before = { .policy = sched_getscheduler(0) };

	sched_getparam(0, &before.parameters);
	sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 });
	return before;
}

static inline void rc_priority_restore(struct rc_priority before)
{
	sched_setscheduler(0, before.policy, &before.parameters);
}
