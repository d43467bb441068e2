/*
 * A plan lists where a type's references are, so that its values are read without walking the type
 * and without changing the reader. It finds the edges that walk.c would, or gives the value up.
 */
#include "model/graph/batches.h"
#include "runtime/swift/heap/state.h"

/* A type with more parts than this is left to the walk. */
#define MOST_PARTS 256

enum step_kind {
	STEP_REFERENCE,
	STEP_CASE,	/* passes over the next steps unless the enum is of that case */
	STEP_ONLY_NULL, /* gives up unless the word is 0 */
	STEP_GIVE_UP,
};

struct swift_step {
	const struct swift_layout *type; /* of an enum */
	uint32_t offset;
	rc_text_id name;
	uint32_t number; /* of the case */
	uint16_t payload_steps;
	uint8_t kind;
	uint8_t strength;
};

struct planner {
	struct swift_heap *heap;
	struct swift_plan plan;
	int parts_left;
};

static void add_step(struct planner *planner, struct swift_step step)
{
	RC_PUSH(planner->plan.steps, planner->plan.count, step);
}

static void plan_value(struct planner *planner, const struct swift_layout *type, uint32_t offset,
		       rc_text_id name);

static void plan_member(struct planner *planner, const struct swift_member *member, uint32_t offset,
			rc_text_id name)
{
	if (planner->parts_left-- > 0 && member->layout->refers)
		plan_value(planner, member->layout, offset + member->offset,
			   swift_join_names(planner->heap, name, member->name));
}

/* Its other cases are addresses in the first page, where no object is. */
static bool is_optional_reference(const struct swift_layout *type)
{
	const struct swift_invalid *others = &type->tag->borrowed;

	return type->form == FORM_ONE_PAYLOAD && type->size == SWIFT_WORD &&
	       type->member_count == 1 && type->members->layout->form == FORM_REFERENCE &&
	       !type->tag->used_count && !type->tag->extra_bytes && others->width == SWIFT_WORD &&
	       others->first + others->count <= SWIFT_LEAST_POINTER;
}

static void plan_enum(struct planner *planner, const struct swift_layout *type, uint32_t offset,
		      rc_text_id name)
{
	struct swift_plan *plan = &planner->plan;

	if (is_optional_reference(type))
		return plan_member(planner, type->members, offset, name);
	if (!type->member_count)
		add_step(planner, (struct swift_step){ .kind = STEP_GIVE_UP });
	for (size_t i = 0; i < type->member_count && planner->parts_left-- > 0; i++) {
		const struct swift_member *payload = &type->members[i];
		uint32_t guard = plan->count;

		add_step(planner, (struct swift_step){ type, offset, .number = payload->position,
						       .kind = STEP_CASE });
		/* The tag would have to be taken out of the payload first. */
		if (type->tag->used_count && payload->position && payload->layout->refers)
			add_step(planner, (struct swift_step){ .kind = STEP_GIVE_UP });
		else
			plan_member(planner, payload, offset, name);
		plan->steps[guard].payload_steps = plan->count - guard - 1;
	}
}

static void plan_value(struct planner *planner, const struct swift_layout *type, uint32_t offset,
		       rc_text_id name)
{
	struct swift_step step = { .offset = offset, .name = name, .kind = STEP_GIVE_UP };

	switch (type->form) {
	case FORM_PLAIN:
		return;
	case FORM_RECORD:
		for (size_t i = 0; i < type->member_count; i++)
			plan_member(planner, &type->members[i], offset, name);
		return;
	case FORM_ONE_PAYLOAD:
	case FORM_MANY_PAYLOADS:
		return plan_enum(planner, type, offset, name);
	case FORM_REFERENCE:
		step.kind = type == planner->heap->box ? STEP_ONLY_NULL : STEP_REFERENCE;
		step.strength = type->strength;
		break;
	case FORM_STRING:
		step.kind = STEP_REFERENCE;
		step.offset += SWIFT_WORD;
		break;
	case FORM_CLOSURE:
		step.kind = STEP_ONLY_NULL;
		step.offset += SWIFT_WORD;
		break;
	case FORM_POINTER:
	case FORM_UNMANAGED:
		step.kind = STEP_ONLY_NULL;
		break;
	default:
		break;
	}
	add_step(planner, step);
}

struct swift_plan swift_make_plan(struct swift_heap *heap, const struct swift_layout *type)
{
	struct planner planner = { heap, .parts_left = MOST_PARTS };

	if (type->form <= FORM_UNKNOWN || rc_graph_takes_values(heap->graph))
		return planner.plan;
	plan_value(&planner, type, 0, 0);
	planner.plan.usable = planner.parts_left >= 0;
	return planner.plan;
}

/* A weak reference points to the side table, which starts with the object's address. */
static bool resolve_weak(const struct swift_heap *heap, uint64_t *word)
{
	const uint8_t *table = rc_space_at(heap->space, *word, SWIFT_WORD);
	const uint8_t *header =
		table ? rc_space_at(heap->space, rc_load_word(table), SWIFT_OBJECT_HEADER) : NULL;

	if (!header)
		return false;
	*word = rc_load_word(header + SWIFT_WORD) << SWIFT_SIDE_TABLE_SHIFT == *word
			? rc_load_word(table)
			: 0;
	return true;
}

static bool follow_steps(const struct swift_heap *heap, const struct swift_plan *plan,
			 const uint8_t *value, const struct rc_edge *edge,
			 struct rc_edge_batch *batch)
{
	for (uint32_t i = 0; i < plan->count; i++) {
		const struct swift_step *step = &plan->steps[i];

		if (step->kind == STEP_GIVE_UP)
			return false;
		if (step->kind == STEP_CASE) {
			uint64_t number = swift_enum_case(step->type, value + step->offset);

			if (number == SWIFT_CASE_UNKNOWN)
				return false;
			i += number == step->number ? 0 : step->payload_steps;
			continue;
		}

		uint64_t word = rc_load_word(value + step->offset);

		if (!word)
			continue;
		if (step->kind == STEP_ONLY_NULL ||
		    (step->strength == RC_EDGE_WEAK && !resolve_weak(heap, &word)))
			return false;
		if (!swift_may_refer(word))
			continue;

		struct rc_edge *added = rc_batch_add_by_address(batch, word & SWIFT_POINTER_MASK);

		*added = (struct rc_edge){ .from = edge->from,
					   .name = step->name,
					   .key = edge->key,
					   .kind = edge->kind,
					   .strength = step->strength };
	}
	return true;
}

bool swift_follow_plan(const struct swift_heap *heap, const struct swift_plan *plan,
		       const uint8_t *value, const struct rc_edge *edge,
		       struct rc_edge_batch *batch)
{
	uint32_t before = batch->count;

	if (value && plan->usable && follow_steps(heap, plan, value, edge, batch))
		return true;
	batch->count = before;
	return false;
}
