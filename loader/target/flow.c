#include "target/flow.h"

#include "base/alloc.h"

/* A mask that keeps these clears no more than a pointer's tags. */
#define ADDRESS_BITS 0xfffffffffff8

/* The registers any of which makes the instruction's result a holder too. */
static rc_registers sources_of(const struct rc_operation *operation)
{
	rc_registers left = rc_register_in(operation->left);
	struct rc_term right = operation->right;

	switch (operation->kind) {
	case RC_OP_COPY:
		return left;
	case RC_OP_AND:
		if (right.kind == RC_CONSTANT)
			return (right.value & ADDRESS_BITS) == ADDRESS_BITS ? left : 0;
		return right.kind == RC_IN_REGISTER ? left | rc_register_in(right) : 0;
	case RC_OP_ADD:
		return !right.kind && (operation->constant == 8 || operation->constant == -8) ? left
											      : 0;
	default:
		return 0;
	}
}

static rc_registers holders_after(const struct rc_operation *operation, rc_registers holders,
				  bool unchanged)
{
	bool copies =
		(holders & sources_of(operation)) && (!unchanged || operation->kind == RC_OP_COPY);
	rc_registers lost = operation->writes & ~(unchanged ? 0 : operation->advances);

	return (holders & ~lost) | (copies ? rc_register_in(operation->to) : 0);
}

struct flow {
	const struct rc_operations *listing;
	struct rc_flow_step *steps;
	bool *reached;
	bool changed;
};

/* False if no instruction of the function starts there. */
static bool merge_at(struct flow *flow, uint64_t address, rc_registers holders, rc_registers copies)
{
	const struct rc_operation *operation = rc_operation_at(flow->listing, address);

	if (!operation)
		return false;

	struct rc_flow_step *step = &flow->steps[operation - flow->listing->items];
	bool *reached = &flow->reached[step - flow->steps];

	holders &= *reached ? step->holders : holders;
	copies &= *reached ? step->copies : copies;
	flow->changed |= !*reached || holders != step->holders || copies != step->copies;
	*reached = true;
	step->holders = holders;
	step->copies = copies;
	return true;
}

static struct rc_flow_step *follow(const struct rc_operations *listing, rc_registers at_entry)
{
	RC_AUTO_FREE bool *reached = rc_calloc(listing->count, sizeof(*reached));
	struct flow flow = { listing, rc_calloc(listing->count, sizeof(*flow.steps)), reached,
			     false };

	for (size_t i = 0; i < listing->count; i++)
		flow.steps[i].address = listing->items[i].address;
	if (listing->count)
		merge_at(&flow, listing->items->address, at_entry, at_entry);
	/* The sets only shrink, so this ends. */
	while (flow.changed) {
		flow.changed = false;
		for (size_t i = 0; i < listing->count; i++) {
			const struct rc_operation *at = &listing->items[i];
			struct rc_flow_step *step = &flow.steps[i];
			rc_registers after = holders_after(at, step->holders, false);
			rc_registers copies = holders_after(at, step->copies, true);

			if (!reached[i])
				continue;
			step->is_call = at->kind == RC_OP_CALL;
			if (rc_is_direct(at) &&
			    (step->is_call || !merge_at(&flow, at->right.value, after, copies)))
				step->callee = at->right.value;
			if (at->kind != RC_OP_JUMP && at->kind != RC_OP_RETURN)
				merge_at(&flow, at->address + at->size, after, copies);
		}
	}
	return flow.steps;
}

size_t rc_follow_argument(const uint8_t *code, size_t size, uint64_t address, rc_registers at_entry,
			  struct rc_flow_step **steps)
{
	RC_AUTO_OPERATIONS struct rc_operations listing =
		rc_list_operations(NULL, code, size, address);

	*steps = follow(&listing, at_entry);
	return listing.count;
}

bool rc_find_field_test(const uint8_t *code, size_t size, uint64_t address, int64_t offset,
			struct rc_field_test *test)
{
	RC_AUTO_OPERATIONS struct rc_operations listing =
		rc_list_operations(NULL, code, size, address);
	RC_AUTO_FREE struct rc_flow_step *steps = follow(&listing, rc_first_argument);
	size_t found = 0;

	for (size_t i = 0; i + 2 < listing.count; i++) {
		const struct rc_operation *load = &listing.items[i];

		if (load->kind != RC_OP_COPY || load->left.kind < RC_IN_MEMORY ||
		    load->left.value != offset || !(steps[i].copies >> load->left.number & 1))
			continue;

		const struct rc_operation *branch = load + 1 + (load[1].kind == RC_OP_COMPARE);
		rc_registers holders = steps[i].copies & steps[branch - listing.items].copies;

		/* Another way to the branch would count there and not at the load. */
		if (!holders || branch->kind != RC_OP_BRANCH ||
		    !rc_is_same_term(branch->left, load->to) ||
		    rc_leads_into(&listing, load[1].address, branch->address))
			return false;
		*test = (struct rc_field_test){ load->address, branch->address,
						__builtin_ctz(holders) };
		found++;
	}
	return found == 1;
}

uint64_t rc_forwards_to(const uint8_t *code, size_t size, uint64_t address)
{
	RC_AUTO_OPERATIONS struct rc_operations listing =
		rc_list_operations(NULL, code, size, address);
	size_t first = listing.count && listing.items->kind == RC_OP_LANDING_PAD;

	return first < listing.count && listing.items[first].kind == RC_OP_JUMP &&
			       rc_is_direct(&listing.items[first])
		       ? listing.items[first].right.value
		       : 0;
}

uint64_t rc_first_callee(const uint8_t *code, size_t size, uint64_t address)
{
	RC_AUTO_OPERATIONS struct rc_operations listing =
		rc_list_operations(NULL, code, size, address);

	for (size_t i = 0; i < listing.count; i++) {
		const struct rc_operation *at = &listing.items[i];

		if (at->kind >= RC_OP_CALL && at->kind != RC_OP_BRANCH)
			return rc_is_direct(at) ? at->right.value : 0;
	}
	return 0;
}
