#include "engine/inline/patched.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/epoll.h>
#include <utlist.h>

#include "base/capabilities.h"
#include "engine/inline/events.h"
#include "engine/inline/hook_table.h"
#include "target/process.h"
#include "target/process_tree.h"

/* Retained, released, made and freed. */
#define ENTRIES_PER_TYPE 4

static uint64_t names_lost(const struct rc_profile *profile)
{
	return profile->losses.unnamed_types + profile->losses.partial_names;
}

static void decide(struct patched *patched)
{
	patched->image->namer.modules_are_fresh = false;
	for (size_t i = 0; i < patched->count; i++)
		if (patched->readers[i].table)
			table_decide(&patched->readers[i], patched->image);
}

void patched_collect(struct inline_engine *engine, struct patched *patched, enum collection kind)
{
	struct inline_image *image = patched->image;
	uint64_t lost = names_lost(engine->profile);
	uint64_t calls = engine->uncharged;

	engine->uncharged = 0;
	decide(patched);
	for (size_t i = 0; i < patched->count; i++)
		if (patched->readers[i].table)
			calls += table_collect(&patched->readers[i], image);
	calls += events_collect(image, kind == LAST_COUNTS);
	hook_table_collect(image, kind == LAST_COUNTS);
	rc_meter_charge(&engine->meter, engine->profile, calls);
	if (kind != SOME_COUNTS)
		estimates_settle(&image->estimates, engine->profile);
	if (names_lost(engine->profile) > lost && !pread(patched->memory_fd, &(char){ 0 }, 1, 0))
		rc_profile_warn_of_gap(
			engine->profile,
			"process %d was gone before its last types were named: its "
			"memory is kept for at most %d s, and only with CAP_SYS_PTRACE",
			patched->image->namer.image->pid, MEMORY_KEPT_SECONDS);
}

void patched_read_events(struct inline_engine *engine, struct patched *patched)
{
	decide(patched);
	engine->uncharged += events_collect(patched->image, false);
}

void patched_update_rules(struct inline_engine *engine, struct patched *patched)
{
	struct rc_namer *namer = &patched->image->namer;

	if (patched->image->rules.slots) {
		rc_namer_add_rules(patched->image->rules, 0, namer, engine->profile);
		return;
	}
	for (size_t i = 0; i < patched->count; i++) {
		if (!patched->readers[i].table)
			continue;
		namer->modules_with_rules = patched->modules_with_rules;
		rc_namer_add_rules(
			(struct rc_rule_table){ patched->readers[i].table->rules, RC_INLINE_RULES,
						.host = patched->patches[i].copy.module },
			0, namer, engine->profile);
		if (namer->modules_with_rules != patched->modules_with_rules)
			table_forget_steps(&patched->readers[i]);
	}
	patched->modules_with_rules = namer->modules_with_rules;
}

void patched_set_gates(const struct patched *patched, bool open)
{
	for (size_t i = 0; i < patched->count; i++)
		patch_set_gate(&patched->patches[i], open);
}

static struct guardian_job job_for(struct patched *patched, enum guardian_start start)
{
	return (struct guardian_job){ patched->patches, patched->count, start, NULL };
}

