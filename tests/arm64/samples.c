/*
 * What the sampler believes of each instruction of the real runtime's reference counting: which
 * register has the object, and where the caller is. Emulated timers interrupt few instructions, so
 * this stops at every one that runs.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <inttypes.h>
#include <link.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include "arch/aarch64/decode.h"
#include "base/alloc.h"
#include "cpu.h"
#include "engine/kernel/instructions.h"
#include "support/check.h"
#include "target/frame_rules.h"

#define BREAKPOINT 0xd4200000
#define OBJECT_BYTES 32
#define HEAP_LOCAL_VARIABLE 0x400

struct breakpoint {
	uint32_t *at;
	uint32_t word;
};

/* Global, for the signal handler. */
static struct {
	void *library;
	uint64_t bias;
	struct rc_binary *binary;
	struct instructions code;
	struct breakpoint *breakpoints;
	size_t breakpoint_count;
	uint8_t *has_atomics; /* the flag by which outline atomics choose their instructions */
	uint64_t subject;
	struct rc_unwind_cursor caller; /* zeros until the first stop of a call */
	size_t stops, held, in_atomics, held_in_atomics;
} run;

static void destroy(void)
{
}

/* A type's metadata starts at its kind, after its destructor and its value witnesses. */
static const uint64_t *metadata(void)
{
	static uint64_t words[4] = { [2] = HEAP_LOCAL_VARIABLE };

	words[0] = (uint64_t)destroy;
	return words + 2;
}

static const struct rc_instruction *find(uint64_t address)
{
	for (size_t i = 0; i < run.code.count; i++)
		if (run.code.keys[i].address == address)
			return &run.code.values[i];
	return NULL;
}

static __u64 read_word(void *context RC_UNUSED, __u64 address)
{
	return *(const uint64_t *)address;
}

/* To the first frame that is not the runtime's. */
static struct rc_unwind_cursor unwind(const mcontext_t *registers, struct rc_rule rule)
{
	struct rc_unwind_cursor cursor = { registers->sp, registers->regs[A64_FRAME_POINTER],
					   registers->regs[A64_LINK] };

	do {
		uint64_t end = rc_frame_end(&cursor, rule);

		if (rule.flags & RC_RULE_LINKED)
			rc_unwind_linked(&cursor, rule, read_word, NULL);
		else if (end)
			rc_unwind_step(&cursor, rule, end, read_word, NULL);
		else
			return (struct rc_unwind_cursor){ 0 };
		cursor.address &= ~rc_signature_bits();
		rule = rc_rule_at_call(run.binary, cursor.address - 1 - run.bias, &(uint64_t){ 0 });
	} while (rc_module_segment_at(run.binary->file, cursor.address - run.bias));
	return cursor;
}

static void write_word(uint32_t *at, uint32_t word)
{
	*at = word;
	__builtin___clear_cache((char *)at, (char *)(at + 1));
}

static void check_holder(const mcontext_t *registers, const struct rc_instruction *instruction)
{
	uint64_t value = registers->regs[instruction->holder] & SWIFT_POINTER_MASK;

	CHECK(instruction->subject == RC_SUBJECT_TYPE
		      ? value == (uint64_t)metadata()
		      : value == run.subject || value == run.subject + 8,
	      "x%d has something else at %llx", instruction->holder, registers->pc - run.bias);
}

static void on_breakpoint(int signal RC_UNUSED, siginfo_t *info RC_UNUSED, void *context)
{
	const mcontext_t *registers = &((ucontext_t *)context)->uc_mcontext;
	const struct rc_instruction *own = find(registers->pc);
	const struct rc_instruction *instruction =
		own ?: find(RC_IN_CALLEE_OF(registers->regs[A64_LINK]));

	for (size_t i = 0; i < run.breakpoint_count; i++)
		if ((uint64_t)run.breakpoints[i].at == registers->pc)
			write_word(run.breakpoints[i].at, run.breakpoints[i].word);
	/* Other code calls the outline atomics too. */
	if (!instruction)
		return;
	if (!run.caller.address)
		run.caller = (struct rc_unwind_cursor){ registers->sp,
							registers->regs[A64_FRAME_POINTER],
							registers->regs[A64_LINK] };

	struct rc_unwind_cursor caller = unwind(registers, instruction->rule);
	bool typed = instruction->holder != RC_NO_REGISTER;

	CHECK(!memcmp(&caller, &run.caller, sizeof(caller)), "the caller is lost at %llx",
	      registers->pc - run.bias);
	if (typed)
		check_holder(registers, instruction);
	run.stops++;
	run.held += typed;
	run.in_atomics += !own;
	run.held_in_atomics += !own && typed;
}

