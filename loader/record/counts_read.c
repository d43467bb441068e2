#include <math.h>
#include <string.h>

#include "base/text.h"
#include "record/counts.h"

/* Limits on lists that are searched linearly. Real runs have only a few of each. */
#define MAX_RUNTIMES 64
#define MAX_ENTRY_POINTS 1024

struct numbers {
	uint32_t *items; /* the profile's number for each of the file's */
	size_t count;
};

struct loader {
	struct rc_profile *profile;
	rc_interval_hook *hook;
	void *context;
	struct rc_profile earlier; /* its totals, from the recordings before this one */
	struct rc_error *mismatch;
	bool has_run;
	bool flagged_incomplete;
	bool has_reasons;
	double call_cost;
	bool cost_sampled;
	double held_seconds;
	struct rc_cost earlier_cost;
	double duration;
	size_t intervals;
	struct numbers types, frames, stacks;

	/* Of an interval that is not yet known to be whole. */
	struct rc_index counts; /* of struct rc_traffic */
	struct rc_calls calls[MAX_ENTRY_POINTS];
};

static const char *get_pooled(struct rc_chunk_reader *reader, struct loader *loader)
{
	return rc_pool_add(&loader->profile->texts, rc_get_text(reader));
}

/* Such a name goes unescaped into CSV columns and JSON keys. */
static const char *get_identifier(struct rc_chunk_reader *reader, struct loader *loader)
{
	const char *text = get_pooled(reader, loader);

	for (const char *at = text; *at; at++)
		reader->bad |= !strchr(
			"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_", *at);
	return text;
}

static uint32_t get_number(struct rc_chunk_reader *reader, const struct numbers *numbers)
{
	uint32_t index = rc_get_index(reader, numbers->count);

	return reader->bad ? 0 : numbers->items[index];
}

static struct rc_type *get_type(struct rc_chunk_reader *reader, const struct loader *loader)
{
	uint32_t number = get_number(reader, &loader->types);

	return reader->bad ? NULL : loader->profile->type_list[number];
}

static void set_engine(struct loader *loader, const char *engine)
{
	const char *earlier = loader->earlier.engine;

	loader->profile->engine = !earlier || earlier == engine ? engine : "mixed";
}

/* These change in the course of a run. */
static void read_cost(struct rc_chunk_reader *reader, void *context)
{
	struct loader *loader = context;

	set_engine(loader, get_identifier(reader, loader));
	loader->call_cost = rc_get_real(reader);
	loader->cost_sampled = rc_get_u32(reader);
	loader->held_seconds = rc_get_real(reader);
	reader->bad |= !loader->has_run;
}

static void read_every(struct rc_chunk_reader *reader, void *context)
{
	struct rc_profile *profile = ((struct loader *)context)->profile;

	profile->every = rc_get_u64(reader);
	profile->estimated = rc_get_u32(reader);
	reader->bad |= profile->every > UINT32_MAX;
}

static void read_run(struct rc_chunk_reader *reader, void *context)
{
	struct loader *loader = context;
	struct rc_profile *profile = loader->profile;

	rc_get_text(reader); /* the version that wrote it */

	const char *engine = get_identifier(reader, loader);
	uint32_t frequency = rc_get_u32(reader);
	enum rc_depth depth = rc_get_index(reader, RC_STACKS + 1);

	profile->interval = rc_get_real(reader);
	loader->call_cost = rc_get_real(reader);
	reader->bad |= loader->has_run;
	loader->has_run = true;
	if (!reader->bad && profile->engine && profile->frequency != frequency) {
		reader->bad = true;
		loader->mismatch = rc_error_new(
			0, "report them one at a time", "cannot merge %s with those before it: %s",
			reader->path,
			frequency && profile->frequency ? "their sampling rates differ"
							: "samples and counts do not add up");
	}
	if (!reader->bad && profile->engine && profile->depth != depth)
		rc_profile_warn(
			profile,
			"the recordings differ in --sites or --stacks: events with no site are under " RC_LOST_STACK
			", and a site stands for a whole stack");
	if (!profile->engine || (time_t)reader->header.seconds < profile->started.tv_sec)
		profile->started = (struct timeval){ (time_t)reader->header.seconds,
						     reader->header.microseconds % 1000000 };
	set_engine(loader, engine);
	profile->frequency = frequency;
	rc_profile_deepen(profile, depth);
}

