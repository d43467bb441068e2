/*
 * From each read of a count, this follows the value through registers and stack slots to the swaps
 * that expect it, and sums what was added on the way. Masks and flag bits add nothing.
 */
#include "target/swaps.h"

#include "base/alloc.h"

#define MAX_COPIES 24
#define LONGEST_PATH 128

/* A register or a stack slot that holds the count plus `added`. */
struct copy {
	struct rc_term place;
	int64_t added;
	bool from_swap; /* it is the count that a swap found, rather than the one that was read */
};

struct copies {
	struct copy items[MAX_COPIES];
	size_t count;
};

/* What a swap has been seen to do. */
enum effect {
	DECREMENTS = 1 << 0,
	KEEPS = 1 << 1,
	INCREMENTS = 1 << 2,
};

struct mark {
	uint8_t effects;
	uint64_t visits; /* a bit for each digest of the copies that came here */
};

struct search {
	const struct rc_operations *listing;
	struct mark *marks; /* one for each instruction */
	const struct rc_operation *read;
	uint8_t effects; /* of all the swaps that it leads to */
	bool retries;	 /* with what a swap found, and so without reading the count again */
};

static bool is_place(struct rc_term operand)
{
	return operand.kind >= RC_IN_REGISTER && operand.kind != RC_IN_MEMORY;
}

static bool overwrites(const struct rc_operation *operation, struct rc_term place)
{
	return (operation->writes & rc_register_in(place)) || rc_is_same_term(operation->to, place);
}

/* What made the place's value, past moves, if the code above ran in its order; or null. */
static const struct rc_operation *origin_of(const struct rc_operations *listing,
					    const struct rc_operation *at, struct rc_term place)
{
	while (is_place(place) && at-- > listing->items) {
		if (!overwrites(at, place))
			continue;
		if (!rc_is_same_term(at->to, place))
			break;
		if (at->kind != RC_OP_COPY || !is_place(at->left))
			return at;
		place = at->left;
	}
	return NULL;
}

/* The constant that the operand holds there, or else the operand. */
static struct rc_term resolve(const struct rc_operations *listing, const struct rc_operation *at,
			      struct rc_term operand)
{
	const struct rc_operation *origin = origin_of(listing, at, operand);

	return origin && origin->kind == RC_OP_COPY && origin->left.kind == RC_CONSTANT
		       ? origin->left
		       : operand;
}

/* Compilers address it from the object, or first work out its own address. */
static bool may_be_count(struct rc_term word)
{
	return (word.kind == RC_IN_MEMORY || word.kind == RC_IN_FRAME) &&
	       (word.value == RC_COUNT_OFFSET || !word.value);
}

static bool is_before_pointer(const struct rc_operations *listing, const struct rc_operation *at,
			      struct rc_term word)
{
	if (!may_be_count(word) || word.value)
		return may_be_count(word);

	const struct rc_operation *origin =
		origin_of(listing, at, (struct rc_term){ RC_IN_REGISTER, word.number, 0 });

	return origin && origin->kind == RC_OP_ADD && !origin->right.kind &&
	       origin->constant == RC_COUNT_OFFSET;
}

static struct rc_term word_of(const struct rc_operation *operation)
{
	return operation->kind == RC_OP_COPY ? operation->left : operation->word;
}

/* An atomic add of zero stays that, or becomes a fence and a load. */
static bool may_read_count(const struct rc_operations *listing, const struct rc_operation *at)
{
	bool is_load = at->kind == RC_OP_COPY;

	if (at->kind == RC_OP_UPDATE ||
	    (is_load && at > listing->items && at[-1].kind == RC_OP_FENCE))
		return at->to.kind == RC_IN_REGISTER && may_be_count(word_of(at));
	return is_load && is_before_pointer(listing, at, at->left);
}

static const struct copy *find_copy(const struct copies *copies, struct rc_term place)
{
	for (size_t i = 0; i < copies->count; i++)
		if (rc_is_same_term(copies->items[i].place, place))
			return &copies->items[i];
	return NULL;
}

/* Adds the operand to the result. False if it is no count and no known constant. */
static bool add_term(const struct search *search, const struct rc_operation *at,
		     const struct copy *copy, struct rc_term operand, uint64_t *sum)
{
	if (copy || !operand.kind)
		return true;
	operand = resolve(search->listing, at, operand);
	*sum += operand.value;
	return operand.kind == RC_CONSTANT;
}

/* False unless what it writes is the count plus something. */
static bool result_of(const struct search *search, const struct rc_operation *at,
		      const struct copies *copies, struct copy *result)
{
	const struct copy *left = find_copy(copies, at->left);
	const struct copy *right = find_copy(copies, at->right);
	uint64_t sum =
		(uint64_t)(left ? left->added : 0) + (right ? right->added : 0) + at->constant;

	if (at->kind == RC_OP_SWAP) {
		*result = (struct copy){ at->to, 0, true };
		return true;
	}
	if (at->kind < RC_OP_COPY || at->kind > RC_OP_OR || !(left || right))
		return false;
	if (at->kind == RC_OP_ADD && !(add_term(search, at, left, at->left, &sum) &&
				       add_term(search, at, right, at->right, &sum)))
		return false;
	/* The top bit is a flag, which a compiler may set by adding. */
	*result = (struct copy){ at->to, (int64_t)(sum << 1) / 2,
				 (left && left->from_swap) || (right && right->from_swap) };
	return true;
}

