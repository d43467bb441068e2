#include "analysis/history/balance.h"

#include "analysis/history/suspects.h"
#include "base/order.h"

/* Objects with the same deltas in the same order are paired only once. */
struct shape {
	uint64_t key[2];
	const struct rc_object *object;
	uint64_t objects;
};

struct branch {
	uint64_t key; /* a stack */
	struct rc_balance_node node;
	uint32_t first_child; /* indexes plus one, once sorted */
	uint32_t next;
};

struct builder {
	const struct rc_history *history;
	const struct rc_stacks *stacks;
	struct rc_balance *balance;
	struct rc_index *suspects;
	struct rc_index branches;
	struct rc_index sites;
};

static void mix(uint64_t key[static 2], uint64_t word)
{
	key[0] = (key[0] ^ key[0] >> 32 ^ word) * 0x9e3779b97f4a7c15;
	key[1] = ((key[1] ^ key[1] >> 29) + word) * 0xd6e8feb86659fd93;
}

static void add_shape(struct rc_index *shapes, const struct rc_object *object)
{
	RC_AUTO_FREE struct rc_ref_delta *deltas = NULL;
	size_t count = rc_list_deltas(object, &deltas);
	uint64_t key[2] = { 0 };

	for (size_t i = 0; i < count; i++) {
		mix(key, rc_use_identity(&deltas[i].use));
		mix(key, deltas[i].use.count);
	}

	struct shape *shape = rc_index_item(shapes, key, NULL);

	shape->object = object;
	shape->objects++;
}

static void add_net(struct rc_net *sum, const struct rc_net *net)
{
	sum->born += net->born;
	sum->retained += net->retained;
	sum->released += net->released;
	sum->suspect += net->suspect;
}

static void add_stack(struct builder *builder, uint32_t type, uint32_t stack,
		      const struct rc_net *net)
{
	uint64_t place = net->born ? rc_history_alloc_place(builder->history, type, stack)
				   : rc_history_place(builder->history, stack);
	struct rc_balance_site *site = rc_index_item(&builder->sites, &place, NULL);
	bool charged = false;
	bool own = false;

	add_net(&site->net, net);
	add_net(&builder->balance->total, net);
	while (stack) {
		const struct rc_stack *top = rc_stack_at(builder->stacks, stack);
		struct branch *branch =
			rc_index_item(&builder->branches, &(uint64_t){ stack }, NULL);

		own |= (rc_frame_at(builder->stacks, top->key.frame)->flags & RC_FRAME_OWN) != 0;
		branch->node.stack = stack;
		branch->node.leads_to_own |= own;
		add_net(&branch->node.total, net);
		if (!charged && top->place == place)
			add_net(&branch->node.charged, net);
		charged |= top->place == place;
		stack = top->key.caller;
	}
}

static void add_leftovers(struct builder *builder, const struct shape *shape)
{
	uint32_t type = shape->object->type;
	bool some_freed = rc_history_freed_with(builder->history, type, RC_NO_STACK, RC_USE_NONE);
	RC_AUTO_FREE struct rc_ref_delta *deltas = NULL;
	size_t count = rc_list_deltas(shape->object, &deltas);

	rc_pair_deltas(builder->history, type, deltas, count);
	if (builder->suspects)
		rc_suspects_add(builder->suspects, builder->history, type, deltas, count,
				shape->objects);
	for (const struct rc_ref_delta *delta = deltas; delta < deltas + count; delta++) {
		uint64_t left = delta->left * shape->objects;
		struct rc_net net = { delta->use.kind == RC_USE_BIRTH ? left : 0,
				      delta->use.kind == RC_USE_RETAIN ? left : 0,
				      delta->use.kind == RC_USE_RELEASE ? left : 0, 0 };

		net.suspect = some_freed && !delta->usual ? net.retained : 0;
		if (delta->use.kind == RC_USE_RELEASE)
			builder->balance->paired += delta->use.count * shape->objects - left;
		if (left)
			add_stack(builder, type, delta->use.who, &net);
	}
}

