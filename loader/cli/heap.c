/* `rcprobe heap` and `rcprobe leaks`. */
#include "cli/heap.h"

#include <errno.h>
#include <math.h>

#include "analysis/allocs/live_sets.h"
#include "base/alloc.h"
#include "base/progress.h"
#include "base/spill.h"
#include "base/text.h"
#include "cli/count.h"
#include "cli/flags.h"
#include "cli/heap_flags.h"
#include "cli/reporting.h"
#include "heap/heap.h"
#include "model/graph/outline.h"
#include "session/exit_heaps.h"
#include "session/find.h"
#include "target/process.h"

/* Makes one graph of several processes' graphs, and frees those. */
static void join(struct rc_graph *graph, struct rc_graph *parts, size_t count)
{
	if (count == 1) {
		rc_graph_destroy(graph);
		*graph = *parts;
		return;
	}
	for (size_t i = 0; i < count; i++) {
		rc_graph_absorb(graph, &parts[i]);
		rc_graph_destroy(&parts[i]);
	}
	if (count && rc_has_spilled())
		rc_graph_outline(graph);
}

struct snapshots {
	enum rc_snapshot_mode mode;
	const char *debug_directory;
	enum rc_graph_contents contents;
	struct rc_graph *parts;
	size_t count;
};

static struct rc_error *take_one(struct snapshots *snapshots, struct rc_image *image)
{
	struct rc_graph part;

	rc_graph_init(&part, snapshots->contents);

	struct rc_error *error =
		rc_heap_of_process(image, snapshots->mode, snapshots->debug_directory, &part);

	if (error)
		rc_graph_destroy(&part);
	else
		RC_PUSH(snapshots->parts, snapshots->count, part);
	return error;
}

static bool is_taken(const struct snapshots *snapshots, pid_t pid)
{
	for (size_t i = 0; i < snapshots->count; i++)
		if ((pid_t)snapshots->parts[i].pid == pid)
			return true;
	return false;
}

static void take_workers(struct snapshots *snapshots, const struct rc_image *parent)
{
	RC_AUTO_FREE pid_t *workers = NULL;

	for (size_t i = 0, count = rc_process_workers(parent->pid, &workers); i < count; i++) {
		struct rc_image *image = NULL;

		if (is_taken(snapshots, workers[i]))
			continue;

		struct rc_error *error = rc_image_open(workers[i], &image);

		/* It may have gone on to another program since it was listed. */
		if (!error && rc_process_runs(workers[i], parent->executable))
			error = take_one(snapshots, image);
		/* A worker may end at any time. */
		if (error && error->code != ESRCH && (!image || rc_image_alive(image)))
			rc_graph_warn_of_gap(snapshots->parts, "worker %d is left out: %s",
					     workers[i], error->message);
		rc_error_free(error);
		rc_image_close(image);
	}
}

static struct rc_error *take_running(const struct rc_options *options, struct rc_graph *graph)
{
	const struct rc_target_options *target = &options->target;
	struct snapshots snapshots = { .mode = options->heap.snapshot,
				       .debug_directory = options->engine_options.debug_directory,
				       .contents = graph->contents };
	struct rc_found found = { 0 };
	struct rc_error *error = rc_find_targets(target, NULL, NULL, &found);
	struct rc_target_options plain = *target;

	/* Only then, since a program with no runtime may have started the one that is meant. */
	plain.any_program = true;
	if (!error && !found.count)
		error = rc_find_targets(&plain, NULL, NULL, &found);
	if (!error && !found.count)
		error = rc_no_target_error(target, false);
	for (size_t i = 0; !error && i < found.count; i++)
		error = take_one(&snapshots, found.images[i]);
	for (size_t i = 0; !error && !target->exe && !target->no_follow && i < found.count; i++)
		take_workers(&snapshots, found.images[i]);
	while (error && snapshots.count)
		rc_graph_destroy(&snapshots.parts[--snapshots.count]);
	join(graph, snapshots.parts, snapshots.count);
	free(snapshots.parts);
	rc_found_destroy(&found);
	return error;
}

