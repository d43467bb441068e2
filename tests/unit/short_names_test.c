#include <criterion/criterion.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "output/short_names.h"
#include "seeded.h"

#define NAMES 300
#define COLUMNS 50

static void shorten_all(char **texts, size_t count)
{
	struct rc_short_names names;

	rc_short_names_init(&names, "...");
	for (size_t i = 0; i < count; i++)
		free(rc_shorten_names(&names, texts[i], COLUMNS));
	rc_short_names_end_learning(&names);
	for (size_t i = 0; i < count; i++) {
		RC_AUTO_FREE char *whole = texts[i];

		texts[i] = rc_shorten_names(&names, whole, COLUMNS);
	}
	rc_short_names_destroy(&names);
}

static char *nested(const char *lead, const char *core)
{
	char *text = rc_strdup(lead);

	for (int i = 0; i < 20; i++)
		rc_append(&text, "Pipeline.MappedSequence<");
	rc_append(&text, "%s", core);
	for (int i = 0; i < 20; i++)
		rc_append(&text, ", (Swift.Int) -> Swift.String>");
	rc_append(&text, ">");
	return text;
}

Test(short_names, keep_what_tells_them_apart)
{
	char *texts[] = { nested("App.Stage<", "App.Invoice"), nested("App.Stage<", "App.Receipt"),
			  nested("Stage<", "App.Invoice"), rc_strdup("Swift.Array<App.Node>") };

	shorten_all(texts, RC_LENGTH(texts));
	cr_assert_str_eq(texts[0], "App.Stage<MappedSequence<...Invoice...>>");
	cr_assert_str_eq(texts[1], "App.Stage<MappedSequence<...Receipt...>>");
	cr_assert_str_eq(texts[2], "Stage<MappedSequence<...Invoice...>>");
	cr_assert_str_eq(texts[3], "Swift.Array<App.Node>");
	for (size_t i = 0; i < RC_LENGTH(texts); i++)
		free(texts[i]);
}

static void append_random(char **text, uint64_t *seed, int depth)
{
	rc_append(text, "%s.Container%d", next_random(seed) % 9 ? "App" : "Lib",
		  (int)(next_random(seed) % 2));
	for (int i = 0; depth && i < 2; i++) {
		rc_append(text, "%s", i ? ", " : "<");
		append_random(text, seed, depth - 1 - (depth > 1 && next_random(seed) % 9 == 0));
	}
	rc_append(text, "%s", depth ? ">" : "");
}

Test(short_names, different_names_never_look_alike)
{
	char *texts[NAMES] = { 0 };
	char *wholes[NAMES];
	uint64_t seed = 3;

	for (size_t i = 0; i < NAMES; i++) {
		append_random(&texts[i], &seed, 2 + (int)i % 3);
		wholes[i] = rc_strdup(texts[i]);
	}
	shorten_all(texts, NAMES);
	for (size_t i = 0; i < NAMES; i++) {
		cr_assert_leq(rc_text_columns(texts[i]), COLUMNS + strlen("#300"));
		for (size_t j = 0; j < i; j++)
			if (!strcmp(texts[i], texts[j]) != !strcmp(wholes[i], wholes[j]))
				cr_assert_fail("%s and %s", wholes[i], wholes[j]);
	}
	for (size_t i = 0; i < NAMES; i++) {
		free(texts[i]);
		free(wholes[i]);
	}
}
