#include <criterion/criterion.h>

#include "analysis/history/survivors.h"
#include "seeded.h"

#define SITES 6

static struct rc_profile profile;
static struct rc_history history;
static uint64_t now;

static void set_up(void)
{
	rc_profile_init(&profile);
	rc_history_init(&history, &profile);
	rc_profile_type(&profile, "swift", "App.Node", "App");
	for (uint32_t thread = 0; thread < 4; thread++)
		rc_history_add_thread(&history, 1, thread + 1, "worker");
}

static void tear_down(void)
{
	rc_history_destroy(&history);
	rc_profile_destroy(&profile);
}

TestSuite(history, .init = set_up, .fini = tear_down);

static uint32_t call(uint32_t caller, uint32_t function, uint32_t line)
{
	RC_AUTO_FREE char *name = rc_format("f%u", function);
	const char *text = rc_pool_add(&profile.texts, name);

	return rc_stacks_push(
		&profile.stacks, caller,
		rc_stacks_frame(&profile.stacks,
				&(struct rc_frame){ text, text, text, line, RC_FRAME_OWN, NULL }));
}

/* Its last line tells it from every other. */
static uint32_t random_stack(uint64_t *seed, uint32_t line)
{
	uint32_t stack = call(RC_NO_STACK, 0, 1);

	for (uint64_t depth = next_random(seed) % 4; depth; depth--)
		stack = call(stack, next_random(seed) % 2, 1 + next_random(seed) % 2);
	return call(stack, next_random(seed) % 2, line);
}

static struct rc_object_event event_of(uint64_t address, enum rc_event kind, uint32_t stack)
{
	return (struct rc_object_event){ { address, 1 }, ++now,	       .stack = stack,
					 .weight = 1,	 .kind = kind, .flags = RC_EVENT_NO_COUNT };
}

static void add(uint64_t address, enum rc_event kind, uint32_t stack)
{
	struct rc_object_event event = event_of(address, kind, stack);

	rc_history_add(&history, &event);
}

static void add_on_thread(uint64_t address, uint32_t thread, uint32_t weight)
{
	struct rc_object_event event = event_of(address, RC_RETAIN, call(RC_NO_STACK, 0, 1));

	event.thread = thread;
	event.weight = weight;
	rc_history_add(&history, &event);
}

static void assert_blamed(uint32_t line, int64_t net, size_t sites)
{
	struct rc_survivors survivors;

	rc_survivors_find(&survivors, &history);
	cr_assert_eq(survivors.group_count, 1);

	const struct rc_balance *balance = &survivors.groups->balance;
	size_t found = 0;

	cr_assert_eq(balance->site_count, sites);
	for (size_t i = 0; i < sites; i++)
		found += rc_place_frame(&profile.stacks, balance->sites[i].key)->line == line &&
			 rc_net_sum(&balance->sites[i].net) == net;
	cr_assert_eq(found, 1);
	rc_survivors_destroy(&survivors);
}

static void start_over(void)
{
	tear_down();
	set_up();
}

Test(history, an_extra_retain_is_blamed_wherever_it_is_among_any_others)
{
	for (uint64_t seed = 1, round = 0; round < 300; round++, start_over()) {
		uint32_t stacks[2 * SITES];
		uint32_t extra = random_stack(&seed, 999);
		uint64_t moment = next_random(&seed) % (2 * SITES - 1);

		for (uint32_t i = 0; i < 2 * SITES; i++)
			stacks[i] = random_stack(&seed, 100 + i);
		for (uint64_t address = 1; address <= 5; address++) {
			for (uint32_t i = 0; i < 2 * SITES; i++) {
				add(address,
				    !i		? RC_ALLOC
				    : i < SITES ? RC_RETAIN
						: RC_RELEASE,
				    stacks[i]);
				if (address == 1 + round % 5 && i == moment)
					add(address, RC_RETAIN, extra);
			}
			if (address != 1 + round % 5)
				add(address, RC_FREE, stacks[0]);
		}
		assert_blamed(999, 1, 1);
	}
}

Test(history, an_extra_retain_of_the_only_object_is_told_from_busy_ones)
{
	for (uint64_t seed = 2, round = 0; round < 300; round++, start_over()) {
		uint32_t retain = random_stack(&seed, 100);
		uint32_t releases[] = { random_stack(&seed, 101), random_stack(&seed, 102) };
		uint64_t moment = next_random(&seed) % 100;

		for (uint64_t turn = 0; turn < 100; turn++) {
			add(1, RC_RETAIN, retain);
			if (turn == moment)
				add(1, RC_RETAIN, random_stack(&seed, 999));
			add(1, RC_RELEASE, releases[turn % 2]);
		}
		assert_blamed(999, 1, 1);
	}
}

