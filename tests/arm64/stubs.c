/* Stubs are tested by running them: a patched function must leave every register as it did before.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "base/alloc.h"
#include "engine/inline/counting.h"
#include "stack/rule_table.h"
#include "stub_functions.h"
#include "support/check.h"

#define CALLS 70 /* enough to be given a private entry */
#define TYPE 0x1230
#define RING_WORDS 65536

static uint8_t region[REGION_BYTES] __attribute__((aligned(WIPED_BYTES)));
static struct stubs stubs;
static struct rc_inline_table *table;
static struct rc_inline_common *common;
static struct rc_inline_control *const control = (void *)(region + CODE_BYTES);
static uint64_t object[2] = { TYPE, 3 };
static bool has_lse;
static size_t runs;

/* In the place of the C library's, so that both kinds of stub run on one CPU. */
unsigned long getauxval(unsigned long type)
{
	return type == AT_HWCAP && has_lse ? HWCAP_ATOMICS : 0;
}

static void *renew(void *old, size_t size)
{
	return mmap(old, size, PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (old ? MAP_FIXED : 0), -1, 0);
}

static void write_code(void *to, const void *from, size_t size)
{
	memcpy(to, from, size);
	__builtin___clear_cache(to, (char *)to + size);
}

static void protect_functions(int extra)
{
	const int all = PROT_READ | PROT_WRITE | PROT_EXEC;

	CHECK(!mprotect(functions_start, functions_end - functions_start, all | extra), "mprotect");
}

static void begin(void)
{
	table = renew(table, sizeof(*table));
	table->shared_limit = 100;
	common = renew(common, sizeof(*common) + 8 * RING_WORDS);
	common->ring_mask = RING_WORDS - 1;
	common->stack_limit = 100;
	*control = (struct rc_inline_control){ .common = common, .table = table, .open = 1 };
	stubs_begin(&stubs, (uintptr_t)region);
}

static uint8_t original[JUMP_BYTES];

static bool install(const char *name, const char *problem)
{
	if (!CHECK(!problem && !stubs.out_of_reach, "%s: %s", name, problem))
		return false;
	write_code(region, stubs.code, stubs.size);
	memcpy(original, (void *)stubs.jumps[0].address, JUMP_BYTES);
	write_code((void *)stubs.jumps[0].address, stubs.jumps[0].bytes, JUMP_BYTES);
	return true;
}

static void restore(void)
{
	write_code((void *)stubs.jumps[0].address, original, JUMP_BYTES);
}

static const char *add(const struct shape *shape, struct rc_inline_probe probe)
{
	probe.layout = probe.layout.pointer_mask ? probe.layout : rc_runtimes[0]->layout;
	return stubs_add(&stubs, probe, 0, shape->code, shape->size, (uintptr_t)shape->code);
}

/* From now on, only the fast path works. */
static void break_counter(void)
{
	write_code((void *)counter_entry(&stubs, ENTER_CALL), &(uint32_t){ 0 }, A64_BYTES);
}

static struct machine machine_with(const void *argument, unsigned flags)
{
	struct machine machine = { .flags = (uint64_t)(flags % 16) << 28 };

	for (size_t i = 0; i < RC_LENGTH(machine.general); i++)
		machine.general[i] = 0x0101010101010101 * (i + 1);
	for (size_t i = 0; i < RC_LENGTH(machine.vectors); i++)
		machine.vectors[i] = ~0x0202020202020202 * (i + 1);
	machine.general[0] = (uintptr_t)argument;
	machine.general[A64_FRAME_POINTER] = 0;
	return machine;
}

static struct machine run(const void *function, struct machine machine)
{
	runs++;
	run_function(&machine, function);
	return machine;
}

static bool is_same(struct machine left, struct machine right)
{
	return !memcmp(&left, &right, sizeof(left));
}

