/* The mangling's tree, and the demangler on damaged input. Its words are tested end to end. */
#include <criterion/criterion.h>
#include <string.h>

#include "base/alloc.h"
#include "runtime/swift/mangling/tree.h"
#include "runtime/swift/symbol_names.h"
#include "seeded.h"

#define PLENTY 100000000

static const char *const real_symbols[] = {
	"$s004JqIh17_StringProcessing16TypedIntProtocolPTl",
	"$s10Foundation01_A19NSNumberInitializerV0A10Essentials01_bC0AadEP10initialize5valueypSb_tFZTW",
	"$s10Foundation13DateFormatterC5stateA2C5StateV_tc33_66CE11EE7A5521424C6DC1071C50CDCFLlfc7WrapperL_Vwet",
	"$s10Foundation10FileHandleC011_nulldevicebC0_WZ",
	"$s10Foundation11PortMessageC04sendB0AA0B0CSgvpACTk",
	"$s10Foundation18_ErrorCodeProtocolP01_B4TypeAC_AA21_BridgedStoredNSErrorTn",
	"$s10Foundation2reoiyyAA7CGFloatVz_ADtF",
	"$s10Foundation8NSNumberCIgho_ACIeghr_ACXMTTyTA.27",
	"$s11Distributed0A5ActorPAAE9whenLocalyqd__Sgqd__xYiYaYbKXEYaKs8SendableRd__lFTu",
	"$s12_RegexParser16TypeConstructionO5tuple2ofypxn_tSKRzyp7ElementRtzlFZ6createL_yypqd__mSKRzypAGRSr__lF",
	"$s14ArgumentParser4TreeCA2A15ParsableCommand_pXpRszlE19InitializationErrorOyAaD_pXp_GML",
	"$s14_TestDiscovery014DiscoverableAsA7ContentPAAE03allaE7RecordsQryFZQOMQ",
	"$s17_StringProcessing10TypedIndexVyxq_GSKAASKRzrlMc",
	"$sSl7TestingAA8ExitTestV13CapturedValueV7ElementRtzrlE04takeD6Valuesqd__qd__Qp_tyKRvd__lF",
	"$sSa6appendyyxnFSS_Tg5Tf4gn_n",
	"$sxq_r0_lySiSSIsegnr_SgWOe",
	"$sSDySSSaySiGGz_XxWOh",
	"$s3App1fyyF1LL_VySi_GN",
};

static bool is_named(const char *symbol, bool qualified)
{
	struct rc_swift_symbol name;

	if (!rc_swift_demangle(symbol, qualified, &name))
		return false;
	if (!*name.text || strlen(name.text) > SWIFT_MAX_NAME || !name.module)
		cr_assert_fail("%s gave %s", symbol, name.text);
	free(name.text);
	free(name.module);
	return true;
}

static const char *any_symbol(uint64_t *seed)
{
	return real_symbols[next_random(seed) % RC_LENGTH(real_symbols)];
}

/* Replaces a few bytes with a piece of another symbol, or with any byte. */
static char *mutate(const char *symbol, uint64_t *seed)
{
	const char *donor = any_symbol(seed);
	char noise[] = { (char)next_random(seed), 0 };
	const char *piece =
		next_random(seed) % 4 ? donor + next_random(seed) % strlen(donor) : noise;
	int kept = next_random(seed) % (strlen(symbol) + 1);
	int added = next_random(seed) % 8;
	size_t dropped = strnlen(symbol + kept, next_random(seed) % 4);

	return rc_format("%.*s%.*s%s", kept, symbol, added, piece, symbol + kept + dropped);
}

Test(symbols, a_damaged_symbol_gives_a_bounded_name_or_none)
{
	uint64_t seed = 8;
	int named = 0;

	for (size_t i = 0; i < RC_LENGTH(real_symbols); i++)
		cr_assert(is_named(real_symbols[i], true), "%s", real_symbols[i]);
	for (int round = 0; round < 2000; round++) {
		RC_AUTO_FREE char *symbol = rc_strdup(any_symbol(&seed));

		/* Damage that still parses is kept, so that later damage reaches further. */
		for (int step = 0; step < 50; step++) {
			char *damaged = mutate(symbol, &seed);
			bool kept = is_named(damaged, step % 2);

			named += kept;
			free(kept ? symbol : damaged);
			symbol = kept ? damaged : symbol;
		}
	}
	cr_assert_gt(named, 3000);
}

