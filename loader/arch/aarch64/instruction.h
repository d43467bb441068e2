/* A decoded A64 instruction. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define A64_BYTES 4
#define A64_FRAME_POINTER 29
#define A64_LINK 30
#define A64_STACK_POINTER 31
#define A64_ZERO 32
/* The instruction has no such operand, or it is a vector register. */
#define A64_NONE 33
#define A64_BTI_C 0xd503245f
#define A64_ALWAYS 14

/* A bit for each of x0 to x30, and bit 31 for the stack pointer. */
typedef uint32_t a64_registers;

#define A64_ALL_REGISTERS UINT32_MAX

/* Empty for A64_ZERO and A64_NONE. */
static inline a64_registers a64_bit(unsigned number)
{
	return number < 32 ? 1U << number : 0;
}

/*
 * The comments name fields of struct a64_instruction. "Operand" is `immediate` if `second` is
 * A64_NONE, and else `second`, changed as `modifier` and `shift` say. Aliases are not told apart:
 * CMP is an A64_SUB to A64_ZERO, and TST is an A64_AND to it.
 */
enum a64_kind {
	A64_UNKNOWN, /* said to read and write every register, and the flags; includes SVE */

	A64_BRANCH,	     /* B: to `target` */
	A64_BRANCH_IF,	     /* B.cond, BC.cond: on `condition` */
	A64_BRANCH_IF_ZERO,  /* CBZ, CBNZ: tests `first`; `condition` is 0 (EQ) or 1 (NE) */
	A64_BRANCH_IF_BIT,   /* TBZ, TBNZ: likewise, on the bit numbered `immediate` */
	A64_CALL,	     /* BL */
	A64_BRANCH_REGISTER, /* BR, BRAA...: to `first` */
	A64_CALL_REGISTER,   /* BLR, BLRAA... */
	A64_RETURN,	     /* RET, RETAA, RETAB */

	A64_ADR,	  /* `result` = `target` */
	A64_ADRP,	  /* likewise */
	A64_LOAD_LITERAL, /* of `size` bytes at `target` into `data`; `size` is 0 for PRFM */

	/* These use the memory at `base` + `offset`, or at `base` + `index`. */
	A64_LOAD,	     /* into `data`, and `data2` for a pair; includes LDAR and LDAPR */
	A64_STORE,	     /* includes STLR */
	A64_LOAD_EXCLUSIVE,  /* LDXR, LDAXP... */
	A64_STORE_EXCLUSIVE, /* the status goes to `result` */
	A64_ATOMIC, /* LDADD, SWP...: applies `operation` with `data`; old value to `result` */
	A64_COMPARE_SWAP, /* CAS: expects `result`, and stores `data`; CASP: also the next of each
			   */
	A64_PREFETCH,

	A64_MOVE,	    /* `result` = `first`: the ORR and the ADD that are written MOV */
	A64_MOVE_IMMEDIATE, /* `result` = `immediate`: MOVZ, MOVN, ORR with the zero register */
	A64_MOVE_KEEP,	    /* MOVK: 16 bits of `result`, from bit `shift`, become `immediate` */
	A64_ADD,	    /* `result` = `first` + operand */
	A64_SUB,
	A64_AND, /* with `inverts`, these three are BIC, ORN and EON */
	A64_OR,
	A64_XOR,
	A64_BITFIELD, /* SBFM, BFM, UBFM, and so LSL, LSR: immr is `shift`, imms is `immediate` */
	A64_SELECT,   /* CSEL: `first` if `condition` holds, or else `second` */
	A64_COMPUTE,  /* any other work on general registers and flags alone */
	A64_VECTOR,   /* floating point and Advanced SIMD, without memory */

	A64_NOP,
	A64_BTI,	  /* `immediate` has bit 0 if calls may land here, and bit 1 if jumps may */
	A64_SIGN,	  /* PACIASP, PACDA...: signs `result` */
	A64_AUTHENTICATE, /* AUTIASP, AUTDA... */
	A64_STRIP,	  /* XPACLRI, XPACI, XPACD */
	A64_HINT,	  /* any other, such as YIELD */
	A64_BARRIER,	  /* DMB, DSB, ISB, SB */
	A64_CLEAR_EXCLUSIVE,
	A64_SYSTEM_CALL,  /* SVC: as Linux has it, reads x0 to x5 and x8, and writes x0 */
	A64_TRAP,	  /* BRK, HLT, UDF */
	A64_READ_SYSTEM,  /* MRS: `result` = the register that `immediate` names */
	A64_WRITE_SYSTEM, /* MSR: from `first` */
	A64_MAINTENANCE,  /* DC, IC: at the address in `first`. DC ZVA writes memory. */
};

