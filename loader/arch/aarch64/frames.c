/* What arm64's instructions do to a frame. */
#include "arch/aarch64/decode.h"
#include "base/alloc.h"
#include "target/stack_height.h"

/* DWARF numbers the registers as instructions do. */
const int rc_dwarf_numbers[RC_SAVED_COUNT] = {
	[RC_SAVED_FRAME] = A64_FRAME_POINTER,
	[RC_SAVED_RETURN] = A64_LINK,
	[RC_SAVED_CONTEXT] = 22,
};
const int rc_dwarf_stack_pointer = A64_STACK_POINTER;

static void add_transfer(struct rc_frame_step *step, const struct a64_instruction *instruction,
			 int number, int64_t offset)
{
	bool loads = instruction->kind == A64_LOAD;

	for (enum rc_saved saved = 0; saved < RC_SAVED_COUNT; saved++) {
		if (number != rc_dwarf_numbers[saved])
			continue;
		if (instruction->size == 8 && instruction->index == A64_NONE)
			rc_add_frame_change(step, loads ? RC_RESTORES : RC_SAVES, saved, offset);
		else if (loads)
			rc_add_frame_change(step, RC_OVERWRITES, saved, 0);
	}
}

static void add_stack_access(struct rc_frame_step *step, const struct a64_instruction *instruction)
{
	int64_t offset = instruction->writeback ? 0 : instruction->offset;

	if (instruction->writeback == A64_PRE_INDEX)
		rc_add_frame_change(step, RC_GROWS_STACK, 0, -instruction->offset);
	add_transfer(step, instruction, instruction->data, offset);
	add_transfer(step, instruction, instruction->data2, offset + 8);
	if (instruction->writeback == A64_POST_INDEX)
		rc_add_frame_change(
			step, instruction->index == A64_NONE ? RC_GROWS_STACK : RC_LOSES_STACK, 0,
			-instruction->offset);
}

/* Whether its result is the stack pointer plus a constant. */
static bool adds_to_stack(const struct a64_instruction *instruction, int64_t *bytes)
{
	bool moves = instruction->kind == A64_MOVE;
	bool subtracts = instruction->kind == A64_SUB;

	*bytes = moves ? 0 : subtracts ? -instruction->immediate : instruction->immediate;
	return instruction->first == A64_STACK_POINTER && instruction->is_64_bit &&
	       (moves ||
		((subtracts || instruction->kind == A64_ADD) && instruction->second == A64_NONE));
}

/* A signature on the return address, or Swift's mark of an async frame on the frame pointer. */
static bool changes_only_tag(const struct a64_instruction *instruction)
{
	if (instruction->kind >= A64_SIGN && instruction->kind <= A64_STRIP)
		return true;
	return instruction->result == instruction->first && instruction->second == A64_NONE &&
	       instruction->result != A64_STACK_POINTER &&
	       ((instruction->kind == A64_OR && !RC_ADDRESS_OF(instruction->immediate)) ||
		(instruction->kind == A64_AND && !RC_ADDRESS_OF(~instruction->immediate)));
}

static void add_changes(struct rc_frame_step *step, const struct a64_instruction *instruction)
{
	int64_t bytes;
	bool from_stack = adds_to_stack(instruction, &bytes);

	if ((instruction->kind == A64_LOAD || instruction->kind == A64_STORE) &&
	    instruction->base == A64_STACK_POINTER) {
		add_stack_access(step, instruction);
	} else if (from_stack && instruction->result == A64_STACK_POINTER) {
		rc_add_frame_change(step, RC_GROWS_STACK, 0, -bytes);
	} else if (from_stack && instruction->result == A64_FRAME_POINTER) {
		rc_add_frame_change(step, RC_SETS_FRAME, 0, bytes);
	} else if (!changes_only_tag(instruction)) {
		if (instruction->writes & a64_bit(A64_STACK_POINTER))
			rc_add_frame_change(step, RC_LOSES_STACK, 0, 0);
		if (instruction->writes & a64_bit(A64_FRAME_POINTER))
			rc_add_frame_change(step, RC_OVERWRITES, RC_SAVED_FRAME, 0);
		if (instruction->writes & a64_bit(A64_LINK))
			rc_add_frame_change(step, RC_OVERWRITES, RC_SAVED_RETURN, 0);
	}
}

size_t rc_list_frame_steps(const uint8_t *code, size_t size, struct rc_frame_step **steps)
{
	size_t count = size / A64_BYTES;
	/* Those last written by the sum of two registers, as a table's entry and its base are. */
	a64_registers sums = 0;

	*steps = rc_calloc(count, sizeof(**steps));
	for (size_t i = 0; i < count; i++) {
		struct a64_instruction instruction =
			a64_decode(a64_word(code + i * A64_BYTES), i * A64_BYTES);
		struct rc_frame_step *step = &(*steps)[i];

		step->offset = instruction.address;
		step->target = instruction.target;
		step->size = A64_BYTES;
		step->jumps = a64_is_direct_jump(&instruction);
		step->jumps_by_table =
			instruction.kind == A64_BRANCH_REGISTER && (sums & instruction.reads);
		step->falls_through = a64_falls_through(&instruction);
		step->may_not_return = a64_is_call(&instruction);
		add_changes(step, &instruction);
		sums &= step->falls_through ? ~instruction.writes : 0;
		if (instruction.kind == A64_ADD && instruction.second != A64_NONE)
			sums |= instruction.writes;
	}
	return count;
}

/* Functions are not padded, so one starts wherever the code before it does not run on. */
bool rc_may_start_function(const uint8_t *code, size_t size, size_t offset)
{
	if (offset % A64_BYTES || !offset || offset + A64_BYTES > size)
		return false;

	struct a64_instruction before = a64_decode(a64_word(code + offset - A64_BYTES), 0);

	/* A function may end in a call that does not return. */
	return !a64_falls_through(&before) ||
	       (a64_is_call(&before) &&
		(a64_decode(a64_word(code + offset), 0).writes & a64_bit(A64_STACK_POINTER)));
}
