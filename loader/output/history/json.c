/* The history's members of the JSON object. What can come by the million is streamed. */
#include "output/history/json.h"

#include <inttypes.h>

#include "output/history/format.h"
#include "output/history/parts.h"

static void set_null(json_object *object, const char *key)
{
	json_object_object_add(object, key, NULL);
}

static json_object *describe_frame(const struct rc_frame *frame)
{
	json_object *object = rc_json_object();

	rc_json_text(object, "function", rc_frame_function(frame));
	rc_json_text(object, "file", frame->file);
	rc_json_count(object, "line", frame->line);
	rc_json_flag(object, "approximate", frame->flags & RC_FRAME_APPROXIMATE);
	return object;
}

static json_object *describe_place(const struct rc_history *history, uint32_t place)
{
	return describe_frame(rc_place_frame(&history->profile->stacks, place));
}

static json_object *with_net(json_object *object, const struct rc_net *net)
{
	rc_json_signed(object, "net", rc_net_sum(net));
	rc_json_count(object, "allocs", net->born);
	rc_json_count(object, "retains", net->retained);
	rc_json_count(object, "releases", net->released);
	rc_json_count(object, "never_released", net->suspect);
	return object;
}

static json_object *with_type(json_object *object, const struct rc_history *history,
			      uint32_t number)
{
	const struct rc_type *type = history->profile->type_list[number];

	rc_json_text(object, "runtime", type->runtime);
	rc_json_text(object, "type", type->name);
	return object;
}

json_object *history_json_object(const struct rc_history *history, const struct rc_object *source)
{
	json_object *object = rc_json_object();
	RC_AUTO_FREE char *address = rc_format("0x%" PRIx64, source->key.address);

	rc_json_text(object, "address", address);
	rc_json_count(object, "id", source->id);
	rc_json_count(object, "pid", history->threads[source->first_thread].key.pid);
	rc_json_flag(object, "older", !source->born);
	rc_json_flag(object, "unsure", source->unsure);
	rc_json_flag(object, "alive", rc_object_survives(source));
	rc_json_count(object, "retains", source->retains);
	rc_json_count(object, "releases", source->releases);
	if (source->unsure || (source->uncounted && !source->born))
		set_null(object, "count");
	else
		rc_json_signed(object, "count", source->freed ? 0 : rc_object_references(source));
	return object;
}

/* Ends with the last member's bracket. */
static void write_balance(FILE *stream, const struct rc_history *history,
			  const struct rc_balance *balance)
{
	const struct rc_stacks *stacks = &history->profile->stacks;

	fprintf(stream, "\"net\":%" PRId64 ",\"balanced\":%" PRIu64 ",\n\"unbalanced\":[",
		rc_net_sum(&balance->total), balance->paired);
	for (size_t i = 0; i < balance->site_count; i++)
		rc_json_write_element(stream,
				      with_net(describe_place(history, balance->sites[i].key),
					       &balance->sites[i].net),
				      !i);
	fputs("],\n\"tree\":[", stream);
	for (size_t i = 0; i < balance->node_count; i++) {
		const struct rc_balance_node *node = &balance->nodes[i];
		json_object *object = describe_frame(rc_stack_frame(stacks, node->stack));

		if (node->parent == RC_NO_PARENT)
			set_null(object, "parent");
		else
			rc_json_count(object, "parent", node->parent);
		rc_json_write_element(stream, with_net(object, &node->total), !i);
	}
	fputs("]", stream);
}

json_object *history_json_group(const struct rc_history *history,
				const struct rc_survivor_group *group)
{
	json_object *members = with_type(rc_json_object(), history, group->key.type);
	json_object *missed = rc_json_array();

	json_object_object_add(members, "site",
			       group->key.born ? describe_place(history, group->key.place) : NULL);
	rc_json_count(members, "count", group->count);
	rc_json_count(members, "unsure", group->unsure);
	rc_json_count(members, "freed", group->freed);
	for (size_t i = 0; i < group->missed_count; i++)
		json_object_array_add(missed, describe_place(history, group->missed[i]));
	json_object_object_add(members, "missed_releases", missed);
	return members;
}

static void write_group(FILE *stream, const struct rc_history *history,
			const struct rc_survivor_group *group)
{
	rc_json_write_members(stream, history_json_group(history, group));
	write_balance(stream, history, &group->balance);
	fputs(",\n\"objects\":[", stream);
	for (size_t i = 0; i < group->count; i++)
		rc_json_write_element(stream, history_json_object(history, group->objects[i]), !i);
	fputs("]", stream);
}

json_object *history_json_shared(const struct rc_history *history, const struct rc_shared *shared)
{
	json_object *object = with_type(history_json_object(history, &shared->object), history,
					shared->object.type);
	json_object *threads = rc_json_array();
	json_object *sites = rc_json_array();

	rc_json_count(object, "contended", shared->contended);
	for (size_t i = 0; i < shared->object.retainers; i++) {
		const struct rc_listed_thread *source = &history->threads[shared->threads[i].who];
		json_object *thread = rc_json_object();

		rc_json_count(thread, "id", source->key.id);
		rc_json_text(thread, "name", source->name);
		rc_json_count(thread, "retains", shared->threads[i].count);
		json_object_array_add(threads, thread);
	}
	for (size_t i = 0; i < shared->site_count; i++) {
		json_object *site = describe_place(history, shared->sites[i].place);

		rc_json_count(site, "retains", shared->sites[i].retains);
		rc_json_count(site, "releases", shared->sites[i].releases);
		json_object_array_add(sites, site);
	}
	json_object_object_add(object, "threads", threads);
	json_object_object_add(object, "sites", sites);
	return object;
}

