/* What the files of the history engine share. */
#pragma once

#include "analysis/history/objects.h"
#include "engine/kernel/event_queue.h"
#include "engine/kernel/state.h"

struct history_probes {
	struct event_queue queue;
	uint64_t received;
	const volatile __u64 *loss_slots;
	struct rc_index decisions; /* by the key of a type */
	struct rc_index threads;
	uint64_t origin; /* when the run began, on the events' clock; 0 until the first one */
	uint64_t lost;	 /* of all types, when their counts were last read */
};

void history_start_events(struct history_probes *state);
/* Tells the probes which of the batch's types to leave out from now on. */
void history_decide(struct kernel_engine *engine, struct event_batch batch);
/* After an unload, the image's keys may stand for other types. */
void history_forget_decisions(struct kernel_engine *engine, const struct probed_image *probed,
			      struct rc_extent unloaded);
void history_count_losses(struct kernel_engine *engine);
void history_add_events(struct kernel_engine *engine, struct event_batch batch);
/* After an image's last event: finds the objects whose last events were lost. */
void history_check_objects(struct kernel_engine *engine, const struct probed_image *probed);

/* Probes the places where the copy's allocators have the new object's address. */
RC_MUST_CHECK struct rc_error *kernel_attach_alloc_exits(struct kernel_engine *engine,
							 struct probed_image *probed,
							 const struct rc_runtime_copy *copy);
