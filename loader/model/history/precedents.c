/* What the freed objects of a type went through: what is normal for the survivors. */
#include "model/history/pairing.h"
#include "model/history/state.h"

struct rc_precedent *rc_history_precedent(const struct rc_history *history, uint32_t type,
					  uint32_t stack, enum rc_use_kind kind)
{
	uint32_t number = rc_index_find(&history->precedents,
					&(struct rc_precedent_key){ type, stack, kind });

	return number == RC_NOT_FOUND ? NULL : rc_index_at(&history->precedents, number);
}

uint64_t rc_history_freed_with(const struct rc_history *history, uint32_t type, uint32_t stack,
			       enum rc_use_kind kind)
{
	const struct rc_precedent *precedent = rc_history_precedent(history, type, stack, kind);

	return precedent ? precedent->freed : 0;
}

static const struct rc_precedent *add(struct rc_history *history, uint32_t type, uint32_t stack,
				      uint32_t kind)
{
	struct rc_precedent *precedent = rc_index_item(
		&history->precedents, &(struct rc_precedent_key){ type, stack, kind }, NULL);

	precedent->freed++;
	return precedent;
}

/* A whole life has every release in it, so it pairs better than a survivor's does. */
static void learn_partners(struct rc_history *history, const struct rc_object *object)
{
	RC_AUTO_FREE struct rc_claim *claims = NULL;
	size_t count = rc_list_claims(object, &claims);

	rc_pair_claims(history, object->type, claims, count);
	for (const struct rc_claim *claim = claims; claim < claims + count; claim++) {
		struct rc_precedent *precedent = rc_history_precedent(
			history, object->type, claim->use.who, claim->use.kind);

		if (precedent && claim->use.kind == RC_USE_RELEASE)
			precedent->partner = claim->partner;
	}
}

void history_add_precedents(struct rc_history *history, const struct rc_object *object)
{
	struct rc_object_use birth = { RC_USE_BIRTH, object->birth_stack, 1, 0 };
	uint64_t life = object->type + rc_use_hash(&birth);
	bool unpartnered = false;

	add(history, object->type, RC_NO_STACK, RC_USE_NONE);
	if (object->born)
		add(history, object->type, object->birth_stack, RC_USE_BIRTH);
	for (uint32_t i = 0; i < object->use_room; i++) {
		const struct rc_object_use *use = &object->uses[i];

		/* What its own destructor did says nothing about those that live. */
		if ((use->kind != RC_USE_RETAIN && use->kind != RC_USE_RELEASE) ||
		    (object->emptied_at && use->when > object->emptied_at))
			continue;
		unpartnered |= !add(history, object->type, use->who, use->kind)->partner &&
			       use->kind == RC_USE_RELEASE;
		life += rc_use_hash(use);
	}
	if (!object->born || object->unsure || rc_object_references(object))
		return;
	if (history->lives.count < RC_MAX_LIVES)
		rc_index_add(&history->lives, &life, NULL);
	if (unpartnered)
		learn_partners(history, object);
}
