#include "engine/inline/patch.h"

#include <errno.h>
#include <string.h>

#include "base/alloc.h"
#include "target/arch.h"
#include "target/process.h"

static const struct rc_runtime_ops *runtime_of(const struct patch *patch)
{
	return rc_runtimes[patch->copy.runtime];
}

static bool write_target(const struct patch *patch, uint64_t address, const void *bytes,
			 size_t size)
{
	return pwrite(patch->memory_fd, bytes, size, (off_t)address) == (ssize_t)size;
}

static struct rc_error *cannot_write(const struct patch *patch)
{
	return rc_error_new(rc_image_alive(patch->image) ? errno : ESRCH, RC_REMEDY_UPROBE,
			    "cannot write the code of process %d", patch->image->pid);
}

static struct rc_error *cannot_patch(const struct patch *patch, size_t entry, const char *reason)
{
	return rc_error_new(0, RC_REMEDY_UPROBE, "%s in process %d cannot be patched safely: %s",
			    runtime_of(patch)->entries[entry].symbol, patch->image->pid, reason);
}

/* With extra bytes at the end, for reading a jump that starts at any of its bytes. */
static uint8_t *file_code(const struct patch *patch, struct rc_function function)
{
	uint8_t *code = rc_calloc(function.size + JUMP_BYTES, 1);

	rc_module_read(patch->copy.module, function.address, code, function.size + JUMP_BYTES);
	return code;
}

static pid_t owner_of(const struct patch *patch, const struct region *region)
{
	struct rc_inline_control control = { 0 };

	(void)!pread(patch->memory_fd, &control, sizeof(control),
		     (off_t)(region->address + CODE_BYTES));
	return (pid_t)control.owner;
}

static struct rc_error *check_abandoned(const struct patch *patch, const struct region *region)
{
	pid_t owner = owner_of(patch, region);

	if (!owner || owner == getpid() || !rc_process_matches(owner, "rcprobe*"))
		return NULL;
	return rc_error_new(0, "end that run first, or " RC_REMEDY_UPROBE,
			    "process %d is already traced by process %d (rcprobe)",
			    patch->image->pid, owner);
}

static bool is_covered(const struct patch *patch, uint64_t address)
{
	for (size_t i = 0; i < patch->stubs.jump_count; i++)
		if (address >= patch->stubs.jumps[i].address && address < patch->stubs.jumps[i].end)
			return true;
	return false;
}

static bool is_our_uprobe(const struct patch *patch, uint64_t file_address, uint8_t byte)
{
	const struct rc_located *located = &patch->copy.located;

	if (!patch->after_uprobes || byte != rc_arch_breakpoint)
		return false;
	for (size_t entry = 0; entry < runtime_of(patch)->entry_count; entry++)
		if (located->functions[entry].address == file_address)
			return true;
	/* For a sink, we also probe where allocators return. No jump may cover such a probe. */
	if (patch->sends && !is_covered(patch, patch->copy.module->bias + file_address))
		return true;
	for (size_t i = 0; i < located->inner_count; i++)
		if (located->inner[i].probed == file_address)
			return true;
	return false;
}

struct inspection {
	const struct address_space *space;
	bool restore; /* take out the jumps that are ours, and refuse nothing */
	size_t jumps;
};

/* Compares a function with its file. */
static struct rc_error *inspect(const struct patch *patch, size_t entry,
				struct rc_function function, struct inspection *inspection)
{
	uint64_t address = patch->copy.module->bias + function.address;
	RC_AUTO_FREE uint8_t *original = file_code(patch, function);
	RC_AUTO_FREE uint8_t *live = rc_calloc(function.size + JUMP_BYTES, 1);
	bool restore = inspection->restore;

	if (pread(patch->memory_fd, live, function.size, (off_t)address) != (ssize_t)function.size)
		return restore ? NULL : cannot_write(patch); /* unloaded since, or gone */
	for (size_t at = 0; at < function.size; at += INSTRUCTION_ALIGNMENT) {
		/* A call that leads through a stub keeps its first byte. */
		const struct region *ours =
			memcmp(live + at, original + at, JUMP_BYTES)
				? region_at(inspection->space,
					    stubs_jump_target(live + at, address + at))
				: NULL;

		if (!ours && (restore || !memcmp(live + at, original + at, INSTRUCTION_ALIGNMENT) ||
			      is_our_uprobe(patch, function.address + at, live[at])))
			continue;
		if (!ours)
			return cannot_patch(
				patch, entry,
				"a uprobe, a breakpoint or another tool has changed it");
		if (!restore)
			RC_TRY(check_abandoned(patch, ours));
		else if (!write_target(patch, address + at, original + at, JUMP_BYTES))
			return cannot_write(patch);
		inspection->jumps++;
		at += JUMP_BYTES - INSTRUCTION_ALIGNMENT;
	}
	return NULL;
}

