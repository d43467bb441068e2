#include <assert.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/personality.h>
#include <sys/wait.h>

#include "heap/scan.h"
#include "heap/snapshot.h"
#include "model/graph/analysis.h"
#include "record/graph.h"
#include "snapshot.h"

/* The same addresses and the same hashes each time, so that an input means the same. */
static pid_t start(char *const *command, int input, int output)
{
	pid_t child = fork();

	assert(child >= 0);
	if (child)
		return child;
	personality(ADDR_NO_RANDOMIZE);
	dup2(input, STDIN_FILENO);
	dup2(output, STDOUT_FILENO);
	execve(*command, command, (char *[]){ "PAUSE=1", "SWIFT_DETERMINISTIC_HASHING=1", NULL });
	_exit(1);
}

void fuzz_take_snapshot(struct fuzz_snapshot *snapshot, char *const *command)
{
	int input[2];
	int output[2];
	char line[BUFSIZ] = "";
	struct rc_graph unused;

	if (pipe2(input, O_CLOEXEC) || pipe2(output, O_CLOEXEC))
		abort();

	pid_t child = start(command, input[0], output[1]);
	RC_AUTO_FCLOSE FILE *said = rc_allocated(fdopen(output[0], "r"));

	close(output[1]);
	while (strcmp(line, "ready\n") != 0)
		if (!fgets(line, sizeof(line), said))
			fuzz_must(rc_error_new(0, "build it", "cannot run %s", *command));
	*snapshot = (struct fuzz_snapshot){ 0 };
	rc_graph_init(&unused, RC_CONTENTS_NONE);
	fuzz_must(rc_image_open(child, &snapshot->image));
	fuzz_must(
		rc_snapshot_running(snapshot->image, RC_SNAPSHOT_STOP, &snapshot->space, &unused));
	rc_graph_destroy(&unused);
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
	close(input[0]);
	close(input[1]);
}

void fuzz_scan(struct rc_space *space, struct rc_graph *graph)
{
	static struct rc_binaries binaries;
	struct rc_error *error = rc_heap_scan_space(space, 0, &binaries, graph);
	struct rc_chunk_reader reader;
	struct rc_heap_analysis analysis;
	struct rc_graph copy;
	const char *path;

	if (error) {
		rc_error_free(error);
		return;
	}
	rc_heap_analyze(&analysis, graph, &(struct rc_heap_query){ .leaks = true });
	rc_heap_analysis_destroy(&analysis);

	FILE *file = fuzz_file(&path);

	rc_graph_record(file, graph);
	fflush(file);
	rc_graph_init(&copy, RC_CONTENTS_ALL);
	fuzz_must(rc_chunks_open(&reader, path) ?: rc_graph_load(&reader, &copy));
	assert(copy.node_count == graph->node_count && copy.edge_count == graph->edge_count);
	rc_chunks_close(&reader);
	rc_graph_destroy(&copy);
}