/* A reference in a made-up program: the stack that takes it, and the one that gives it back. */
struct loan {
	uint32_t retain;
	uint32_t release;
};

/* Takes some of the loans, and gives them back in any order, but for those that leak. */
static void live_at_random(uint64_t *seed, uint64_t address, const struct loan *loans,
			   uint64_t leaks, uint64_t *held)
{
	uint32_t open[SITES] = { 1 };
	uint32_t takes[SITES] = { 0 };
	uint32_t steps = 1;
	bool kept = false;

	add(address, RC_ALLOC, loans[0].retain);
	for (int i = 1; i < SITES; i++) {
		takes[i] = next_random(seed) % 3;
		steps += 2 * takes[i];
	}
	while (steps) {
		uint64_t i = next_random(seed) % SITES;

		if (takes[i] && (!open[i] || next_random(seed) % 2)) {
			takes[i]--;
			open[i]++;
			add(address, RC_RETAIN, loans[i].retain);
		} else if (!open[i]) {
			continue;
		} else if (open[i]--, leaks >> i & 1) {
			held[i]++;
			kept = true;
			leaks &= ~(1ULL << i);
		} else {
			add(address, RC_RELEASE, loans[i].release);
		}
		steps--;
	}
	if (!kept)
		add(address, RC_FREE, loans[0].release);
}

Test(history, a_certain_suspect_is_never_wrong)
{
	size_t certain[2] = { 0 }; /* by whether any object was freed */
	size_t wrong = 0;

	for (uint64_t seed = 4, round = 0; round < 3000; round++, start_over()) {
		uint64_t leaks =
			1 << next_random(&seed) % SITES | 1 << next_random(&seed) % (2 * SITES);
		uint64_t objects = round % 2 ? 3 : 60;
		struct loan loans[SITES];
		uint64_t held[SITES] = { 0 };
		struct rc_survivors survivors;

		for (uint32_t i = 0; i < SITES; i++)
			loans[i] =
				(struct loan){ random_stack(&seed, 100 + i),
					       random_stack(&seed, 200 + next_random(&seed) % 4) };
		for (uint64_t address = 1; address <= objects; address++)
			live_at_random(&seed, address, loans, address <= 3 ? leaks : 0, held);
		rc_survivors_find(&survivors, &history);
		for (size_t i = 0; i < survivors.suspect_count; i++) {
			const struct rc_suspect *suspect = &survivors.suspects[i];
			uint64_t truth =
				held[rc_stack_frame(&profile.stacks, suspect->key.stack)->line -
				     100];

			cr_assert_leq(suspect->proven, truth, "round %lu", round);
			certain[history.totals.freed > 0] += rc_suspect_is_certain(suspect);
			wrong += suspect->objects > truth;
		}
		rc_survivors_destroy(&survivors);
	}
	/* The programs are hard enough to fool the inference, and yet many have a proof. */
	cr_assert(wrong > 100 && certain[false] > 20 && certain[true] > 20, "%zu %zu %zu", wrong,
		  certain[false], certain[true]);
}

static size_t count_certain(void)
{
	struct rc_survivors survivors;
	size_t count = 0;

	rc_survivors_find(&survivors, &history);
	for (size_t i = 0; i < survivors.suspect_count; i++)
		count += rc_suspect_is_certain(&survivors.suspects[i]);
	rc_survivors_destroy(&survivors);
	return count;
}

/* The survivor is added to a list on a rare path, and its maker forgets to release it. */
Test(history, a_release_that_freed_objects_had_proves_nothing_unless_the_rest_is_alike)
{
	uint32_t stacks[5];

	for (uint32_t i = 0; i < RC_LENGTH(stacks); i++)
		stacks[i] = call(RC_NO_STACK, i, 1);
	for (uint64_t address = 1; address <= 2; address++) {
		add(address, RC_ALLOC, stacks[0]);
		add(address, RC_RETAIN, stacks[address]);
		if (address == 1)
			add(address, RC_RELEASE, stacks[3]);
		add(address, RC_RELEASE, stacks[4]);
	}
	add(1, RC_FREE, stacks[4]);
	cr_assert_eq(count_certain(), 0);
	add(2, RC_RETAIN, stacks[1]);
	add(2, RC_RELEASE, stacks[3]);
	cr_assert_eq(count_certain(), 1);
}

