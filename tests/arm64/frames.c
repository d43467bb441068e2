/* Unwind rules on the real runtime and C library: those from the code against .eh_frame's. */
#include <dlfcn.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "arch/aarch64/decode.h"
#include "base/alloc.h"
#include "support/check.h"
#include "support/functions.h"
#include "target/frame_rules.h"
#include "target/stack_height.h"

struct tally {
	struct rc_binary *binary;
	bool describes_all; /* .eh_frame holds at every instruction, as gcc's does */
	size_t compared;
	size_t opaque;
	size_t exits;
};

/*
 * gcc counts from the stack pointer even where there is a frame pointer. Away from calls it notes
 * a save or a restore late, while the register and its slot are both good.
 */
static bool agree(struct rc_rule derived, struct rc_rule described, bool calls)
{
	unsigned differing = derived.flags ^ described.flags;
	bool one_has_frame_slot = !derived.frame_slot != !described.frame_slot;

	return ((differing & RC_RULE_FROM_FRAME) || derived.end_offset == described.end_offset) &&
	       (differing & RC_RULE_LINKED ? !calls
					   : derived.return_depth == described.return_depth) &&
	       (one_has_frame_slot ? !calls : derived.frame_slot == described.frame_slot);
}

static void check_function(const struct function *function, void *context)
{
	struct tally *tally = context;
	RC_AUTO_FREE struct rc_code_rules *rules =
		rc_rules_from_code(function->code, function->size);
	struct rc_rule described;
	uint64_t end = 0;

	for (size_t at = 0; at < function->size; at += A64_BYTES) {
		uint64_t address = function->address + at;
		uint32_t word = a64_word(function->code + at);
		bool calls = A64_IS_BL(word) || A64_IS_BLR(word);

		if (A64_IS_RET(word)) {
			struct rc_rule rule = rc_rule_at(tally->binary, address, &(uint64_t){ 0 });

			tally->exits++;
			CHECK((rule.flags == RC_RULE_LINKED && !rule.end_offset) ||
				      (rule.flags & (RC_RULE_OPAQUE | RC_RULE_OUTERMOST)),
			      "a frame is left at the return at %" PRIx64, address);
		}
		if ((!calls && !tally->describes_all) ||
		    (address >= end &&
		     !rc_described_rule(tally->binary, address, &described, &end)) ||
		    (described.flags & (RC_RULE_OPAQUE | RC_RULE_OUTERMOST)))
			continue;

		struct rc_rule derived = rc_code_rule_at(rules, at, &(uint64_t){ 0 });

		tally->compared++;
		tally->opaque += derived.flags == RC_RULE_OPAQUE;
		CHECK(derived.flags == RC_RULE_OPAQUE || agree(derived, described, calls),
		      "the rules differ at %" PRIx64, address);
	}
}

static void check_file(struct rc_binaries *binaries, const char *path, bool describes_all)
{
	struct rc_module *module = rc_module_open(open(path, O_RDONLY | O_CLOEXEC), path);
	struct tally tally = { .binary = rc_binary_of(binaries, 0, module),
			       .describes_all = describes_all };

	if (!CHECK(tally.binary, "cannot read %s", path))
		return;
	for_each_function(path, check_function, &tally);
	CHECK(tally.compared > 10000 && tally.exits > 1000 && tally.opaque < tally.compared / 50,
	      "too few rules come from the code of %s", path);
	printf("frames: %s: %zu rules compared, %zu of them opaque; %zu returns\n", basename(path),
	       tally.compared, tally.opaque, tally.exits);
	rc_module_close(module);
}

int main(int count, char **arguments)
{
	struct rc_binaries binaries = { 0 };
	Dl_info c_library;

	if (!CHECK(count == 2 && dladdr(stdout, &c_library), "give the path of libswiftCore.so"))
		return check_status();
	check_file(&binaries, arguments[1], false);
	check_file(&binaries, c_library.dli_fname, true);
	rc_binaries_destroy(&binaries);
	return check_status();
}
