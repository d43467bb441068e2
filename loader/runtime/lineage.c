#include "runtime/lineage.h"

#include "base/alloc.h"
#include "target/process.h"

struct rc_lineage rc_lineage_of_child(const struct rc_lineage *parent)
{
	struct rc_lineage child = *parent;

	child.started_by_build_tool |= parent->role == RC_ROLE_BUILD_TOOL;
	return child;
}

/* `swift run` execs the program in its own place, whereas the compilers are its children. */
void rc_lineage_note_exec(struct rc_lineage *lineage, pid_t pid, const char *glob)
{
	RC_AUTO_FREE char *executable = rc_process_executable(pid);

	lineage->role = rc_runtime_role(executable ?: "");
	if (lineage->role == RC_ROLE_PRODUCT)
		lineage->started_by_build_tool = false;
	lineage->wanted = glob ? rc_process_matches(pid, glob)
			       : !rc_role_is_tool(lineage->role) && !lineage->started_by_build_tool;
}
