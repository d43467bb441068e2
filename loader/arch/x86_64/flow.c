#include "target/flow.h"

#include "arch/x86_64/disassembly.h"
#include "base/alloc.h"
#include "base/order.h"

#define CALLEE_SAVED 0xf038 /* rbx, rsp, rbp and r12 to r15 */

const rc_registers rc_first_argument = 1U << 7;

static rc_registers whole_register(const cs_x86_op *operand)
{
	return operand->type == X86_OP_REG ? rc_register_of(operand->reg, 1) : 0;
}

/* The registers any of which makes the instruction's result a holder too. */
static rc_registers sources_of(const cs_insn *instruction)
{
	const cs_x86_op *to = &instruction->detail->x86.operands[0];
	const cs_x86_op *from = to + 1;

	switch (instruction->id) {
	case X86_INS_MOV:
		return whole_register(from);
	case X86_INS_AND:
		return from->type == X86_OP_REG ? whole_register(to) | whole_register(from) : 0;
	case X86_INS_ADD:
		return from->type == X86_OP_IMM && (from->imm == 8 || from->imm == -8)
			       ? whole_register(to)
			       : 0;
	case X86_INS_LEA:
		return !from->mem.index && (from->mem.disp == 8 || from->mem.disp == -8)
			       ? rc_register_of(from->mem.base, 1)
			       : 0;
	default:
		return 0;
	}
}

static rc_registers holders_after(const struct rc_disassembly *listing, const cs_insn *instruction,
				  rc_registers holders, bool unchanged)
{
	bool copies = (holders & sources_of(instruction)) &&
		      (!unchanged || instruction->id == X86_INS_MOV);
	cs_regs read;
	cs_regs written;
	uint8_t read_count;
	uint8_t written_count;

	if (instruction->id == X86_INS_CALL)
		return holders & CALLEE_SAVED;
	if (instruction->id == X86_INS_TEST) /* which Capstone 4 takes for a write */
		return holders;
	if (cs_regs_access(listing->handle, instruction, read, &read_count, written,
			   &written_count))
		return 0;
	for (int i = 0; i < written_count; i++)
		holders &= ~rc_register_of(written[i], RC_REGISTER_WIDTHS);
	if (instruction->id == X86_INS_CMPXCHG) /* and this for none */
		holders &= ~rc_register_of(X86_REG_RAX, 1);
	return copies ? holders | whole_register(&instruction->detail->x86.operands[0]) : holders;
}

struct flow {
	struct rc_flow_step *steps;
	bool *reached;
	size_t count;
	bool changed;
};

/* False if no instruction of the function starts there. */
static bool merge_at(struct flow *flow, uint64_t address, rc_registers holders, rc_registers copies)
{
	struct rc_flow_step *step =
		bsearch(&address, flow->steps, flow->count, sizeof(*step), rc_compare_addresses);

	if (!step)
		return false;

	bool *reached = &flow->reached[step - flow->steps];

	holders &= *reached ? step->holders : holders;
	copies &= *reached ? step->copies : copies;
	flow->changed |= !*reached || holders != step->holders || copies != step->copies;
	*reached = true;
	step->holders = holders;
	step->copies = copies;
	return true;
}

size_t rc_follow_argument(const uint8_t *code, size_t size, uint64_t address, rc_registers at_entry,
			  struct rc_flow_step **steps)
{
	RC_AUTO_DISASSEMBLY struct rc_disassembly listing = rc_disassemble(code, size, address);
	RC_AUTO_FREE bool *reached = rc_calloc(listing.count, sizeof(*reached));
	struct flow flow = { rc_calloc(listing.count, sizeof(**steps)), reached, listing.count,
			     false };

	for (size_t i = 0; i < flow.count; i++)
		flow.steps[i].address = listing.instructions[i].address;
	merge_at(&flow, address, at_entry, at_entry);
	/* The sets only shrink, so this ends. */
	while (flow.changed) {
		flow.changed = false;
		for (size_t i = 0; i < flow.count; i++) {
			const cs_insn *instruction = &listing.instructions[i];
			struct rc_flow_step *step = &flow.steps[i];
			rc_registers after =
				holders_after(&listing, instruction, step->holders, false);
			rc_registers copies =
				holders_after(&listing, instruction, step->copies, true);
			uint64_t target;

			if (!reached[i])
				continue;
			step->is_call = instruction->id == X86_INS_CALL;
			if (rc_branch_target(&listing, instruction, &target) &&
			    (step->is_call || !merge_at(&flow, target, after, copies)))
				step->callee = target;
			if (instruction->id != X86_INS_JMP && instruction->id != X86_INS_RET)
				merge_at(&flow, instruction->address + instruction->size, after,
					 copies);
		}
	}
	*steps = flow.steps;
	return flow.count;
}

static bool tests_for_null(const cs_insn *load)
{
	const cs_x86_op *tested = load[1].detail->x86.operands;
	rc_registers loaded = whole_register(load->detail->x86.operands);

	return load[1].id == X86_INS_TEST && whole_register(tested) == loaded &&
	       whole_register(tested + 1) == loaded && rc_condition_of(load + 2) >= 0;
}

bool rc_find_field_test(const uint8_t *code, size_t size, uint64_t address, int64_t offset,
			struct rc_field_test *test)
{
	RC_AUTO_DISASSEMBLY struct rc_disassembly listing = rc_disassemble(code, size, address);
	RC_AUTO_FREE struct rc_flow_step *steps = NULL;
	size_t count = rc_follow_argument(code, size, address, rc_first_argument, &steps);
	size_t found = 0;

	for (size_t i = 0; i + 2 < count; i++) {
		const cs_insn *load = &listing.instructions[i];
		const cs_x86_op *from = &load->detail->x86.operands[1];

		if (load->id != X86_INS_MOV || from->type != X86_OP_MEM || from->mem.index ||
		    from->mem.disp != offset ||
		    !(rc_register_of(from->mem.base, 1) & steps[i].copies))
			continue;

		rc_registers holders = steps[i].copies & steps[i + 2].copies;

		/* Another way to the branch would count there and not at the load. */
		if (!holders || !tests_for_null(load) ||
		    rc_branches_into(&listing, load[1].address, load[2].address))
			return false;
		*test = (struct rc_field_test){ load->address, load[2].address,
						__builtin_ctz(holders) };
		found++;
	}
	return found == 1;
}
