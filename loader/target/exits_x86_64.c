#include "target/exits.h"

#include "base/alloc.h"
#include "target/listing_x86_64.h"

size_t rc_list_exits(const uint8_t *code, size_t size, uint64_t address, uint64_t **exits)
{
	RC_AUTO_LISTING struct rc_listing listing = rc_disassemble(code, size, address);
	const cs_insn *last = listing.count ? &listing.instructions[listing.count - 1] : NULL;
	size_t count = 0;

	*exits = NULL;
	/* A probe in the middle of an instruction would break the target. */
	if (!last || last->address + last->size != address + size)
		return 0;
	for (size_t i = 0; i < listing.count; i++)
		if (listing.instructions[i].id == X86_INS_RET)
			RC_PUSH(*exits, count, listing.instructions[i].address);
	return count;
}
