/* An input is a core file. */
#include "heap/core.h"
#include "snapshot.h"

void fuzz_core(const uint8_t *data, size_t size)
{
	const char *path;
	FILE *file = fuzz_file(&path);
	struct rc_graph graph;
	struct rc_core core;

	fwrite(data, 1, size, file);
	fflush(file);
	rc_graph_init(&graph, RC_CONTENTS_ALL);

	struct rc_error *error = rc_core_load(path, &core, &graph);

	if (!error)
		fuzz_scan(&core.space, &graph);
	rc_error_free(error);
	rc_core_destroy(&core);
	rc_graph_destroy(&graph);
}
