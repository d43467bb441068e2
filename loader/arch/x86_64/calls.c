/*
 * These match bytes rather than disassemble, as they run over whole libraries. A false match has to
 * land exactly on a function, or on the data that is asked about, to have any effect.
 */
#include "target/calls.h"

#include <string.h>

#include "base/alloc.h"
#include "target/callees.h"

#define CALL 0xe8
#define JMP 0xe9
#define INDIRECT 0xff
#define CALL_RIP 0x15
#define JMP_RIP 0x25
#define BND 0xf2
#define LEA 0x8d
#define ENDBR64 "\xf3\x0f\x1e\xfa"

static uint64_t displaced(uint64_t end, const uint8_t *displacement)
{
	int32_t offset;

	memcpy(&offset, displacement, sizeof(offset));
	return end + offset;
}

static const uint8_t *after_landing_pad(const uint8_t *code)
{
	return code + (memcmp(code, ENDBR64, 4) ? 0 : 4);
}

uint64_t rc_stub_slot(const uint8_t stub[RC_STUB_BYTES], uint64_t address)
{
	const uint8_t *jump = after_landing_pad(stub);

	jump += *jump == BND;
	return jump[0] == INDIRECT && jump[1] == JMP_RIP
		       ? displaced(address + (jump - stub) + 6, jump + 2)
		       : 0;
}

/* `code` is the six bytes before `end`. */
static bool branch_ends(struct rc_binary *binary, const uint8_t *code, uint64_t end,
			enum rc_branch_kind kind, struct rc_callee *callee)
{
	bool conditional = code[0] == 0x0f && (code[1] & 0xf0) == 0x80;

	if (code[0] == INDIRECT && code[1] == (kind == RC_CALL ? CALL_RIP : JMP_RIP))
		return rc_callee_in_slot(binary, displaced(end, code + 2), callee);
	return (kind == RC_CALL ? code[1] == CALL : code[1] == JMP || conditional) &&
	       rc_callee_at(binary, displaced(end, code + 2), callee);
}

bool rc_callee_before(struct rc_binary *binary, uint64_t return_address, struct rc_callee *callee)
{
	uint8_t code[6] = { 0 };

	rc_module_read(binary->file, return_address - sizeof(code), code, sizeof(code));
	return branch_ends(binary, code, return_address, RC_CALL, callee);
}

uint64_t rc_find_branch(struct rc_binary *binary, struct rc_function function, uint64_t start,
			enum rc_branch_kind kind, bool (*wanted)(const char *symbol))
{
	uint64_t left = function.size - (start - function.address);
	size_t size = left <= RC_LARGEST_FUNCTION ? left : 0;
	RC_AUTO_FREE uint8_t *code = rc_calloc(size + 1, 1);
	struct rc_callee callee;

	size = rc_module_read(binary->file, start, code + 1, size);
	for (size_t end = 5; end <= size; end++)
		if (branch_ends(binary, code + end - 5, start + end, kind, &callee) &&
		    callee.symbol && wanted(callee.symbol))
			return start + end - 1;
	return 0;
}

/* From the opcode on, by the ModR/M byte and the one after it. */
static size_t indirect_length(uint8_t modrm, uint8_t sib)
{
	int mode = modrm >> 6;
	bool has_sib = mode != 3 && (modrm & 7) == 4;
	bool absolute = !mode && ((has_sib ? sib : modrm) & 7) == 5;

	return 2 + has_sib + (mode == 1 ? 1 : mode == 2 || absolute ? 4 : 0);
}

size_t rc_list_returns(const struct rc_binary *binary, struct rc_function function,
		       const uint8_t *code, uint64_t **addresses)
{
	size_t count = 0;

	*addresses = NULL;
	for (size_t at = 0; at + 2 <= function.size; at++) {
		size_t end = SIZE_MAX;

		if (code[at] == CALL && at + 5 <= function.size &&
		    rc_module_segment_at(binary->file,
					 displaced(function.address + at + 5, code + at + 1)))
			end = at + 5;
		else if (code[at] == INDIRECT && (code[at + 1] >> 3 & 7) == 2)
			end = at + indirect_length(code[at + 1],
						   at + 2 < function.size ? code[at + 2] : 0);
		if (end <= function.size)
			RC_PUSH(*addresses, count, function.address + end);
	}
	return count;
}

bool rc_sets_frame_pointer(const uint8_t *code, size_t size)
{
	/* push %rbp; mov %rsp,%rbp */
	return size >= 8 && !memcmp(after_landing_pad(code), "\x55\x48\x89\xe5", 4);
}

/* lea DISPLACEMENT(%rip),REGISTER */
static bool takes_address(const uint8_t *code)
{
	return code[1] == LEA && (code[0] & 0xfb) == 0x48 && (code[2] & 0xc7) == 5;
}

size_t rc_list_targets(const uint8_t *code, size_t size, uint64_t address, bool taken,
		       uint64_t **targets)
{
	size_t length = taken ? 7 : 5;
	size_t count = 0;

	for (size_t at = 0; at + length <= size; at++)
		if (taken ? takes_address(code + at) : code[at] == CALL || code[at] == JMP)
			RC_PUSH(*targets, count,
				displaced(address + at + length, code + at + length - 4));
	return count;
}

void rc_scan_references(struct rc_binary *binary, uint64_t address, const uint8_t *code,
			size_t size)
{
	for (size_t at = 0; at + 7 <= size && at < RC_SCAN_BYTES; at++)
		if (takes_address(code + at))
			rc_add_reference(binary, displaced(address + at + 7, code + at + 3),
					 address + at);
}
