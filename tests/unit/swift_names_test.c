/* The namer on bytes that we make up. Real metadata is tested end to end. */
#include <criterion/criterion.h>
#include <string.h>

#include "base/alloc.h"
#include "runtime/swift/swift.h"
#include "runtime/swift/types.h"
#include "seeded.h"
#include "swift_abi.h"

#define BASE 0x10000
#define PLENTY 100000000

static uint64_t bytes[4096];

static bool read_word(void *context __attribute__((unused)), uint64_t address, uint64_t *word)
{
	if (address % 8)
		abort();
	if (address - BASE >= sizeof(bytes))
		return false;
	*word = bytes[(address - BASE) / 8];
	return true;
}

static const struct rc_memory memory = { read_word, NULL };

static char *demangle(const char *mangled)
{
	struct swift_reader reader;

	memcpy(bytes, mangled, strlen(mangled) + 1);
	swift_reader_init(&reader, &memory, PLENTY);

	char *name =
		rc_strdup(swift_mangled_type(&reader, BASE, (struct swift_arguments){ 0 }).text);

	swift_reader_destroy(&reader);
	return name;
}

Test(mangled, types)
{
	static const char *const cases[][2] = {
		{ "SDySSSaySiGG", "Swift.Dictionary<Swift.String, Swift.Array<Swift.Int>>" },
		{ "3App4NodeCSgXw", "weak Swift.Optional<App.Node>" },
		{ "3App1GV2InCySi_SbG", "App.G<Swift.Int>.In<Swift.Bool>" },
		{ "3App4NodeC_A2Ct", "(App.Node, App.Node, App.Node)" },
		{ "Sb7builtin_Sb8externaltz_Xx",
		  "var (builtin: Swift.Bool, external: Swift.Bool)" },
		{ "Si13stdoutClosure_Si06stderrB0t",
		  "(stdoutClosure: Swift.Int, stderrClosure: Swift.Int)" },
		{ "SSSiYaYbKc", "@Sendable (Swift.Int) async throws -> Swift.String" },
		{ "yyScMYcc", "@Swift.MainActor () -> ()" },
		{ "S3SIegggo_", "(Swift.String, Swift.String) -> Swift.String" },
		{ "yts5Error_pIeghHrzo_", "@Sendable () async throws -> ()" },
		{ "7ElementSTQzSgz_x_SlRzlXX", "var Swift.Optional<A.Element>" },
		{ "q_qd__x_t", "?" },
		{ "x_q_qd__t", "(A, B, A1)" },
		{ "ypXp", "Any.Type" },
		{ "SE_SepXMT", "(Swift.Encodable & Swift.Decodable).Protocol" },
		{ "yXl", "Swift.AnyObject" },
		{ "Bi64_", "Builtin.Int64" },
		{ "s11InlineArrayVy$2_SiG", "Swift.InlineArray<3, Swift.Int>" },
		{ "lSl_px7ElementRts_XPXG",
		  "any Swift.Collection<Self.Swift.Collection.Element == A>" },
		{ "", "?" },
		{ "SiSi", "?" },
		{ "99App", "?" },
		{ "AZ", "?" },
	};

	for (size_t i = 0; i < RC_LENGTH(cases); i++) {
		RC_AUTO_FREE char *name = demangle(cases[i][0]);

		cr_expect_str_eq(name, cases[i][1], "%s gave %s", cases[i][0], name);
	}
}

Test(mangled, any_text_gives_a_bounded_name)
{
	static const char *const pieces[] = {
		"Si",  "Sa", "y",  "G",	    "_",  "t",	  "Sg",	  "AA", "A9B", "c",
		"x",   "q_", "Qz", "XX",    "Xx", "XP",	  "Rt",	  "Rz", "l",   "3Abc",
		"C",   "z",  "p",  "Iegg_", "Is", "0aB0", "QZ",	  "r",	"Xj",  "Ya",
		"S9i", "Xc", "\1", "\n",    "$",  "Bi",	  "\xff", "d",	"Ri",
	};
	uint64_t seed = 6;
	int understood = 0;

	for (int round = 0; round < 30000; round++) {
		RC_AUTO_FREE char *text = rc_strdup("Si");

		for (uint64_t count = next_random(&seed) % 9; count; count--)
			rc_append(&text, "%s", pieces[next_random(&seed) % RC_LENGTH(pieces)]);

		RC_AUTO_FREE char *name = demangle(text);

		if (!*name || strlen(name) > SWIFT_MAX_NAME)
			cr_assert_fail("%s gave %s", text, name);
		understood += strcmp(name, "?") != 0;
	}
	cr_assert_gt(understood, 3000);
}

