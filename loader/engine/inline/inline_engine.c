/* The inline engine: entry points jump to a counter inside the target, so nothing traps. */
#include "engine/inline/inline_engine.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <utlist.h>

#include "base/capabilities.h"
#include "base/clock.h"
#include "engine/inline/guardian.h"
#include "engine/inline/table.h"
#include "engine/rule_table.h"
#include "target/family.h"
#include "target/process.h"

/* Retained, released, made and freed. */
#define ENTRIES_PER_TYPE 4
/* Reading the tables takes at most one part in this many of our time. */
#define UPKEEP_DUTY 10

/* The patches of one attach. */
struct patched {
	struct rc_namer namer;
	struct guardian guardian;
	int memory_fd;
	struct patch patches[MAX_PATCHES];
	struct table_reader readers[MAX_PATCHES];
	size_t count;
	struct patched *next;
};

struct inline_engine {
	struct rc_engine base;
	struct rc_profile *profile;
	struct rc_engine_options options;
	struct patched *patched;
	double next_upkeep;
};

static struct inline_engine *state_of(struct rc_engine *engine)
{
	return (struct inline_engine *)engine;
}

static uint64_t names_lost(const struct rc_profile *profile)
{
	return profile->losses.unnamed_types + profile->losses.partial_names;
}

static void collect(struct inline_engine *engine, struct patched *patched)
{
	uint64_t lost = names_lost(engine->profile);

	for (size_t i = 0; i < patched->count; i++)
		if (patched->readers[i].table)
			table_collect(&patched->readers[i], &patched->namer, engine->profile);
	if (names_lost(engine->profile) > lost && !rc_image_alive(patched->namer.image))
		rc_profile_warn(
			engine->profile,
			"process %d was gone before its last types were named: the inline engine "
			"holds up an exit for at most %d s, and an exec not at all",
			patched->namer.image->pid, EXIT_HOLD_SECONDS);
}

static void update_rules(struct inline_engine *engine, struct patched *patched)
{
	size_t done = patched->namer.modules_with_rules;

	for (size_t i = 0; i < patched->count; i++) {
		patched->namer.modules_with_rules = done;
		rc_rule_table_update((struct rc_rule_table){ patched->readers[i].table->rules,
							     RC_INLINE_RULES,
							     patched->patches[i].copy.module },
				     0, &patched->namer, engine->profile);
	}
}

static void close_gates(const struct patched *patched)
{
	for (size_t i = 0; i < patched->count; i++)
		patch_set_gate(&patched->patches[i], false);
}

static void restore(struct inline_engine *engine, struct patched *patched)
{
	const struct rc_image *image = patched->namer.image;

	/* We are its tracer until we exit; the guardian acts when the socket closes with us. */
	if (!patched->guardian.pid || (image->followed && rc_image_alive(image)))
		return;

	struct rc_error *error = guardian_finish(&patched->guardian);

	if (error && rc_image_alive(image)) {
		rc_error_free(error);
		error = guardian_start(&patched->guardian, patched->patches, patched->count, false)
				?: guardian_finish(&patched->guardian);
	}
	if (error && rc_image_alive(image))
		rc_profile_warn(
			engine->profile,
			"process %d keeps its patch, which no longer counts and which the next "
			"--engine inline run removes: %s",
			image->pid, error->message);
	rc_error_free(error);
}

static void discard(struct inline_engine *engine, struct patched *patched)
{
	close_gates(patched);
	/* Now, while an exit that the guardian holds keeps the names readable. */
	collect(engine, patched);
	epoll_ctl(engine->base.wake_fd, EPOLL_CTL_DEL, patched->guardian.socket, NULL);
	restore(engine, patched);
	collect(engine, patched);
	for (size_t i = 0; i < patched->count; i++) {
		struct patch *patch = &patched->patches[i];

		table_close(&patched->readers[i]);
		region_empty_table(patch->table_fd);
		rc_close_at(&patch->table_fd);
		free(patch->copy.located.functions);
		free(patch->earlier.regions);
	}
	rc_close_at(&patched->memory_fd);
	LL_DELETE(engine->patched, patched);
	rc_namer_destroy(&patched->namer);
	free(patched);
}

static void add_patch(struct inline_engine *engine, struct patched *patched,
		      const struct rc_runtime_copy *copy)
{
	struct patch *patch = &patched->patches[patched->count++];
	size_t entries = rc_runtimes[copy->runtime]->entry_count;
	uint64_t limit = (uint64_t)ENTRIES_PER_TYPE * engine->options.max_types;

	if (engine->options.depth)
		limit = engine->options.max_stacks;

	patch->image = patched->namer.image;
	patch->memory_fd = patched->memory_fd;
	patch->table_fd = -1;
	patch->sites = engine->options.depth;
	patch->shared_limit = limit < RC_SHARED_ENTRIES ? limit : RC_SHARED_ENTRIES;
	patch->copy = *copy;
	patch->copy.located.functions =
		memcpy(rc_calloc(entries, sizeof(struct rc_function)), copy->located.functions,
		       entries * sizeof(struct rc_function));
}

/* The code has only just been mapped, or the process has one thread: one held thread will do. */
static struct rc_error *apply_to_followed(struct patched *patched)
{
	struct rc_image *image = patched->namer.image;
	struct rc_threads held = { image->pid, &image->held_thread, 1 };

	for (size_t i = 0; i < patched->count; i++) {
		RC_TRY(patch_plan(&patched->patches[i], patched->patches));
		RC_TRY(patch_apply(&patched->patches[i], &held, RC_FAMILY_OPTIONS));
	}
	return NULL;
}