static int compare_nets(const struct rc_net *left, const struct rc_net *right)
{
	return RC_DESCENDING(left->suspect, right->suspect)
		       ?: RC_DESCENDING(left->born + left->retained, right->born + right->retained)
		       ?: RC_DESCENDING(left->released, right->released);
}

static int compare_sites(const void *left_item, const void *right_item, void *stacks)
{
	const struct rc_balance_site *left = left_item;
	const struct rc_balance_site *right = right_item;

	return compare_nets(&left->net, &right->net)
		       ?: rc_places_compare(stacks, left->key, right->key);
}

static int compare_branches(const void *left_number, const void *right_number, void *context)
{
	const struct builder *builder = context;
	const struct branch *left = rc_index_at(&builder->branches, *(uint32_t *)left_number);
	const struct branch *right = rc_index_at(&builder->branches, *(uint32_t *)right_number);

	return compare_nets(&left->node.total, &right->node.total)
		       ?: rc_places_compare(builder->stacks,
					    rc_stack_at(builder->stacks, left->key)->place,
					    rc_stack_at(builder->stacks, right->key)->place)
		       ?: RC_ASCENDING(left->key, right->key);
}

/* Returns the link to the first root. */
static uint32_t link_branches(struct builder *builder)
{
	size_t count = builder->branches.count;
	RC_AUTO_FREE uint32_t *order = rc_calloc(count + 1, sizeof(*order));
	uint32_t roots = 0;

	for (size_t i = 0; i < count; i++)
		order[i] = i;
	qsort_r(order, count, sizeof(*order), compare_branches, builder);
	while (count--) {
		struct branch *branch = rc_index_at(&builder->branches, order[count]);
		uint64_t caller = rc_stack_at(builder->stacks, branch->key)->key.caller;
		struct branch *parent =
			caller ? rc_index_item(&builder->branches, &caller, NULL) : NULL;
		uint32_t *first = parent ? &parent->first_child : &roots;

		branch->next = *first;
		*first = order[count] + 1;
	}
	return roots;
}

/* A stack is at most RC_MAX_FRAMES deep. */
static void list_nodes(struct builder *builder, uint32_t link, uint32_t parent)
{
	struct rc_balance *balance = builder->balance;

	while (link) {
		struct branch *branch = rc_index_at(&builder->branches, link - 1);

		branch->node.parent = parent;
		RC_PUSH(balance->nodes, balance->node_count, branch->node);
		list_nodes(builder, branch->first_child, balance->node_count - 1);
		link = branch->next;
	}
}

void rc_balance_build(struct rc_balance *balance, const struct rc_history *history,
		      const struct rc_object *const *objects, size_t count,
		      struct rc_index *suspects)
{
	struct rc_index shapes = RC_INDEX_OF(struct shape);
	struct builder builder = {
		history,  &history->profile->stacks,  balance,
		suspects, RC_INDEX_OF(struct branch), RC_INDEX_OF(struct rc_balance_site)
	};

	*balance = (struct rc_balance){ 0 };
	for (size_t i = 0; i < count; i++)
		if (!objects[i]->unsure)
			add_shape(&shapes, objects[i]);
	for (size_t i = 0; i < shapes.count; i++)
		add_leftovers(&builder, rc_index_at(&shapes, i));
	list_nodes(&builder, link_branches(&builder), RC_NO_PARENT);
	balance->sites = rc_index_take(&builder.sites, &balance->site_count);
	if (balance->site_count)
		qsort_r(balance->sites, balance->site_count, sizeof(*balance->sites), compare_sites,
			(void *)builder.stacks);
	rc_index_clear(&builder.branches);
	rc_index_clear(&shapes);
}

void rc_balance_destroy(struct rc_balance *balance)
{
	free(balance->nodes);
	free(balance->sites);
}
