/*
 * An input is one arm64 function. This is a program of its own, as it has arm64's analyses in place
 * of the host's.
 */
#include <assert.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/alloc.h"
#include "patching.h"
#include "target/arch.h"
#include "target/callees.h"
#include "target/exits.h"
#include "target/flow.h"
#include "target/register_uses.h"
#include "target/stack_height.h"
#include "target/swaps.h"

#define MOST_PATCHED 32

/* A file with one segment, and the code in that. */
static struct rc_module *module_of(const struct rc_code *code)
{
	struct {
		Elf64_Ehdr file;
		Elf64_Phdr segment;
	} headers = {
		{ .e_ident = ELFMAG "\2\1\1",
		  .e_type = ET_DYN,
		  .e_machine = EM_AARCH64,
		  .e_version = EV_CURRENT,
		  .e_phoff = sizeof(Elf64_Ehdr),
		  .e_phentsize = sizeof(Elf64_Phdr),
		  .e_phnum = 1 },
		{ PT_LOAD, PF_R | PF_X, sizeof(headers), code->address, 0, code->size, code->size,
		  1 },
	};
	int fd = memfd_create("input", MFD_CLOEXEC);

	assert(write(fd, &headers, sizeof(headers)) > 0 && write(fd, code->bytes, code->size) > 0);
	return rc_module_open(fd, "program");
}

/* A probe anywhere else would break the target. */
static bool is_instruction(const struct rc_code *code, uint64_t address)
{
	return address % A64_BYTES == 0 && address >= code->address &&
	       address + A64_BYTES <= code->address + code->size;
}

static void decode(uint32_t word, uint64_t address)
{
	const uint64_t distance = 0x123456789000;
	struct a64_instruction in = a64_decode(word, address);
	const uint8_t operands[] = { in.result, in.first, in.second, in.base,
				     in.index,	in.data,  in.data2 };

	for (size_t i = 0; i < RC_LENGTH(operands); i++)
		assert(operands[i] <= A64_NONE &&
		       !(a64_bit(operands[i]) & ~(in.reads | in.writes)));
	assert(in.kind != A64_UNKNOWN || (in.reads & in.writes) == A64_ALL_REGISTERS);
	assert(!a64_accesses_memory(&in) || (in.size && in.base <= A64_STACK_POINTER));
	assert(a64_decode(word, address + distance).target - in.target ==
	       (a64_is_relative(&in) ? distance : 0));
}

static void follow_values(const uint8_t *bytes, size_t size, uint64_t address)
{
	RC_AUTO_FREE struct rc_flow_step *steps = NULL;
	struct rc_field_test test;

	rc_follow_argument(bytes, size, address, rc_first_argument, &steps);
	for (int64_t offset = 0; offset <= 16; offset += 8)
		assert(!rc_find_field_test(bytes, size, address, offset, &test) ||
		       (test.load - address < size && test.branch - address < size &&
			test.holder <= A64_LINK));
	for (enum rc_access use = RC_TAKES_ADDRESS; use <= RC_LOADS_NUMBER; use++)
		rc_arch_sole_use(bytes, size, address, use);
	for (int taken = 0; taken < 2; taken++) {
		RC_AUTO_FREE uint64_t *targets = NULL;

		rc_list_targets(bytes, size, address, taken, &targets);
	}
	rc_arch_first_argument(bytes, size, address);
	rc_forwards_to(bytes, size, address);
	rc_first_callee(bytes, size, address);
}

static void find_probes(struct rc_binary *binary, const struct rc_code *code, const uint8_t *bytes)
{
	struct rc_function function = { code->address, code->size };
	struct rc_swaps swaps = rc_find_swaps(binary->file, bytes, code->size, code->address);
	RC_AUTO_FREE uint64_t *exits = NULL;
	size_t count = rc_list_exits(binary->file, function, &exits);
	uint64_t early = rc_find_early_exit(binary, function);

	for (size_t i = 0; i < count; i++)
		assert(is_instruction(code, exits[i]));
	assert(!early || is_instruction(code, early));
	for (unsigned argument = 0; argument < 2; argument++)
		assert(is_instruction(
			code, code->address + rc_arch_cheapest_probe(bytes, code->size, argument)));
	for (size_t i = 0; i < swaps.count; i++)
		assert(is_instruction(code, swaps.items[i].probed) &&
		       swaps.items[i].holder <= A64_LINK);
	free(swaps.items);
}

static void follow_frames(struct rc_binary *binary, const struct rc_code *code,
			  const uint8_t *bytes)
{
	RC_AUTO_FREE struct rc_register_use *uses = NULL;
	size_t count = rc_list_register_uses(binary, bytes, code->size, code->address, &uses);
	uint64_t middle = count / 2 * A64_BYTES;
	struct rc_rule rule = { 0 };
	uint64_t end = 0;

	for (size_t i = 0; i < count; i++)
		assert(uses[i].destination < count || uses[i].destination == RC_NO_DESTINATION);
	for (size_t i = 0; i < count && i < MOST_PATCHED; i++) {
		if (uses[i].address >= end)
			rule = rc_rule_at(binary, uses[i].address, &end);
		assert(end > uses[i].address);
		fuzz_patch_inside(code, uses[i].address, rule);
	}
	free(rc_rules_from_entries(bytes, code->size, &middle,
				   rc_may_start_function(bytes, code->size, middle)));
}

static void follow_calls(struct rc_binary *binary, const struct rc_code *code, const uint8_t *bytes)
{
	RC_AUTO_FREE uint64_t *returns = NULL;
	size_t count = rc_list_returns(binary, (struct rc_function){ code->address, code->size },
				       bytes, &returns);
	struct rc_callee callee;

	for (size_t i = 0; i < count; i++)
		rc_callee_before(binary, returns[i], &callee);
	rc_scan_references(binary, code->address, bytes, code->size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct rc_code code = { .address = 0x10000ff0 };
	struct rc_binaries binaries = { 0 };

	if (size < A64_BYTES || size > sizeof(code.bytes))
		return 0;
	memcpy(code.bytes, data, code.size = size);

	struct rc_module *module = module_of(&code);
	struct rc_binary *binary = rc_binary_of(&binaries, 0, module);

	rc_binary_add_symbols(binary, &(struct rc_symbol){ code.address, size, "f", true }, 1);
	for (size_t at = 0; at + A64_BYTES <= size; at += A64_BYTES)
		decode(a64_word(data + at), code.address + at);
	/* The sanitizer sees a read past the end of `data`, but not past that of the copy. */
	follow_values(data, size, code.address);
	find_probes(binary, &code, data);
	follow_frames(binary, &code, data);
	follow_calls(binary, &code, data);
	fuzz_patch_entry(&code);
	rc_binaries_destroy(&binaries);
	rc_module_close(module);
	return 0;
}

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed);

/* A mutation that moves bytes by less than an instruction leaves no code after it. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed)
{
	size_t count = size / A64_BYTES;

	if (!count || rand_r(&seed) % 8 == 0)
		return LLVMFuzzerMutate(data, size, most);

	uint8_t *word = data + rand_r(&seed) % count * A64_BYTES;

	if (rand_r(&seed) % 3)
		LLVMFuzzerMutate(word, A64_BYTES, A64_BYTES);
	else
		memmove(word, data + rand_r(&seed) % count * A64_BYTES, A64_BYTES);
	return size;
}
