/*
 * A function's instructions, in terms that hold for every CPU, as far as the analyses of flow.h and
 * swaps.h need them. arch/CPU/operations.c makes the list.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct rc_module;

/* A set of registers, by their number in instruction encodings. */
typedef uint32_t rc_registers;

extern const rc_registers rc_first_argument;

enum rc_term_kind {
	RC_NO_TERM, /* or one of another kind than these */
	RC_CONSTANT,
	RC_IN_REGISTER,
	/* These three are at the register plus `value`. */
	RC_IN_MEMORY,
	RC_IN_FRAME, /* by the frame pointer, which a function may also use as any other register */
	RC_IN_STACK,
};

/* An operand. */
struct rc_term {
	enum rc_term_kind kind;
	uint8_t number; /* of the register */
	int64_t value;
};

enum rc_operation_kind {
	RC_OP_OTHER,
	RC_OP_LANDING_PAD,
	RC_OP_COMPARE,
	RC_OP_FENCE,

	/* These give all 64 bits of `to`. */
	RC_OP_COPY, /* `left` */
	RC_OP_ADD,  /* `left` + `right`, if there is one, + `constant` */
	RC_OP_AND,
	RC_OP_OR,

	/* These are atomic, on the 64 bits of `word`, and leave what was there in `to`. */
	RC_OP_UPDATE, /* changes nothing if `right` is zero */
	RC_OP_SWAP,   /* stores `right` if it finds `left` */

	/* These lead to `right`, which is a constant if they are direct. */
	RC_OP_CALL,
	RC_OP_JUMP,
	RC_OP_BRANCH, /* is conditional; has a `left` if that is tested for zero */
	RC_OP_RETURN,
};

struct rc_operation {
	uint64_t address; /* first, so that a listing can be searched by it */
	uint8_t size;
	/* For an atomic: how many instructions it is made of. The others follow, as what they are.
	 */
	uint8_t parts;
	bool is_locked; /* uprobes refuse it */
	enum rc_operation_kind kind;
	rc_registers writes;   /* for a call, all that the callee may */
	rc_registers advances; /* those of them that an access to memory moves by 8 */
	struct rc_term to, left, right, word;
	int64_t constant;
};

struct rc_operations {
	struct rc_operation *items;
	size_t count;
};

/*
 * It ends before what cannot be decoded. If the module is given, a call of a function in it that
 * does no more than an atomic instruction is listed as that.
 */
struct rc_operations rc_list_operations(const struct rc_module *module, const uint8_t *code,
					size_t size, uint64_t address);
void rc_operations_free(struct rc_operations *listing);

#define RC_AUTO_OPERATIONS __attribute__((cleanup(rc_operations_free)))

/* Null unless an instruction starts there. */
const struct rc_operation *rc_operation_at(const struct rc_operations *listing, uint64_t address);
/* Null unless it is a direct jump to an instruction of the listing. */
const struct rc_operation *rc_destination_of(const struct rc_operations *listing,
					     const struct rc_operation *jump);
/* Whether any jump or call of the function leads to an address from `first` to `last`. */
bool rc_leads_into(const struct rc_operations *listing, uint64_t first, uint64_t last);

static inline bool rc_is_direct(const struct rc_operation *operation)
{
	return operation->kind >= RC_OP_CALL && operation->right.kind == RC_CONSTANT;
}

static inline struct rc_term rc_constant(int64_t value)
{
	return (struct rc_term){ RC_CONSTANT, 0, value };
}

/* Empty unless the operand is a register. */
static inline rc_registers rc_register_in(struct rc_term operand)
{
	return operand.kind == RC_IN_REGISTER ? 1U << operand.number : 0;
}

static inline bool rc_is_same_term(struct rc_term left, struct rc_term right)
{
	return left.kind && left.kind == right.kind && left.number == right.number &&
	       left.value == right.value;
}