/* What the table and the ring have for a type, and a site unless that is null. */
static uint64_t counted(uint64_t type, const void *site)
{
	uint64_t calls = 0;

	for (size_t i = 0; i < table->shared_count + table->taken_count; i++) {
		const struct rc_inline_entry *entry =
			i < table->shared_count
				? &table->shared_entries[i]
				: &table->private_entries[table->taken[i - table->shared_count] -
							  1];

		if (entry->type == type && (!site || entry->site[1] == (uintptr_t)site))
			calls += entry->calls;
	}
	for (size_t at = 0; at < common->head; at += 1 + RC_RECORD_WORDS(common->ring[at])) {
		const struct rc_inline_event *event = (const void *)&common->ring[at + 1];

		calls += RC_RECORD_KIND(common->ring[at]) == RC_RECORD_EVENT &&
			 event->key.type == type && event->gap == 1;
	}
	return calls;
}

/* With each setting of the flags, and so down both sides of any branch. */
static void check_calls(const struct shape *shape, const void *caller, const char *problem,
			struct rc_inline_probe probe, const void *argument, uint64_t type)
{
	struct machine expected[16];

	for (unsigned i = 0; i < RC_LENGTH(expected); i++)
		expected[i] = run(caller, machine_with(argument, i));
	if (!install(shape->name, problem))
		return;
	for (unsigned i = 0; i < 2 * CALLS; i++) {
		if (i == CALLS && !probe.stacks)
			break_counter();
		CHECK(is_same(run(caller, machine_with(argument, i)), expected[i % 16]),
		      "%s changes a register in call %u", shape->name, i);
	}
	control->open = 0;
	CHECK(is_same(run(caller, machine_with(argument, 0)), *expected), "%s", shape->name);
	CHECK(counted(type, probe.sites && type ? after_call : NULL) == 2 * CALLS,
	      "%s is counted %lu times", shape->name, counted(type, NULL));
	restore();
}

static void check_entries(struct rc_inline_probe probe)
{
	for (const struct shape *shape = entries; shape->name; shape++) {
		uint32_t first = a64_word(shape->code);

		/* A call that came to a guarded page by no landing pad would be killed. */
		protect_functions(first == A64_BTI_C || first == A64_PACIASP ? PROT_BTI : 0);
		begin();
		check_calls(shape, shape->code, add(shape, probe), probe, object, TYPE);
	}
	protect_functions(0);
}

static void check_subjects(bool sites)
{
	const uint64_t immortal[2] = { TYPE, ~0ULL }, class = TYPE, *instance = &class;
	const uint64_t dying[3] = { 0, TYPE, 0 };
	const struct rc_layout by_class = { ~0ULL, .header = RC_HEADER_CLASS };
	const struct rc_layout by_type = { ~0ULL, .dying_bits = 1, .header = RC_HEADER_TYPE,
					   .tag_mask = 7 };
	const struct {
		struct rc_inline_probe probe;
		const void *argument;
		uint64_t type;
	} subjects[] = {
		{ .argument = immortal, TYPE },
		{ .argument = NULL, 0 },
		{ .argument = (void *)-8, 0 },
		{ .argument = (void *)((uintptr_t)object | 5ULL << 56), TYPE }, /* with a tag */
		{ { .point.subject = RC_SUBJECT_TYPE }, (void *)TYPE, TYPE },
		{ { .layout = by_class }, &instance, TYPE },
		{ { .layout = by_type }, (void *)5, RC_TAGGED_TYPE(5) },
		{ { .layout = by_type, .point = { .guard = RC_UNLESS_DYING, .count_offset = -8 } },
		  dying + 1,
		  TYPE },
		{ { .point.weighted = true }, object, TYPE },
	};

	for (size_t i = 0; i < RC_LENGTH(subjects); i++) {
		struct rc_inline_probe probe = subjects[i].probe;

		probe.sites = sites;
		begin();
		check_calls(entries, entries->code, add(entries, probe), probe,
			    subjects[i].argument, subjects[i].type);
	}
	CHECK(table->shared_entries[0].weight +
			      table->private_entries[table->taken[0] - 1].weight ==
		      2ULL * CALLS * (uint32_t)machine_with(NULL, 0).general[1],
	      "the weight is the second argument");
}

