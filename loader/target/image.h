/* One address space: a process between two execs. It stays readable, in part, after it is gone. */
#pragma once

#include "base/error.h"
#include "target/maps.h"
#include "target/memory.h"
#include "target/module.h"
#include "target/words.h"

struct rc_image {
	pid_t pid;
	int pidfd;
	int memory_fd; /* tied to this address space: reads nothing after an exec */
	char *executable;
	bool followed; /* by an rc_process_tree, which stops it at each exec */
	/*
	 * A thread that the caller has stopped with ptrace while an engine attaches; or 0. No other
	 * thread can be running the runtimes that are attached to: they have only just been mapped,
	 * or the process has one thread.
	 */
	pid_t held_thread;
	pid_t thread;		    /* the main thread, or after its exit another live one */
	struct rc_module **modules; /* only ever appended to: see rc_image_drop */
	size_t module_count;
	struct rc_mapping *mappings; /* the executable ones already looked at */
	size_t mapping_count;
	struct rc_mapping vdso;
	/* The address of AT_RANDOM, which identifies this exec. Set if its memory may be pinned. */
	uint64_t random_bytes;
	struct rc_index known; /* engines add what their probes copy out */
};

/* The error's code is ESRCH if the process is gone. */
RC_MUST_CHECK struct rc_error *rc_image_open(pid_t pid, struct rc_image **image);
void rc_image_close(struct rc_image *image);

/* Opens the files that were mapped since the last look, and marks those that are `unmapped`. */
RC_MUST_CHECK struct rc_error *rc_image_refresh(struct rc_image *image);
/* Forgets what was read from an unmapped module. It stays in the list, empty. */
void rc_image_drop(struct rc_image *image, struct rc_module *module);
/* Replaces `thread` if it has exited, or is `leaving`. */
void rc_image_check_thread(struct rc_image *image, pid_t leaving);

/* False once the process has exited or exec'd. */
bool rc_image_alive(const struct rc_image *image);

/* CPU time used by the process so far, or a negative number. */
double rc_image_cpu_seconds(const struct rc_image *image);

struct rc_module *rc_image_module_at(const struct rc_image *image, uint64_t address);

/* Whether the page with that address of the module was seen mapped as code. */
bool rc_image_maps_code(const struct rc_image *image, const struct rc_module *module,
			uint64_t address);

/*
 * For data that does not change, such as type metadata: each word is read once. It comes from what
 * a probe copied, from the live process, or from the mapped files.
 */
struct rc_memory rc_image_constants(struct rc_image *image);
