#include "output/openmetrics.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "base/version.h"
#include "output/graph/profile.h"
#include "output/tasks/words.h"

struct writer {
	FILE *stream;
	const char *service;
	const char *family;
};

/* Names and values in turn. */
#define LABELS(...) ((const char *const[]){ __VA_ARGS__, NULL })

/*
 * A counter has no TYPE line. OpenMetrics wants its name there without _total, and the older format
 * with it; both take a family of no stated type.
 */
static void family(struct writer *writer, const char *name, const char *help)
{
	writer->family = name;
	fprintf(writer->stream, "# HELP rcprobe_%s %s\n", name, help);
	if (!strstr(name, "_total"))
		fprintf(writer->stream, "# TYPE rcprobe_%s gauge\n", name);
}

static void label_value(FILE *stream, const char *value)
{
	RC_AUTO_FREE char *printable = rc_text_printable(value);
	RC_AUTO_FREE char *escaped = rc_text_backslashed(printable);

	fprintf(stream, "\"%s\"", escaped);
}

static void start_sample(const struct writer *writer, const char *const *labels)
{
	fprintf(writer->stream, "rcprobe_%s{service=", writer->family);
	label_value(writer->stream, writer->service);
	for (; labels && *labels; labels += 2) {
		fprintf(writer->stream, ",%s=", labels[0]);
		label_value(writer->stream, labels[1]);
	}
	fputs("} ", writer->stream);
}

static void sample(const struct writer *writer, const char *const *labels, uint64_t value)
{
	start_sample(writer, labels);
	fprintf(writer->stream, "%" PRIu64 "\n", value);
}

static void number(struct writer *writer, const char *name, uint64_t value, const char *help)
{
	family(writer, name, help);
	sample(writer, NULL, value);
}

static void seconds(struct writer *writer, const char *name, double value, const char *help)
{
	family(writer, name, help);
	start_sample(writer, NULL);
	fprintf(writer->stream, "%.6f\n", value);
}

/* `activity` may be null. */
static void write_series(const struct writer *writer, const struct rc_series_set *set, size_t slot,
			 const char *activity)
{
	for (size_t i = 0; i < set->series.count; i++) {
		const struct rc_series *series = rc_index_at(&set->series, i);

		sample(writer,
		       LABELS("runtime", series->key.runtime, "type", series->key.name,
			      activity ? "activity" : NULL, activity),
		       series->counts.events[slot]);
	}
}

static void write_counts(struct writer *writer, const struct rc_profile *profile,
			 const struct rc_series_set *set)
{
	const struct rc_measures *measures = rc_profile_measures(profile);
	struct rc_cost cost = rc_profile_cost(profile);

	for (size_t i = 0; i < measures->count; i++) {
		RC_AUTO_FREE char *name = rc_format("%s_total", measures->items[i].name);

		family(writer, name, measures->items[i].title);
		write_series(writer, set, i, NULL);
	}
	number(writer, "calls_total", cost.hits, "Calls that met a probe.");
	seconds(writer, "probe_seconds_total", cost.seconds,
		"An estimate of the CPU time that the probes cost the targets.");
}

static void write_samples(struct writer *writer, const struct rc_profile *profile,
			  const struct rc_series_set *set)
{
	const struct rc_measures *measures = rc_profile_measures(profile);

	family(writer, "rc_samples_total", "Samples in reference counting.");
	for (size_t i = 0; i < measures->count; i++)
		write_series(writer, set, i, measures->items[i].name);
	number(writer, "samples_total", profile->samples, "All samples of the targets.");
	number(writer, "frequency_hertz", profile->frequency, "Samples in a second of CPU time.");
}

static void write_losses(struct writer *writer, const struct rc_profile *profile,
			 const struct rc_series_set *set)
{
	family(writer, "losses_total", "Calls or samples that have no type, or were not counted.");
	sample(writer, LABELS("reason", "dropped"), profile->losses.dropped);
	sample(writer, LABELS("reason", "unreadable"), profile->losses.unreadable);
	sample(writer, LABELS("reason", "missed"), profile->losses.missed);
	number(writer, "warnings_total",
	       profile->warnings.count + profile->warnings.unlisted - !!profile->warnings.unlisted,
	       "Warnings, whose text is on standard error.");
	number(writer, "incomplete", rc_profile_is_incomplete(profile),
	       "1 if something is missing from these counts; the warnings say what.");
	number(writer, "other_types", set->other_count,
	       "Types that are summed as " RC_OTHER_TYPES ".");
}