json_object *history_json_event(const struct rc_history *history,
				const struct rc_object_event *event, struct rc_index *stacks)
{
	json_object *object = describe_place(history, rc_history_place(history, event->stack));

	rc_json_real(object, "time_s", (double)event->time / 1e9);
	rc_json_count(object, "thread", history->threads[event->thread].key.id);
	rc_json_text(object, "event", history_event_name(event));
	rc_json_count(object, "weight", event->weight);
	if (event->flags & RC_EVENT_NO_COUNT)
		set_null(object, "count");
	else
		rc_json_count(object, "count", event->count);
	rc_json_count(object, "stack", rc_index_add(stacks, &(uint64_t){ event->stack }, NULL));
	return object;
}

static json_object *describe_stack(const struct rc_stacks *stacks, uint32_t stack)
{
	json_object *frames = rc_json_array();

	for (; stack; stack = rc_stack_at(stacks, stack)->key.caller)
		json_object_array_add(frames, describe_frame(rc_stack_frame(stacks, stack)));
	return frames;
}

json_object *history_json_suspect(const struct rc_history *history,
				  const struct rc_suspect *suspect)
{
	json_object *object = with_type(rc_json_object(), history, suspect->key.type);

	rc_json_count(object, "objects", suspect->objects ?: suspect->possible);
	rc_json_count(object, "references", suspect->references ?: suspect->possible);
	rc_json_count(object, "freed", suspect->freed);
	rc_json_flag(object, "certain", rc_suspect_is_certain(suspect));
	rc_json_flag(object, "alternative", !suspect->objects);
	rc_json_text(object, "event", suspect->key.kind == RC_USE_BIRTH ? "alloc" : "retain");
	json_object_object_add(object, "site",
			       describe_place(history, history_suspect_place(history, suspect)));
	json_object_object_add(object, "stack",
			       describe_stack(&history->profile->stacks, suspect->key.stack));
	return object;
}

static void write_timeline(FILE *stream, const struct rc_history *history,
			   const struct rc_object *object)
{
	const struct rc_timeline *timeline = &history->timeline;
	json_object *members =
		with_type(history_json_object(history, object), history, object->type);
	struct rc_index stacks = RC_SET_OF(uint64_t);
	size_t length = rc_timeline_length(timeline);

	rc_json_count(members, "objects_at_address", timeline->objects);
	rc_json_count(members, "previous_id", timeline->previous);
	rc_json_count(members, "left_out", timeline->event_count - length);
	fputs("\"timeline\":{", stream);
	rc_json_write_members(stream, members);
	fputs("\"events\":[", stream);
	for (size_t i = 0; i < length; i++)
		rc_json_write_element(
			stream, history_json_event(history, rc_timeline_at(timeline, i), &stacks),
			!i);
	fputs("],\n\"stacks\":[", stream);
	for (size_t i = 0; i < stacks.count; i++)
		rc_json_write_element(stream,
				      describe_stack(&history->profile->stacks,
						     *(uint64_t *)rc_index_at(&stacks, i)),
				      !i);
	fputs("]},\n", stream);
	rc_index_clear(&stacks);
}

static json_object *describe_totals(const struct rc_history *history,
				    const struct rc_survivors *survivors)
{
	const struct rc_history_totals *totals = &history->totals;
	json_object *members = rc_json_object();
	json_object *objects = rc_json_object();

	rc_json_count(members, "events", totals->events);
	rc_json_count(members, "lost_events", totals->lost);
	rc_json_count(members, "untracked_events", totals->untracked);
	rc_json_count(objects, "seen", totals->objects);
	rc_json_count(objects, "made", totals->born);
	rc_json_count(objects, "freed", totals->freed);
	rc_json_count(objects, "alive", survivors->count);
	rc_json_count(objects, "older", survivors->older);
	rc_json_count(objects, "unsure", survivors->unsure);
	rc_json_count(objects, "shared", totals->shared);
	rc_json_count(objects, "immortal", totals->immortal);
	rc_json_count(objects, "on_stack", totals->on_stack);
	json_object_object_add(members, "object_counts", objects);
	return members;
}

void rc_write_history_members(FILE *stream, const struct rc_history *history)
{
	const struct rc_object *chosen = rc_timeline_object(history);
	struct rc_survivors survivors;

	rc_survivors_find(&survivors, history);
	rc_json_write_members(stream, describe_totals(history, &survivors));
	fputs("\"suspects\":[", stream);
	for (size_t i = 0; i < survivors.suspect_count; i++)
		rc_json_write_element(stream, history_json_suspect(history, &survivors.suspects[i]),
				      !i);
	fputs("],\n\"survivors\":[", stream);
	for (size_t i = 0; i < survivors.group_count; i++) {
		fputs(i ? ",\n{" : "\n{", stream);
		write_group(stream, history, &survivors.groups[i]);
		fputs("}", stream);
	}
	fputs("],\n\"shared\":[", stream);
	for (size_t i = 0; i < history->shared_count; i++)
		rc_json_write_element(stream, history_json_shared(history, &history->shared[i]),
				      !i);
	fputs("],\n", stream);
	if (chosen)
		write_timeline(stream, history, chosen);
	rc_survivors_destroy(&survivors);
}
