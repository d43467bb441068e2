#include "target/frame_rules.h"

#include <dwarf.h>
#include <string.h>

#include "base/alloc.h"
#include "cpu.h"
#include "target/space.h"
#include "target/stack_height.h"

enum {
	UNCHANGED = 0,
	UNDEFINED = -1,
	ELSEWHERE = -2
};

#define DEEPEST_SLOT (1 << 20)
/* Capstone, which only x86-64 uses, keeps 2 KB for each instruction. */
#define LARGEST_ANALYSED (HAS_LINK_REGISTER ? 1 << 20 : RC_LARGEST_CODE)
#define LARGEST_UNNAMED 1024
#define CODE_ALIGNMENT 16
/* It comes before the stubs, and pushes to the stack for the dynamic linker. */
#define PLT_HEADER_BYTES 32

/* How many words below the frame's end a register is saved, or one of the values above. */
static int slot_of(Dwarf_Frame *frame, int number)
{
	Dwarf_Op buffer[3];
	Dwarf_Op *steps;
	size_t count;

	if (dwarf_frame_register(frame, number, buffer, &steps, &count))
		return ELSEWHERE;
	if (!count)
		return steps ? UNDEFINED : UNCHANGED;
	if (count != 2 || steps[0].atom != DW_OP_call_frame_cfa ||
	    steps[1].atom != DW_OP_plus_uconst || steps[1].number % 8 ||
	    -steps[1].number / 8 > DEEPEST_SLOT)
		return ELSEWHERE;
	return (int)(-steps[1].number / 8);
}

static struct rc_rule rule_of(Dwarf_Frame *frame)
{
	int slots[RC_SAVED_COUNT];
	Dwarf_Op *end;
	size_t count;

	for (int i = 0; i < RC_SAVED_COUNT; i++)
		slots[i] = slot_of(frame, rc_dwarf_numbers[i]);
	if (slots[RC_SAVED_RETURN] == UNDEFINED)
		return (struct rc_rule){ .flags = RC_RULE_OUTERMOST };
	if (slots[RC_SAVED_RETURN] == ELSEWHERE || slots[RC_SAVED_FRAME] == ELSEWHERE ||
	    dwarf_frame_cfa(frame, &end, &count) || count != 1 || end->atom != DW_OP_bregx)
		return RC_OPAQUE_RULE;

	bool from_frame = end->number == (Dwarf_Word)rc_dwarf_numbers[RC_SAVED_FRAME];

	if (!from_frame && end->number != (Dwarf_Word)rc_dwarf_stack_pointer)
		return RC_OPAQUE_RULE;
	for (int i = 0; i < RC_SAVED_COUNT; i++)
		slots[i] = slots[i] < 0 ? 0 : slots[i];
	return rc_make_rule(end->number2, from_frame, slots);
}

bool rc_described_rule(struct rc_binary *binary, uint64_t address, struct rc_rule *rule,
		       uint64_t *end)
{
	RC_AUTO_FREE Dwarf_Frame *frame = NULL;

	*end = address + 1;
	binary->frames = binary->frames ?: dwarf_getcfi_elf(binary->file->elf);
	if (!binary->frames || dwarf_cfi_addrframe(binary->frames, address, &frame))
		return false;
	dwarf_frame_info(frame, NULL, end, NULL);
	*rule = rule_of(frame);
	return true;
}

static struct rc_rule rule_from_code(struct rc_binary *binary, struct rc_function function,
				     uint64_t address, uint64_t *end)
{
	if (!binary->code_rules || binary->code_rules->address != function.address) {
		size_t size = rc_lesser(function.size, LARGEST_ANALYSED);
		RC_AUTO_FREE uint8_t *code = rc_calloc(size, 1);

		size = rc_module_read(binary->file, function.address, code, size);
		if (rc_has_usual_frame(code, size)) {
			*end = function.address + function.size;
			return RC_FRAME_POINTER_RULE;
		}
		free(binary->code_rules);
		binary->code_rules = rc_rules_from_code(code, size);
		binary->code_rules->address = function.address;
	}

	struct rc_rule rule = rc_code_rule_at(binary->code_rules, address - function.address, end);

	*end += function.address;
	return rule;
}

/*
 * With no symbol either: by the nearest start before it, if that leads there. On arm64 that may be
 * a block within a function, and is believed only if it saves the return address on the way.
 */
static struct rc_rule rule_without_symbol(const struct rc_binary *binary, uint64_t address)
{
	uint64_t last = address & -CODE_ALIGNMENT;
	const GElf_Phdr *segment = rc_module_segment_at(binary->file, last);
	uint8_t code[LARGEST_UNNAMED + CODE_ALIGNMENT];

