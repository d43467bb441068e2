#include "engine/kernel/history.h"

#include <inttypes.h>

#include "cli/reporting.h"

struct rc_error *rc_history_settle(struct rc_options *options)
{
	struct rc_engine_options *engine = &options->engine_options;

	options->engine = &rc_history_ops;
	engine->depth = RC_STACKS;
	engine->event_ring_bytes = engine->event_ring_bytes ?: RC_DEFAULT_EVENT_RING_BYTES;
	if (options->view.type_glob_count)
		return NULL;
	return rc_error_new(0, "add --type GLOB; --type '*' follows every object",
			    "history needs to know which types to follow");
}

void rc_history_open(struct rc_reporting *reporting)
{
	const struct rc_options *options = reporting->options;
	struct rc_history *history = &reporting->history;

	rc_history_init(history, &reporting->profile);
	history->choice = options->history.object;
	history->max_objects = options->history.max_objects ?: history->max_objects;
	for (size_t i = 0; !options->file_count && i < options->view.type_glob_count; i++)
		rc_history_add_glob(history, options->view.type_globs[i]);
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

int rc_history_replay(struct rc_reporting *reporting, struct rc_chunk_reader *reader)
{
	struct rc_history *history = &reporting->history;
	struct rc_view_options *view = &reporting->view;

	if (rc_status_of(rc_options_view(reporting->options, false, view), RC_USAGE))
		return RC_USAGE;
	rc_history_open(reporting);
	if (rc_status_of(rc_history_load(reader, history, view->type_globs, view->type_glob_count),
			 RC_FAILURE))
		return RC_FAILURE;
	for (size_t i = 0; i < view->type_glob_count; i++)
		warn_of_unfollowed(history, view->type_globs[i]);
	if (!view->type_glob_count) {
		view->type_globs = history->globs;
		view->type_glob_count = history->glob_count;
	}
	return rc_reporting_finish(reporting);
}

struct rc_error *rc_history_check_object(const struct rc_history *history)
{
	struct rc_object_choice choice = history->choice;

	if (!choice.address || rc_timeline_object(history))
		return NULL;
	if (history->timeline.objects)
		return rc_error_new(0, "leave out the @ and its number to see the last one there",
				    "object %" PRIu64 " was not at 0x%" PRIx64, choice.id,
				    choice.address);
	return rc_error_new(0,
			    "addresses change when a program restarts: record with -o FILE, take "
			    "one from that report, and give it to `rcprobe report FILE --object`",
			    "no object of the chosen types had an event at 0x%" PRIx64,
			    choice.address);
}
