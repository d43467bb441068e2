#include "target/stack_height.h"

#include <string.h>

#include "base/alloc.h"
#include "base/order.h"

#define UNKNOWN_HEIGHT (-1)
#define MOST_CHANGES 3
#define TALLEST (1 << 20)
#define LARGEST_FRAME (1U << 24)
/* Without a link register, a call pushes its return address. */
#define ENTRY_HEIGHT (HAS_LINK_REGISTER ? 0 : 8)

/* The state before an instruction. Heights are in bytes, up to the frame's end. */
struct frame {
	int32_t height;	      /* from the stack pointer */
	int32_t frame_height; /* from the frame pointer; 0 until that is set up */
	int slots[RC_SAVED_COUNT];
	int32_t lost; /* paths disagree, or a register was overwritten before it was saved */
};

static const struct frame entry_frame = { ENTRY_HEIGHT,
					  .slots[RC_SAVED_RETURN] = ENTRY_HEIGHT / 8 };

struct state {
	struct frame frame;
	bool reached;
	bool is_target;
};

/* Of instructions. Each has room for every change of every state. */
struct stack {
	size_t *items;
	size_t count;
};

struct walk {
	struct rc_frame_step *steps;
	struct state *states;
	size_t count;
	struct stack pending;
	struct stack calls; /* whose return is put off */
	/* What all the jumps by a table have in common. */
	struct state table;
	bool enters_callees;
};

struct rc_rule rc_make_rule(uint64_t end_offset, bool from_frame, const int slots[RC_SAVED_COUNT])
{
	int return_slot = slots[RC_SAVED_RETURN];
	struct rc_rule rule = { .end_offset = end_offset,
				.frame_slot = slots[RC_SAVED_FRAME],
				.context_slot = slots[RC_SAVED_CONTEXT],
				.flags = from_frame ? RC_RULE_FROM_FRAME : 0 };

	/* It only helps to find a context. */
	if (rule.context_slot != slots[RC_SAVED_CONTEXT])
		rule.context_slot = 0;
#if HAS_LINK_REGISTER
	if (!return_slot && !from_frame) {
		rule.flags = RC_RULE_LINKED;
		return_slot = 1;
	}
	rule.return_depth = return_slot - 1;
#endif
	return end_offset <= LARGEST_FRAME && (uint64_t)rule.end_offset == end_offset &&
			       rule.frame_slot == slots[RC_SAVED_FRAME] &&
			       RC_RETURN_SLOT(rule) == return_slot
		       ? rule
		       : RC_OPAQUE_RULE;
}

static void move_stack(struct frame *frame, int64_t bytes)
{
	bool known = frame->height != UNKNOWN_HEIGHT && llabs(bytes) < TALLEST &&
		     frame->height + bytes >= ENTRY_HEIGHT &&
		     frame->height + bytes <= LARGEST_FRAME;

	frame->height = known ? frame->height + bytes : UNKNOWN_HEIGHT;
	for (int i = 0; known && i < RC_SAVED_COUNT; i++)
		if (8 * frame->slots[i] > frame->height)
			frame->slots[i] = 0;
}

/* The slot at that many bytes above the stack pointer, or 0. */
static int slot_at(const struct frame *frame, int64_t bytes)
{
	int64_t below_end = frame->height - bytes;

	return frame->height != UNKNOWN_HEIGHT && below_end > 0 && below_end % 8 == 0
		       ? (int)(below_end / 8)
		       : 0;
}

static void overwrite(struct frame *frame, enum rc_saved saved)
{
	if (saved == RC_SAVED_FRAME)
		frame->frame_height = 0;
	frame->lost |= saved != RC_SAVED_CONTEXT && !frame->slots[saved];
}

static void restore(struct frame *frame, enum rc_saved saved, int64_t bytes)
{
	/* It is loaded from where it points, which says where the stack pointer is. */
	if (saved == RC_SAVED_FRAME && frame->frame_height) {
		frame->height = frame->frame_height + bytes;
		frame->frame_height = 0;
	}
	if (frame->slots[saved] && frame->slots[saved] == slot_at(frame, bytes))
		frame->slots[saved] = 0;
	else
		overwrite(frame, saved);
}

/* A frame pointer points to its caller's, with the return address above. */
static void set_frame(struct frame *frame, int64_t bytes)
{
	int slot = slot_at(frame, bytes);

	overwrite(frame, RC_SAVED_FRAME);
	if (slot > 1 && slot == frame->slots[RC_SAVED_FRAME] &&
	    slot == frame->slots[RC_SAVED_RETURN] + 1)
		frame->frame_height = 8 * slot;
}

static struct frame frame_after(const struct rc_frame_step *step, struct frame frame)
{
	for (int i = 0; i < step->change_count; i++) {
		struct rc_frame_change change = step->changes[i];

		if (change.kind == RC_GROWS_STACK)
			move_stack(&frame, change.bytes);
		else if (change.kind == RC_LOSES_STACK)
			frame.height = UNKNOWN_HEIGHT;
		else if (change.kind == RC_OVERWRITES)
			overwrite(&frame, change.saved);
		else if (change.kind == RC_RESTORES)
			restore(&frame, change.saved, change.bytes);
		else if (change.kind == RC_SETS_FRAME)
			set_frame(&frame, change.bytes);
		else if (!frame.slots[change.saved])
			frame.slots[change.saved] = slot_at(&frame, change.bytes);
	}
	/* From then on, how far the stack pointer is does not matter. */
	frame.height = frame.frame_height ? UNKNOWN_HEIGHT : frame.height;
	return frame;
}