/* A private entry's limit says when the counter must take the next stack. */
static void check_limits(void)
{
	struct rc_inline_probe probe = { .stacks = true };
	struct machine machine = machine_with(object, 0);

	begin();
	if (!install("limits", add(entries, probe)))
		return;
	while (!table->taken_count)
		run(entries->code, machine);

	struct rc_inline_entry *own = &table->private_entries[table->taken[0] - 1];
	uint64_t limit = own->limit = own->calls + 2, head = common->head;

	own->gap = 2;
	run(entries->code, machine);
	run(entries->code, machine);
	CHECK(own->calls == limit && common->head == head, "no stack is due");
	run(entries->code, machine);
	CHECK(own->calls == limit + 1 && common->head > head, "a stack is due");
	own->limit = ~0ULL;
	break_counter();
	run(entries->code, machine);
	CHECK(own->calls == limit + 2, "none ever is");
	restore();
}

static void check_glue(void)
{
	const struct rc_inline_probe probe = { .sites = true };
	const struct rc_rule rules[] = {
		{ .end_offset = 16, .return_depth = 1, .flags = RC_RULE_FORWARDS },
		{ .end_offset = 32,
		  .frame_slot = 4,
		  .return_depth = 2,
		  .flags = RC_RULE_GLUE | RC_RULE_FROM_FRAME },
		{ .end_offset = 48, .frame_slot = 6, .return_depth = 4, .flags = RC_RULE_FORWARDS },
		{ .end_offset = 16,
		  .frame_slot = 2,
		  .flags = RC_RULE_FORWARDS | RC_RULE_FROM_FRAME },
	};

	begin();
	for (size_t i = 0; i < RC_LENGTH(rules); i++)
		rc_rule_table_put((struct rc_rule_table){ table->rules, .count = RC_INLINE_RULES },
				  glue_returns[i], rules[i]);
	check_calls(entries, glue, add(entries, probe), probe, object, TYPE);
	CHECK(table->shared_entries[0].site[0] == glue_returns[1], "the glue is known");
}

static void check_inner_points(struct rc_inline_probe probe)
{
	const struct rc_rule leaf = { .flags = RC_RULE_LINKED };
	const struct rc_rule framed = { .end_offset = 32, .frame_slot = 4, .return_depth = 2 };
	struct rc_rule from_frame = framed;

	from_frame.flags = RC_RULE_FROM_FRAME;

	/* As in stub_functions.h. Each swap fails once, and then succeeds with a count of 7. */
	const struct rc_inner_point points[] = {
		{ .holder = 16, .offset = 8, .rule = leaf },
		{ .holder = 1, .rule = framed },
		{ .holder = 1, .rule = from_frame },
		{ .holder = 1, .swap = { 0, 17, false }, .rule = leaf },
		{ .holder = 0, .swap = { 1, 17, true }, .rule = leaf },
	};

	probe.layout = rc_runtimes[0]->layout;
	for (size_t i = 0; i < RC_LENGTH(points); i++) {
		const struct shape *shape = &middles[i];
		struct rc_inner_point inner = points[i];

		begin();
		inner.probed = (uintptr_t)shape->point;
		probe.point.guard = inner.swap.proof ? RC_IF_SWAPPED : RC_ALWAYS;
		check_calls(shape, shape->code,
			    stubs_add_inner(&stubs, probe, 0, shape->code, shape->size,
					    (uintptr_t)shape->code, &inner),
			    probe, object, TYPE);

		const struct rc_inline_event *event =
			(const void *)&common->ring[2 + RC_RECORD_WORDS(common->ring[0])];

		CHECK(!probe.sends || !inner.swap.proof ||
			      event->call.count == 7 + probe.layout.strong_bias,
		      "%s has the count %u", shape->name, event->call.count);
	}
}

static bool keeps_callees_registers(const struct machine *machine)
{
	struct machine before = machine_with(NULL, 0);

	for (size_t i = 8; i < 16; i++)
		if (machine->vectors[2 * i] != before.vectors[2 * i])
			return false;
	return !memcmp(machine->general + 19, before.general + 19, 11 * sizeof(uint64_t));
}

