#include "target/calls.h"

#include "arch/aarch64/decode.h"
#include "base/alloc.h"
#include "target/callees.h"
#include "target/relocations.h"

#define LOAD_REACH 8

uint64_t rc_stub_slot(const uint8_t stub[RC_STUB_BYTES], uint64_t address)
{
	size_t at = a64_word(stub) == A64_BTI_C ? A64_BYTES : 0;
	uint32_t page = a64_word(stub + at);
	uint32_t load = a64_word(stub + at + A64_BYTES);

	/* adrp x16, SLOT; ldr x17, [x16, :lo12:SLOT] */
	if (!A64_IS_ADRP(page) || A64_DESTINATION(page) != 16 || !A64_IS_LDR(load) ||
	    A64_SOURCE(load) != 16)
		return 0;
	return a64_relative(page, address + at) + 8 * A64_IMMEDIATE(load);
}

/* Moves `address` back to the last instruction before it that wrote the register, and gives that.
 */
static struct a64_instruction writer_of(const struct rc_module *module, uint64_t *address,
					uint8_t number)
{
	for (int i = 0; i < LOAD_REACH; i++) {
		uint8_t code[A64_BYTES] = { 0 };

		*address -= A64_BYTES;
		rc_module_read(module, *address, code, sizeof(code));

		struct a64_instruction instruction = a64_decode(a64_word(code), *address);

		if (a64_is_branch(&instruction))
			break;
		if (instruction.writes & a64_bit(number))
			return instruction;
	}
	return (struct a64_instruction){ .kind = A64_UNKNOWN };
}

/* With -fno-plt: adrp x1, SLOT; ldr x1, [x1, :lo12:SLOT]; blr x1 */
static bool goes_through_slot(struct rc_binary *binary, uint32_t word, uint64_t address,
			      struct rc_callee *callee)
{
	struct a64_instruction load = writer_of(binary->file, &address, A64_SOURCE(word));

	if (load.kind != A64_LOAD || load.is_pair || load.index != A64_NONE)
		return false;

	struct a64_instruction page = writer_of(binary->file, &address, load.base);
	uint64_t slot = page.target + load.offset;
	struct rc_relocated own;
	GElf_Shdr table;

	if (page.kind != A64_ADRP || !rc_module_section(binary->file, ".got", &table) ||
	    slot - table.sh_addr >= table.sh_size)
		return false;
	/* Unlike x86-64's, this linker leaves a call of the file's own function as it is. */
	return rc_callee_in_slot(binary, slot, callee) ||
	       (rc_module_relocated_word(binary->file, slot, &own) &&
		rc_callee_at(binary, own.value, callee));
}

static bool branches(struct rc_binary *binary, const uint8_t *code, uint64_t address,
		     enum rc_branch_kind kind, struct rc_callee *callee)
{
	uint32_t word = a64_word(code);

	if (kind == RC_CALL ? A64_IS_BLR(word) : A64_IS_BR(word))
		return goes_through_slot(binary, word, address, callee);
	return (kind == RC_CALL ? A64_IS_BL(word) : A64_IS_B(word)) &&
	       rc_callee_at(binary, a64_branch_target(word, address), callee);
}

bool rc_callee_before(struct rc_binary *binary, uint64_t return_address, struct rc_callee *callee)
{
	uint8_t code[A64_BYTES] = { 0 };

	rc_module_read(binary->file, return_address - A64_BYTES, code, sizeof(code));
	return branches(binary, code, return_address - A64_BYTES, RC_CALL, callee);
}

uint64_t rc_find_branch(struct rc_binary *binary, struct rc_function function, uint64_t start,
			enum rc_branch_kind kind, bool (*wanted)(const char *symbol))
{
	uint64_t first = (start + A64_BYTES - 1) & -A64_BYTES;
	uint64_t left = function.size - (first - function.address);
	size_t size = left <= RC_LARGEST_FUNCTION ? left : 0;
	RC_AUTO_FREE uint8_t *code = rc_calloc(size + 1, 1);
	struct rc_callee callee;

	size = rc_module_read(binary->file, first, code, size);
	for (size_t at = 0; at + A64_BYTES <= size; at += A64_BYTES)
		if (branches(binary, code + at, first + at, kind, &callee) && callee.symbol &&
		    wanted(callee.symbol))
			return first + at + A64_BYTES - 1;
	return 0;
}

size_t rc_list_returns(const struct rc_binary *binary RC_UNUSED, struct rc_function function,
		       const uint8_t *code, uint64_t **addresses)
{
	size_t count = 0;

	*addresses = NULL;
	for (size_t at = 0; at + A64_BYTES <= function.size; at += A64_BYTES)
		if (A64_IS_BL(a64_word(code + at)) || A64_IS_BLR(a64_word(code + at)))
			RC_PUSH(*addresses, count, function.address + at + A64_BYTES);
	return count;
}

size_t rc_list_targets(const uint8_t *code, size_t size, uint64_t address, bool taken,
		       uint64_t **targets)
{
	size_t count = 0;

	for (size_t at = 0; at + A64_BYTES <= size; at += A64_BYTES) {
		uint32_t word = a64_word(code + at);
		uint64_t target = 0;

		if (taken)
			target = a64_address_made(code + at, size - at, address + at).value;
		else if (A64_IS_B(word) || A64_IS_BL(word))
			target = a64_branch_target(word, address + at);
		if (target)
			RC_PUSH(*targets, count, target);
	}
	return count;
}

void rc_scan_references(struct rc_binary *binary, uint64_t address, const uint8_t *code,
			size_t size)
{
	for (size_t at = 0; at + A64_BYTES <= size && at < RC_SCAN_BYTES; at += A64_BYTES) {
		uint64_t data = a64_address_made(code + at, size - at, address + at).value;

		if (data)
			rc_add_reference(binary, data, address + at);
	}
}