static void read_runtime(struct rc_chunk_reader *reader, void *context)
{
	struct loader *loader = context;

	rc_profile_add_runtime(loader->profile, get_identifier(reader, loader));
	reader->bad |= loader->profile->runtime_count > MAX_RUNTIMES;
}

static void read_process(struct rc_chunk_reader *reader, void *context)
{
	pid_t pid = (pid_t)rc_get_index(reader, INT32_MAX);

	rc_profile_add_process(((struct loader *)context)->profile, pid, rc_get_text(reader));
}

static void read_thread(struct rc_chunk_reader *reader, void *context)
{
	uint32_t pid = rc_get_u32(reader);
	uint32_t id = rc_get_u32(reader);

	rc_profile_add_thread(((struct loader *)context)->profile, pid, id, rc_get_text(reader));
}

static void read_module(struct rc_chunk_reader *reader, void *context)
{
	const char *path = rc_get_text(reader);

	rc_profile_add_module(((struct loader *)context)->profile, path, rc_get_text(reader));
}

static void read_declared(struct rc_chunk_reader *reader, void *context)
{
	const char *name = rc_get_text(reader);

	rc_profile_declare(((struct loader *)context)->profile, name, rc_get_text(reader));
}

static void read_definition(struct rc_chunk_reader *reader, void *context)
{
	const char *name = rc_get_text(reader);

	rc_profile_define(((struct loader *)context)->profile, name, rc_get_text(reader));
}

static void read_type(struct rc_chunk_reader *reader, void *context)
{
	struct loader *loader = context;
	const char *runtime = get_identifier(reader, loader);
	const char *name = rc_get_text(reader);
	const struct rc_type *type =
		rc_profile_type(loader->profile, runtime, name, rc_get_text(reader));

	RC_PUSH(loader->types.items, loader->types.count, type->number);
}

static void read_origin(struct rc_chunk_reader *reader, void *context)
{
	struct loader *loader = context;
	struct rc_origin origin;

	origin.key.type.type = rc_get_u64(reader);
	origin.key.type.detail = rc_get_u64(reader);
	origin.key.type.form = rc_get_u32(reader);
	origin.key.space = loader->earlier.inventory.space_count + rc_get_u32(reader);
	origin.pid = rc_get_u32(reader);
	origin.type = get_type(reader, loader);
	origin.mangled = rc_get_text(reader);
	origin.kind = rc_get_text(reader);
	origin.label = rc_get_text(reader);
	origin.binary = rc_get_text(reader);
	origin.file = rc_get_text(reader);
	origin.line = rc_get_u32(reader);
	if (!reader->bad)
		rc_profile_add_origin(loader->profile, &origin);
}

/* Format 1.0 has no modules, but "closure #1 in App.f()" names one. */
static const char *module_in_name(struct loader *loader, const char *function)
{
	const char *dot = strchr(function, '.');
	const char *space = dot ? memrchr(function, ' ', dot - function) : NULL;
	const char *start = space ? space + 1 : function;
	RC_AUTO_FREE char *module = dot ? rc_format("%.*s", (int)(dot - start), start) : NULL;

	return module ? rc_pool_add(&loader->profile->texts, module) : NULL;
}

static void add_frame(struct rc_chunk_reader *reader, struct loader *loader, bool with_module)
{
	struct rc_frame frame;

	frame.function = get_pooled(reader, loader);
	frame.file = get_pooled(reader, loader);
	frame.binary = get_pooled(reader, loader);
	frame.line = rc_get_u32(reader);
	frame.flags = rc_get_u32(reader) & RC_FRAME_FLAGS;
	if (with_module) {
		bool has_module = rc_get_u32(reader);
		const char *module = get_pooled(reader, loader);

		frame.module = has_module ? module : NULL;
	} else {
		frame.module = module_in_name(loader, frame.function);
	}
	RC_PUSH(loader->frames.items, loader->frames.count,
		rc_stacks_frame(&loader->profile->stacks, &frame));
}

static void read_frame_1_0(struct rc_chunk_reader *reader, void *context)
{
	add_frame(reader, context, false);
}

static void read_frame(struct rc_chunk_reader *reader, void *context)
{
	add_frame(reader, context, true);
}

