/* `rcprobe report` and `rcprobe diff` on the recordings of heaps. */
#include "cli/heap_answering.h"
#include "output/graph/formats.h"
#include "record/graph.h"

static void limit_contents(const struct rc_options *options, const char *path,
			   struct rc_graph *graph)
{
	bool has_entries = false;
	bool has_keys = false;

	for (const struct rc_edge *edge = graph->edges; edge < graph->edges + graph->edge_count;
	     edge++) {
		has_entries |= edge->kind == RC_EDGE_VALUE;
		has_keys |= edge->kind == RC_EDGE_VALUE && edge->key;
	}
	if (options->heap.values) {
		if (has_entries && !has_keys)
			rc_log("rcprobe: notice: %s has no dictionary keys; record with --values",
			       path);
	} else if (has_keys || options->heap.no_values) {
		/* Only a copy is rid of their texts. */
		struct rc_graph whole = *graph;

		rc_graph_init(graph, rc_contents_wanted(options));
		rc_graph_absorb(graph, &whole);
		rc_graph_destroy(&whole);
	} else if (rc_contents_wanted(options) == RC_CONTENTS_FIELDS) {
		rc_graph_drop_key_values(graph);
	}
}

/* Destroy the graph even if this fails. */
static struct rc_error *load(const struct rc_options *options, struct rc_chunk_reader *reader,
			     struct rc_graph *graph)
{
	rc_graph_init(graph, RC_CONTENTS_ALL);
	RC_TRY(rc_graph_load(reader, graph));
	for (uint32_t i = 0; i < graph->warning_count; i++)
		rc_log("rcprobe: warning: %s", rc_graph_text(graph, graph->warnings[i]));
	limit_contents(options, reader->path, graph);
	return NULL;
}

int rc_report_heap(const struct rc_options *options, struct rc_chunk_reader *reader)
{
	struct rc_answering answering;
	struct rc_graph graph = { 0 };
	int status = rc_answering_open(&answering, options)
			     ?: rc_status_of(load(options, reader, &graph), RC_FAILURE)
				     ?: rc_answering_finish(&answering, &graph);

	rc_graph_destroy(&graph);
	rc_outputs_close(&answering.outputs);
	return status;
}

/* With a cap, --type says what is capped, and a typo must not pass. */
static struct rc_error *check_globs(const struct rc_options *options,
				    const struct rc_growth *growth)
{
	for (size_t i = 0; options->growth.given && i < options->view.type_glob_count; i++) {
		const char *glob = options->view.type_globs[i];
		uint64_t alive;
		struct rc_error *error = rc_answers_count(growth->after, glob, &alive);

		if (error) {
			rc_error_free(error);
			RC_TRY(rc_answers_count(growth->before, glob, &alive));
		}
	}
	return NULL;
}

/* What is capped takes in its subclasses, as in any budget. */
static const char **with_subclasses(const struct rc_options *options,
				    const struct rc_graph *const graphs[static 2], size_t *count)
{
	const char **globs = NULL;

	*count = 0;
	for (size_t i = 0; i < options->view.type_glob_count; i++) {
		const char *glob = options->view.type_globs[i];

		RC_PUSH(globs, *count, glob);
		for (int side = 0; options->growth.given && side < 2; side++) {
			const struct rc_graph *graph = graphs[side];
			RC_AUTO_FREE bool *covered = rc_types_covered(graph, glob);

			for (uint32_t type = 0; type < graph->type_count; type++)
				if (covered[type] &&
				    !rc_type_matches_any(graph, &graph->types[type], globs, *count))
					RC_PUSH(globs, *count,
						rc_graph_text(graph, graph->types[type].name));
		}
	}
	return globs;
}

static int check_growth(const struct rc_growth_limit *limit, const struct rc_growth *growth)
{
	int status = RC_SUCCESS;

	for (size_t i = 0; i < growth->type_count; i++) {
		const struct rc_type_growth *type = &growth->types[i];

		if (rc_growth_exceeds(limit, "objects", type->name, type->before.count,
				      type->after.count))
			status = RC_FINDING;
	}
	return status;
}

static int write_growth(struct rc_answering *answering, const struct rc_growth *growth)
{
	static rc_growth_writer *const writers[RC_EXPORT_KINDS] = {
		[RC_EXPORT_CSV] = rc_write_growth_csv,
		[RC_EXPORT_JSON] = rc_write_growth_json,
		[RC_EXPORT_TABLE] = rc_write_growth_table,
	};
	struct rc_outputs *outputs = &answering->outputs;

	RC_OUTPUTS_WRITE(outputs, writers, growth);
	rc_outputs_commit(outputs);
	if (outputs->failed)
		return RC_FAILURE;
	return rc_status_of_answer(
		answering->options, check_growth(&answering->options->growth, growth),
		growth->before->graph->gap_count || growth->after->graph->gap_count);
}

static int compare(struct rc_answering *answering, const struct rc_graph *old_graph,
		   const struct rc_graph *new_graph)
{
	struct rc_answers before;
	struct rc_answers after;
	struct rc_growth growth;
	RC_AUTO_FREE const char **globs = with_subclasses(
		answering->options, (const struct rc_graph *[]){ old_graph, new_graph },
		&answering->questions.type_count);

	answering->questions.types = globs;
	rc_answers_build(&before, old_graph, &answering->questions);
	rc_answers_build(&after, new_graph, &answering->questions);
	rc_growth_find(&growth, &before, &after, answering->options->growth.min_delta);

	int status = rc_status_of(check_globs(answering->options, &growth), RC_USAGE)
			     ?: write_growth(answering, &growth);

	rc_growth_destroy(&growth);
	rc_answers_destroy(&before);
	rc_answers_destroy(&after);
	return status;
}

int rc_diff_heaps(const struct rc_options *options, struct rc_chunk_reader *before,
		  struct rc_chunk_reader *after)
{
	struct rc_answering answering;
	struct rc_graph old_graph = { 0 };
	struct rc_graph new_graph = { 0 };
	int status = rc_answering_open(&answering, options)
			     ?: rc_status_of(load(options, before, &old_graph)
						     ?: load(options, after, &new_graph),
					     RC_FAILURE)
				     ?: compare(&answering, &old_graph, &new_graph);

	rc_graph_destroy(&old_graph);
	rc_graph_destroy(&new_graph);
	rc_outputs_close(&answering.outputs);
	return status;
}
