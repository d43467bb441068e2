#include "arch/x86_64/stack_height.h"

#include <string.h>

#include "arch/x86_64/disassembly.h"
#include "base/alloc.h"
#include "base/order.h"

#define UNKNOWN_HEIGHT (-1)
#define TALLEST (1 << 20)

/* The state before an instruction. */
struct step {
	uint64_t address;
	bool reached;
	struct frame {
		int32_t height; /* bytes from the stack pointer to the frame's end */
		uint8_t frame_slot;
		uint8_t context_slot;
		uint8_t has_frame_pointer;
		uint8_t ambiguous;
	} frame;
};

struct walk {
	struct step *steps;
	size_t count;
	bool changed;
};

static bool is_register(const cs_x86_op *operand, x86_reg name)
{
	return operand->type == X86_OP_REG && operand->reg == name;
}

static void move_stack(struct frame *frame, int64_t bytes)
{
	bool known = frame->height != UNKNOWN_HEIGHT && llabs(bytes) < TALLEST;

	frame->height =
		known && frame->height + bytes >= 8 ? frame->height + bytes : UNKNOWN_HEIGHT;
}

static void save(struct frame *frame, uint8_t *slot)
{
	if (!*slot && frame->height > 0 && frame->height / 8 <= UINT8_MAX)
		*slot = frame->height / 8;
}

static void restore_frame_pointer(struct frame *frame)
{
	if (frame->has_frame_pointer)
		frame->height = 8;
	frame->has_frame_pointer = frame->frame_slot = 0;
}

static struct frame frame_after(const cs_insn *instruction, struct frame frame)
{
	const cs_x86_op *to = &instruction->detail->x86.operands[0];
	const cs_x86_op *from = to + 1;

	if (instruction->id == X86_INS_PUSH) {
		move_stack(&frame, 8);
		if (is_register(to, X86_REG_RBP) || is_register(to, X86_REG_R14))
			save(&frame,
			     to->reg == X86_REG_RBP ? &frame.frame_slot : &frame.context_slot);
	} else if (instruction->id == X86_INS_POP || instruction->id == X86_INS_LEAVE) {
		move_stack(&frame, -8);
		if (instruction->id == X86_INS_LEAVE || is_register(to, X86_REG_RBP))
			restore_frame_pointer(&frame);
		frame.context_slot = is_register(to, X86_REG_R14) ? 0 : frame.context_slot;
	} else if (instruction->id == X86_INS_MOV && is_register(to, X86_REG_RBP) &&
		   is_register(from, X86_REG_RSP)) {
		frame.has_frame_pointer = frame.height == 16 && frame.frame_slot == 2;
	} else if (is_register(to, X86_REG_RSP) && instruction->id != X86_INS_CMP) {
		bool adds = instruction->id == X86_INS_ADD;

		move_stack(&frame,
			   (adds || instruction->id == X86_INS_SUB) && from->type == X86_OP_IMM
				   ? adds ? -from->imm : from->imm
				   : TALLEST);
	}
	/* From then on, how far the stack pointer is does not matter. */
	frame.height = frame.has_frame_pointer ? UNKNOWN_HEIGHT : frame.height;
	return frame;
}

static void merge_at(struct walk *walk, uint64_t address, struct frame frame)
{
	struct step *step =
		bsearch(&address, walk->steps, walk->count, sizeof(*step), rc_compare_addresses);

	if (!step || step->frame.ambiguous)
		return;
	if (step->reached && !memcmp(&step->frame, &frame, sizeof(frame)))
		return;
	frame.ambiguous |= step->reached;
	*step = (struct step){ address, true, frame };
	walk->changed = true;
}

static void visit(struct walk *walk, const struct rc_disassembly *listing, size_t index)
{
	const cs_insn *instruction = &listing->instructions[index];
	struct frame frame = frame_after(instruction, walk->steps[index].frame);
	uint64_t target;

	if (instruction->id != X86_INS_CALL && rc_branch_target(listing, instruction, &target))
		merge_at(walk, target, frame);
	if (instruction->id != X86_INS_JMP && instruction->id != X86_INS_RET &&
	    instruction->id != X86_INS_UD2)
		merge_at(walk, instruction->address + instruction->size, frame);
}

static struct rc_rule rule_of(const struct step *step)
{
	const struct frame *frame = &step->frame;

	if (!step->reached || frame->ambiguous || (!frame->has_frame_pointer && frame->height < 8))
		return (struct rc_rule){ .flags = RC_RULE_OPAQUE };
	return frame->has_frame_pointer ? RC_FRAME_POINTER_RULE
					: (struct rc_rule){ frame->height, frame->frame_slot,
							    frame->context_slot, 0 };
}

struct rc_rule rc_rule_from_code(const uint8_t *code, size_t size, uint64_t offset, uint64_t *end)
{
	RC_AUTO_DISASSEMBLY struct rc_disassembly listing = rc_disassemble(code, size, 0);
	RC_AUTO_FREE struct step *steps = rc_calloc(listing.count, sizeof(*steps));
	struct walk walk = { steps, listing.count, false };

	for (size_t i = 0; i < listing.count; i++)
		steps[i].address = listing.instructions[i].address;
	/* A step changes at most twice, so this ends. */
	for (merge_at(&walk, 0, (struct frame){ .height = 8 }); walk.changed;) {
		walk.changed = false;
		for (size_t i = 0; i < listing.count; i++)
			if (steps[i].reached)
				visit(&walk, &listing, i);
	}

	const struct step *step = rc_last_up_to(offset, steps, walk.count, sizeof(*steps));
	const struct step *next = step;

	*end = offset + 1;
	if (!step || offset >= step->address + listing.instructions[step - steps].size)
		return (struct rc_rule){ .flags = RC_RULE_OPAQUE };
	for (; next < steps + walk.count && next->reached == step->reached &&
	       !memcmp(&next->frame, &step->frame, sizeof(step->frame));
	     next++)
		*end = next->address + listing.instructions[next - steps].size;
	return rule_of(step);
}
