/* What naming the types of one process keeps from one name to the next. */
#pragma once

#include <stdint.h>

struct rc_program;
struct rc_recent_name;

struct rc_naming_state {
	/* A budget of work. It keeps a corrupt or hostile target from occupying us for long. */
	int64_t effort;
	struct rc_recent_name *recent;	  /* types share their generic arguments */
	const struct rc_program *program; /* during name_type, for a runtime with anchors */
};

/* The budget for that many types. A typical name costs 1,000; a second's work is 100 million. */
#define RC_NAMING_EFFORT(types) (50000000 + 2500 * (int64_t)(types))

/* Null if it has been forgotten. The text lasts until the next rc_remember_name. */
const char *rc_recall_name(const struct rc_naming_state *state, uint64_t type);
void rc_remember_name(struct rc_naming_state *state, uint64_t type, const char *name);
void rc_naming_state_destroy(struct rc_naming_state *state);
