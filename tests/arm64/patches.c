/*
 * Plans a patch for every function of the Swift runtime, and has Capstone read the result. Also
 * checks where a region goes, and how many instructions a stub adds.
 */
#include <capstone/capstone.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/alloc.h"
#include "engine/inline/counting.h"
#include "engine/inline/region.h"
#include "engine/inline/stub_offsets.h"
#include "support/check.h"
#include "support/functions.h"

#define MEGABYTE (1ULL << 20)
#define BIAS 0xffff80000000
#define REGION (BIAS - 64 * MEGABYTE)
/* Of the instructions in the middle of functions, one in so many is moved. */
#define STRIDE 37

static csh capstone;
static struct stubs stubs;
static size_t patched, entry_points, moved, relative, in_pairs;

struct text {
	char name[CS_MNEMONIC_SIZE];
	char operands[160]; /* without the last, if that is a number */
	uint64_t number;
};

static struct text read_text(const uint8_t *code, uint64_t address)
{
	static cs_insn *instruction;
	struct text text = { 0 };

	instruction = instruction ?: cs_malloc(capstone);
	if (!cs_disasm_iter(capstone, &code, &(size_t){ A64_BYTES }, &address, instruction))
		return text;
	snprintf(text.name, sizeof(text.name), "%s", instruction->mnemonic);
	snprintf(text.operands, sizeof(text.operands), "%s", instruction->op_str);

	char *last = strrchr(text.operands, '#');

	if (last && !strchr(text.operands, '[')) {
		text.number = strtoull(last + 1, NULL, 0);
		*last = 0;
	}
	return text;
}

static struct text in_stub(uint64_t address)
{
	return read_text(stubs.code + (address - stubs.region), address);
}

static bool starts(const char *text, const char *start)
{
	return !strncmp(text, start, strlen(start));
}

static bool jumps(uint64_t address, uint64_t target)
{
	struct text text = in_stub(address);

	return !strcmp(text.name, "b") && text.number == target;
}

/* Returns the address after the ADRP, and the ADD if it needs one; 0 if they make another value. */
static uint64_t makes(uint64_t address, const char *holder, uint64_t value)
{
	struct text page = in_stub(address), rest = in_stub(address + 4);

	if (strcmp(page.name, "adrp") != 0 || !starts(page.operands, holder))
		return 0;
	if (page.number == value)
		return address + 4;
	return !strcmp(rest.name, "add") && page.number + rest.number == value ? address + 8 : 0;
}

/* Whether the code at `copy` does what the instruction did, and goes on where that would. */
static bool is_equivalent(const uint8_t *code, uint64_t address, uint64_t copy)
{
	struct text was = read_text(code, address), is = in_stub(copy);
	uint64_t next = address + 4;

	relative++;
	if (!strcmp(was.name, "b") || !strcmp(was.name, "bl"))
		return jumps(copy, was.number);
	if (starts(was.name, "b.") || starts(was.name, "cb") || !strcmp(was.name, "tbz") ||
	    !strcmp(was.name, "tbnz"))
		return !strcmp(is.name, was.name) && !strcmp(is.operands, was.operands) &&
		       jumps(is.number, was.number) && jumps(copy + 4, next);
	if (starts(was.name, "adr"))
		return (copy = makes(copy, was.operands, was.number)) && jumps(copy, next);
	if (starts(was.name, "ldr") && was.number)
		return (copy = makes(copy + 4, "x1", was.number)) &&
		       starts(in_stub(copy).operands, was.operands) && jumps(copy + 8, next);
	relative--;
	return !memcmp(code, stubs.code + (copy - stubs.region), A64_BYTES) &&
	       (starts(was.name, "ret") || !strcmp(was.name, "br") || jumps(copy + 4, next));
}

static void empty_stubs(void)
{
	static size_t counter_bytes;

	stubs.size = counter_bytes = counter_bytes ?: stubs.size;
	stubs.jump_count = stubs.bypass_count = stubs.rule_count = 0;
}

static const char *plan(const struct function *function, struct rc_inline_probe probe)
{
	empty_stubs();
	probe.layout = rc_runtimes[0]->layout;
	return stubs_add(&stubs, probe, 0, function->code, function->size,
			 BIAS + function->address);
}

