/* The loader's side of sites and stacks: rules for the probes, and their counts by path. */
#include <bpf/bpf.h>
#include <errno.h>
#include <sys/mman.h>

#include "engine/kernel/state.h"
#include "stack/vdso_rules.h"
#include "target/frame_rules.h"

/* Each process takes about 50,000 for its sites, and 200,000 for its stacks, with Foundation. The
 * sampler takes twice that, and arm64 half as many again. */
#define SITE_RULES (1U << 19)
#define STACK_RULES (1U << 21)

struct known_path {
	__u64 key[2];
	uint32_t path;
};

void kernel_size_paths(const struct kernel_engine *engine)
{
	struct count_bpf *bpf = engine->bpf;
	bool whole = engine->options.depth == RC_STACKS;

	if (whole || engine->base.ops->samples)
		bpf_map__set_max_entries(bpf->maps.new_stacks,
					 RC_STACK_RING_BYTES / (whole ? 1 : 4));
	bpf->rodata->has_btf = !access("/sys/kernel/btf/vmlinux", F_OK);
	if (!engine->options.depth)
		return;
	bpf->rodata->by_path = true;
	bpf->rodata->signature_bits = rc_signature_bits();
	bpf->rodata->whole_stacks = whole;
	bpf->rodata->rule_mask =
		(whole ? STACK_RULES << engine->base.ops->samples : SITE_RULES) - 1;
	bpf->rodata->max_traffic = engine->options.max_stacks;
	bpf_map__set_max_entries(bpf->maps.rules, bpf->rodata->rule_mask + 1);
	bpf_map__set_max_entries(bpf->maps.walkers, RC_WALKERS);
	bpf_map__set_max_entries(bpf->maps.traffic, engine->options.max_stacks);
}

static int store_stack(void *context, void *record, size_t size)
{
	const struct rc_new_stack *stack = record;
	struct probed_image *probed = kernel_find_image(context, stack->key.type.image);
	bool added;

	/* Naming may read this ring, so samples are charged later. */
	if (stack->key.type.form == RC_FORM_SAMPLE)
		rc_buffer_put(&((struct kernel_engine *)context)->samples, record, size);
	if (!probed || stack->key.type.form == RC_FORM_SAMPLE)
		return 0;

	struct known_path *known = rc_index_item(&probed->paths, stack->key.path, &added);

	if (added)
		known->path =
			rc_symbolizer_add_stack(&probed->namer.symbolizer, stack->words,
						(size - offsetof(struct rc_new_stack, words)) / 8);
	return 0;
}

struct rc_error *kernel_open_paths(struct kernel_engine *engine)
{
	const struct bpf_map *rules = engine->bpf->maps.rules;
	size_t count = bpf_map__max_entries(rules);

	if (ring_buffer__add(engine->captured, bpf_map__fd(engine->bpf->maps.new_stacks),
			     store_stack, engine))
		return rc_error_new(errno, NULL, "cannot map the probes' ring of stacks");
	if (!engine->options.depth)
		return NULL;

	void *slots = mmap(NULL, count * sizeof(struct rc_rule_slot), PROT_READ | PROT_WRITE,
			   MAP_SHARED, bpf_map__fd(rules), 0);

	if (slots == MAP_FAILED)
		return rc_error_new(errno, NULL, "cannot map the probes' table of unwind rules");
	engine->rules =
		(struct rc_rule_table){ slots, count,
					.any_instruction = engine->base.ops->samples &&
							   engine->options.depth == RC_STACKS };
	return NULL;
}

void kernel_close_paths(const struct kernel_engine *engine)
{
	if (engine->rules.slots)
		munmap((void *)engine->rules.slots,
		       engine->rules.count * sizeof(struct rc_rule_slot));
}

void kernel_start_paths(struct probed_image *probed)
{
	probed->paths = RC_INDEX_OF(struct known_path);
}

static uint64_t signature_of(const struct rc_image *image)
{
	const uint64_t mixer = 0x9e3779b97f4a7c15ULL;
	uint64_t sum = 0;

	for (size_t i = 0; i < image->module_count; i++) {
		const struct rc_module *module = image->modules[i];
		uint64_t hash =
			((module->device * mixer ^ module->inode) * mixer ^ module->bias) * mixer;

		sum += module->unmapped ? 0 : (hash ^ hash >> 32) * mixer;
	}
	return sum;
}

static uint32_t number_of(const struct kernel_engine *engine, const struct rule_space *space)
{
	return space - engine->rule_spaces;
}

void kernel_release_rules(struct kernel_engine *engine, struct probed_image *probed)
{
	struct rule_space *space = probed->rule_space;

	if (space && !--space->users)
		rc_rule_table_remove(engine->rules, number_of(engine, space),
				     (struct rc_span){ 0, UINT64_MAX });
	probed->rule_space = NULL;
}

/* One that has those rules already, or else one that the image may write to. */
static struct rule_space *choose_space(struct kernel_engine *engine,
				       const struct probed_image *probed, uint64_t signature)
{
	struct rule_space *own = probed->rule_space;
	struct rule_space *writable = own && own->users == 1 ? own : NULL;

	for (size_t i = 1; i < RC_LENGTH(engine->rule_spaces); i++) {
		struct rule_space *space = &engine->rule_spaces[i];

		if (space->users && space->signature == signature)
			return space;
		if (!space->users && !writable)
			writable = space;
	}
	return writable;
}

static void match_rules(struct kernel_engine *engine, struct probed_image *probed)
{
	struct rc_namer *namer = &probed->namer;
	uint64_t signature = signature_of(namer->image);
	struct rule_space *space = choose_space(engine, probed, signature);

	if (!space->users)
		namer->modules_with_rules = 0;
	else if (space->signature == signature)
		namer->modules_with_rules = namer->image->module_count;
	if (HAS_LINK_REGISTER && engine->rules.any_instruction && !space->users)
		rc_rule_table_add_vdso(engine->rules, number_of(engine, space),
				       namer->image->vdso.start);
	rc_namer_add_rules(engine->rules, number_of(engine, space), namer, engine->profile);
	space->signature = signature;
	space->users++;
	engine->bpf->bss->rule_spaces[probed->id % RC_MAX_IMAGES] = number_of(engine, space);
	kernel_release_rules(engine, probed);
	probed->rule_space = space;
}

void kernel_update_rules(struct kernel_engine *engine, struct probed_image *probed)
{
	if (engine->options.depth &&
	    probed->namer.modules_with_rules < probed->namer.image->module_count)
		match_rules(engine, probed);
}

void kernel_unload_rules(struct kernel_engine *engine, struct probed_image *probed,
			 struct rc_span extent)
{
	if (!probed->rule_space)
		return;
	if (probed->rule_space->users == 1)
		rc_rule_table_remove(engine->rules, number_of(engine, probed->rule_space), extent);
	match_rules(engine, probed);
}

uint32_t kernel_stack_of(struct kernel_engine *engine, struct probed_image *probed,
			 const struct rc_traffic_key *key)
{
	uint32_t path = 0;

	if (engine->options.depth == RC_SITES) {
		path = rc_symbolizer_add_site(&probed->namer.symbolizer, key->path);
	} else {
		uint32_t known = rc_index_find(&probed->paths, key->path);

		path = known == RC_NOT_FOUND
			       ? 0
			       : ((struct known_path *)rc_index_at(&probed->paths, known))->path;
	}
	return rc_namer_stack(&probed->namer, path);
}