static struct rc_error *take_command(const struct rc_reporting *reporting, struct rc_graph *graph,
				     const struct rc_heap_tracing *tracing, int *command_status)
{
	const struct rc_options *options = reporting->options;
	struct rc_target_options target = options->target;
	struct rc_heap_results results;

	target.stdout_taken = reporting->outputs.stdout_taken;

	struct rc_error *error =
		rc_heap_of_command(&target, options->engine_options.debug_directory,
				   graph->contents, tracing, &results);

	while (error && results.count)
		rc_graph_destroy(&results.graphs[--results.count]);
	join(graph, results.graphs, results.count);
	free(results.graphs);
	*command_status = results.status;
	return error;
}

/* The snapshot is taken while the hooks still run, or a freed address could get a wrong stack. */
static struct rc_error *trace_and_take(const struct rc_options *options,
				       const struct rc_heap_tracing *tracing,
				       struct rc_graph *graph)
{
	double end = options->duration ?: INFINITY;
	struct rc_session *session;

	RC_TRY(rc_session_open(&options->target, tracing->engine, tracing->options,
			       tracing->profile, &session));
	while (rc_session_step(session, end) && tracing->profile->duration < end)
		rc_progress("Tracing allocations for %.0f s; Ctrl-C to look for leaks now",
			    tracing->profile->duration);
	rc_progress_clear();
	rc_session_settle(session);

	struct rc_error *error = take_running(options, graph);

	/* A heap whose allocations were not traced says so itself. */
	rc_error_free(rc_session_stop(session));
	rc_session_close(session);
	return error;
}

static struct rc_error *take_with_stacks(const struct rc_reporting *reporting,
					 struct rc_graph *graph, int *command_status)
{
	const struct rc_options *options = reporting->options;
	struct rc_live_sets live;
	struct rc_heap_tracing tracing = { options->engine, &options->engine_options,
					   &live.profile };

	rc_live_sets_init(&live);
	live.profile.stacks.own_globs = options->own_globs;
	live.profile.stacks.own_glob_count = options->own_glob_count;

	struct rc_error *error = options->target.command
					 ? take_command(reporting, graph, &tracing, command_status)
					 : trace_and_take(options, &tracing, graph);

	if (!error)
		rc_live_sets_label(&live, graph);
	rc_live_sets_destroy(&live);
	return error;
}

static int take_and_report(struct rc_reporting *reporting)
{
	const struct rc_options *options = reporting->options;
	struct rc_graph *graph = &reporting->report.graph;
	struct rc_error *error;
	int command_status = 0;

	rc_graph_init(graph, rc_contents_wanted(options));
	if (options->heap.core)
		error = rc_heap_of_core(options->heap.core, options->engine_options.debug_directory,
					graph);
	else if (options->engine_options.analysis)
		error = take_with_stacks(reporting, graph, &command_status);
	else if (options->target.command)
		error = take_command(reporting, graph, NULL, &command_status);
	else
		error = take_running(options, graph);

	int status = rc_status_of(error, RC_FAILURE) ?: rc_reporting_finish(reporting);

	return command_status ?: status;
}

int rc_run_snapshot(const struct rc_options *options)
{
	struct rc_reporting reporting;

	rc_reporting_init(&reporting, options, RC_PART_HEAP);

	int status = rc_reporting_open(&reporting) ?: take_and_report(&reporting);

	rc_reporting_close(&reporting);
	return status;
}

static struct rc_error *check_heap(struct rc_options *options)
{
	return rc_options_check_target(options);
}

static struct rc_error *check_leaks(struct rc_options *options)
{
	options->heap.leaks = true;
	RC_TRY(rc_options_check_target(options));
	if (options->duration && (!options->engine_options.depth || options->target.command))
		return rc_error_new(0, "it says for how long --stacks traces a running process",
				    "-d needs --stacks, with -p or --exe");
	if (!options->engine_options.depth)
		return NULL;
	if (options->heap.core)
		return rc_error_new(0, "give -p PID or -- COMMAND",
				    "a core file does not say which stacks allocated");
	options->engine_options.analysis = &rc_live_sets_ops;
	options->engine_options.every = 1;
	options->target.any_program = true;
	options->engine = rc_default_engine(&options->engine_options);
	return rc_engine_check(options->engine, &options->engine_options);
}

