#include "heap/heap.h"

#include <string.h>
#include <time.h>

#include "base/alloc.h"
#include "base/spill.h"
#include "heap/core.h"
#include "heap/scan.h"
#include "heap/snapshot.h"
#include "target/process.h"

/* If memory runs out after all, the OOM killer should choose us and not the target. */
static void guard_memory(void)
{
	RC_AUTO_FCLOSE FILE *file = fopen("/proc/self/oom_score_adj", "we");

	if (file)
		fputs("1000", file);
	rc_spill_large_blocks();
}

struct rc_error *rc_heap_of_space(struct rc_space *space, pid_t pid, const char *debug_directory,
				  struct rc_graph *graph)
{
	struct rc_binaries binaries = { .debug_directory = debug_directory };
	struct rc_error *error = rc_heap_scan_space(space, pid, &binaries, graph);

	rc_binaries_destroy(&binaries);
	return error;
}

void rc_heap_begin(const struct rc_image *image, struct rc_graph *graph)
{
	struct rc_process_status status;

	guard_memory();
	graph->pid = rc_process_status(image->pid, &status) ? status.pid : image->pid;
	graph->process = rc_graph_intern(graph, basename(image->executable));
	graph->time = time(NULL);
	graph->resident = rc_proc_number(image->thread, "status", "\nVmRSS:", 10) * 1024;
}

struct rc_error *rc_heap_of_process(struct rc_image *image, enum rc_snapshot_mode mode,
				    const char *debug_directory, struct rc_graph *graph)
{
	struct rc_space space = { 0 };

	rc_heap_begin(image, graph);

	struct rc_error *error =
		rc_snapshot_running(image, mode, &space, graph)
			?: rc_heap_of_space(&space, image->thread, debug_directory, graph);

	rc_space_destroy(&space);
	return error;
}

struct rc_error *rc_heap_of_core(const char *path, const char *debug_directory,
				 struct rc_graph *graph)
{
	struct rc_core core;

	guard_memory();

	struct rc_error *error =
		rc_core_load(path, &core, graph)
			?: rc_heap_of_space(&core.space, 0, debug_directory, graph);

	rc_core_destroy(&core);
	return error;
}