	if (!segment)
		return RC_OPAQUE_RULE;

	uint64_t first = last - rc_lesser(LARGEST_UNNAMED - CODE_ALIGNMENT,
					  (last - segment->p_vaddr) & -CODE_ALIGNMENT);
	size_t size = rc_module_read(binary->file, first, code, last - first + 2 * CODE_ALIGNMENT);

	for (size_t start = rc_lesser(address - first + 1, size); start--;) {
		if (!rc_may_start_function(code, size, start))
			continue;

		RC_AUTO_FREE struct rc_code_rules *rules =
			rc_rules_from_code(code + start, size - start);
		struct rc_rule rule =
			rc_code_rule_at(rules, address - first - start, &(uint64_t){ 0 });

		rule.flags |= RC_RULE_UNSURE;
		if (!HAS_LINK_REGISTER || !(rule.flags & (RC_RULE_OPAQUE | RC_RULE_LINKED)))
			return rule;
	}
	return RC_OPAQUE_RULE;
}

struct rc_function rc_linkage_stubs(const struct rc_binary *binary)
{
	GElf_Shdr header;

	if (!HAS_LINK_REGISTER || !rc_module_section(binary->file, ".plt", &header) ||
	    header.sh_size < PLT_HEADER_BYTES)
		return (struct rc_function){ 0 };
	return (struct rc_function){ header.sh_addr + PLT_HEADER_BYTES,
				     header.sh_size - PLT_HEADER_BYTES };
}

static struct rc_rule rule_without_description(struct rc_binary *binary, uint64_t address,
					       uint64_t *end)
{
	const struct rc_symbol *symbol = rc_binary_symbol_at(binary, address);

	if (symbol)
		return rule_from_code(binary, (struct rc_function){ symbol->address, symbol->size },
				      address, end);

	struct rc_function stubs = rc_linkage_stubs(binary);

	if (address - stubs.address >= stubs.size)
		return rule_without_symbol(binary, address);
	*end = stubs.address + stubs.size;
	return RC_ENTRY_RULE;
}

struct rc_rule rc_rule_at_call(struct rc_binary *binary, uint64_t address, uint64_t *end)
{
	struct rc_rule rule;

	if (!rc_described_rule(binary, address, &rule, end))
		rule = rule_without_description(binary, address, end);
	/* The call overwrites the link register, so it is one that does not return. */
	return rule.flags & RC_RULE_LINKED ? RC_OPAQUE_RULE : rule;
}

/* The cold part of a function starts in the middle of its frame. */
static bool starts_without_frame(struct rc_binary *binary, struct rc_function function)
{
	struct rc_rule rule;

	return (binary->code_rules && binary->code_rules->address == function.address) ||
	       !rc_described_rule(binary, function.address, &rule, &(uint64_t){ 0 }) ||
	       !memcmp(&rule, &RC_ENTRY_RULE, sizeof(rule));
}

/*
 * For arm64, Swift describes a frame only as it is at calls: not while it is being made, nor while
 * it is taken down. There the code decides.
 */
struct rc_rule rc_rule_at(struct rc_binary *binary, uint64_t address, uint64_t *end)
{
	struct rc_rule described;

	if (!rc_described_rule(binary, address, &described, end))
		return rule_without_description(binary, address, end);
	if (!HAS_LINK_REGISTER || (described.flags & (RC_RULE_OUTERMOST | RC_RULE_OPAQUE)))
		return described;

	struct rc_function function = rc_binary_function_at(binary, address);
	uint64_t code_end;

	if (address - function.address >= function.size || !starts_without_frame(binary, function))
		return described;

	struct rc_rule derived = rule_from_code(binary, function, address, &code_end);
	bool in_body = (derived.flags & RC_RULE_FROM_FRAME) && !(described.flags & RC_RULE_LINKED);

	*end = rc_lesser(*end, code_end);
	return in_body || (derived.flags & RC_RULE_OPAQUE) ? described : derived;
}

struct rc_rule rc_rule_by_frame_pointer(struct rc_binary *binary, uint64_t address)
{
	struct rc_function function = rc_binary_function_at(binary, address);
	struct rc_rule rule = RC_OPAQUE_RULE;

	if (address - function.address < function.size && starts_without_frame(binary, function))
		rule = rule_from_code(binary, function, address, &(uint64_t){ 0 });
	return rule.flags & RC_RULE_FROM_FRAME ? rule : RC_OPAQUE_RULE;
}