static enum rc_naming name_box_of(uint64_t type, int64_t *effort, size_t *length)
{
	struct rc_type_name name = { 0 };
	struct rc_naming_state state = { .effort = *effort };
	enum rc_naming naming = rc_swift_name_type(
		&memory, &(struct rc_type_key){ type, 0, RC_SWIFT_BOX_OF }, &state, &name);

	*effort = state.effort;
	rc_naming_state_destroy(&state);
	*length = name.name ? strlen(name.name) : 0;
	free(name.name);
	free(name.module);
	return naming;
}

#define PAIR_WORDS 7

/* Pairs nested `depth` deep around (); each one's name is twice the length of the last. */
static void nest_pairs(size_t depth)
{
	for (size_t level = 0; level <= depth; level++) {
		uint64_t *tuple = &bytes[PAIR_WORDS * level];

		tuple[0] = SWIFT_TUPLE;
		tuple[1] = level < depth ? 2 : 0;
		tuple[3] = tuple[5] = BASE + 8 * (PAIR_WORDS * (level + 1));
	}
}

Test(limits, a_long_name_is_whole_and_a_bomb_is_cut_short)
{
	int64_t effort = PLENTY;
	size_t length;

	nest_pairs(11);
	cr_assert_eq(name_box_of(BASE, &effort, &length), RC_NAMED);
	cr_assert_eq(length, strlen("<box >") + 6 * (1UL << 11) - 4);

	nest_pairs(100);
	effort = PLENTY;
	cr_assert_eq(name_box_of(BASE, &effort, &length), RC_PARTLY_NAMED);
	cr_assert_leq(length, SWIFT_MAX_NAME);
	cr_assert_gt(effort, PLENTY - 3000000);
}

Test(limits, a_cycle_ends)
{
	int64_t effort = PLENTY;
	size_t length;

	bytes[0] = SWIFT_METATYPE;
	bytes[1] = BASE;
	cr_assert_eq(name_box_of(BASE, &effort, &length), RC_PARTLY_NAMED);
	cr_assert_eq(length, strlen("<box ?>") + SWIFT_MAX_DEPTH * strlen(".Type"));
}

Test(limits, nothing_is_read_once_the_effort_is_spent)
{
	int64_t effort = -1;
	size_t length;

	nest_pairs(3);
	cr_assert_eq(name_box_of(BASE, &effort, &length), RC_PARTLY_NAMED);
	cr_assert_eq(length, strlen("<box ?>"));
}

static uint64_t plausible_word(uint64_t *seed)
{
	static const uint64_t kinds[] = { SWIFT_CLASS,	     SWIFT_STRUCT,
					  SWIFT_TUPLE,	     SWIFT_FUNCTION,
					  SWIFT_EXISTENTIAL, SWIFT_EXTENDED_EXISTENTIAL };
	uint64_t value = next_random(seed);
	uint64_t relative = (uint32_t)((int)(next_random(seed) % 64) * 8 - 256);

	switch (next_random(seed) % 6) {
	case 0:
		return kinds[value % RC_LENGTH(kinds)];
	case 1: /* a descriptor's flags and parent */
		return relative << 32 | (value & 0x93);
	case 2:
		return relative;
	case 3:
		return value % 2 ? value : value % 5;
	default:
		return BASE + 8 * (value % RC_LENGTH(bytes));
	}
}

Test(limits, any_metadata_gives_a_bounded_name_for_bounded_effort)
{
	uint64_t seed = 7;
	int nontrivial = 0;

	for (int round = 0; round < 5; round++) {
		for (size_t i = 0; i < RC_LENGTH(bytes); i++)
			bytes[i] = plausible_word(&seed);
		for (size_t i = 0; i < RC_LENGTH(bytes); i++) {
			int64_t effort = PLENTY;
			size_t length;

			name_box_of(BASE + 8 * i, &effort, &length);
			if (length > SWIFT_MAX_NAME || effort < PLENTY - 5000000)
				cr_assert_fail("round %d, word %zu", round, i);
			nontrivial += length > strlen("<box ?>");
		}
	}
	cr_assert_gt(nontrivial, 500);
}
