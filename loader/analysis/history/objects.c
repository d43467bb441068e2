#include "analysis/history/objects.h"

#include <assert.h>

#include "analysis/history/state.h"
#include "base/text.h"
#include "model/view.h"

#define FIRST_USE_CAPACITY 4

void rc_history_init(struct rc_history *history, struct rc_profile *profile)
{
	*history = (struct rc_history){ profile, .max_objects = RC_DEFAULT_MAX_OBJECTS,
					.thread_numbers = RC_SET_OF(uint32_t[2]),
					.freed_stats = RC_INDEX_OF(struct rc_freed_stats),
					.lifetimes = RC_SET_OF(uint64_t) };
	profile->history = history;
}

static void free_object(struct rc_object *object)
{
	free(object->uses);
	free(object);
}

void rc_history_destroy(struct rc_history *history)
{
	RC_HASH_DESTROY(history->live, free_object);
	history_free_shared(history, 0);
	rc_index_clear(&history->freed_stats);
	rc_index_clear(&history->lifetimes);
	rc_index_clear(&history->thread_numbers);
	free(history->shared);
	free(history->timeline.object.uses);
	free(history->timeline.events);
	free(history->threads);
	free(history->globs);
}

void rc_history_add_glob(struct rc_history *history, const char *glob)
{
	RC_PUSH(history->globs, history->glob_count, rc_pool_add(&history->profile->texts, glob));
}

bool rc_history_wants(const struct rc_history *history, const struct rc_type *type)
{
	return history->glob_count && rc_globs_select(history->globs, history->glob_count, type);
}

bool rc_history_follows(const struct rc_history *history, struct rc_object_key key, uint32_t flags,
			uint32_t *type)
{
	struct rc_object *object = NULL;

	if (flags & RC_EVENT_NEW_CLASS)
		HASH_FIND(hh, history->live, &key, sizeof(key), object);
	if (object)
		*type = object->type;
	return object;
}

void rc_history_add_thread(struct rc_history *history, uint32_t pid, uint32_t id, const char *name)
{
	RC_PUSH(history->threads, history->thread_count,
		(struct rc_listed_thread){ { pid, id },
					   rc_pool_add(&history->profile->texts, name) });
}

/* The use, or the free slot where it belongs. */
static struct rc_object_use *find_use(const struct rc_object *object, uint32_t kind, uint32_t who)
{
	assert(object->uses);
	for (uint64_t at = ((uint64_t)who << 3 | kind) * 0x9e3779b97f4a7c15 >> 32;; at++) {
		struct rc_object_use *use = &object->uses[at & (object->use_capacity - 1)];

		if (!use->kind || (use->kind == kind && use->who == who))
			return use;
	}
}

static void grow_uses(struct rc_object *object)
{
	RC_AUTO_FREE struct rc_object_use *old = object->uses;
	uint32_t old_capacity = object->use_capacity;

	object->use_capacity = old_capacity ? 2 * old_capacity : FIRST_USE_CAPACITY;
	object->uses = rc_calloc(object->use_capacity, sizeof(*object->uses));
	for (uint32_t i = 0; old && i < old_capacity; i++)
		if (old[i].kind)
			*find_use(object, old[i].kind, old[i].who) = old[i];
}

static void add_use(struct rc_history *history, struct rc_object *object, enum rc_use_kind kind,
		    uint32_t who, uint32_t weight)
{
	struct rc_object_use *use = object->uses ? find_use(object, kind, who) : NULL;

	if (!use || !use->kind) {
		if (history->live_uses >= RC_FEWEST_USES &&
		    history->live_uses >= (uint64_t)history->max_objects * RC_USES_AN_OBJECT) {
			object->unsure = true;
			return;
		}
		if (object->use_count >= object->use_capacity / 4 * 3)
			grow_uses(object);
		use = find_use(object, kind, who);
		*use = (struct rc_object_use){ kind, who, .when = history->totals.events };
		object->use_count++;
		object->retainers += kind == RC_USE_THREAD;
		history->live_uses++;
	}
	use->count += weight;
	if (kind == RC_USE_RELEASE)
		use->when = history->totals.events;
}

static void end_object(struct rc_history *history, struct rc_object *object)
{
	history->totals.freed += object->freed;
	if (object->freed || object->emptied)
		history_add_freed(history, object);
	history_note_shared(history, object);
	timeline_keep(history, object);
	history->live_uses -= object->use_count;
	HASH_DEL(history->live, object);
	free_object(object);
}

static int64_t change_of(const struct rc_object_event *event)
{
	return event->kind == RC_RETAIN	   ? event->weight
	       : event->kind == RC_RELEASE ? -(int64_t)event->weight
					   : 0;
}

static struct rc_object *begin_object(struct rc_history *history,
				      const struct rc_object_event *event)
{
	struct rc_object *object = rc_calloc(1, sizeof(*object));

	*object = (struct rc_object){
		event->object,	     ++history->totals.objects,	    event->time,
		.type = event->type, .first_thread = event->thread, .losses = event->losses
	};
	if (event->kind != RC_ALLOC) {
		object->inherited =
			event->flags & RC_EVENT_NO_COUNT ? 0 : event->count - change_of(event);
		/* It may be older than the attach, or its alloc may be among what went missing. */
		object->unsure = event->losses || history->totals.untracked;
	}
	if (object->id == 1)
		history->first_space = history->last_space = object->key.space;
	else if (object->key.space != history->first_space)
		history->last_space = object->key.space;
	HASH_ADD(hh, history->live, key, sizeof(object->key), object);
	timeline_begin(history, object);
	return object;
}

