#include "base/version.h"
#include "record/counts.h"

static enum rc_content content_of(const struct rc_profile *profile)
{
	if (profile->tally)
		return profile->tally == RC_TALLY_ALLOCS ? RC_CONTENT_ALLOCS : RC_CONTENT_COPIES;
	return profile->history ? RC_CONTENT_HISTORY : RC_CONTENT_COUNTS;
}

void rc_recorder_start(struct rc_recorder *recorder, FILE *stream, const struct rc_profile *profile)
{
	struct rc_chunk_writer *writer = &recorder->writer;
	struct rc_recording_header header = { content_of(profile), profile->inventory.threads.count,
					      profile->started.tv_sec, profile->started.tv_usec };

	/* Frame 0 and stack 0 are the empty ones. */
	*recorder = (struct rc_recorder){ .frames = 1, .stacks = 1 };
	rc_chunks_start(writer, stream, &header);
	rc_put_record(writer, "RUN ");
	rc_put_text(writer, RC_VERSION);
	rc_put_text(writer, profile->engine);
	rc_put_u32(writer, profile->frequency);
	rc_put_u32(writer, profile->depth);
	rc_put_real(writer, profile->interval);
	rc_put_real(writer, profile->call_cost);
}

static void put_pair(struct rc_chunk_writer *writer, const char *tag, const char *first,
		     const char *second)
{
	rc_put_record(writer, tag);
	rc_put_text(writer, first);
	rc_put_text(writer, second);
}

void rc_put_thread(struct rc_chunk_writer *writer, const char *tag,
		   const struct rc_listed_thread *thread)
{
	rc_put_record(writer, tag);
	rc_put_u32(writer, thread->key.pid);
	rc_put_u32(writer, thread->key.id);
	rc_put_text(writer, thread->name);
}

static void write_inventory(struct rc_recorder *done, const struct rc_profile *profile)
{
	const struct rc_inventory *inventory = &profile->inventory;
	struct rc_chunk_writer *writer = &done->writer;

	for (; done->runtimes < profile->runtime_count; done->runtimes++) {
		rc_put_record(writer, "RUNT");
		rc_put_text(writer, profile->runtimes[done->runtimes]);
	}
	for (; done->processes < profile->process_count; done->processes++) {
		rc_put_record(writer, "PROC");
		rc_put_u32(writer, profile->processes[done->processes].pid);
		rc_put_text(writer, profile->processes[done->processes].name);
	}
	while (done->threads < inventory->threads.count)
		rc_put_thread(writer, "THRD", rc_index_at(&inventory->threads, done->threads++));
	while (done->modules < inventory->modules.count) {
		const struct rc_listed_module *module =
			rc_index_at(&inventory->modules, done->modules++);

		put_pair(writer, "MODL", module->path, module->build_id);
	}
	while (done->declared < inventory->declared.count) {
		const struct rc_declared_type *type =
			rc_index_at(&inventory->declared, done->declared++);

		put_pair(writer, "DECL", type->name, type->module);
	}
	while (done->definitions < inventory->definitions.count) {
		const struct rc_definition *type =
			rc_index_at(&inventory->definitions, done->definitions++);

		put_pair(writer, "DEFN", type->name, type->superclass);
	}
}

static void write_types(struct rc_recorder *done, const struct rc_profile *profile)
{
	struct rc_chunk_writer *writer = &done->writer;

	while (done->types < profile->type_count) {
		const struct rc_type *type = profile->type_list[done->types++];

		put_pair(writer, "TYPE", type->runtime, type->name);
		rc_put_text(writer, type->module);
	}
	while (done->origins < profile->inventory.origins.count) {
		const struct rc_origin *origin =
			rc_index_at(&profile->inventory.origins, done->origins++);

		rc_put_record(writer, "PROV");
		rc_put_u64(writer, origin->key.type.type);
		rc_put_u64(writer, origin->key.type.detail);
		rc_put_u32(writer, origin->key.type.form);
		rc_put_u32(writer, origin->key.space);
		rc_put_u32(writer, origin->pid);
		rc_put_u32(writer, origin->type->number);
		rc_put_text(writer, origin->mangled);
		rc_put_text(writer, origin->kind);
		rc_put_text(writer, origin->label);
		rc_put_text(writer, origin->binary);
		rc_put_text(writer, origin->file);
		rc_put_u32(writer, origin->line);
	}
}