static void check_entry(const struct function *function)
{
	const char *problem = plan(function, (struct rc_inline_probe){ .sites = true });
	uint64_t second = BIAS + function->address + 4;

	if (problem) {
		CHECK(starts(problem, "it") && !stubs.jump_count, "%#lx: %s", function->address,
		      problem);
		return;
	}
	patched++;

	struct text jump = read_text(stubs.jumps[0].bytes, second);
	struct text first = read_text(function->code, second - 4);
	bool calls = !strcmp(read_text(function->code + 4, second).name, "bl");
	uint64_t body = jump.number;

	if (!CHECK(stubs.jumps[0].address == second && !strcmp(jump.name, calls ? "bl" : "b") &&
			   jump.number - REGION < stubs.size,
		   "%#lx has the wrong jump", function->address))
		return;
	/* The fast path ends by popping what it pushed first. */
	while (a64_word(stubs.code + (body - REGION)) != 0xa8c33fee)
		body += 4;
	CHECK(is_equivalent(function->code + 4, second, body + 4), "%#lx is moved wrongly",
	      function->address);
	CHECK(!(starts(first.operands, "x0,") || starts(first.operands, "w0,")) ||
		      starts(first.name, "cm") || starts(first.name, "st") ||
		      !strcmp(first.name, "tst") || !strcmp(first.name, "cbz"),
	      "%#lx has lost its argument to %s", function->address, first.name);
}

static void check_entry_point(const struct function *function, struct rc_point point)
{
	const struct rc_inline_probe probes[] = {
		{ .point = point },
		{ .point = point, .sites = true },
		{ .point = point,
		  .stacks = true,
		  .sends = true,
		  .wraps = (point.events & RC_ALLOCS) && !point.born_in_argument },
	};

	entry_points++;
	for (size_t i = 0; i < RC_LENGTH(probes); i++) {
		const char *problem = plan(function, probes[i]);

		CHECK(!problem, "%s: %s", function->name, problem);
	}
}

static void check_middle(const struct function *function)
{
	uint64_t start = BIAS + function->address;
	struct rc_disassembly listing = rc_disassemble(function->code, function->size, start);
	bool in_pair = false;

	for (size_t at = 0; at < function->size; at += 4) {
		/* Capstone is slow, so it is asked only about this class of encodings. */
		bool may_be_exclusive = (a64_word(function->code + at) & 0x3f800000) == 0x08000000;
		struct text text = may_be_exclusive ? read_text(function->code + at, start + at)
						    : (struct text){ 0 };
		struct rc_inner_point inner = { .probed = start + at };
		struct window window;

		in_pair |= starts(text.name, "ldx") || starts(text.name, "ldax");
		if (!in_pair && (inner.probed / 4) % STRIDE)
			continue;

		const char *problem = window_inside(&listing, start + function->size, &inner,
						    &(struct rc_inline_probe){ 0 }, &window);

		in_pairs += in_pair;
		CHECK(problem || !in_pair, "%#lx is in an exclusive pair", inner.probed - BIAS);
		in_pair &= !starts(text.name, "stx") && !starts(text.name, "stlx");
		if (problem)
			continue;
		empty_stubs();

		uint64_t copy = here(&stubs);

		emit_window(&stubs, &window);
		CHECK(is_equivalent(function->code + at, inner.probed, copy),
		      "%#lx is moved wrongly", inner.probed - BIAS);
		moved++;
	}
}

static void check_function(const struct function *function, void *context RC_UNUSED)
{
	const struct rc_runtime_ops *swift = rc_runtimes[0];

	check_entry(function);
	check_middle(function);
	for (size_t i = 0; starts(function->name, "swift_") && i < swift->entry_count; i++)
		if (!strcmp(function->name, swift->entries[i].symbol))
			check_entry_point(function, swift->entries[i].point);
}

static void check_rotated_pair(void)
{
	/* 1: stxr w2, x1, [x0]; cbz w2, 2f; ldxr x3, [x0]; cmp x3, x4; b.eq 1b; 2: ret */
	const uint32_t code[] = { 0xc8027c01, 0x34000082, 0xc85f7c03,
				  0xeb04007f, 0x54ffff80, 0xd65f03c0 };
	struct rc_disassembly listing = rc_disassemble((const uint8_t *)code, sizeof(code), BIAS);

	for (size_t i = 0; i < RC_LENGTH(code); i++)
		CHECK(!window_inside(&listing, BIAS + sizeof(code),
				     &(struct rc_inner_point){ .probed = BIAS + 4 * i },
				     &(struct rc_inline_probe){ 0 },
				     &(struct window){ 0 }) == (i == 1 || i == 5),
		      "instruction %zu of a loop that starts in its middle", i);
}