static void restore(struct inline_engine *engine, struct patched *patched)
{
	const struct rc_image *image = patched->image->namer.image;

	/* We are its tracer until we exit; the guardian acts when the socket closes with us. */
	if (!patched->guardian.pid || (image->followed && rc_image_alive(image) && patched->loaded))
		return;

	struct rc_error *error = guardian_finish(&patched->guardian);

	if (error && rc_image_alive(image)) {
		struct guardian_job job = job_for(patched, GUARDIAN_WAITS);

		rc_error_free(error);
		error = guardian_start(&patched->guardian, &job)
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

/* Counting has ended. */
static void close_table(struct inline_engine *engine, struct patched *patched, size_t index)
{
	struct patch *patch = &patched->patches[index];

	rc_meter_remove(&engine->meter, patch->image, patch->region.address);
	patch_disown(patch);
	table_close(&patched->readers[index]);
	patched->readers[index] = (struct table_reader){ 0 };
	region_empty_table(patch->table_fd, TABLE_BYTES);
	rc_close_at(&patch->table_fd);
}

void patched_discard(struct inline_engine *engine, struct patched *patched)
{
	patched_set_gates(patched, false);
	/* Now, while the guardian keeps the names readable. */
	patched_collect(engine, patched, SOME_COUNTS);
	epoll_ctl(engine->base.wake_fd, EPOLL_CTL_DEL, patched->guardian.socket, NULL);
	restore(engine, patched);
	patched_collect(engine, patched, patched->image->users > 1 ? ALL_COUNTS : LAST_COUNTS);
	for (size_t i = 0; i < patched->count; i++) {
		if (!patched->patches[i].unloaded)
			close_table(engine, patched, i);
		free(patched->patches[i].copy.located.functions);
		free(patched->patches[i].earlier.regions);
	}
	rc_close_at(&patched->memory_fd);
	LL_DELETE(engine->patched, patched);
	if (!--patched->image->users) {
		events_end(patched->image);
		hook_table_end(patched->image);
		inline_image_free(patched->image);
	}
	free(patched);
}

void patched_drop_patch(struct inline_engine *engine, struct patched *patched, size_t index)
{
	patch_set_gate(&patched->patches[index], false);
	close_table(engine, patched, index);
	guardian_forget(&patched->guardian, index);
	patched->patches[index].unloaded = true;
	patched->loaded--;
}

static void add_patch(struct inline_engine *engine, struct patched *patched,
		      const struct rc_runtime_copy *copy, bool after_uprobes)
{
	struct patch *patch = &patched->patches[patched->count++];
	uint64_t limit = (uint64_t)ENTRIES_PER_TYPE * engine->options.max_types;

	if (engine->options.depth == RC_SITES)
		limit = engine->options.max_stacks;
	else if (engine->options.depth == RC_STACKS)
		limit += engine->options.max_types;

	patched->loaded++;
	patch->image = patched->image->namer.image;
	patch->after_uprobes = after_uprobes;
	patch->memory_fd = patched->memory_fd;
	patch->table_fd = -1;
	patch->depth = engine->options.depth;
	patch->sends = patched->image->sink;
	patch->table_bytes = TABLE_BYTES;
	if (patch->depth == RC_STACKS && !patched->image->area && patch == patched->patches)
		patch->table_bytes += ring_area_bytes(&engine->options);
	patch->shared_limit = limit < RC_SHARED_ENTRIES ? limit : RC_SHARED_ENTRIES;
	patch->copy = rc_engine_clone_copy(copy);
}

/* The code has only just been mapped, or the process has one thread: one held thread will do. */
static struct rc_error *apply_to_held(struct inline_engine *engine, struct patched *patched)
{
	struct rc_image *image = patched->image->namer.image;
	struct rc_threads held = { .process = image->pid, .ids = &image->held_thread, .count = 1 };
	struct rc_error *error = NULL;

	for (struct patch *patch = patched->patches;
	     !error && patch < patched->patches + patched->count; patch++)
		error = patch_plan(patch, patched->patches)
				?: patch_map(patch, &held, RC_PROCESS_TREE_OPTIONS)
				?: patch_redirect(patch, &held);
	/* The guardian could not stop a thread that we hold. */
	for (size_t i = 0; error && i < patched->count; i++) {
		rc_error_free(patch_restore(&patched->patches[i]));
		patched_drop_patch(engine, patched, i);
	}
	return error;
}

/* The image's first patch has the area behind its table. */
static struct rc_error *share_area(struct inline_engine *engine, struct patched *patched)
{
	struct inline_image *image = patched->image;
	const struct patch *first = patched->patches;

	if (!image->area) {
		RC_TRY(ring_open(&image->ring, first->table_fd, first->image, &engine->options,
				 engine->hurry_fd));
		image->area = first->region.table + TABLE_BYTES;
		image->rules = (struct rc_rule_table){ image->ring.common->rules, RC_STACK_RULES,
						       .host = first->copy.module };
	}
	for (struct patch *patch = patched->patches; patch < first + patched->count; patch++) {
		RC_TRY(patch_share(patch, image->area,
				   image->area + ring_extra_offset(&engine->options)));
		RC_TRY(patch_add_rules(patch, image->rules));
		hook_table_prepare(image, &engine->options, &patch->copy);
	}
	return NULL;
}

struct rc_error *patched_apply(struct inline_engine *engine, struct patched *patched,
			       const struct rc_runtime_copy *copies, size_t count,
			       const struct rc_handover *handover)
{
	struct rc_image *image = patched->image->namer.image;
	volatile uint32_t *uprobe_gate = handover ? handover->gate : NULL;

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
		add_patch(engine, patched, &copies[i], handover);

	struct guardian_job job = job_for(patched, uprobe_gate		? GUARDIAN_MAPS
						   : image->held_thread ? GUARDIAN_WAITS
									: GUARDIAN_APPLIES);

	job.uprobe_gate = uprobe_gate;
	image->random_bytes = rc_process_auxiliary(image->pid, AT_RANDOM);
	RC_TRY(guardian_start(&patched->guardian, &job));
	if (job.start == GUARDIAN_WAITS)
		RC_TRY(apply_to_held(engine, patched));
	for (size_t i = 0; i < count; i++) {
		RC_TRY(table_open(&patched->readers[i], patched->patches[i].table_fd,
				  copies[i].runtime));
		rc_engine_list_entry_points(engine->profile, &copies[i]);
	}
	if (engine->options.depth == RC_STACKS)
		RC_TRY(share_area(engine, patched));
	patched_update_rules(engine, patched);
	if (uprobe_gate)
		RC_TRY(guardian_take_over(&patched->guardian));
	for (size_t i = 0; i < count; i++) {
		patch_set_gate(&patched->patches[i], !engine->base.paused);
		rc_meter_add(&engine->meter, image, patched->patches[i].region.address, CODE_BYTES);
	}
	epoll_ctl(engine->base.wake_fd, EPOLL_CTL_ADD, patched->guardian.socket,
		  &(struct epoll_event){ .events = EPOLLIN });
	return NULL;
}