static void write_stacks(struct rc_recorder *done, const struct rc_stacks *stacks)
{
	struct rc_chunk_writer *writer = &done->writer;

	while (done->frames < stacks->frames.count) {
		const struct rc_frame *frame = rc_frame_at(stacks, done->frames++);

		put_pair(writer, "FRM2", frame->function, frame->file);
		rc_put_text(writer, frame->binary);
		rc_put_u32(writer, frame->line);
		rc_put_u32(writer, frame->flags);
		rc_put_u32(writer, frame->module != NULL);
		rc_put_text(writer, frame->module ?: "");
	}
	while (done->stacks < stacks->stacks.count) {
		const struct rc_stack *stack = rc_stack_at(stacks, done->stacks++);

		rc_put_record(writer, "STAK");
		rc_put_u32(writer, stack->key.caller);
		rc_put_u32(writer, stack->key.frame);
	}
}

static void put_counts(struct rc_chunk_writer *writer, uint32_t type, uint32_t stack,
		       struct rc_counts counts)
{
	if (!rc_counts_any(&counts))
		return;
	rc_put_record(writer, "CNTS");
	rc_put_u32(writer, type);
	rc_put_u32(writer, stack);
	for (int event = 0; event < RC_EVENT_KINDS; event++)
		rc_put_u64(writer, counts.events[event]);
	rc_put_u64(writer, counts.immortal);
	rc_put_u64(writer, counts.on_stack);
}

static void write_counts(struct rc_chunk_writer *writer, const struct rc_profile *profile)
{
	for (size_t i = 0; !profile->depth && i < profile->type_count; i++) {
		const struct rc_type *type = profile->type_list[i];

		put_counts(writer, i, RC_NO_STACK, rc_counts_since(&type->counts, &type->at_mark));
	}
	for (size_t i = 0; i < profile->traffic.count; i++) {
		const struct rc_traffic *traffic = rc_index_at(&profile->traffic, i);

		put_counts(writer, traffic->key.type, traffic->key.stack,
			   rc_counts_since(&traffic->counts, &traffic->at_mark));
	}
	for (size_t i = 0; i < profile->type_count; i++) {
		const struct rc_type *type = profile->type_list[i];

		if (type->variance == type->variance_at_mark)
			continue;
		rc_put_record(writer, "VARI");
		rc_put_u32(writer, i);
		rc_put_real(writer, type->variance - type->variance_at_mark);
	}
	for (size_t i = 0; i < profile->entry_point_count; i++) {
		const struct rc_entry_point *point = &profile->entry_points[i];

		put_pair(writer, "CALL", point->runtime, point->name);
		rc_put_u32(writer, point->helper);
		rc_put_u64(writer, point->calls.with_object - point->at_mark.with_object);
		rc_put_u64(writer, point->calls.ignored - point->at_mark.ignored);
	}
}

static void write_warnings(struct rc_recorder *done, const struct rc_profile *profile)
{
	while (done->warnings < profile->warnings.count) {
		rc_put_record(&done->writer, "WARN");
		rc_put_text(&done->writer, profile->warnings.texts[done->warnings++]);
	}
	while (done->gaps < profile->warnings.incomplete_count) {
		rc_put_record(&done->writer, "GAP ");
		rc_put_text(&done->writer, profile->warnings.incomplete[done->gaps++]);
	}
}

void rc_recorder_define(struct rc_recorder *recorder, const struct rc_profile *profile)
{
	write_inventory(recorder, profile);
	write_types(recorder, profile);
	write_stacks(recorder, &profile->stacks);
}

void rc_recorder_interval(struct rc_recorder *recorder, const struct rc_profile *profile)
{
	struct rc_chunk_writer *writer = &recorder->writer;

	rc_recorder_define(recorder, profile);
	write_warnings(recorder, profile);
	write_counts(writer, profile);
	if (profile->tally) {
		rc_put_record(writer, "EVRY");
		rc_put_u64(writer, profile->every);
		rc_put_u32(writer, profile->estimated);
	}
	rc_put_record(writer, "COST");
	rc_put_text(writer, profile->engine);
	rc_put_real(writer, profile->call_cost);
	rc_put_u32(writer, profile->cost_sampled);
	rc_put_real(writer, profile->held_seconds);
	rc_put_record(writer, "TICK");
	rc_put_real(writer, profile->duration);
	rc_put_real(writer, profile->cpu_seconds);
	rc_put_u64(writer, profile->samples);
	rc_put_u64(writer, profile->losses.dropped);
	rc_put_u64(writer, profile->losses.unreadable);
	rc_put_u64(writer, profile->losses.missed);
	rc_put_u32(writer, profile->unfinished | rc_profile_is_incomplete(profile) << 1);
	rc_chunks_flush(writer);
}

void rc_recorder_finish(struct rc_recorder *recorder, const struct rc_profile *profile)
{
	write_warnings(recorder, profile);
	rc_chunks_finish(&recorder->writer);
}
