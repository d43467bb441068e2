/* Attaching BPF programs to one process's code. Links are file descriptors, so they die with us. */
#pragma once

#include <bpf/libbpf.h>

#include "base/error.h"
#include "target/image.h"
#include "target/symbols.h"

struct rc_link;

struct rc_links {
	struct rc_link *items;
	size_t count;
};

struct rc_site {
	uint64_t address; /* in the module */
	uint64_t cookie;
};

/* Whether the kernel has multi-uprobe links whose PID filter sees every thread. */
bool rc_links_multi_works(void);
/* Without them, fails unless it has perf-event uprobes. */
RC_MUST_CHECK struct rc_error *rc_links_check_perf(void);
/* Before loading. The program can then take only multi-uprobe links. */
void rc_links_prepare_multi(struct bpf_program *program);

/* Probes belong to a file, so for a second mapping of it this does nothing. */
RC_MUST_CHECK struct rc_error *rc_links_attach(struct rc_links *links,
					       const struct bpf_program *program, pid_t pid,
					       const struct rc_module *module,
					       const struct rc_site *sites, size_t count);

/*
 * The kernel knows the process by one thread, and drops its probes some time after that one exits.
 * This ties them to the image's current `thread`. False if calls may have been missed.
 */
bool rc_links_keep(struct rc_links *links, const struct rc_image *image);

void rc_links_move(struct rc_links *to, struct rc_links *from);

/* Returns when no probe is running any more. */
void rc_links_close(struct rc_links *links);
void rc_links_close_file(struct rc_links *links, const struct rc_module *module);
/* Removing a probe waits for the kernel's grace periods: 90 ms each for perf-event uprobes. */
void rc_links_close_in_background(struct rc_links *links);