void rc_write_openmetrics(FILE *stream, const char *service, const struct rc_profile *profile,
			  const struct rc_series_set *set)
{
	struct writer writer = { stream, service, NULL };

	(rc_profile_measures(profile)->sampled ? write_samples : write_counts)(&writer, profile,
									       set);
	write_losses(&writer, profile, set);
	seconds(&writer, "target_cpu_seconds_total", profile->cpu_seconds,
		"CPU time that the targets used while traced.");
	number(&writer, "targets", profile->attached, "Processes that are being traced.");
	number(&writer, "processes_total", profile->process_count + profile->unlisted_processes,
	       "Processes that have been traced.");
	number(&writer, "start_time_seconds", profile->started.tv_sec,
	       "When counting began, in Unix time; 0 until then.");
	family(&writer, "info", "The version and the engine.");
	sample(&writer, LABELS("version", RC_VERSION, "engine", profile->engine ?: ""), 1);
}

static void write_leaks(struct writer *writer, const struct rc_heap_analysis *analysis)
{
	struct rc_leak_totals cycles = rc_leak_totals(analysis, false);
	struct rc_lost_totals lost = rc_lost_totals(analysis, false);
	const struct {
		const char *kind;
		struct rc_amount amount;
	} kinds[] = {
		{ "cycle", { cycles.cycles, cycles.bytes } },
		{ "lost_object", lost.objects },
		{ "lost_block", lost.blocks },
		{ "abandoned_task",
		  { analysis->tasks.abandoned, rc_abandoned_bytes(analysis, false) } },
	};

	family(writer, "heap_leaks", "Leaks that are not suppressed.");
	for (size_t i = 0; i < RC_LENGTH(kinds); i++)
		sample(writer, LABELS("kind", kinds[i].kind), kinds[i].amount.count);
	family(writer, "heap_leaked_bytes", "Their bytes, with what they alone hold.");
	for (size_t i = 0; i < RC_LENGTH(kinds); i++)
		sample(writer, LABELS("kind", kinds[i].kind), kinds[i].amount.bytes);
}

static void write_heap_types(struct writer *writer, const struct rc_heap_analysis *analysis,
			     size_t most_types)
{
	struct rc_heap_profile heap;
	struct rc_series_set set;

	rc_heap_profile_by_type(&heap, analysis);
	rc_series_init(&set, most_types);
	rc_series_update(&set, &heap.view, true);
	for (size_t i = 0; i < rc_heap_measures.count; i++) {
		RC_AUTO_FREE char *name = rc_format("heap_%s", rc_heap_measures.items[i].name);

		family(writer, name, rc_heap_measures.items[i].title);
		write_series(writer, &set, i, NULL);
	}
	rc_series_destroy(&set);
	rc_heap_profile_destroy(&heap);
}

void rc_write_heap_openmetrics(FILE *stream, const char *service,
			       const struct rc_heap_analysis *analysis, size_t most_types)
{
	const struct rc_graph *graph = analysis->graph;
	struct writer writer = { stream, service, NULL };

	/* A core file has no resident size, and zeros would be wrong. */
	if (graph->memory.resident)
		family(&writer, "heap_resident_bytes", "Resident memory, by what it is used for.");
	for (int i = 0; graph->memory.resident && i < RC_MEMORY_ROWS; i++)
		sample(&writer, LABELS("kind", rc_memory_row_names[i]),
		       rc_memory_row(&graph->memory, i));
	write_leaks(&writer, analysis);
	family(&writer, "heap_tasks", "Swift tasks, by their state.");
	for (int state = 0; state < RC_TASK_STATES; state++)
		sample(&writer, LABELS("state", rc_task_state_names[state]),
		       analysis->tasks.by_state[state]);
	write_heap_types(&writer, analysis, most_types);
	number(&writer, "heap_incomplete", !!graph->warnings.incomplete_count,
	       "1 if something is missing from the snapshot; the warnings say what.");
	seconds(&writer, "heap_pause_seconds", graph->pause, "How long the target was stopped.");
	number(&writer, "heap_time_seconds", graph->time,
	       "When the snapshot was taken, in Unix time.");
}

void rc_end_openmetrics(FILE *stream)
{
	fputs("# EOF\n", stream);
}
