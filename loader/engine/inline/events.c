#include "engine/inline/events.h"

#include <string.h>

struct pass {
	struct inline_image *image;
	uint64_t calls[RC_MAX_RUNTIMES][RC_INLINE_POINTS];
};

static void deliver(struct inline_image *image, const struct rc_inline_event *event,
		    struct call_kind kind)
{
	struct rc_call_record record = event->call;
	struct rc_named_call call = { &record, image->space, image->namer.image->pid,
				      .type = kind.type };
	struct rc_object_key object = { event->call.address, image->space };
	bool wanted = inline_image_wants(image, event->runtime, event->key);

	if (!wanted && record.time < image->watched_since &&
	    rc_runtimes[event->runtime]->layout.header != RC_HEADER_TYPE_AND_COUNT)
		record.flags |= RC_EVENT_NEW_CLASS;
	if (!wanted && !((record.flags & RC_EVENT_NEW_CLASS) &&
			 image->sink->wants_object(image->profile, object, &call.type)))
		return;
	call.stack = inline_image_stack(image, event->stack);
	image->profile->losses.stackless += !event->stack;
	if (wanted)
		count_kind(image->profile, kind, call.stack, event->weight);
	if (event->call.address)
		image->sink->add_call(image->profile, &call);
}

static void add_event(struct pass *pass, const struct rc_inline_event *event)
{
	struct inline_image *image = pass->image;

	if (event->runtime >= rc_runtime_count || !event->gap ||
	    event->entry >= rc_runtimes[event->runtime]->entry_count)
		return;

	struct call_kind kind = { inline_image_type(image, event->runtime, event->key)->number,
				  event->runtime, event->entry, event->immortal != 0 };

	pass->calls[event->runtime][event->entry] += event->gap == 1;
	if (image->sink) {
		deliver(image, event, kind);
		return;
	}

	uint32_t stack = inline_image_stack(image, event->stack);

	image->profile->losses.stackless += event->stack ? 0 : event->gap;
	if (event->gap == 1)
		count_kind(image->profile, kind, stack, event->weight);
	estimates_add_sample(&image->estimates, kind, stack, event->weight, event->gap);
}

static void add_record(struct pass *pass, uint64_t header, const uint64_t *words)
{
	size_t count = RC_RECORD_WORDS(header);
	struct rc_inline_event event = { 0 };

	if (RC_RECORD_KIND(header) == RC_RECORD_STACK) {
		if (count > 1 && count <= 1 + RC_MAX_STACK && words[0])
			inline_image_add_stack(pass->image, words[0], (const __u64 *)words + 1,
					       count - 1);
	} else if (8 * count <= sizeof(event)) {
		memcpy(&event, words, 8 * count);
		add_event(pass, &event);
	}
}

static uint64_t add_calls(const struct pass *pass)
{
	uint64_t sum = 0;

	for (size_t runtime = 0; runtime < rc_runtime_count; runtime++) {
		const struct rc_runtime_ops *ops = rc_runtimes[runtime];

		for (size_t i = 0; i < ops->entry_count; i++) {
			if (pass->calls[runtime][i])
				rc_profile_entry_point(pass->image->profile, ops->name,
						       ops->entries[i].symbol)
					->calls.with_object += pass->calls[runtime][i];
			sum += pass->calls[runtime][i];
		}
	}
	return sum;
}

uint64_t events_collect(struct inline_image *image, bool last)
{
	struct pass pass = { .image = image };

	if (!image->ring.common || (image->held_back && !last))
		return 0;
	for (bool more = true; more;) {
		struct ring_batch batch = ring_take(&image->ring, last);

		for (size_t at = 0; at < batch.count; at += 1 + RC_RECORD_WORDS(batch.words[at]))
			add_record(&pass, batch.words[at], batch.words + at + 1);
		free(batch.words);
		/* A full batch has left records in the ring. */
		more = batch.count > image->ring.capacity && last;
	}
	return add_calls(&pass);
}

void events_end(struct inline_image *image)
{
	if (image->sink && image->ring.common && image->ring.common->any_loss)
		image->sink->check_losses(image->profile, image->space,
					  image->ring.common->loss_slots);
}