Test(symbols, what_is_not_wholly_understood_has_no_name)
{
	static const char *const symbols[] = {
		"",	  "main",	"_ZN3foo3barEv",  "$s",
		"$s3App", "$s3App1fyy", "$s3App1fyyFSi",  "$s3App1fyyFT!",
		"$s9App", "$s\1abcdN",	"$s3App002zzyyF", "$sypXgMq",
	};

	for (size_t i = 0; i < RC_LENGTH(symbols); i++)
		cr_expect_not(is_named(symbols[i], false), "%s", symbols[i]);
}

static bool repeated_is_named(const char *start, const char *piece, int times, const char *end)
{
	RC_AUTO_FREE char *symbol = rc_strdup(start);

	while (times--)
		rc_append(&symbol, "%s", piece);
	rc_append(&symbol, "%s", end);
	return is_named(symbol, true);
}

Test(symbols, limits_are_above_real_use)
{
	cr_expect(repeated_is_named("$s3App1fyyF", "yycfU_", 200, ""));
	cr_expect_not(repeated_is_named("$s3App1fyyF", "yycfU_", 300, ""));
	cr_expect(repeated_is_named("$sSi_", "Si", 1000, "tN"));
	cr_expect_not(repeated_is_named("$sSi_", "Si", 5000, "tN"));
	cr_expect_not(repeated_is_named("$sSi_", "S99999999i", 1, "tN"));
	cr_expect_not(repeated_is_named("$s3App1fyyF.", "x", SWIFT_MAX_MANGLED_SYMBOL, ""));
}

/* Optional pairs, each of which holds the last one twice. */
static char *doubling(int levels)
{
	char *type = rc_strdup("SiSg");

	for (int level = 0; level < levels; level++)
		rc_append(&type, "_A%ctSg", 'A' + level);
	return type;
}

Test(symbols, a_vast_type_matters_only_if_it_is_printed)
{
	RC_AUTO_FREE char *small = doubling(5);
	RC_AUTO_FREE char *vast = doubling(26);
	struct swift_reader reader;

	cr_expect(repeated_is_named("$s", small, 1, "N"));
	cr_expect_not(repeated_is_named("$s", vast, 1, "N"));
	cr_expect(repeated_is_named("$sSa", vast, 1, "fU_"));
	swift_reader_init(&reader, NULL, PLENTY);
	cr_expect(swift_parse_type(&reader, small));
	cr_expect_not(swift_parse_type(&reader, vast));
	swift_reader_destroy(&reader);
}

Test(tree, a_nested_generic_lists_all_its_arguments)
{
	struct swift_reader reader;

	swift_reader_init(&reader, NULL, PLENTY);

	const struct swift_node *weak = swift_parse_type(&reader, "3App1GV2InCySi_qd_0_GXw");

	cr_assert(weak && weak->kind == SWIFT_NODE_WEAK);

	const struct swift_node *bound = weak->children[0];
	const struct swift_node *arguments = bound->children[1];

	cr_assert(bound->kind == SWIFT_NODE_BOUND_GENERIC && bound->number == 1);
	cr_assert(bound->children[0]->letter == 'C' && arguments->count == 2);
	cr_assert_str_eq(arguments->children[0]->text, "Int");
	cr_assert(arguments->children[1]->depth == 1 && arguments->children[1]->number == 1);
	swift_reader_destroy(&reader);
}

Test(tree, a_function_has_its_convention)
{
	static const char *const cases[][2] = {
		{ "yyc", "c" },	 { "yyXC", "C" },  { "yyXf", "f" },
		{ "Ieg_", "c" }, { "IetC_", "C" }, { "Iet_", "f" },
	};
	struct swift_reader reader;

	swift_reader_init(&reader, NULL, PLENTY);
	for (size_t i = 0; i < RC_LENGTH(cases); i++)
		cr_expect_eq(swift_parse_type(&reader, cases[i][0])->letter, *cases[i][1]);
	swift_reader_destroy(&reader);
}