static struct rc_error *inspect_all(const struct patch *patch, struct inspection *inspection)
{
	const struct rc_located *located = &patch->copy.located;

	for (size_t entry = 0; entry < runtime_of(patch)->entry_count; entry++)
		if (located->functions[entry].address)
			RC_TRY(inspect(patch, entry, located->functions[entry], inspection));
	for (size_t i = 0; i < located->inner_count; i++)
		RC_TRY(inspect(patch, located->inner[i].entry, located->inner[i].function,
			       inspection));
	return NULL;
}

static struct rc_error *check_stub(const struct patch *patch, size_t entry, const char *problem)
{
	if (!problem && patch->stubs.out_of_reach)
		problem = "it refers to something that its stub cannot reach";
	return problem ? cannot_patch(patch, entry, problem) : NULL;
}

static struct rc_error *build_inner_stub(struct patch *patch, struct rc_inline_probe probe,
					 struct rc_inner_point inner)
{
	uint64_t bias = patch->copy.module->bias;
	RC_AUTO_FREE uint8_t *code = file_code(patch, inner.function);

	probe.point = runtime_of(patch)->entries[inner.entry].point;
	probe.wraps = false;
	inner.start += bias;
	inner.probed += bias;

	const char *problem =
		stubs_add_inner(&patch->stubs, probe, inner.entry, code, inner.function.size,
				bias + inner.function.address, &inner);

	return check_stub(patch, inner.entry, problem);
}

static struct rc_error *check_code(const struct patch *patch, const struct address_space *space)
{
	return inspect_all(patch, &(struct inspection){ .space = space });
}

static struct rc_error *remove_jumps(const struct patch *patch, const struct address_space *space)
{
	return inspect_all(patch, &(struct inspection){ .space = space, .restore = true });
}

static bool find_detour(struct patch *patch)
{
	static const char *const names[] = { DETOUR_HOSTS };
	RC_AUTO_FREE struct rc_code *code = rc_calloc(1, sizeof(*code));

	if (stubs_has_shadow_stack(patch->image->pid))
		return false;
	for (size_t i = 0; i < patch->image->module_count; i++) {
		const struct rc_module *module = patch->image->modules[i];
		struct rc_function functions[RC_LENGTH(names)] = { 0 };

		if (module->unmapped || (module != patch->copy.module &&
					 !rc_module_exported_function(module, *names).address))
			continue;
		rc_module_find_functions(module, names, RC_LENGTH(names), functions);
		for (size_t j = 0; j < RC_LENGTH(names); j++) {
			rc_module_code(module, functions[j], code);
			if (stubs_find_detour(&patch->stubs, code, module->bias))
				return true;
		}
	}
	return false;
}

static struct rc_error *build_stubs(struct patch *patch)
{
	const struct rc_runtime_ops *runtime = runtime_of(patch);
	const struct rc_located *located = &patch->copy.located;
	uint64_t bias = patch->copy.module->bias;
	struct rc_inline_probe probe = {
		.layout = runtime->layout,
		.detail_type = located->detail_type ? bias + located->detail_type : UINT64_MAX,
		.sites = patch->depth == RC_SITES,
		.stacks = patch->depth == RC_STACKS,
		.sends = patch->sends,
		.runtime = patch->copy.runtime,
	};

