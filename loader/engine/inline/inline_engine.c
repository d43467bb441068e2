/* The inline engine: entry points jump to a counter inside the target, so nothing traps. */
#include "engine/inline/inline_engine.h"

#include <errno.h>
#include <math.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <utlist.h>

#include "base/clock.h"
#include "engine/inline/hook_table.h"
#include "engine/inline/patched.h"
#include "inline_watch.h"

/* Reading the tables takes at most one part in this many of our time. */
#define COLLECT_DUTY 10
/* Far above the uprobes' numbers for address spaces. A recording has 32 bits for one. */
#define FIRST_SPACE (1U << 31)

static struct inline_engine *state_of(struct rc_engine *engine)
{
	return (struct inline_engine *)engine;
}

static struct inline_image *find_image(const struct inline_engine *engine,
				       const struct rc_image *image)
{
	const struct patched *patched;

	LL_FOREACH(engine->patched, patched)
		if (patched->image->namer.image == image)
			return patched->image;
	return NULL;
}

static struct inline_image *add_image(struct inline_engine *engine, struct rc_image *target,
				      const struct rc_handover *handover)
{
	struct inline_image *image = inline_image_new(
		rc_namer_for(target, &engine->options, engine->profile,
			     handover ? handover->binaries : &engine->base.binaries),
		engine->profile);

	if (handover && handover->space)
		image->namer.space = handover->space;
	image->sink = engine->options.analysis ? engine->options.analysis->sink : NULL;
	image->held_back = image->sink && handover && handover->sink_space;
	image->space = image->held_back ? handover->sink_space : FIRST_SPACE + engine->spaces++;
	return image;
}

void rc_inline_watch(struct rc_engine *engine, const struct rc_image *image, uint64_t address,
		     uint64_t class)
{
	struct inline_image *found = find_image(state_of(engine), image);
	struct rc_inline_common *common =
		found && found->held_back ? (void *)found->ring.common : NULL;

	if (!common)
		return;
	watch(common, address, class);

	struct rc_watched *member = find_watched(common, address);

	/* It has changed already, or this is another object. With no class, all its calls are sent.
	 */
	if (member && member->first_class != class)
		member->first_class = 0;
	found->watched_since = (uint64_t)(rc_now() * 1e9);
}

void rc_inline_follow_on(struct rc_engine *engine, const struct rc_image *image)
{
	struct inline_image *found = find_image(state_of(engine), image);

	if (found)
		found->held_back = false;
}

struct rc_error *rc_inline_take_over(struct rc_engine *base, struct rc_image *image,
				     const struct rc_runtime_copy *copies, size_t count,
				     const struct rc_handover *handover)
{
	struct inline_engine *engine = state_of(base);
	struct patched *patched = rc_calloc(1, sizeof(*patched));

	patched->image = find_image(engine, image) ?: add_image(engine, image, handover);
	patched->image->users++;
	patched->memory_fd = patched->guardian.socket = -1;
	LL_PREPEND(engine->patched, patched);

	struct rc_error *error = patched_apply(engine, patched, copies, count, handover);

	if (error)
		patched_discard(engine, patched);
	return error;
}

bool rc_inline_is_inherited(const struct rc_image *image, const struct rc_runtime_copy *copy)
{
	return patch_is_inherited(image, copy);
}

static struct rc_error *attach(struct rc_engine *base, struct rc_image *image,
			       const struct rc_runtime_copy *copies, size_t count)
{
	struct rc_error *error = rc_inline_take_over(base, image, copies, count, NULL);
	const char *uprobe =
		error && error->remedy ? strstr(error->remedy, RC_REMEDY_UPROBE) : NULL;

	if (!uprobe || !rc_engine_hooks(&state_of(base)->options))
		return error;

	/* No other engine runs hooks. */
	char *remedy = rc_format(
		"%.*s%s", (int)(uprobe - error->remedy), error->remedy,
		error->code == ENOMEM ? "raise the target's limit on addresses (ulimit -v) by 1 GB"
				      : "count objects with `rcprobe --engine uprobe --stacks`");

	free(error->remedy);
	error->remedy = remedy;
	return error;
}

