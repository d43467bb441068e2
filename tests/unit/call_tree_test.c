#include <criterion/criterion.h>
#include <string.h>

#include "output/flamegraph_boxes.h"
#include "output/format.h"
#include "seeded.h"

#define LETTERS 3
#define LONGEST 4
/* Each path as a number in base LETTERS + 1, with the type as its last digit. */
#define PATHS 1024

static struct rc_profile profile;
static struct rc_view view;

static void set_up(void)
{
	rc_profile_init(&profile);
	rc_profile_deepen(&profile, RC_STACKS);
}

static void tear_down(void)
{
	rc_view_destroy(&view);
	rc_profile_destroy(&profile);
}

TestSuite(call_tree, .init = set_up, .fini = tear_down);

static uint32_t call(uint32_t caller, const char *function, uint32_t line, uint32_t flags)
{
	const char *name = rc_pool_add(&profile.texts, function);

	return rc_stacks_push(
		&profile.stacks, caller,
		rc_stacks_frame(&profile.stacks,
				&(struct rc_frame){ name, name, name, line, flags, NULL }));
}

static void count(uint32_t stack, const char *type, uint64_t retains)
{
	rc_profile_count(&profile, rc_profile_type(&profile, "swift", type, ""), stack,
			 &(struct rc_counts){ .events = { retains } });
}

static void look(void)
{
	static const struct rc_view_options options = { .sort = RC_SORT_TOTAL };

	rc_view_build(&view, &profile, &options, RC_WHOLE_RUN);
}

static char *render(rc_format_writer *write)
{
	char *text;
	size_t size;
	struct rc_sink sink = { .stream = open_memstream(&text, &size) };

	write(&sink, &view);
	fclose(sink.stream);
	return text;
}

Test(call_tree, random_stacks_merge_by_name_and_lose_nothing)
{
	uint64_t expected[PATHS] = { 0 };
	uint64_t seed = 4;

	for (int i = 0; i < 3000; i++) {
		uint32_t stack = RC_NO_STACK;
		uint64_t retains = next_random(&seed) % 5;
		size_t type = next_random(&seed) % LETTERS;
		size_t path = 0;

		for (size_t depth = 1 + next_random(&seed) % LONGEST; depth; depth--) {
			size_t letter = next_random(&seed) % LETTERS;

			stack = call(stack, (char[]){ (char)('a' + letter), 0 },
				     next_random(&seed) % 3, next_random(&seed) & RC_FRAME_FLAGS);
			path = path * (LETTERS + 1) + letter + 1;
		}
		/* Types share the functions' names, and must not merge with them. */
		count(stack, (char[]){ (char)('a' + type), 0 }, retains);
		expected[path * (LETTERS + 1) + type + 1] += retains;
	}
	look();

	RC_AUTO_FREE char *text = render(rc_write_folded);

	for (char *at = text; *at; at++) {
		size_t path = 0;

		for (char after = ';'; after == ';'; at += 2) {
			path = path * (LETTERS + 1) + (*at - 'a' + 1);
			after = at[1];
		}
		cr_assert_neq(expected[path], 0);
		cr_assert_eq(strtoull(at, &at, 10), expected[path]);
		expected[path] = 0;
	}
	cr_assert_arr_eq(expected, (uint64_t[PATHS]){ 0 }, sizeof(expected));
	free(render(rc_write_pprof));
	free(render(rc_write_flamegraph));
}

Test(call_tree, without_stacks_the_types_stand_alone)
{
	profile.depth = RC_TYPES_ONLY;
	count(RC_NO_STACK, "B", 9);
	count(RC_NO_STACK, "A", 2);
	look();

	RC_AUTO_FREE char *text = render(rc_write_folded);

	cr_assert_str_eq(text, "A 2\nB 9\n");
}

Test(call_tree, the_deepest_stack_is_whole)
{
	uint32_t stack = RC_NO_STACK;

	for (int i = 0; i < RC_MAX_FRAMES; i++)
		stack = call(stack, "f", 1, RC_FRAME_INLINED);
	count(stack, "T", UINT64_MAX);
	look();

	RC_AUTO_FREE char *text = render(rc_write_folded);
	RC_AUTO_FREE char *picture = render(rc_write_flamegraph);

	cr_assert_str_eq(text + 2 * RC_MAX_FRAMES, "T 18446744073709551615\n");
	cr_assert(strstr(picture, "\n1025 3 18446744073709551615<"));
	free(render(rc_write_pprof));
}

Test(call_tree, long_names_count_against_the_size_of_a_picture)
{
	struct rc_call_tree tree;
	struct rc_boxes boxes;
	const int name_bytes = 4000;
	const int names = RC_MOST_NAME_BYTES / name_bytes + 1;

	count(call(0, "main", 1, 0), "Heavy", 2);
	for (int i = 0; i < names; i++) {
		RC_AUTO_FREE char *name = rc_format("%*d", name_bytes, i);

		count(call(0, "main", 1, 0), name, 1);
	}
	look();
	rc_call_tree_build(&tree, &view, RC_MERGE_BY_NAME);
	rc_boxes_select(&boxes, &tree, RC_MOST_BOXES, RC_MOST_NAME_BYTES);
	cr_assert_eq(boxes.count, 4);
	cr_assert_str_eq(boxes.names[boxes.items[2].name].text, "Heavy");
	cr_assert_eq(boxes.items[3].name, RC_NAME_OF_REST);
	cr_assert_eq(boxes.items[3].depth, 2);
	cr_assert_eq(boxes.left_out, (uint64_t)names);
	rc_boxes_destroy(&boxes);
	rc_call_tree_destroy(&tree);
}