	(runtime->hooks ? hook_stubs_begin : stubs_begin)(&patch->stubs, patch->region.address);
	for (size_t entry = 0; entry < runtime->entry_count; entry++) {
		struct rc_function function = located->functions[entry];

		if (!function.address || runtime->entries[entry].point.inner)
			continue;
		if (function.size > RC_LARGEST_PROBED)
			return cannot_patch(patch, entry, "it is too large");
		if (runtime->entries[entry].helper && !located->detail_type)
			return cannot_patch(patch, entry,
					    "the type that it allocates cannot be found");

		RC_AUTO_FREE uint8_t *code = file_code(patch, function);

		probe.point = runtime->entries[entry].point;
		probe.wraps = patch->sends && (probe.point.events & RC_ALLOCS) &&
			      !probe.point.born_in_argument;
		if (probe.wraps && probe.point.may_throw && !patch->stubs.detour.address &&
		    !find_detour(patch))
			return cannot_patch(patch, entry, "no exception could pass through it");

		/* Only an allocator's hooks call the first entry, which is then malloc. */
		const char *problem =
			runtime->hooks ? hook_stubs_add(&patch->stubs, probe.point,
							bias + located->functions->address, code,
							function.size, bias + function.address)
				       : stubs_add(&patch->stubs, probe, entry, code, function.size,
						   bias + function.address);

		RC_TRY(check_stub(patch, entry, problem));
	}
	for (size_t i = 0; i < located->inner_count; i++)
		RC_TRY(build_inner_stub(patch, probe, located->inner[i]));
	return NULL;
}

/* Only if its code is what we would write, or was never written: a thread may still be in it. */
static bool can_reuse(const struct patch *patch)
{
	static const uint8_t unwritten[CODE_BYTES];
	uint8_t code[CODE_BYTES];

	return region_in_reach(&patch->copy, patch->region.address) &&
	       pread(patch->memory_fd, code, CODE_BYTES, (off_t)patch->region.address) ==
		       CODE_BYTES &&
	       (!memcmp(code, patch->stubs.code, CODE_BYTES) ||
		!memcmp(code, unwritten, CODE_BYTES));
}

static bool is_taken(uint64_t address, const struct patch *others, const struct patch *end)
{
	while (others < end && others->region.address != address)
		others++;
	return others < end;
}

static struct rc_error *choose_region(struct patch *patch, const struct patch *first,
				      const struct address_space *space)
{
	for (size_t i = 0; i < space->region_count; i++) {
		if (is_taken(space->regions[i].address, first, patch) ||
		    space->regions[i].table_bytes != patch->table_bytes)
			continue;
		patch->region = space->regions[i];
		RC_TRY(build_stubs(patch));
		if (can_reuse(patch))
			return check_abandoned(patch, &patch->region);
	}
	patch->region = (struct region){ space->free_address, 0, patch->table_bytes };
	if (!space->free_address)
		return rc_error_new(0, RC_REMEDY_UPROBE,
				    "process %d has no free addresses within %llu MiB of %s",
				    patch->image->pid, (JUMP_REACH >> 20) + 1,
				    patch->copy.module->path);
	return build_stubs(patch);
}

struct rc_error *patch_plan(struct patch *patch, const struct patch *first)
{
	uint64_t taken[MAX_PATCHES];
	struct address_space space;

	for (const struct patch *other = first; other < patch; other++)
		taken[other - first] = other->region.address;
	region_scan_maps(patch->image->pid, &patch->copy, taken, patch - first, &space);

	struct rc_error *error = choose_region(patch, first, &space) ?: check_code(patch, &space);

	free(patch->earlier.regions);
	patch->earlier = space;
	return error;
}

static bool write_control(const struct patch *patch)
{
	struct rc_inline_control control = { .table = (struct rc_inline_table *)patch->region.table,
					     .owner = getpid() };
	/* A thread that was preempted past the gate in an earlier run may yet follow these. */
	size_t kept = offsetof(struct rc_inline_control, table);

	return pwrite(patch->table_fd, &patch->shared_limit, sizeof(patch->shared_limit),
		      offsetof(struct rc_inline_table, shared_limit)) > 0 &&
	       write_target(patch, patch->region.address + CODE_BYTES + kept,
			    (char *)&control + kept, sizeof(control) - kept);
}

/* The target may have exec'd since the last look, or had a probe put on it. */
static struct rc_error *check_again(const struct patch *patch)
{
	if (!rc_image_alive(patch->image))
		return cannot_write(patch);
	return check_abandoned(patch, &patch->region) ?: check_code(patch, &patch->earlier);
}

struct rc_error *patch_map(struct patch *patch, const struct rc_threads *threads,
			   long ptrace_options)
{
	struct rc_remote remote = { .image = patch->image,
				    .thread = threads->ids[0],
				    .memory_fd = patch->memory_fd,
				    .options = ptrace_options };

	RC_TRY(check_again(patch));
	RC_TRY(region_map(&remote, &patch->region, &patch->table_fd));
	return write_target(patch, patch->stubs.region, patch->stubs.code, CODE_BYTES) &&
			       write_control(patch)
		       ? NULL
		       : cannot_write(patch);
}