/* How a register operand or an index is changed. An extension is followed by a left shift. */
enum a64_modifier {
	A64_LSL,
	A64_LSR,
	A64_ASR,
	A64_ROR,
	A64_UXTB,
	A64_UXTH,
	A64_UXTW,
	A64_UXTX,
	A64_SXTB,
	A64_SXTH,
	A64_SXTW,
	A64_SXTX,
};

enum a64_writeback {
	A64_NO_WRITEBACK,
	A64_PRE_INDEX,	/* `base` moves by `offset` before the access */
	A64_POST_INDEX, /* the access is at `base`, which then moves by `offset` or `index` */
};

enum a64_operation {
	A64_ATOMIC_ADD,
	A64_ATOMIC_CLEAR,
	A64_ATOMIC_XOR,
	A64_ATOMIC_SET,
	A64_ATOMIC_SIGNED_MAX,
	A64_ATOMIC_SIGNED_MIN,
	A64_ATOMIC_MAX,
	A64_ATOMIC_MIN,
	A64_ATOMIC_SWAP,
};

/* System registers, as bits 5 to 20 of MRS and MSR name them. */
#define A64_NZCV 0xda10
#define A64_TPIDR_EL0 0xde82

struct a64_instruction {
	uint64_t address; /* first, so that a listing can be searched by it */
	uint64_t target;  /* if a64_is_relative() */
	uint64_t immediate;
	int64_t offset; /* in bytes */
	uint32_t word;
	enum a64_kind kind;
	enum a64_modifier modifier;
	enum a64_writeback writeback;
	enum a64_operation operation;
	/*
	 * Of the instruction itself, not of a function that it calls. A write replaces all 64 bits;
	 * what keeps some, as MOVK does, also reads the register.
	 */
	a64_registers reads, writes;
	/* Registers: 0 to 30, A64_STACK_POINTER, A64_ZERO or A64_NONE. */
	uint8_t result, first, second;
	uint8_t base, index, data, data2;
	uint8_t size; /* bytes of memory for each register; of all, for LD1 and the like */
	uint8_t shift;
	uint8_t condition;
	bool is_64_bit; /* `result`, `data` or what is tested is an X register, not a W */
	bool is_pair;
	bool is_vector;	   /* it loads or stores vector registers */
	bool extends_sign; /* of what it loads */
	bool inverts;
	bool acquires, releases;
	bool authenticates; /* the address that it branches to, or loads from */
	bool reads_flags, sets_flags;
};

/* Whether it has a `target`, and so must be rewritten to run at another address. */
static inline bool a64_is_relative(const struct a64_instruction *instruction)
{
	return (instruction->kind >= A64_BRANCH && instruction->kind <= A64_CALL) ||
	       (instruction->kind >= A64_ADR && instruction->kind <= A64_LOAD_LITERAL);
}

/* Any jump, call or return. */
static inline bool a64_is_branch(const struct a64_instruction *instruction)
{
	return instruction->kind >= A64_BRANCH && instruction->kind <= A64_RETURN;
}

static inline bool a64_is_conditional(const struct a64_instruction *instruction)
{
	return instruction->kind >= A64_BRANCH_IF && instruction->kind <= A64_BRANCH_IF_BIT;
}

/* A jump to `target`, conditional or not. */
static inline bool a64_is_direct_jump(const struct a64_instruction *instruction)
{
	return instruction->kind == A64_BRANCH || a64_is_conditional(instruction);
}

static inline bool a64_is_call(const struct a64_instruction *instruction)
{
	return instruction->kind == A64_CALL || instruction->kind == A64_CALL_REGISTER;
}

/* Whether the next instruction may run after it, or after the function that it calls. */
static inline bool a64_falls_through(const struct a64_instruction *instruction)
{
	return instruction->kind != A64_BRANCH && instruction->kind != A64_BRANCH_REGISTER &&
	       instruction->kind != A64_RETURN && instruction->kind != A64_TRAP;
}

/* Whether it reads or writes the memory at `base`. */
static inline bool a64_accesses_memory(const struct a64_instruction *instruction)
{
	return instruction->kind >= A64_LOAD && instruction->kind <= A64_COMPARE_SWAP;
}

static inline uint64_t a64_signed(uint64_t field, int bits)
{
	return (int64_t)(field << (64 - bits)) >> (64 - bits);
}