static void read_stack(struct rc_chunk_reader *reader, void *context)
{
	struct loader *loader = context;
	struct rc_stacks *stacks = &loader->profile->stacks;
	uint32_t caller = get_number(reader, &loader->stacks);
	uint32_t frame = get_number(reader, &loader->frames);

	reader->bad |= !frame || rc_stack_at(stacks, caller)->depth >= RC_MAX_FRAMES;
	RC_PUSH(loader->stacks.items, loader->stacks.count, rc_stacks_push(stacks, caller, frame));
}

static void read_warning(struct rc_chunk_reader *reader, void *context)
{
	struct rc_profile *profile = ((struct loader *)context)->profile;
	const char *text = rc_get_text(reader);

	if (!reader->bad && rc_warnings_want(&profile->warnings, false))
		rc_profile_warn(profile, "%s", text);
}

static void read_gap(struct rc_chunk_reader *reader, void *context)
{
	struct loader *loader = context;
	const char *text = rc_get_text(reader);

	loader->has_reasons = true;
	if (!reader->bad && rc_warnings_want(&loader->profile->warnings, true))
		rc_profile_warn_of_gap(loader->profile, "%s", text);
}

static void read_counts(struct rc_chunk_reader *reader, void *context)
{
	struct loader *loader = context;
	uint32_t type = get_number(reader, &loader->types);
	uint32_t stack = get_number(reader, &loader->stacks);
	struct rc_traffic *pending =
		rc_index_item(&loader->counts, (uint32_t[]){ type, stack }, NULL);

	for (int event = 0; event < RC_EVENT_KINDS; event++)
		pending->counts.events[event] += rc_get_u64(reader);
	pending->counts.immortal += rc_get_u64(reader);
	pending->counts.on_stack += rc_get_u64(reader);
}

static void read_variance(struct rc_chunk_reader *reader, void *context)
{
	struct rc_type *type = get_type(reader, context);
	double variance = rc_get_real(reader);

	reader->bad |= !(variance >= 0 && variance <= 0x1p128);
	if (!reader->bad)
		type->variance += variance;
}

static void read_calls(struct rc_chunk_reader *reader, void *context)
{
	struct loader *loader = context;
	struct rc_profile *profile = loader->profile;
	const char *runtime = get_identifier(reader, loader);
	struct rc_entry_point *point =
		rc_profile_entry_point(profile, runtime, get_identifier(reader, loader));
	struct rc_calls *pending =
		&loader->calls[(point - profile->entry_points) % MAX_ENTRY_POINTS];

	point->helper = rc_get_u32(reader);
	pending->with_object += rc_get_u64(reader);
	pending->ignored += rc_get_u64(reader);
	reader->bad |= profile->entry_point_count > MAX_ENTRY_POINTS;
}

static void apply_pending(struct loader *loader)
{
	struct rc_profile *profile = loader->profile;
	struct rc_cost cost = loader->earlier_cost;

	for (size_t i = 0; i < loader->counts.count; i++) {
		const struct rc_traffic *pending = rc_index_at(&loader->counts, i);

		rc_profile_count(profile, profile->type_list[pending->key.type], pending->key.stack,
				 &pending->counts);
	}
	for (size_t i = 0; i < profile->entry_point_count; i++) {
		profile->entry_points[i].calls.with_object += loader->calls[i].with_object;
		profile->entry_points[i].calls.ignored += loader->calls[i].ignored;
		loader->calls[i] = (struct rc_calls){ 0 };
	}
	rc_index_clear(&loader->counts);

	uint64_t hits = rc_profile_cost(profile).hits;

	profile->cost_sampled = loader->cost_sampled && (cost.sampled || !cost.hits);
	/* Runs that are merged may have cost differently. */
	if (!loader->earlier.engine)
		profile->call_cost = loader->call_cost;
	else if (hits)
		profile->call_cost =
			(cost.seconds + (double)(hits - cost.hits) * loader->call_cost) /
			(double)hits;
}

