/* The loader's side of sites and stacks: rules for the probes, and their counts by path. */
#include <bpf/bpf.h>
#include <errno.h>
#include <sys/mman.h>

#include "engine/kernel/state.h"

/* Each process takes about 50,000 for its sites, and 200,000 for its stacks, with Foundation. */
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

	if (!engine->options.depth)
		return;
	bpf->rodata->by_path = true;
	bpf->rodata->whole_stacks = whole;
	bpf->rodata->rule_mask = (whole ? STACK_RULES : SITE_RULES) - 1;
	bpf->rodata->max_traffic = engine->options.max_stacks;
	bpf_map__set_max_entries(bpf->maps.rules, bpf->rodata->rule_mask + 1);
	bpf_map__set_max_entries(bpf->maps.walkers, RC_WALKERS);
	bpf_map__set_max_entries(bpf->maps.traffic, engine->options.max_stacks);
	if (whole)
		bpf_map__set_max_entries(bpf->maps.new_stacks, RC_STACK_RING_BYTES);
}

static int store_stack(void *context, void *record, size_t size)
{
	const struct rc_new_stack *stack = record;
	struct probed_image *probed = kernel_find_image(context, stack->key.type.image);
	bool added;

	if (!probed)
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

	if (!engine->options.depth)
		return NULL;

	void *slots = mmap(NULL, count * sizeof(struct rc_rule_slot), PROT_READ | PROT_WRITE,
			   MAP_SHARED, bpf_map__fd(rules), 0);

	if (slots != MAP_FAILED)
		engine->rules = (struct rc_rule_table){ slots, count, NULL };
	if (slots == MAP_FAILED ||
	    ring_buffer__add(engine->captured, bpf_map__fd(engine->bpf->maps.new_stacks),
			     store_stack, engine))
		return rc_error_new(errno, NULL, "cannot map the probes' tables of stacks");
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

void kernel_update_rules(struct kernel_engine *engine, struct probed_image *probed)
{
	rc_rule_table_update(engine->rules, RC_RULE_SPACE(probed->id), &probed->namer,
			     engine->profile);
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
	return rc_namer_stack(&probed->namer, engine->profile, path);
}