static void resume(struct rc_engine *base)
{
	struct patched *patched;

	base->paused = false;
	LL_FOREACH(state_of(base)->patched, patched)
		patched_set_gates(patched, true);
}

static void unload(struct rc_engine *base, struct rc_image *image, const struct rc_module *module)
{
	struct inline_engine *engine = state_of(base);
	struct patched *patched;
	struct patched *next;

	LL_FOREACH(engine->patched, patched)
		if (patched->image->namer.image == image)
			patched_collect(engine, patched, ALL_COUNTS);
	if (find_image(engine, image))
		inline_image_forget(find_image(engine, image), module);
	LL_FOREACH_SAFE(engine->patched, patched, next) {
		if (patched->image->namer.image != image)
			continue;
		for (size_t i = 0; i < patched->count; i++) {
			table_forget_names(&patched->readers[i], patched->image);
			if (patched->patches[i].copy.module == module &&
			    !patched->patches[i].unloaded)
				patched_drop_patch(engine, patched, i);
		}
		if (!patched->loaded)
			patched_discard(engine, patched);
	}
}

static void detach(struct rc_engine *base, struct rc_image *image)
{
	struct inline_engine *engine = state_of(base);
	struct patched *patched;
	struct patched *next;

	LL_FOREACH_SAFE(engine->patched, patched, next)
		if (patched->image->namer.image == image)
			patched_discard(engine, patched);
}

static void sync_counts(struct rc_engine *base, enum rc_sync depth)
{
	struct inline_engine *engine = state_of(base);
	double start = rc_now();
	bool due = depth != RC_UPKEEP || start >= engine->next_collection;
	struct patched *patched;
	struct patched *next;

	eventfd_read(engine->hurry_fd, &(eventfd_t){ 0 });
	LL_FOREACH_SAFE(engine->patched, patched, next) {
		if (due) {
			patched_collect(engine, patched,
					depth == RC_SYNC_COUNTS ? ALL_COUNTS : SOME_COUNTS);
		} else {
			patched_read_events(engine, patched);
		}
		patched_update_rules(engine, patched);
		if (!guardian_is_gone(&patched->guardian))
			continue;
		if (rc_image_alive(patched->image->namer.image))
			rc_profile_warn_of_gap(
				engine->profile,
				"the guardian was killed, so process %d is no longer counted",
				patched->image->namer.image->pid);
		patched_discard(engine, patched);
	}
	rc_meter_rotate(&engine->meter);
	if (!due)
		return;

	/* A single long one was naming something new, and says nothing of the next. */
	double duration = rc_now() - start;

	engine->next_collection = start + COLLECT_DUTY * fmin(duration, engine->last_duration);
	engine->last_duration = duration;
}

static void stop(struct rc_engine *base)
{
	struct inline_engine *engine = state_of(base);
	struct patched *patched;

	LL_FOREACH(engine->patched, patched)
		patched_set_gates(patched, false);
	while (engine->patched)
		patched_discard(engine, engine->patched);
}

static void close_engine(struct rc_engine *base)
{
	rc_meter_destroy(&state_of(base)->meter);
	rc_binaries_destroy(&base->binaries);
	rc_close_at(&state_of(base)->hurry_fd);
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
	engine->options.hook_bytes = hook_table_bytes(options);
	engine->hurry_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	epoll_ctl(wake_fd, EPOLL_CTL_ADD, engine->hurry_fd,
		  &(struct epoll_event){ .events = EPOLLIN });
	rc_meter_init(&engine->meter, profile,
		      stubs_measure(&rc_runtimes[0]->layout, options->depth == RC_SITES));
	*result = &engine->base;
	return NULL;
}

const struct rc_engine_ops rc_inline_ops = {
	.name = "inline",
	.deepest = RC_STACKS,
	.sends_events = true,
	.runs_hooks = true,
	.needs_hold = true,
	.cheaper = "`rcprobe sample` shows where the time goes for next to nothing.",
	.open = open_engine,
	.close = close_engine,
	.attach = attach,
	.resume = resume,
	.unload = unload,
	.detach = detach,
	.sync = sync_counts,
	.stop = stop,
};
