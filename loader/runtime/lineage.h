/* Which processes of `-- COMMAND` are the user's programs, and which are their tools. */
#pragma once

#include <sys/types.h>

#include "runtime/runtime.h"

/* All zero for the command itself, until it execs. */
struct rc_lineage {
	enum rc_role role;
	bool started_by_build_tool;
	bool wanted;
};

struct rc_lineage rc_lineage_of_child(const struct rc_lineage *parent);

/* `glob` is that of --exe, or null. */
void rc_lineage_note_exec(struct rc_lineage *lineage, pid_t pid, const char *glob);