static struct rc_error *apply(struct inline_engine *engine, struct patched *patched,
			      const struct rc_runtime_copy *copies, size_t count)
{
	struct rc_image *image = patched->namer.image;

	/* The first guardian of a running target is its tracer, so a second could not stop it. */
	for (const struct patched *other = patched->next; other; other = other->next)
		if (other->namer.image == image && !image->followed)
			return rc_error_new(0, "start a new run",
					    "the runtime in %s, which came after the attach",
					    copies->module->path);
	patched->memory_fd = rc_process_open(image->pid, "mem", O_RDWR);

	int code = errno;

	if (patched->memory_fd < 0 || !rc_image_alive(image))
		return rc_error_new(rc_image_alive(image) ? code : ESRCH,
				    rc_remedy_grant(RC_CAP(DAC_OVERRIDE)).text,
				    "cannot write the code of process %d", image->pid);
	if (count > MAX_PATCHES)
		return rc_error_new(0, RC_REMEDY_UPROBE,
				    "process %d has more than %d copies of a runtime", image->pid,
				    MAX_PATCHES);
	for (size_t i = 0; i < count; i++)
		add_patch(engine, patched, &copies[i]);
	RC_TRY(guardian_start(&patched->guardian, patched->patches, count, !image->followed));
	if (image->followed)
		RC_TRY(apply_to_followed(patched));
	for (size_t i = 0; i < count; i++) {
		RC_TRY(table_open(&patched->readers[i], patched->patches[i].table_fd,
				  copies[i].runtime));
		rc_engine_list_entry_points(engine->profile, &copies[i]);
	}
	update_rules(engine, patched);
	for (size_t i = 0; i < count; i++)
		patch_set_gate(&patched->patches[i], true);
	epoll_ctl(engine->base.wake_fd, EPOLL_CTL_ADD, patched->guardian.socket,
		  &(struct epoll_event){ .events = EPOLLIN });
	return NULL;
}

static struct rc_error *attach(struct rc_engine *base, struct rc_image *image,
			       const struct rc_runtime_copy *copies, size_t count)
{
	struct inline_engine *engine = state_of(base);
	struct patched *patched = rc_calloc(1, sizeof(*patched));

	patched->namer = rc_namer_for(image, &engine->options, engine->profile, &base->binaries);
	patched->memory_fd = patched->guardian.socket = -1;
	LL_PREPEND(engine->patched, patched);

	struct rc_error *error = apply(engine, patched, copies, count);

	if (error)
		discard(engine, patched);
	return error;
}

static void detach(struct rc_engine *base, struct rc_image *image)
{
	struct inline_engine *engine = state_of(base);
	struct patched *patched;
	struct patched *next;

	LL_FOREACH_SAFE(engine->patched, patched, next)
		if (patched->namer.image == image)
			discard(engine, patched);
}

static void sync_counts(struct rc_engine *base, enum rc_sync depth)
{
	struct inline_engine *engine = state_of(base);
	double start = rc_now();
	bool due = depth != RC_UPKEEP || start >= engine->next_upkeep;
	struct patched *patched;
	struct patched *next;

	LL_FOREACH_SAFE(engine->patched, patched, next) {
		enum guardian_news news = guardian_news(&patched->guardian);

		if (due || news == GUARDIAN_HOLDS_EXIT)
			collect(engine, patched);
		update_rules(engine, patched);
		if (news == GUARDIAN_HOLDS_EXIT)
			guardian_allow_exit(&patched->guardian);
		if (news == GUARDIAN_GONE && rc_image_alive(patched->namer.image))
			rc_profile_warn_of_gap(
				engine->profile,
				"the guardian was killed, so process %d is no longer counted",
				patched->namer.image->pid);
		if (news == GUARDIAN_GONE)
			discard(engine, patched);
	}
	if (due)
		engine->next_upkeep = start + UPKEEP_DUTY * (rc_now() - start);
}

static void stop(struct rc_engine *base)
{
	struct inline_engine *engine = state_of(base);
	struct patched *patched;

	LL_FOREACH(engine->patched, patched)
		close_gates(patched);
	while (engine->patched)
		discard(engine, engine->patched);
}

static void close_engine(struct rc_engine *base)
{
	rc_binaries_destroy(&base->binaries);
	rc_close_at(&base->wake_fd);
	free(base);
}

static struct rc_error *open_engine(const struct rc_engine_options *options,
				    struct rc_profile *profile, struct rc_engine **result)
{
	/* A command inherits our seccomp filters, so what they forbid should strike us first. */
	RC_AUTO_CLOSE int trial = memfd_create("rcprobe", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	int wake_fd = trial < 0 ? -1 : epoll_create1(EPOLL_CLOEXEC);

	if (wake_fd < 0)
		return rc_error_new(errno, RC_REMEDY_UPROBE, "cannot start the inline engine");

	struct inline_engine *engine = rc_calloc(1, sizeof(*engine));

	engine->base = (struct rc_engine){ &rc_inline_ops, "jumps, written through ptrace",
					   .wake_fd = wake_fd };
	engine->profile = profile;
	engine->options = *options;
	profile->call_cost = stubs_measure(&rc_runtimes[0]->layout, options->depth);
	*result = &engine->base;
	return NULL;
}

const struct rc_engine_ops rc_inline_ops = {
	.name = "inline",
	.deepest = RC_SITES,
	.needs_hold = true,
	.cheaper = "`rcprobe sample` shows where the time goes for next to nothing.",
	.open = open_engine,
	.close = close_engine,
	.attach = attach,
	.detach = detach,
	.sync = sync_counts,
	.stop = stop,
};
