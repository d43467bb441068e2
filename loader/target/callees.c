#include "target/callees.h"

#include "base/alloc.h"
#include "base/order.h"
#include "target/relocations.h"

bool rc_callee_in_slot(struct rc_binary *binary, uint64_t slot, struct rc_callee *callee)
{
	struct rc_relocated word = { 0 };

	rc_module_relocated_word(binary->file, slot, &word);
	*callee = (struct rc_callee){ 0, word.symbol };
	return word.symbol;
}

bool rc_callee_at(struct rc_binary *binary, uint64_t target, struct rc_callee *callee)
{
	const struct rc_symbol *symbol = rc_binary_symbol_at(binary, target);
	uint8_t stub[RC_STUB_BYTES] = { 0 };

	if (symbol) {
		*callee = (struct rc_callee){ target, symbol->name };
		return symbol->address == target;
	}
	if (!rc_module_read(binary->file, target, stub, sizeof(stub)))
		return false;

	uint64_t slot = rc_stub_slot(stub, target);

	if (slot && rc_callee_in_slot(binary, slot, callee))
		return true;
	*callee = (struct rc_callee){ target, NULL };
	return rc_binary_function_at(binary, target).address == target;
}

void rc_add_reference(struct rc_binary *binary, uint64_t data, uint64_t code)
{
	const GElf_Phdr *segment = rc_module_segment_at(binary->file, data);

	/* Code, or what holds pointers, which is relocated and so writable. */
	if (segment && (segment->p_flags & (PF_W | PF_X)))
		RC_PUSH(binary->references, binary->reference_count,
			(struct rc_reference){ data, code });
}

static int compare_references(const void *left, const void *right)
{
	return rc_compare_addresses(left, right)
		       ?: rc_compare_addresses(&((const struct rc_reference *)left)->code,
					       &((const struct rc_reference *)right)->code);
}

static void index_references(struct rc_binary *binary)
{
	RC_AUTO_FREE uint8_t *code = rc_calloc(RC_SCAN_BYTES + RC_SCAN_OVERLAP, 1);
	GElf_Shdr text = { 0 };

	rc_module_section(binary->file, ".text", &text);
	for (uint64_t at = 0, size = 1; size && at < text.sh_size; at += RC_SCAN_BYTES) {
		size = rc_module_read(binary->file, text.sh_addr + at, code,
				      RC_SCAN_BYTES + RC_SCAN_OVERLAP);
		rc_scan_references(binary, text.sh_addr + at, code, size);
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
