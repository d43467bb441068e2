/* Redirecting one copy of a runtime to the counter, and undoing that. */
#pragma once

#include "engine/inline/region.h"
#include "model/stacks.h"
#include "stack/rule_table.h"
#include "target/threads.h"

#define MAX_PATCHES 8

struct patch {
	const struct rc_image *image;
	int memory_fd;		     /* writable */
	struct rc_runtime_copy copy; /* with its own array of functions */
	struct region region;
	struct address_space earlier; /* as patch_plan found it */
	struct stubs stubs;
	int table_fd;
	uint64_t shared_limit;
	uint64_t table_bytes;
	enum rc_depth depth;
	bool sends;	    /* single calls, to a sink */
	bool after_uprobes; /* our uprobes may be present: see uprobe_attach_for_handover */
	bool redirected;    /* jumps may have been written, so the code needs restoring */
	bool unloaded;	    /* its addresses may now be another library's */
};

/*
 * Changes nothing, and refuses what could not be patched safely. The patches from `first` up to
 * this one have been planned, and keep their regions.
 */
RC_MUST_CHECK struct rc_error *patch_plan(struct patch *patch, const struct patch *first);

/*
 * For these two, `threads` are stopped, and no other thread can be in the runtime. The target runs
 * correctly at whichever step we die. patch_map maps the region and the table, through a thread
 * that is traced with `ptrace_options`. patch_redirect writes the jumps, with counting still off.
 */
RC_MUST_CHECK struct rc_error *patch_map(struct patch *patch, const struct rc_threads *threads,
					 long ptrace_options);
RC_MUST_CHECK struct rc_error *patch_redirect(struct patch *patch,
					      const struct rc_threads *threads);

/* Tells the counter where, in the target, the area is that the process's patches share. */
RC_MUST_CHECK struct rc_error *patch_share(const struct patch *patch, uint64_t common,
					   uint64_t extra);
/* For the frames of its stubs. */
RC_MUST_CHECK struct rc_error *patch_add_rules(struct patch *patch, struct rc_rule_table rules);
/* Starts or ends the counting at once. The target may be running. */
void patch_set_gate(const struct patch *patch, bool open);
/* Puts back the file's code. All threads are stopped. */
RC_MUST_CHECK struct rc_error *patch_restore(const struct patch *patch);
/* Lets another run use the region, if this process mapped it. */
void patch_disown(const struct patch *patch);

/* Whether the copy has jumps of ours that no running rcprobe owns, as after a fork. */
bool patch_is_inherited(const struct rc_image *image, const struct rc_runtime_copy *copy);