static void execute(const struct search *search, const struct rc_operation *at,
		    struct copies *copies)
{
	struct copy result;
	bool is_copy = result_of(search, at, copies, &result) && is_place(at->to);

	for (size_t i = copies->count; i--;)
		if (overwrites(at, copies->items[i].place))
			copies->items[i] = copies->items[--copies->count];
	if (is_copy && copies->count < MAX_COPIES)
		copies->items[copies->count++] = result;
}

/* False unless it swaps the count that was read. */
static bool classify_swap(struct search *search, const struct rc_operation *swap,
			  const struct copies *copies)
{
	struct rc_term read = word_of(search->read);
	const struct copy *expected = find_copy(copies, swap->left);
	const struct copy *stored = find_copy(copies, swap->right);

	if (!may_be_count(swap->word) || !expected || expected->added || !stored ||
	    stored->added < -1 || stored->added > 1)
		return false;
	/* The count's own address may be worked out after the read, unless that was of a local. */
	if (swap->word.value != read.value && (swap->word.value || read.kind == RC_IN_FRAME))
		return false;
	search->marks[swap - search->listing->items].effects |= 1 << (stored->added + 1);
	search->effects |= 1 << (stored->added + 1);
	search->retries |= expected->from_swap;
	return true;
}

/* Two ways to one swap may add different amounts, and one may be a retry. */
static bool is_new_visit(struct mark *mark, const struct copies *copies)
{
	uint64_t before = mark->visits;
	uint64_t digest = 0;

	for (size_t i = 0; i < copies->count; i++)
		digest += copies->items[i].added + 8 * copies->items[i].from_swap;
	mark->visits |= 1ULL << digest % 64;
	return copies->count && mark->visits != before;
}

static void follow(struct search *search, const struct rc_operation *at, struct copies copies,
		   int steps)
{
	const struct rc_operations *listing = search->listing;

	for (; at && at < listing->items + listing->count && steps < LONGEST_PATH; steps++) {
		if (!is_new_visit(&search->marks[at - listing->items], &copies) ||
		    at == search->read || at->kind == RC_OP_RETURN || at->kind == RC_OP_CALL ||
		    (at->kind == RC_OP_SWAP && !classify_swap(search, at, &copies)))
			return;
		execute(search, at, &copies);
		if (at->kind == RC_OP_BRANCH)
			follow(search, rc_destination_of(listing, at), copies, steps + 1);
		at = at->kind == RC_OP_JUMP ? rc_destination_of(listing, at) : at + 1;
	}
}

static void add_swap(const struct rc_operations *listing, const struct rc_operation *at,
		     bool increments, struct rc_swaps *swaps)
{
	struct rc_term word = word_of(at);
	struct rc_swap swap = { increments, at->address, at->address, word.number,
				.offset = word.value - RC_COUNT_OFFSET };

	if ((increments ? rc_place_increment : rc_place_decrement)(listing, at, &swap) &&
	    !rc_leads_into(listing, swap.start + 1, swap.probed))
		RC_PUSH(swaps->items, swaps->count, swap);
	else
		swaps->incomplete = true;
}

static void follow_read(const struct rc_operations *listing, struct mark *marks,
			const struct rc_operation *read, struct rc_swaps *swaps)
{
	struct search search = { listing, marks, read, 0, false };

	for (size_t i = 0; i < listing->count; i++)
		marks[i].visits = 0;
	follow(&search, read + 1, (struct copies){ { { .place = read->to } }, 1 }, 0);
	/* If a swap expects what an update found, that update added zero. */
	if (search.effects)
		marks[read - listing->items].effects = KEEPS;
	if (search.effects == DECREMENTS && search.retries)
		add_swap(listing, read, false, swaps);
	else if (search.effects & DECREMENTS)
		swaps->incomplete = true;
}

/* Whether it is an atomic that may change a count, and that no read led to. */
static bool is_unexplained(const struct rc_operations *listing, const struct rc_operation *at)
{
	if (at->kind != RC_OP_SWAP &&
	    (at->kind != RC_OP_UPDATE ||
	     rc_is_same_term(resolve(listing, at, at->right), rc_constant(0))))
		return false;
	return is_before_pointer(listing, at, at->word);
}

struct rc_swaps rc_find_swaps(const struct rc_module *module, const uint8_t *code, size_t size,
			      uint64_t address)
{
	struct rc_swaps swaps = { 0 };

	if (!rc_may_have_atomics(code, size))
		return swaps;

	RC_AUTO_OPERATIONS struct rc_operations listing =
		rc_list_operations(module, code, size, address);
	RC_AUTO_FREE struct mark *marks = rc_calloc(listing.count, sizeof(*marks));
	size_t decoded = 0;

	for (size_t i = 0; i < listing.count; i++) {
		decoded += listing.items[i].size;
		if (may_read_count(&listing, &listing.items[i]))
			follow_read(&listing, marks, &listing.items[i], &swaps);
	}
	swaps.incomplete |= rc_may_have_atomics(code + decoded, size - decoded);
	for (size_t i = 0; i < listing.count; i++) {
		if (marks[i].effects == INCREMENTS)
			add_swap(&listing, &listing.items[i], true, &swaps);
		else if (marks[i].effects ? marks[i].effects & INCREMENTS
					  : is_unexplained(&listing, &listing.items[i]))
			swaps.incomplete = true;
	}
	return swaps;
}
