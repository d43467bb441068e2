#include "engine/kernel/history.h"

#include <errno.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/text.h"
#include "engine/kernel/history_state.h"

#define LOSS_BYTES (RC_LOSS_SLOTS * sizeof(__u64))
/* For a probe that was preempted with its event half written, which holds up the ring. */
#define STRAGGLER_SECONDS 2.0

static void sync_engine(struct rc_engine *base, enum rc_sync depth)
{
	struct kernel_engine *engine = kernel_state(base);
	struct event_batch batch =
		event_queue_take(&engine->history->queue, &engine->history->received);

	/* After taking the events, so that their stacks and their libraries are known. */
	kernel_sync(base, depth);
	history_decide(engine, batch);
	history_count_losses(engine);
	history_add_events(engine, batch);
	free(batch.events);
}

/* Takes in every event that has been sent so far. */
static void catch_up(struct kernel_engine *engine)
{
	const volatile __u64 *lost = &engine->bpf->bss->events_lost;
	uint64_t lost_before = *lost;
	uint64_t offered = __atomic_load_n(&engine->bpf->bss->events_offered, __ATOMIC_ACQUIRE);

	for (double deadline = 0;; usleep(1000)) {
		uint64_t received = engine->history->received;

		sync_engine(&engine->base, RC_UPKEEP);
		if (engine->history->received + lost_before >= offered)
			return;
		if (!deadline || engine->history->received != received)
			deadline = rc_now() + STRAGGLER_SECONDS;
		else if (engine->history->received + *lost >= offered || rc_now() > deadline)
			return;
	}
}

static struct rc_error *attach(struct rc_engine *base, struct rc_image *image,
			       const struct rc_runtime_copy *copies, size_t count)
{
	struct kernel_engine *engine = kernel_state(base);
	struct probed_image *probed;

	RC_TRY(kernel_add_image(engine, image, &probed));
	for (size_t i = 0; i < count; i++)
		RC_TRY(kernel_attach_alloc_exits(engine, probed, &copies[i]));
	return uprobe_attach(base, image, copies, count);
}

static void unload(struct rc_engine *base, struct rc_image *image, const struct rc_module *module)
{
	struct kernel_engine *engine = kernel_state(base);
	const struct probed_image *probed = kernel_find_probed(engine, image);

	if (!probed || !probed->has_counted)
		return;
	catch_up(engine);
	kernel_unload(base, image, module);
	history_forget_decisions(engine, probed, rc_module_extent(module));
}

static void detach(struct rc_engine *base, struct rc_image *image)
{
	struct kernel_engine *engine = kernel_state(base);
	const struct probed_image *probed = kernel_find_probed(engine, image);

	if (probed && probed->has_counted) {
		if (!engine->stopped)
			catch_up(engine);
		history_check_objects(engine, probed);
	}
	kernel_detach(base, image);
}

static void stop(struct rc_engine *base)
{
	struct kernel_engine *engine = kernel_state(base);

	kernel_stop(base);
	catch_up(engine);
	if (engine->bpf->bss->allocs_lost)
		rc_profile_warn_of_gap(
			engine->profile,
			"the addresses of at least %s new objects were not seen, so they are "
			"missing, or pass for older than the attach",
			rc_grouped(engine->bpf->bss->allocs_lost).text);
}

static void close_engine(struct rc_engine *base)
{
	struct history_probes *state = kernel_state(base)->history;

	event_queue_close(&state->queue);
	if (state->loss_slots)
		munmap((void *)state->loss_slots, LOSS_BYTES);
	rc_index_clear(&state->decisions);
	rc_index_clear(&state->threads);
	free(state);
	kernel_close(base);
}

static struct rc_error *start(struct kernel_engine *engine)
{
	struct history_probes *state = engine->history = rc_calloc(1, sizeof(*state));

	RC_TRY(uprobe_start(engine));

	void *slots = mmap(NULL, LOSS_BYTES, PROT_READ, MAP_SHARED,
			   bpf_map__fd(engine->bpf->maps.loss_slots), 0);

	if (slots == MAP_FAILED)
		return rc_error_new(errno, NULL, "cannot map the probes' table of losses");
	state->loss_slots = slots;
	history_start_events(state);
	return event_queue_open(&state->queue, engine->bpf->maps.object_events);
}

static struct rc_error *open_engine(const struct rc_engine_options *options,
				    struct rc_profile *profile, struct rc_engine **result)
{
	return kernel_open(&rc_history_ops, start, options, profile, result);
}

const struct rc_engine_ops rc_history_ops = {
	.name = "uprobe",
	.deepest = RC_STACKS,
	.cheaper =
		"Every call is probed, whatever its type, so keep a history of a live service short.",
	.open = open_engine,
	.close = close_engine,
	.attach = attach,
	.hold_at = uprobe_hold_at,
	.unload = unload,
	.detach = detach,
	.sync = sync_engine,
	.stop = stop,
};