/* Returns whether the state changes, which it does at most MOST_CHANGES times. */
static bool merge(struct state *state, struct frame frame)
{
	struct frame old = state->frame;

	if (!state->reached) {
		state->frame = frame;
		return state->reached = true;
	}
	if (old.lost)
		return false;
	if (old.slots[RC_SAVED_CONTEXT] != frame.slots[RC_SAVED_CONTEXT])
		state->frame.slots[RC_SAVED_CONTEXT] = frame.slots[RC_SAVED_CONTEXT] = 0;
	state->frame.lost = memcmp(&state->frame, &frame, sizeof(frame)) != 0;
	return memcmp(&state->frame, &old, sizeof(old)) != 0;
}

static void merge_at(struct walk *walk, size_t index, struct frame frame)
{
	if (index < walk->count && merge(&walk->states[index], frame))
		walk->pending.items[walk->pending.count++] = index;
}

/* The count, unless an instruction starts there. */
static size_t index_of(const struct walk *walk, uint64_t offset)
{
	const struct rc_frame_step *step =
		bsearch(&offset, walk->steps, walk->count, sizeof(*step), rc_compare_addresses);

	return step ? (size_t)(step - walk->steps) : walk->count;
}

/* Code that is jumped to gets its state from a call before it only if no jump gives it one. */
static void follow(struct walk *walk, size_t start, struct frame frame)
{
	struct stack *calls = &walk->calls;

	for (merge_at(walk, start, frame); walk->pending.count || calls->count;) {
		bool put_off = !walk->pending.count;
		size_t index = put_off ? calls->items[--calls->count]
				       : walk->pending.items[--walk->pending.count];
		const struct rc_frame_step *step = &walk->steps[index];
		const struct state *next = &walk->states[index + 1];

		frame = frame_after(step, walk->states[index].frame);
		if (step->jumps)
			merge_at(walk, index_of(walk, step->target), frame);
		if (step->may_not_return && step->target && walk->enters_callees)
			merge_at(walk, index_of(walk, step->target), entry_frame);
		if (step->jumps_by_table)
			merge(&walk->table, frame);
		if (step->may_not_return && next->is_target && !put_off)
			calls->items[calls->count++] = index;
		else if (step->falls_through && !(put_off && next->reached))
			merge_at(walk, index + 1, frame);
	}
}

/* What nothing else leads to is taken for the cases of a table. */
static void follow_tables(struct walk *walk)
{
	RC_AUTO_FREE size_t *cases = NULL;
	size_t count = 0;

	for (size_t i = 0; walk->table.reached && i < walk->count; i++) {
		if (!walk->states[i].reached) {
			RC_PUSH(cases, count, i);
			follow(walk, i, walk->table.frame);
		}
	}
	/* A case may have had a table of its own, in another state. */
	for (size_t i = 0; i < count; i++)
		follow(walk, cases[i], walk->table.frame);
}

static struct rc_rule rule_of(const struct state *state)
{
	const struct frame *frame = &state->frame;

	if (!state->reached || frame->lost ||
	    (!frame->frame_height && frame->height == UNKNOWN_HEIGHT))
		return RC_OPAQUE_RULE;
	return rc_make_rule(frame->frame_height ?: frame->height, frame->frame_height,
			    frame->slots);
}

static struct rc_code_rules *list_rules(const struct walk *walk)
{
	struct rc_code_rules *rules =
		rc_calloc(1, sizeof(*rules) + (walk->count + 1) * sizeof(*rules->items));
	uint64_t offset = 0;

	for (size_t i = 0; i < walk->count; offset += walk->steps[i++].size) {
		struct rc_rule rule = rule_of(&walk->states[i]);

		if (!i || memcmp(&rule, &rules->items[rules->count - 1].rule, sizeof(rule)) != 0)
			rules->items[rules->count++] = (struct rc_code_rule){ offset, rule };
	}
	rules->items[rules->count++] = (struct rc_code_rule){ offset, RC_OPAQUE_RULE };
	return rules;
}

static struct rc_code_rules *analyse(const uint8_t *code, size_t size, const uint64_t *entries,
				     size_t entry_count, bool is_one_function)
{
	RC_AUTO_FREE struct rc_frame_step *steps = NULL;
	size_t count = rc_list_frame_steps(code, size, &steps);
	RC_AUTO_FREE struct state *states = rc_calloc(count + 1, sizeof(*states));
	RC_AUTO_FREE size_t *room = rc_calloc(count, sizeof(size_t[2][MOST_CHANGES]));
	struct walk walk = { .steps = steps,
			     .states = states,
			     .count = count,
			     .pending.items = room,
			     .calls.items = room + count * MOST_CHANGES,
			     .enters_callees = !is_one_function };

	for (size_t i = 0; i < count; i++)
		if (steps[i].jumps)
			states[index_of(&walk, steps[i].target)].is_target = true;
	for (size_t i = 0; i < entry_count; i++)
		follow(&walk, index_of(&walk, entries[i]), entry_frame);
	if (is_one_function)
		follow_tables(&walk);
	return list_rules(&walk);
}

struct rc_code_rules *rc_rules_from_code(const uint8_t *code, size_t size)
{
	return analyse(code, size, &(uint64_t){ 0 }, 1, true);
}

struct rc_code_rules *rc_rules_from_entries(const uint8_t *code, size_t size,
					    const uint64_t *entries, size_t count)
{
	return analyse(code, size, entries, count, false);
}

struct rc_rule rc_code_rule_at(const struct rc_code_rules *rules, uint64_t offset, uint64_t *end)
{
	const struct rc_code_rule *item =
		rc_last_up_to(offset, rules->items, rules->count, sizeof(*item));

	*end = item + 1 < rules->items + rules->count ? item[1].offset : offset + 1;
	return item->rule;
}