Test(history, trees_add_up_whatever_the_events)
{
	for (uint64_t seed = 3, round = 0; round < 100; round++, start_over()) {
		struct rc_survivors survivors;

		for (int i = 0; i < 400; i++) {
			uint64_t roll = next_random(&seed) % 22;

			add(1 + next_random(&seed) % 8, roll < 20 ? roll % 2 : RC_ALLOC + roll % 2,
			    random_stack(&seed, 1 + next_random(&seed) % 3));
		}
		rc_survivors_find(&survivors, &history);
		cr_assert_eq(survivors.count, HASH_COUNT(history.live));
		for (size_t i = 0; i < survivors.group_count; i++) {
			const struct rc_survivor_group *group = &survivors.groups[i];
			int64_t net = 0, roots = 0, charged = 0, sites = 0;

			for (size_t j = 0; j < group->count; j++)
				net += rc_object_net(group->objects[j]);
			for (size_t j = 0; j < group->balance.node_count; j++) {
				const struct rc_balance_node *node = &group->balance.nodes[j];

				roots +=
					node->parent == RC_NO_PARENT ? rc_net_sum(&node->total) : 0;
				charged += rc_net_sum(&node->charged);
				cr_assert(rc_net_any(&node->total));
			}
			for (size_t j = 0; j < group->balance.site_count; j++)
				sites += rc_net_sum(&group->balance.sites[j].net);
			cr_assert(net == roots && net == charged && net == sites);
		}
		rc_survivors_destroy(&survivors);
	}
}

Test(history, freed_objects_leave_nothing_that_grows)
{
	uint32_t stack = call(RC_NO_STACK, 0, 1);

	for (uint64_t address = 1; address <= 3 * RC_MAX_SHARED; address++) {
		add(address, RC_ALLOC, stack);
		add_on_thread(address, 0, 10000);
		add_on_thread(address, 1, address * 7 % (3 * RC_MAX_SHARED) + 1);
		add(address, RC_FREE, stack);
	}
	rc_history_end(&history);
	cr_assert(!history.live && !history.live_uses && history.freed_stats.count == 3);
	cr_assert_eq(history.totals.shared, 3 * RC_MAX_SHARED);
	cr_assert_eq(history.shared_count, RC_MAX_SHARED);
	for (size_t i = 0; i < RC_MAX_SHARED; i++)
		cr_assert_eq(history.shared[i].contended, 3 * RC_MAX_SHARED - i);
}

Test(history, a_long_timeline_keeps_both_ends)
{
	uint32_t stack = call(RC_NO_STACK, 0, 1);
	uint64_t first = now + 1;

	history.choice.address = 8;
	for (int i = 0; i < 5 * RC_TIMELINE_HALF + 3; i++)
		add(8, RC_RETAIN, stack);
	cr_assert_eq(rc_timeline_length(&history.timeline), 2 * RC_TIMELINE_HALF);
	for (size_t i = 0; i < RC_TIMELINE_HALF; i++) {
		cr_assert_eq(rc_timeline_at(&history.timeline, i)->time, first + i);
		cr_assert_eq(rc_timeline_at(&history.timeline, 2 * RC_TIMELINE_HALF - 1 - i)->time,
			     now - i);
	}
}

Test(history, a_count_that_changes_unseen_makes_the_object_unsure)
{
	struct rc_object_event event = event_of(8, RC_RETAIN, call(RC_NO_STACK, 0, 1));

	event.flags = 0;
	for (event.count = 5; event.count < 8; event.count++)
		rc_history_add(&history, &event);
	cr_assert(!history.live->unsure && rc_object_references(history.live) == 7);
	event.count = 9;
	rc_history_add(&history, &event);
	cr_assert(history.live->unsure);
	rc_history_end(&history);
	cr_assert_eq(profile.warnings.incomplete_count, 1);
}

Test(history, a_loss_touches_only_the_object_that_had_the_address_then)
{
	uint32_t stack = call(RC_NO_STACK, 0, 1);
	struct rc_object_event event = event_of(8, RC_ALLOC, stack);

	event.losses = 3;
	rc_history_add(&history, &event);
	event.kind = RC_LOSS_CHECK;
	rc_history_add(&history, &event);
	cr_assert(!history.live->unsure);
	event.losses = 4;
	rc_history_add(&history, &event);
	cr_assert(history.live->unsure);
}

Test(history, an_address_is_reused_even_with_no_alloc_or_free)
{
	uint32_t release = call(RC_NO_STACK, 0, 1);
	const struct {
		enum rc_event kind;
		uint32_t stack, count, objects;
	} steps[] = { { RC_RELEASE, release, 0, 1 },
		      { RC_RETAIN, call(release, 1, 1), 2, 1 },
		      { RC_RELEASE, call(release, 1, 2), 0, 1 },
		      { RC_RELEASE, release, 0, 2 },
		      { RC_RETAIN, call(RC_NO_STACK, 0, 2), 2, 3 } };

	for (size_t i = 0; i < RC_LENGTH(steps); i++) {
		struct rc_object_event event = event_of(8, steps[i].kind, steps[i].stack);

		event.flags = 0;
		event.count = steps[i].count;
		rc_history_add(&history, &event);
		cr_assert_eq(history.totals.objects, steps[i].objects);
	}
}