static void check_reach(void)
{
	/* nop; b to 100 MiB further on; ret */
	const uint32_t code[] = { 0xd503201f, 0x14000000 | 25 * MEGABYTE, 0xd65f03c0 };

	CHECK(!stubs.out_of_reach, "the runtime is within reach");
	plan(&(struct function){ .code = (const uint8_t *)code, .size = sizeof(code) },
	     (struct rc_inline_probe){ 0 });
	CHECK(stubs.out_of_reach, "a branch of 164 MiB cannot be encoded");
}

/* The runtime is in the middle of a program of 1 GiB, parts of which are then unmapped. */
static void check_placing(void)
{
	const uint64_t size = 1024 * MEGABYTE;
	char *mapped = mmap(NULL, size + MEGABYTE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	uint64_t start = ((uint64_t)mapped + MEGABYTE - 1) & -MEGABYTE;
	uint64_t middle = start + size / 2;
	GElf_Phdr segment = { .p_type = PT_LOAD, .p_memsz = size };
	struct rc_module module = { .bias = start, .segments = &segment, .segment_count = 1 };
	struct rc_function functions[RC_INLINE_POINTS] = { { size / 2, 64 } };
	struct rc_runtime_copy copy = { .module = &module, .located.functions = functions };
	const struct {
		int64_t start, size, expected; /* MiB, from the runtime */
	} gaps[] = {
		{ -130, 1, 0 },	   /* out of reach */
		{ 100, 400, 128 }, /* as far from a heap at its bottom as can be */
		{ -110, 1, -109 }, /* the top of a gap is better */
	};

	for (size_t i = 0; i < RC_LENGTH(gaps); i++) {
		struct address_space space;
		uint64_t end = middle + gaps[i].expected * MEGABYTE;

		munmap((void *)(middle + gaps[i].start * MEGABYTE), gaps[i].size * MEGABYTE);
		region_scan_maps(getpid(), &copy, NULL, 0, &space);
		CHECK(gaps[i].expected ? end - space.free_address - REGION_BYTES <= WIPED_BYTES &&
						 region_in_reach(&copy, space.free_address)
				       : !space.free_address,
		      "gap %zu gives %#lx for %#lx", i, space.free_address, middle);
	}
}

/* A fast path takes no branch. With it go the jump to the stub and the jump back. */
static size_t instructions_added(int by, bool lse)
{
	const struct stub_template *stub =
		&rc_stub_templates[RC_STUB_TYPE_AND_COUNT][by][RC_STUB_PLAIN][lse];

	return (stub->size - stub->fast) / A64_BYTES + 2;
}

static void check_costs(void)
{
	/* The manual gives these. */
	const size_t expected[] = {
		[RC_STUB_BY_TYPE] = 33, [RC_STUB_BY_SITE] = 51, [RC_STUB_BY_STACK] = 38
	};

	for (int by = 0; by < (int)RC_LENGTH(expected); by++)
		CHECK(instructions_added(by, true) == expected[by] &&
			      instructions_added(by, false) == expected[by] + 3,
		      "template %d adds %zu instructions", by, instructions_added(by, true));
}

int main(int count, char **arguments)
{
	if (count != 2 || cs_open(CS_ARCH_ARM64, CS_MODE_ARM, &capstone))
		return EXIT_FAILURE;
	stubs_begin(&stubs, REGION);

	size_t functions = for_each_function(arguments[1], check_function, NULL);

	/* The linker may have folded a few entry points into one. */
	CHECK(entry_points + 4 >= rc_runtimes[0]->entry_count, "%zu entry points", entry_points);
	CHECK(patched > functions / 2 && relative > 1000 && in_pairs > 0, "too little was checked");
	check_rotated_pair();
	check_reach();
	check_placing();
	check_costs();
	printf("patches: %zu of %zu functions, with %zu entry points; %zu other instructions moved, "
	       "%zu refused in exclusive pairs; a retain gains %zu instructions, or %zu by site\n",
	       patched, functions, entry_points, moved, in_pairs,
	       instructions_added(RC_STUB_BY_TYPE, true),
	       instructions_added(RC_STUB_BY_SITE, true));
	return check_status();
}