static void add_breakpoint(uint64_t address)
{
	uint64_t page = getpagesize();

	mprotect((void *)(address & -page), page, PROT_READ | PROT_WRITE | PROT_EXEC);
	RC_PUSH(run.breakpoints, run.breakpoint_count,
		(struct breakpoint){ (uint32_t *)address, *(uint32_t *)address });
}

/* It tests its flag, and then has two versions, each with a return. */
static void add_outline_atomic(uint64_t call)
{
	uint64_t page = 0;
	int returns = 0;

	for (uint64_t at = a64_decode(*(uint32_t *)call, call).target; returns < 2;
	     at += A64_BYTES) {
		struct a64_instruction instruction = a64_decode(*(uint32_t *)at, at);

		if (instruction.kind == A64_ADRP || instruction.kind == A64_ADR)
			page = instruction.target;
		if (instruction.kind == A64_LOAD)
			run.has_atomics = (uint8_t *)page + instruction.offset;
		returns += instruction.kind == A64_RETURN;
		add_breakpoint(at);
	}
}

static uint64_t call(const char *name, uint64_t first, uint64_t second, uint64_t third)
{
	uint64_t (*function)(uint64_t, uint64_t, uint64_t) = dlsym(run.library, name);

	run.caller.address = 0;
	for (size_t i = 0; i < run.breakpoint_count; i++)
		if (*run.breakpoints[i].at != BREAKPOINT)
			write_word(run.breakpoints[i].at, BREAKPOINT);
	return function(first, second, third);
}

/* The most common operations must have their type wherever they can wait for memory. */
static void check_counting(uint64_t object)
{
	const char *const names[] = {
		"swift_retain",
		"swift_release",
		"swift_retain_n",
		"swift_release_n",
		"swift_bridgeObjectRetain",
		"swift_bridgeObjectRelease",
		"swift_unownedRetain",
		"swift_unownedRelease",
	};

	for (size_t i = 0; i < RC_LENGTH(names); i++) {
		size_t stops = run.stops;
		size_t unheld = run.in_atomics - run.held_in_atomics;

		call(names[i], object, 2, 0);
		CHECK(run.stops > stops + 10, "%s is not listed", names[i]);
		CHECK(run.in_atomics - run.held_in_atomics == unheld,
		      "%s has no type within its atomic", names[i]);
	}
}

static void live_and_die(bool has_side_table)
{
	uint64_t weak;

	run.subject = call("swift_allocObject", (uint64_t)metadata(), OBJECT_BYTES, 7);
	check_counting(run.subject);
	if (has_side_table) {
		call("swift_weakInit", (uint64_t)&weak, run.subject, 0);
		call("swift_retain", run.subject, 0, 0);
		call("swift_release", run.subject, 0, 0);
		call("swift_weakDestroy", (uint64_t)&weak, 0, 0);
	}
	call("swift_release", run.subject, 0, 0);
	call("swift_deallocObject", run.subject, OBJECT_BYTES, 7);
}

int main(int count, char **arguments)
{
	struct rc_binaries binaries = { 0 };
	struct rc_runtime_copy copy;
	struct link_map *map;

	run.library = count == 2 ? dlopen(arguments[1], RTLD_NOW) : NULL;
	if (!CHECK(run.library && !dlinfo(run.library, RTLD_DI_LINKMAP, &map),
		   "give the path of libswiftCore.so"))
		return check_status();

	struct rc_module *module =
		rc_module_open(open(arguments[1], O_RDONLY | O_CLOEXEC), arguments[1]);

	run.bias = module->bias = map->l_addr;
	run.binary = rc_binary_of(&binaries, 0, module);
	if (!CHECK(rc_runtime_locate(0, module, &copy), "Swift is not recognised"))
		return check_status();
	run.code = list_instructions(&copy, 0, run.binary);
	for (size_t i = 0; i < run.code.count; i++) {
		uint64_t address = run.code.keys[i].address;

		if (address % A64_BYTES)
			add_outline_atomic((address & -A64_BYTES) - A64_BYTES);
		else
			add_breakpoint(address);
	}
	sigaction(SIGTRAP,
		  &(struct sigaction){ .sa_sigaction = on_breakpoint, .sa_flags = SA_SIGINFO },
		  NULL);
	live_and_die(false);
	/* As on a CPU that has only exclusive loads and stores. */
	if (run.has_atomics)
		*run.has_atomics = 0;
	live_and_die(true);
	CHECK(run.held > run.stops / 2 && (run.in_atomics || !run.has_atomics),
	      "too few instructions have a type");
	printf("samples: %zu stops, %zu with a type; in outline atomics %zu, %zu with a type\n",
	       run.stops, run.held, run.in_atomics, run.held_in_atomics);
	/* So that no breakpoint is hit at exit. */
	for (size_t i = 0; i < run.breakpoint_count; i++)
		write_word(run.breakpoints[i].at, run.breakpoints[i].word);
	return check_status();
}