static void read_tick(struct rc_chunk_reader *reader, void *context)
{
	struct loader *loader = context;
	struct rc_profile *profile = loader->profile;
	const struct rc_profile *earlier = &loader->earlier;

	loader->duration = rc_get_real(reader);
	profile->duration = fmax(earlier->duration, loader->duration);
	profile->cpu_seconds = earlier->cpu_seconds + rc_get_real(reader);
	profile->held_seconds = earlier->held_seconds + loader->held_seconds;
	profile->samples = earlier->samples + rc_get_u64(reader);
	profile->losses.dropped = earlier->losses.dropped + rc_get_u64(reader);
	profile->losses.unreadable = earlier->losses.unreadable + rc_get_u64(reader);
	profile->losses.missed = earlier->losses.missed + rc_get_u64(reader);

	uint32_t flags = rc_get_u32(reader);

	profile->unfinished |= flags & 1;
	loader->flagged_incomplete |= flags & 3;
	/* Exports give a duration in nanoseconds. */
	reader->bad |= !loader->has_run || loader->duration > UINT32_MAX;
	if (reader->bad)
		return;
	apply_pending(loader);
	loader->intervals++;
	if (loader->hook)
		loader->hook(loader->context);
}

static struct rc_error *check_whole(const struct rc_chunk_reader *reader, struct loader *loader)
{
	if (reader->cut && !loader->intervals)
		return rc_error_new(0, "record anew, where there is room",
				    "%s was cut short before the end of its first interval",
				    reader->path);
	if (!reader->cut && (!loader->intervals || loader->counts.count))
		return rc_chunks_damaged(reader, "an interval has no end");
	if (reader->cut) {
		loader->profile->unfinished = true;
		rc_profile_warn_of_gap(
			loader->profile,
			"%s was cut short, as by a crash or a full disk: it holds only the "
			"first %s of its run",
			reader->path, rc_seconds(loader->duration).text);
	}
	/* Format 1.0 has only a flag, and a cut file may lack the warnings about its losses. */
	if (loader->flagged_incomplete && !loader->has_reasons)
		rc_profile_warn_of_gap(loader->profile,
				       "%s is of a run whose counts were incomplete", reader->path);
	return NULL;
}

struct rc_error *rc_recording_load(struct rc_chunk_reader *reader, struct rc_profile *profile,
				   rc_interval_hook *hook, void *context)
{
	static const struct rc_record_kind kinds[] = {
		{ "RUN ", read_run },	 { "RUNT", read_runtime },    { "PROC", read_process },
		{ "THRD", read_thread }, { "MODL", read_module },     { "DECL", read_declared },
		{ "TYPE", read_type },	 { "PROV", read_origin },     { "FRAM", read_frame_1_0 },
		{ "FRM2", read_frame },	 { "STAK", read_stack },      { "WARN", read_warning },
		{ "CNTS", read_counts }, { "CALL", read_calls },      { "TICK", read_tick },
		{ "GAP ", read_gap },	 { "DEFN", read_definition }, { "COST", read_cost },
		{ "EVRY", read_every },	 { "VARI", read_variance },
	};
	struct loader loader = { profile,
				 hook,
				 context,
				 .earlier = *profile,
				 .earlier_cost = rc_profile_cost(profile),
				 .counts = RC_INDEX_OF(struct rc_traffic) };

	if (reader->header.content == RC_CONTENT_ALLOCS)
		profile->tally = RC_TALLY_ALLOCS;
	else if (reader->header.content == RC_CONTENT_COPIES)
		profile->tally = RC_TALLY_COPIES;
	RC_PUSH(loader.frames.items, loader.frames.count, 0);
	RC_PUSH(loader.stacks.items, loader.stacks.count, RC_NO_STACK);

	struct rc_error *error = rc_chunks_read(reader, kinds, RC_LENGTH(kinds), &loader)
					 ?: check_whole(reader, &loader);

	if (loader.mismatch)
		rc_error_free(error);
	free(loader.types.items);
	free(loader.frames.items);
	free(loader.stacks.items);
	rc_index_clear(&loader.counts);
	return loader.mismatch ?: error;
}

static void read_frequency(struct rc_chunk_reader *reader, void *context)
{
	rc_get_text(reader);
	rc_get_text(reader);
	*(uint32_t *)context = rc_get_u32(reader);
	reader->bad = true; /* which ends the reading */
}

uint32_t rc_recording_frequency(struct rc_chunk_reader *reader)
{
	uint32_t frequency = 0;

	rc_error_free(rc_chunks_read(reader, &(struct rc_record_kind){ "RUN ", read_frequency }, 1,
				     &frequency));
	return frequency;
}
