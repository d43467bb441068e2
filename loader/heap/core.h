/* Reading an ELF core file, as the kernel or gcore writes it. */
#pragma once

#include "model/graph.h"
#include "target/space.h"

struct rc_core {
	struct rc_space space;
	struct rc_module **modules;
	size_t module_count;
};

/* Also gives the graph its process, its time and warnings. Destroy the core even after an error. */
RC_MUST_CHECK struct rc_error *rc_core_load(const char *path, struct rc_core *core,
					    struct rc_graph *graph);
void rc_core_destroy(struct rc_core *core);
