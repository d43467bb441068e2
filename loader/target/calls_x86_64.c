/*
 * These match bytes rather than disassemble, as they run over whole libraries. A false match has to
 * land exactly on a function, or on the data that is asked about, to have any effect.
 */
#include "target/calls.h"

#include <string.h>

#include "base/alloc.h"
#include "base/order.h"
#include "target/relocations.h"

#define CALL 0xe8
#define JMP 0xe9
#define INDIRECT 0xff
#define CALL_RIP 0x15
#define JMP_RIP 0x25
#define BND 0xf2
#define LEA 0x8d
#define ENDBR64 "\xf3\x0f\x1e\xfa"
#define SCAN_BYTES (1U << 20)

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

static bool imported(struct rc_binary *binary, uint64_t slot, struct rc_callee *callee)
{
	struct rc_relocated word = { 0 };

	rc_module_relocated_word(binary->file, slot, &word);
	*callee = (struct rc_callee){ 0, word.symbol };
	return word.symbol;
}

/* False unless a function or a stub of the PLT starts there. */
static bool resolve(struct rc_binary *binary, uint64_t target, struct rc_callee *callee)
{
	const struct rc_symbol *symbol = rc_binary_symbol_at(binary, target);
	uint8_t stub[16] = { 0 };

	if (symbol) {
		*callee = (struct rc_callee){ target, symbol->name };
		return symbol->address == target;
	}
	if (!rc_module_read(binary->file, target, stub, sizeof(stub)))
		return false;

	const uint8_t *jump = after_landing_pad(stub);

	jump += *jump == BND;
	if (jump[0] == INDIRECT && jump[1] == JMP_RIP &&
	    imported(binary, displaced(target + (jump - stub) + 6, jump + 2), callee))
		return true;
	*callee = (struct rc_callee){ target, NULL };
	return rc_binary_function_at(binary, target).address == target;
}

/* `code` is the six bytes before `end`. */
static bool branch_ends(struct rc_binary *binary, const uint8_t *code, uint64_t end,
			enum rc_branch kind, struct rc_callee *callee)
{
	bool conditional = code[0] == 0x0f && (code[1] & 0xf0) == 0x80;

	if (code[0] == INDIRECT && code[1] == (kind == RC_CALL ? CALL_RIP : JMP_RIP))
		return imported(binary, displaced(end, code + 2), callee);
	return (kind == RC_CALL ? code[1] == CALL : code[1] == JMP || conditional) &&
	       resolve(binary, displaced(end, code + 2), callee);
}

bool rc_callee_before(struct rc_binary *binary, uint64_t return_address, struct rc_callee *callee)
{
	uint8_t code[6] = { 0 };

	rc_module_read(binary->file, return_address - sizeof(code), code, sizeof(code));
	return branch_ends(binary, code, return_address, RC_CALL, callee);
}

uint64_t rc_find_branch(struct rc_binary *binary, struct rc_function function, uint64_t start,
			enum rc_branch kind, bool (*wanted)(const char *symbol))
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

static void add_references(struct rc_binary *binary, uint64_t address, const uint8_t *code,
			   size_t size)
{
	for (size_t at = 0; at + 7 <= size && at < SCAN_BYTES; at++) {
		/* lea DISPLACEMENT(%rip),REGISTER */
		if (code[at + 1] != LEA || (code[at] & 0xfb) != 0x48 || (code[at + 2] & 0xc7) != 5)
			continue;

		uint64_t data = displaced(address + at + 7, code + at + 3);
		const GElf_Phdr *segment = rc_module_segment_at(binary->file, data);

		/* What holds pointers is relocated, and so writable. */
		if (segment && (segment->p_flags & PF_W))
			RC_PUSH(binary->references, binary->reference_count,
				(struct rc_reference){ data, address + at });
	}
}

static int compare_references(const void *left, const void *right)
{
	return rc_compare_addresses(left, right)
		       ?: rc_compare_addresses(&((const struct rc_reference *)left)->code,
					       &((const struct rc_reference *)right)->code);
}

static void index_references(struct rc_binary *binary)
{
	RC_AUTO_FREE uint8_t *code = rc_calloc(SCAN_BYTES + 6, 1);
	GElf_Shdr text = { 0 };

	rc_module_section(binary->file, ".text", &text);
	for (uint64_t at = 0, size = 1; size && at < text.sh_size; at += SCAN_BYTES) {
		size = rc_module_read(binary->file, text.sh_addr + at, code, SCAN_BYTES + 6);
		add_references(binary, text.sh_addr + at, code, size);
	}
	binary->references = binary->references ?: rc_calloc(1, sizeof(*binary->references));
	qsort(binary->references, binary->reference_count, sizeof(*binary->references),
	      compare_references);
}

size_t rc_find_references(struct rc_binary *binary, uint64_t data,
			  const struct rc_reference **references)
{
	size_t count = 0;

	if (!binary->references)
		index_references(binary);

	const struct rc_reference *before = rc_last_up_to(data - 1, binary->references,
							  binary->reference_count, sizeof(*before));

	*references = before ? before + 1 : binary->references;
	while (*references + count < binary->references + binary->reference_count &&
	       (*references)[count].data == data)
		count++;
	return count;
}
