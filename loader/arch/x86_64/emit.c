#include "arch/x86_64/emit.h"

#include <string.h>

const uint8_t trap_byte = INT3;

void point_at(struct stubs *stubs, uint64_t end, uint64_t target)
{
	int32_t displacement = (int32_t)(target - end);

	memcpy(stubs->code + (end - stubs->region) - 4, &displacement, 4);
}

void emit_branch(struct stubs *stubs, uint8_t opcode, uint64_t target)
{
	emit(stubs, (uint8_t[JUMP_BYTES]){ opcode }, JUMP_BYTES);
	point_at(stubs, here(stubs), target);
}

void emit_jump(struct stubs *stubs, uint64_t target)
{
	emit_branch(stubs, JMP, target);
}

void emit_return(struct stubs *stubs)
{
	emit(stubs, "\xc3", 1);
}

void emit_relocated(struct stubs *stubs, const cs_insn *instruction)
{
	const cs_x86 *detail = &instruction->detail->x86;
	uint64_t start = here(stubs);

	if (rc_condition_of(instruction) >= 0) {
		emit(stubs, "\x0f", 1);
		emit_branch(stubs, 0x80 | rc_condition_of(instruction), detail->operands[0].imm);
		return;
	}
	if (instruction->id == X86_INS_JMP || instruction->id == X86_INS_CALL) {
		emit_branch(stubs, instruction->id == X86_INS_JMP ? JMP : CALL,
			    detail->operands[0].imm);
		return;
	}
	emit(stubs, instruction->bytes, instruction->size);
	for (int i = 0; i < detail->op_count; i++) {
		if (detail->operands[i].type != X86_OP_MEM ||
		    detail->operands[i].mem.base != X86_REG_RIP)
			continue;

		/* It follows the ModR/M byte, and counts from the end of the instruction. */
		int32_t displacement =
			(int32_t)(detail->operands[i].mem.disp + instruction->address - start);

		memcpy(stubs->code + (start - stubs->region) + detail->encoding.modrm_offset + 1,
		       &displacement, sizeof(displacement));
	}
}

void emit_first(struct stubs *stubs, const struct rc_disassembly *listing)
{
	emit_relocated(stubs, listing->instructions);
}

void emit_window(struct stubs *stubs, const struct window *window)
{
	if (window->repeats_test)
		emit_relocated(stubs, window->first - 1);
	/* The patched call to the stub has pushed the return address. */
	if (window->first->id == X86_INS_CALL) {
		emit_branch(stubs, JMP, window->first->detail->x86.operands[0].imm);
		return;
	}
	for (const cs_insn *at = window->first; at < window->end; at++) {
		if (at > window->first)
			stubs->moves[stubs->move_count++] =
				(struct rc_move){ at->address, here(stubs) };
		emit_relocated(stubs, at);
	}
	emit_branch(stubs, JMP, window->end_address);
}

void emit_stack_move(struct stubs *stubs, int32_t bytes)
{
	emit(stubs, "\x48\x8d\xa4\x24", 4);
	emit(stubs, &bytes, sizeof(bytes));
}

void emit_hidden_call(struct stubs *stubs, uint64_t function, uint32_t bytes)
{
	emit_branch(stubs, CALL, function);
	stubs->rules[stubs->rule_count++] =
		(struct rc_rule_slot){ here(stubs),
				       { .end_offset = bytes + 8, .flags = RC_RULE_HIDDEN } };
}

void add_jump(struct stubs *stubs, const struct window *window, uint64_t entry)
{
	struct jump *jump = &stubs->jumps[stubs->jump_count++];
	int32_t displacement = (int32_t)(entry - window->first->address - JUMP_BYTES);

	*jump = (struct jump){ window->first->address,
			       window->end_address,
			       { window->first->id == X86_INS_CALL ? CALL : JMP } };
	memcpy(jump->bytes + 1, &displacement, sizeof(displacement));
}