static bool is_same_object(const struct rc_history *history, const struct rc_object *known,
			   const struct rc_object_event *event)
{
	const struct rc_stacks *stacks = &history->profile->stacks;
	uint32_t stack = event->stack;

	/* An alloc comes when its call returns, which is after what the initialisers did. */
	if (event->kind == RC_ALLOC)
		return !known->born && known->first_time >= event->time;
	if (known->born || !known->emptied || event->kind == RC_FREE ||
	    event->count <= change_of(event))
		return true;
	/*
	 * Some objects have no alloc or free event. A count that rises from zero then means a new
	 * object at the same address, unless it happens inside the last release, in a destructor.
	 */
	while (stack && stack != known->emptied_stack)
		stack = rc_stack_at(stacks, stack)->key.caller;
	return stack && stack != event->stack;
}

/* Null if there is no room for it. */
static struct rc_object *object_for(struct rc_history *history, struct rc_object *known,
				    const struct rc_object_event *event)
{
	bool same = known && is_same_object(history, known, event);
	bool mixed_up = known && event->kind == RC_ALLOC && known->last_time > event->time;

	if (same)
		return known;
	if (known)
		end_object(history, known);
	if (HASH_COUNT(history->live) >= history->max_objects)
		return NULL;

	struct rc_object *object = begin_object(history, event);

	object->unsure |= mixed_up;
	return object;
}

static void note_birth(struct rc_history *history, struct rc_object *object,
		       const struct rc_object_event *event)
{
	object->born = true;
	object->inherited = 0;
	object->type = event->type;
	object->birth_stack = event->stack;
	object->first_time = event->time;
	object->on_stack = event->flags & RC_EVENT_ON_STACK;
	history->totals.born++;
	history->totals.on_stack += object->on_stack;
}

static void note_change(struct rc_history *history, struct rc_object *object,
			const struct rc_object_event *event)
{
	bool retain = event->kind == RC_RETAIN;
	bool was_held = rc_object_references(object) > 0 && !object->emptied;

	*(retain ? &object->retains : &object->releases) += event->weight;
	add_use(history, object, retain ? RC_USE_RETAIN : RC_USE_RELEASE, event->stack,
		event->weight);
	if (retain)
		add_use(history, object, RC_USE_THREAD, event->thread, event->weight);
	object->uncounted |= (event->flags & RC_EVENT_NO_COUNT) != 0;
	if (object->uncounted)
		return;
	/* One thread cannot race, so a header that disagrees means that we missed a change. */
	object->unsure |=
		was_held && !object->many_threads && rc_object_references(object) != event->count;
	object->emptied = !event->count;
	if (object->emptied && !object->emptied_at) {
		object->emptied_at = history->totals.events;
		object->emptied_stack = event->stack;
	}
}

void rc_history_add(struct rc_history *history, const struct rc_object_event *event)
{
	struct rc_object *object;

	if (history->tap)
		history->tap(history->tap_context, event);
	HASH_FIND(hh, history->live, &event->object, sizeof(event->object), object);
	if (event->kind == RC_LOSS_CHECK) {
		if (object)
			object->unsure |= object->losses != event->losses;
		return;
	}
	history->totals.events++;
	object = object_for(history, object, event);
	if (!object) {
		history->totals.untracked++;
		return;
	}
	object->unsure |= object->losses != event->losses || event->stack == RC_NO_STACK;
	object->many_threads |= object->first_thread != event->thread;
	object->last_time = event->time > object->last_time ? event->time : object->last_time;
	if ((event->flags & RC_EVENT_IMMORTAL) && !object->immortal) {
		object->immortal = true;
		history->totals.immortal++;
	}
	timeline_add(history, object, event);
	if (event->kind == RC_ALLOC) {
		note_birth(history, object, event);
	} else if (event->kind == RC_FREE) {
		object->freed = true;
		end_object(history, object);
	} else {
		note_change(history, object, event);
	}
}

void rc_history_end(struct rc_history *history)
{
	const struct rc_history_totals *totals = &history->totals;
	uint64_t unsure = 0;

	for (struct rc_object *object = history->live; object; object = object->hh.next) {
		/* A recording that is cut short lacks the checks that come at a run's end. */
		object->unsure |= history->profile->unfinished && totals->lost;
		unsure += object->unsure && rc_object_survives(object);
		history_note_shared(history, object);
	}
	history_rank_shared(history);
	if (totals->lost)
		rc_profile_warn_of_gap(
			history->profile,
			"%s events were lost, and the objects that they may have touched "
			"are marked unsure; raise --buffer, or narrow --type",
			rc_grouped(totals->lost).text);
	if (totals->untracked)
		rc_profile_warn_of_gap(
			history->profile,
			"there was no room for the objects of %s events, which are "
			"missing or marked unsure; raise --max-objects, or narrow --type",
			rc_grouped(totals->untracked).text);
	if (unsure && !totals->lost && !totals->untracked)
		rc_profile_warn_of_gap(
			history->profile,
			"nothing is blamed for %s unsure survivor%s: a count changed with no call, the "
			"recording is damaged, or stacks found no room (narrow --type)",
			rc_grouped(unsure).text, rc_plural(unsure));
}