const struct rc_flag rc_core_flag =
	RC_FLAG("core", 0, "FILE", RC_GROUP_TARGET, RC_STORE(heap.core), .once = true,
		.help = "Read a core file, in place of a process");
static const struct rc_flag sort_flag =
	RC_FLAG(RC_SORT_FLAG, .choices = "bytes retained count name",
		.help = "By bytes (default), retained, count or name");
static const struct rc_flag type_flag =
	RC_FLAG(RC_TYPE_FLAG, .help = "Only these types, in exports too, though no leak is hidden; "
				      "repeatable");
static const struct rc_flag by_flag =
	RC_FLAG(RC_BY_FLAG, .choices = "type module",
		.help = "Group the table by type (default) or module");
static const struct rc_flag stacks_flag = RC_FLAG(
	RC_STACKS_FLAG, .help = "Trace allocations, and show the stack that made each leak");
static const struct rc_flag duration_flag =
	RC_FLAG(RC_DURATION_FLAG,
		.help = "With --stacks: trace a running process for TIME, then look for leaks");

#define SNAPSHOT_FLAGS                                                                             \
	RC_TARGET_FLAGS, RC_RESULT_FLAGS, RC_HEAP_FLAGS, &rc_core_flag, &sort_flag, &type_flag,    \
		&by_flag, &rc_snapshot_flag

const struct rc_command rc_heap_command = {
	.name = "heap",
	.summary = "show where the memory is, and what holds it",
	.usage = RC_TARGET_USAGE "\n--core FILE",
	.description =
		"Show where the resident memory is, the live objects and blocks, and what holds the "
"most. A running process is paused briefly as its memory is copied, and a COMMAND is "
"read as it exits.",
	.examples = {
		{ "sudo rcprobe heap -p 1234 -o before.rcp",
		  "See what is alive, and keep it to compare later." },
		{ "sudo rcprobe heap -p 1234 --why Session", "See what keeps those objects alive." },
		{ "rcprobe heap --core core.1234 --hprof app.hprof",
		  "Export a core file's heap for VisualVM." },
	},
	.flags = RC_FLAG_LIST(SNAPSHOT_FLAGS, &rc_why_flag),
	.parts = RC_PART_HEAP,
	.operands = RC_PROGRAM,
	.word_remedy = RC_SNAPSHOT_WORD_REMEDY,
	.check = check_heap,
	.run = rc_run_snapshot,
};

const struct rc_command rc_leaks_command = {
	.name = "leaks",
	.summary = "find leaked cycles, lost objects and blocks, and abandoned tasks",
	.usage = RC_TARGET_USAGE "\n--core FILE",
	.description =
		"Find reference cycles that nothing else holds, objects that nothing points to and tasks that nothing can resume, "
		"and end with status 3 if there is one. Lost blocks are listed too, but fail only "
		"through --max-lost. A running process is paused briefly as its memory is copied, and a "
		"COMMAND is read as it exits.",
	.examples = {
		{ "sudo rcprobe leaks -p 1234 --dot leaks.dot",
		  "Find a service's cycles, and draw them with Graphviz." },
		{ "sudo env \"PATH=$PATH\" rcprobe leaks --suppress 'Vendor.*' -- swift test",
		  "Fail if the tests leak, except through a library's known cycles." },
		{ "sudo rcprobe leaks --stacks -p 1234 -d 60",
		  "See where the leaks of the next minute are allocated." },
	},
	.flags = RC_FLAG_LIST(SNAPSHOT_FLAGS, &stacks_flag, &duration_flag, &rc_max_stacks_flag, &rc_own_flag),
	.parts = RC_PART_HEAP,
	.operands = RC_PROGRAM,
	.word_remedy = RC_SNAPSHOT_WORD_REMEDY,
	.report_flags = "--leaks",
	.check = check_leaks,
	.run = rc_run_snapshot,
};
