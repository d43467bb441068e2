#include "target/register_uses.h"

#include <ctype.h>

#include "arch/aarch64/decode.h"
#include "base/alloc.h"
#include "target/callees.h"

#define SELF (1U << 20)
#define ASYNC_CONTEXT (1U << 22)
#define SWIFT_ARGUMENTS (SELF | ASYNC_CONTEXT)
/* Instructions, for one call and all that it leads to. */
#define LONGEST_OUTLINED 128

const struct rc_preserved_register rc_preserved[] = {
	{ 29, 29 }, { 19, 19 }, { 20, 20 }, { 21, 21 }, { 22, 22 }, { 23, 23 },
	{ 24, 24 }, { 25, 25 }, { 26, 26 }, { 27, 27 }, { 28, 28 },
};
const size_t rc_preserved_count = RC_LENGTH(rc_preserved);
const uint16_t rc_preserved_unless_thrown = 1 << 3; /* x21 */
const unsigned rc_stack_pointer_in_dwarf = A64_STACK_POINTER;

static uint16_t preserved_among(a64_registers registers)
{
	uint16_t set = 0;

	for (size_t i = 0; i < RC_LENGTH(rc_preserved); i++)
		set |= (registers >> rc_preserved[i].in_ptrace & 1) << i;
	return set;
}

/*
 * Optimising for size, LLVM moves runs of instructions to functions of their own, which read any of
 * their caller's registers. Such a run has no conditional branch, and sets no frame pointer.
 */
static a64_registers read_if_outlined(const struct rc_module *module, uint64_t address, int *left)
{
	a64_registers read = 0;
	a64_registers written = 0;
	bool has_frame = false;
	uint32_t word;

	while (rc_module_read(module, address, &word, sizeof(word)) == sizeof(word)) {
		struct a64_instruction at = a64_decode(word, address);

		if (--*left < 0 || at.kind == A64_UNKNOWN)
			return read | ~written;
		/* An outlined run may push its return address, but nothing else. */
		has_frame |= at.writes & a64_bit(A64_STACK_POINTER) &&
			     (at.is_pair || at.data != A64_LINK);
		if (!has_frame || at.kind != A64_STORE || at.base != A64_STACK_POINTER)
			read |= at.reads & ~written;
		if (at.kind == A64_CALL && !has_frame)
			read |= read_if_outlined(module, at.target, left) & ~written;
		written |= at.writes;
		if (written & a64_bit(A64_FRAME_POINTER) || a64_is_conditional(&at) ||
		    (at.kind != A64_BRANCH && !a64_falls_through(&at)))
			break;
		address = at.kind == A64_BRANCH ? at.target : address + A64_BYTES;
	}
	return read;
}

/* Which registers of Swift's own convention a named function may take. */
static a64_registers swift_arguments_of(const struct rc_callee *callee)
{
	static const char *const of_runtime[] = {
		"swift_allocObject", "swift_slowAlloc",		 "swift_retain",
		"swift_release",     "swift_bridgeObjectRetain", "swift_bridgeObjectRelease"
	};
	const char *name = callee->symbol;

	/* A metadata accessor has no self. An async function is jumped to, and never called. */
	if (!strncmp(name, "$s", 2))
		return strcmp(strchr(name, 0) - 2, "Ma") ? SELF : 0;
	for (size_t i = 0; i < RC_LENGTH(of_runtime); i++)
		if (!strcmp(name, of_runtime[i]))
			return 0;
	/* An imported C function. */
	return !callee->address && islower(*name) && !strcasestr(name, "swift") ? 0
										: SWIFT_ARGUMENTS;
}

static a64_registers passed_by(struct rc_binary *binary, const struct a64_instruction *call)
{
	int left = LONGEST_OUTLINED;
	struct rc_callee callee;

	if (call->kind != A64_CALL)
		return SWIFT_ARGUMENTS;

	bool is_named = rc_callee_at(binary, call->target, &callee) && callee.symbol;

	return read_if_outlined(binary->file, call->target, &left) |
	       (is_named ? swift_arguments_of(&callee) : SWIFT_ARGUMENTS);
}

size_t rc_list_register_uses(struct rc_binary *binary, const uint8_t *code, size_t size,
			     uint64_t address, struct rc_register_use **uses)
{
	size_t count = size / A64_BYTES;

	*uses = rc_calloc(count, sizeof(**uses));
	for (size_t i = 0; i < count; i++) {
		struct a64_instruction at =
			a64_decode(a64_word(code + i * A64_BYTES), address + i * A64_BYTES);
		uint64_t destination = (at.target - address) / A64_BYTES;

		(*uses)[i] = (struct rc_register_use){
			.address = at.address,
			.read = at.kind == A64_RETURN ? UINT16_MAX : preserved_among(at.reads),
			.passed = a64_is_call(&at) ? preserved_among(passed_by(binary, &at)) : 0,
			.overwritten = preserved_among(at.writes),
			.goes_on = a64_falls_through(&at),
			.jumps = a64_is_direct_jump(&at) || at.kind == A64_BRANCH_REGISTER,
			.destination = a64_is_direct_jump(&at) && destination < count
					       ? destination
					       : RC_NO_DESTINATION,
		};
	}
	return count;
}
