#include "cli/load.h"

#include "base/log.h"
#include "cli/heap_flags.h"
#include "record/graph.h"
#include "record/history.h"

/* Takes out the target's data that the flags do not let the outputs show. */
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
		/* A graph cannot delete texts, so copy it without them. */
		struct rc_graph whole = *graph;

		rc_graph_init(graph, rc_contents_wanted(options));
		rc_graph_absorb(graph, &whole);
		rc_graph_destroy(&whole);
	} else if (rc_contents_wanted(options) == RC_CONTENTS_FIELDS) {
		rc_graph_drop_key_values(graph);
	}
}

static struct rc_error *load_heap(const struct rc_options *options, struct rc_chunk_reader *reader,
				  struct rc_graph *graph)
{
	rc_graph_init(graph, RC_CONTENTS_ALL);
	RC_TRY(rc_graph_load(reader, graph));
	for (size_t i = 0; i < graph->warnings.count; i++)
		rc_log("rcprobe: warning: %s", graph->warnings.texts[i]);
	limit_contents(options, reader->path, graph);
	return NULL;
}

/* The recording names those types too, so having no events could pass for having no objects. */
static void warn_of_unfollowed(struct rc_history *history, const char *glob)
{
	for (const struct rc_type *type = history->profile->types; type; type = type->hh.next) {
		if (rc_name_matches(type->name, type->module, glob) &&
		    !rc_history_wants(history, type)) {
			rc_profile_warn_of_gap(
				history->profile,
				"--type '%s' matches types that the recording did not "
				"follow, such as %s; record anew to see them",
				glob, type->name);
			return;
		}
	}
}

static struct rc_error *load_history(const struct rc_options *options,
				     struct rc_chunk_reader *reader, struct rc_report *report)
{
	const struct rc_view_options *view = &options->view;

	rc_options_add_history(options, report);
	RC_TRY(rc_history_load(reader, &report->history, view->type_globs, view->type_glob_count));
	for (size_t i = 0; i < view->type_glob_count; i++)
		warn_of_unfollowed(&report->history, view->type_globs[i]);
	return NULL;
}

enum rc_part rc_recording_part(const struct rc_chunk_reader *reader)
{
	static const enum rc_part parts[RC_CONTENT_LIMIT] = {
		[RC_CONTENT_COUNTS] = RC_PART_COUNTS,	[RC_CONTENT_HEAP] = RC_PART_HEAP,
		[RC_CONTENT_HISTORY] = RC_PART_HISTORY, [RC_CONTENT_ALLOCS] = RC_PART_BYTES,
		[RC_CONTENT_COPIES] = RC_PART_BYTES,
	};

	return parts[reader->header.content];
}

struct rc_error *rc_load(const struct rc_options *options, struct rc_chunk_reader *reader,
			 struct rc_report *report, rc_interval_hook *hook, void *context)
{
	enum rc_part part = rc_recording_part(reader);

	report->parts |= part;
	if (part == RC_PART_HEAP)
		return load_heap(options, reader, &report->graph);
	if (part == RC_PART_HISTORY)
		return load_history(options, reader, report);
	return rc_recording_load(reader, &report->profile, hook, context);
}
