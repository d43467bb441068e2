#include "target/exits.h"

#include "arch/x86_64/disassembly.h"
#include "base/alloc.h"
#include "target/calls.h"

/* Empty unless all of it decodes: a probe inside an instruction would break the target. */
static struct rc_disassembly list_whole(const struct rc_module *module, struct rc_function function)
{
	size_t size = function.size <= RC_LARGEST_PROBED ? function.size : 0;
	RC_AUTO_FREE uint8_t *code = rc_calloc(size + 1, 1);
	struct rc_disassembly listing = rc_disassemble(
		code, rc_module_read(module, function.address, code, size), function.address);
	const cs_insn *last = listing.count ? &listing.instructions[listing.count - 1] : NULL;

	if (!last || last->address + last->size == function.address + size)
		return listing;
	rc_disassembly_close(&listing);
	return rc_disassemble(code, 0, function.address);
}

size_t rc_list_exits(const struct rc_module *module, struct rc_function function, uint64_t **exits)
{
	RC_AUTO_DISASSEMBLY struct rc_disassembly listing = list_whole(module, function);
	size_t count = 0;

	*exits = NULL;
	for (size_t i = 0; i < listing.count; i++)
		if (listing.instructions[i].id == X86_INS_RET)
			RC_PUSH(*exits, count, listing.instructions[i].address);
	return count;
}

/* Only what an epilogue has, and the stores that fill in a header. */
static bool keeps_result(const cs_insn *instruction)
{
	const cs_x86_op *to = &instruction->detail->x86.operands[0];

	if (instruction->id == X86_INS_POP)
		return to->type == X86_OP_REG && to->reg != X86_REG_RAX;
	if (instruction->id == X86_INS_ADD)
		return to->type == X86_OP_REG && to->reg == X86_REG_RSP;
	return instruction->id == X86_INS_MOV && to->type == X86_OP_MEM;
}

/* The last instruction that is not of that kind before the one return, if no path avoids it. */
static const cs_insn *before_epilogue(const struct rc_disassembly *listing)
{
	const cs_insn *exit = NULL;

	for (size_t i = 0; i < listing->count; i++) {
		if (listing->instructions[i].id != X86_INS_RET)
			continue;
		if (exit)
			return NULL;
		exit = &listing->instructions[i];
	}
	for (const cs_insn *at = exit; at && at > listing->instructions; at--)
		if (!keeps_result(at - 1))
			return rc_branches_into(listing, at->address, exit->address) ? NULL
										     : at - 1;
	return NULL;
}

/* Whether it is a conditional jump to a call that ends the function, and so never returns. */
static bool jumps_to_abort(const struct rc_disassembly *listing, const cs_insn *branch)
{
	const cs_insn *last = &listing->instructions[listing->count - 1];
	uint64_t target;

	if (branch->id == X86_INS_CALL || branch->id == X86_INS_JMP || last->id != X86_INS_CALL ||
	    !rc_branch_target(listing, branch, &target))
		return false;
	for (const cs_insn *at = last; at > branch; at--) {
		if (at != last && (at->id == X86_INS_RET || rc_is_branch(listing, at)))
			return false;
		if (at->address == target)
			return true;
	}
	return false;
}

/* 0 unless it is the function's only call, and a direct one. */
static uint64_t sole_callee(const struct rc_disassembly *listing, const cs_insn *call)
{
	uint64_t callee;

	for (size_t i = 0; i < listing->count; i++)
		if ((listing->instructions[i].id == X86_INS_CALL) !=
		    (&listing->instructions[i] == call))
			return 0;
	return rc_branch_target(listing, call, &callee) ? callee : 0;
}

static bool has_frame_pointer(struct rc_binary *binary, const cs_insn *instruction)
{
	uint64_t end;

	return rc_rule_keeps_frame_pointer(rc_rule_at(binary, instruction->address, &end));
}

uint64_t rc_find_early_exit(struct rc_binary *binary, struct rc_function function)
{
	RC_AUTO_DISASSEMBLY struct rc_disassembly outer = list_whole(binary->file, function);
	const cs_insn *call = before_epilogue(&outer);
	uint64_t address = call ? sole_callee(&outer, call) : 0;
	struct rc_function callee = rc_binary_function_at(binary, address);

	if (!address || callee.address != address || !has_frame_pointer(binary, call))
		return 0;

	RC_AUTO_DISASSEMBLY struct rc_disassembly inner = list_whole(binary->file, callee);
	const cs_insn *branch = before_epilogue(&inner);

	return branch && jumps_to_abort(&inner, branch) && has_frame_pointer(binary, branch)
		       ? branch->address
		       : 0;
}
