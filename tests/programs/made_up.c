/*
 * Usage: made-up folded|flamegraph|pprof|json shop|backwards|hostile|STACKS [timed]
 * Writes a profile that no real program would give on demand, and if timed, the CPU seconds of the
 * writing alone on standard error.
 */
#include <string.h>

#include "../unit/seeded.h"
#include "base/clock.h"
#include "output/html/format.h"

#define DEPTH 20
#define FUNCTIONS 5000
#define TYPES 200

static struct rc_profile profile;

static uint32_t frame(const char *function, uint32_t line, uint32_t flags)
{
	bool own = flags & RC_FRAME_OWN;

	return rc_stacks_frame(
		&profile.stacks,
		&(struct rc_frame){
			rc_pool_add(&profile.texts, function),
			rc_pool_add(&profile.texts, !line ? ""
						    : own ? "/src/shop.swift"
							  : "/src/lib.swift"),
			rc_pool_add(&profile.texts, own ? "/bin/shop" : "/lib/libswiftCore.so"),
			line, .flags = flags });
}

static uint32_t call(uint32_t caller, const char *function, uint32_t line, uint32_t flags)
{
	return rc_stacks_push(&profile.stacks, caller, frame(function, line, flags));
}

static void count(uint32_t stack, const char *type, uint64_t retains, uint64_t releases,
		  uint64_t allocs)
{
	rc_profile_count(&profile, rc_profile_type(&profile, "swift", type, "App"), stack,
			 &(struct rc_counts){ .events = { retains, releases, allocs } });
}

static void add_shop_stack(int which)
{
	const uint32_t own = RC_FRAME_OWN;
	uint32_t top = call(0, "main", 3, own);

	switch (which) {
	case 0:
		count(call(top, "App.sell(to:)", 10, own), "App.Order", 100, 100, 7);
		break;
	case 1:
		count(call(top, "App.sell(to:)", 11, own), "App.Order", 200, 100, 0);
		break;
	case 2:
		top = call(call(top, "App.sell(to:)", 12, own), "App.price()", 30,
			   own | RC_FRAME_INLINED);
		count(call(top, "Swift.sort(by:)", 0, 0), "Swift.Array<App.Order>", 150, 150, 0);
		break;
	case 3:
		count(call(call(0, RC_CUT_SHORT, 0, 0), "Swift.sort(by:)", 0, 0), "App.Item", 75,
		      75, 0);
		break;
	case 4:
		count(RC_NO_STACK, "App.Item", 20, 30, 0);
		break;
	default:
		count(top, "App.OnlyMade", 0, 0, 9);
	}
}

static void add_hostile(void)
{
	static const char *const names[] = {
		"a;b",
		"line\nbreak 7",
		"</text><script>window.ran=1</script>",
		"]]>&amp;'\"",
		"\x01\x1b[2J\xef\xbf\xbe\xef\xbf\xbf\xff",
		"Größe（型）",
		"ends in 12",
	};

	for (size_t i = 0; i < RC_LENGTH(names); i++) {
		count(call(0, names[i], 1, RC_FRAME_OWN), names[i], 10, 0, 0);
		rc_profile_warn(&profile, "%s", names[i]);
	}
	rc_profile_add_process(&profile, 8, names[2]);
}

/* Stacks part within a few frames and share nothing after that, which is the most work. */
static void add_many(unsigned long stacks)
{
	static uint32_t frames[FUNCTIONS];
	uint64_t seed = 1;

	for (int i = 0; i < FUNCTIONS; i++) {
		RC_AUTO_FREE char *name = rc_format("App.Service.step%d(with:)", i / 2);

		frames[i] = frame(name, i + 1, i % 8 < 4 ? RC_FRAME_OWN : 0);
	}
	for (unsigned long i = 0; i < stacks; i++) {
		RC_AUTO_FREE char *type = rc_format("App.Type%lu", i % TYPES);
		uint32_t stack = RC_NO_STACK;

		for (int depth = 0; depth < DEPTH; depth++)
			stack = rc_stacks_push(&profile.stacks, stack,
					       frames[next_random(&seed) %
						      (depth < 5 ? 1U << 2 * depth : FUNCTIONS)]);
		count(stack, type, 1 + stacks / (i + 1), 1, 0);
	}
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		rc_format_writer *write;
	} formats[] = { { "folded", rc_write_folded },
			{ "flamegraph", rc_write_flamegraph },
			{ "pprof", rc_write_pprof },
			{ "json", rc_write_json },
			{ "html", rc_write_html } };
	struct rc_view_options options = { .sort = RC_SORT_TOTAL };
	static struct rc_web_page page;
	struct rc_view view;

	if (argc < 3)
		return EXIT_FAILURE;
	rc_profile_init(&profile);
	rc_profile_deepen(&profile, RC_STACKS);
	rc_profile_add_runtime(&profile, "swift");
	profile.engine = "uprobe";
	profile.duration = 2;
	if (!strcmp(argv[2], "hostile"))
		add_hostile();
	else if (!strcmp(argv[2], "shop") || !strcmp(argv[2], "backwards"))
		for (int i = 0; i <= 5; i++)
			add_shop_stack(*argv[2] == 's' ? i : 5 - i);
	else
		add_many(strtoul(argv[2], NULL, 10));
	rc_profile_add_process(&profile, 7, "shop");
	rc_view_build(&view, &profile, &options, RC_WHOLE_RUN);

	double start = rc_clock_seconds(CLOCK_PROCESS_CPUTIME_ID);

	for (size_t i = 0; i < RC_LENGTH(formats); i++)
		if (!strcmp(argv[1], formats[i].name))
			formats[i].write(&(struct rc_sink){ .stream = stdout, .page = &page },
					 &view);
	if (argc > 3)
		fprintf(stderr, "%f\n", rc_clock_seconds(CLOCK_PROCESS_CPUTIME_ID) - start);
	return EXIT_SUCCESS;
}