/* Only the first matching move applies to a thread, so the bypasses come first. */
static bool move_threads(const struct patch *patch, const struct rc_threads *threads)
{
	const struct stubs *stubs = &patch->stubs;
	size_t bypasses = patch->after_uprobes ? stubs->bypass_count : 0;
	struct rc_move moves[RC_LENGTH(stubs->bypasses) + RC_LENGTH(stubs->moves)];

	memcpy(moves, stubs->bypasses, bypasses * sizeof(*moves));
	memcpy(moves + bypasses, stubs->moves, stubs->move_count * sizeof(*moves));
	for (size_t i = 0; bypasses + stubs->move_count && i < threads->count; i++)
		if (!rc_move_thread(threads->ids[i], patch->memory_fd, moves,
				    bypasses + stubs->move_count))
			return false;
	return true;
}

struct rc_error *patch_redirect(struct patch *patch, const struct rc_threads *threads)
{
	const struct stubs *stubs = &patch->stubs;

	RC_TRY(check_again(patch));
	patch->redirected = true;
	if (patch->earlier.region_count)
		RC_TRY(remove_jumps(patch, &patch->earlier));
	if (!move_threads(patch, threads))
		return cannot_write(patch);
	/*
	 * Where instruction caches are not coherent, the kernel cleans and invalidates them on all
	 * cores before a write to an executable mapping returns. So the stubs are visible before
	 * any jump is, and a stopped thread drops what it had fetched when it leaves the kernel.
	 */
	for (size_t i = 0; i < stubs->jump_count; i++)
		if (!write_target(patch, stubs->jumps[i].address, stubs->jumps[i].bytes,
				  JUMP_BYTES))
			return cannot_write(patch);
	return NULL;
}

struct rc_error *patch_share(const struct patch *patch, uint64_t common, uint64_t extra)
{
	struct rc_inline_control control = { (void *)extra, .common = (void *)common };

	return write_target(patch, patch->region.address + CODE_BYTES, &control,
			    offsetof(struct rc_inline_control, table))
		       ? NULL
		       : cannot_write(patch);
}

struct rc_error *patch_add_rules(struct patch *patch, struct rc_rule_table rules)
{
	/* The guardian may have built them, in its own memory. */
	if (!patch->stubs.size)
		RC_TRY(build_stubs(patch));
	for (size_t i = 0; i < patch->stubs.rule_count; i++)
		rc_rule_table_put(rules, patch->stubs.rules[i].key, patch->stubs.rules[i].rule);
	return NULL;
}

void patch_set_gate(const struct patch *patch, bool open)
{
	if (patch->region.table && !patch->unloaded)
		write_target(patch, patch->region.address + WIPED_OFFSET, &open, 1);
}

struct rc_error *patch_restore(const struct patch *patch)
{
	struct address_space space;

	if (patch->unloaded || !patch->redirected)
		return NULL;
	/* A guardian that was started before the plan knows of no region. */
	region_scan_maps(patch->image->pid, &patch->copy, NULL, 0, &space);
	RC_PUSH(space.regions, space.region_count, patch->region);

	struct rc_error *error = remove_jumps(patch, &space);

	free(space.regions);
	return error;
}

void patch_disown(const struct patch *patch)
{
	if (patch->region.table && !patch->unloaded && owner_of(patch, &patch->region) == getpid())
		write_target(patch,
			     patch->region.address + CODE_BYTES +
				     offsetof(struct rc_inline_control, owner),
			     &(uint64_t){ 0 }, sizeof(uint64_t));
}

bool patch_is_inherited(const struct rc_image *image, const struct rc_runtime_copy *copy)
{
	RC_AUTO_FREE struct patch *patch = rc_calloc(1, sizeof(*patch));
	struct address_space space;
	struct inspection inspection = { .space = &space };

	patch->image = image;
	patch->memory_fd = image->memory_fd;
	patch->copy = *copy;
	patch->after_uprobes = patch->sends = true;
	region_scan_maps(image->pid, copy, NULL, 0, &space);
	if (space.region_count)
		rc_error_free(inspect_all(patch, &inspection));
	free(space.regions);
	return inspection.jumps;
}