/* Each of these functions returns what its third argument returns, and 42 as a second word. */
static void check_wrapper(const struct shape *shape, struct rc_inline_probe probe,
			  const void *(*callback)(void))
{
	struct machine machine = machine_with((void *)TYPE, 0);

	machine.general[2] = (uintptr_t)callback;
	if (!install(shape->name, add(shape, probe)))
		return;
	for (int i = 0; i < CALLS; i++) {
		struct machine after = run(shape->code, machine);

		CHECK(after.general[0] == (uintptr_t)object && after.general[1] == 42 &&
			      keeps_callees_registers(&after),
		      "%s changes a register", shape->name);
	}
	CHECK(counted(TYPE, probe.sites ? after_call : NULL) == CALLS, "%s", shape->name);

	const struct rc_inline_event *event =
		(const void *)&common->ring[2 + RC_RECORD_WORDS(common->ring[0])];

	CHECK(!probe.sends || (event->call.address == (uintptr_t)object && event->stack == 1 &&
			       RC_ADDRESS_OF(common->ring[2]) == (uintptr_t)after_call),
	      "%s does not send its result and its caller", shape->name);
	restore();
}

static const void *give_object(void)
{
	return object;
}

/* The compiler's unwind.h is hidden by ours. */
int unwind(int (*visit)(void *context, void *data), void *data) __asm__("_Unwind_Backtrace");
uintptr_t unwound_address(void *context) __asm__("_Unwind_GetIP");
uintptr_t unwound_stack(void *context) __asm__("_Unwind_GetCFA");
uintptr_t unwound_register(void *context, int number) __asm__("_Unwind_GetGR");

/* Returns whether to stop. */
static int find_caller(void *context, void *found)
{
	struct machine machine = machine_with(NULL, 0);

	if (unwound_address(context) != (uintptr_t)after_call)
		return false;
	for (int i = 19; i <= A64_FRAME_POINTER; i++)
		machine.general[i] = unwound_register(context, i);
	*(bool *)found =
		keeps_callees_registers(&machine) && unwound_stack(context) == stack_at_call;
	return true;
}

static const void *unwind_and_give_object(void)
{
	bool found = false;

	unwind(find_caller, &found);
	CHECK(found, "an exception would not reach the caller with its registers");
	return object;
}

static void check_wrappers(void)
{
	const struct rc_inline_probe allocates = {
		.stacks = true,
		.sends = true,
		.wraps = true,
		.point = { .events = RC_ALLOCS, .subject = RC_SUBJECT_TYPE, .may_throw = true }
	};
	static struct rc_code host;
	const GElf_Sym *symbol;

	host.address = (uintptr_t)dlsym(RTLD_DEFAULT, "bsearch");
	dladdr1((void *)host.address, &(Dl_info){ 0 }, (void **)&symbol, RTLD_DL_SYMENT);
	host.size = symbol->st_size;
	memcpy(host.bytes, (void *)host.address, host.size);
	for (const struct shape *shape = wrapped; shape->name; shape++) {
		begin();
		check_wrapper(shape,
			      (struct rc_inline_probe){ .sites = true,
							.point.subject = RC_SUBJECT_WEAK_SLOT },
			      give_object);
		begin();
		check_wrapper(shape, allocates, give_object);
		begin();
		CHECK(stubs_find_detour(&stubs, &host, 0), "bsearch has no detour");
		check_wrapper(shape, allocates, unwind_and_give_object);
	}
}

static void check_refusals(void)
{
	begin();
	for (const struct shape *shape = refused; shape->name; shape++) {
		const char *problem = add(shape, (struct rc_inline_probe){ .sites = true });

		CHECK(problem && strstr(problem, shape->name), "not \"%s\": %s", shape->name,
		      problem);
	}
}

int main(void)
{
	CHECK(!mprotect(region, sizeof(region), PROT_READ | PROT_WRITE | PROT_EXEC), "mprotect");
	for (int lse = 0; lse < 2; lse++) {
		has_lse = lse;
		for (int sites = 0; sites < 2; sites++) {
			check_entries((struct rc_inline_probe){ .sites = sites });
			check_subjects(sites);
			check_inner_points((struct rc_inline_probe){ .sites = sites });
		}
		check_limits();
	}
	check_entries((struct rc_inline_probe){ .stacks = true });
	check_inner_points((struct rc_inline_probe){ .stacks = true, .sends = true });
	check_glue();
	check_wrappers();
	check_refusals();
	printf("stubs: %zu calls\n", runs);
	return check_status();
}
