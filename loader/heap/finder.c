/*
 * Making the nodes: the allocators list their blocks, and the runtimes recognise those that are
 * objects. Memory outside the allocators is the program's own, or an unknown allocator's. An object
 * that is found there may be a false positive, and must pass a second test.
 */
#include "base/alloc.h"
#include "base/free_memory.h"
#include "base/large.h"
#include "base/order.h"
#include "base/parallel.h"
#include "base/progress.h"
#include "heap/memory.h"
#include "heap/scan.h"

#define NODES_PER_CHECK (1 << 19)
/* Smaller ones are mostly the dynamic loader's. */
#define SMALLEST_MAPPING (64 << 10)
#define BLOCKS_PER_SLICE 8192
#define SCAN_STEP (16 << 20)

struct rc_finder {
	struct rc_heap_scan *scan;
	size_t next_block;
	uint64_t last_start; /* of the last node's span */
	bool in_transit;     /* the block that is being added */
	bool any_unaligned;
	bool any_unsized;
	struct rc_progress_step progress;
	struct rc_error *error;
};

static void check_limits(struct rc_finder *finder)
{
	uint64_t count = finder->scan->context.graph->node_count;

	rc_progress_show(&finder->progress, finder->next_block);
	if (count > RC_GRAPH_LIMIT - NODES_PER_CHECK)
		finder->error = rc_error_new(0, NULL, "a graph holds at most 4 billion objects");
	else
		finder->error = rc_require_free_memory(0, "the graph"); /* its arrays can spill */
}

/* The index relies on these checks, and a corrupt heap could fail them. */
static void add_node(struct rc_finder *finder, struct rc_node node, struct rc_node_origin origin)
{
	struct rc_heap_scan *scan = finder->scan;
	struct rc_graph *graph = scan->context.graph;
	uint64_t start = node.address - 8ULL * origin.prefix_words;

	if (finder->error || start <= finder->last_start || start % 8 || start >> RC_ADDRESS_BITS)
		return;
	finder->last_start = start;
	finder->any_unaligned |= start % RC_OBJECT_ALIGNMENT != 0;
	scan->any_mapping |= origin.mapping;
	scan->any_prefix |= origin.prefix_words != 0;
	if (finder->in_transit)
		rc_graph_add_root(
			graph,
			(struct rc_root){ graph->node_count,
					  rc_graph_intern(graph, "a thread in the allocator"),
					  RC_ROOT_STACK });
	scan->origins = rc_grow_large(scan->origins, graph->node_count, 1, sizeof(*scan->origins));
	scan->origins[rc_graph_add_node(graph, node)] = origin;
	if (graph->node_count % NODES_PER_CHECK == 0)
		check_limits(finder);
}

static bool identify(struct rc_finder *finder, uint64_t address, struct rc_block block)
{
	struct rc_heap_scan *scan = finder->scan;
	const uint8_t *header = rc_space_at(scan->context.space, address, RC_OBJECT_ALIGNMENT);

	for (size_t i = 0; header && i < scan->runtime_count; i++) {
		const struct rc_runtime_reader *runtime = &scan->runtimes[i];
		struct rc_node node = { .address = address };
		enum rc_heap_match match =
			runtime->ops->identify(runtime->reader, header, block, &node);
		uint64_t prefix = block.size ? node.address - address : 0;

		if (match == RC_MATCH_NONE || prefix > RC_MAX_PREFIX || prefix % 8)
			continue;
		add_node(finder, node,
			 (struct rc_node_origin){ .extent = rc_lesser(block.size, RC_MAX_EXTENT),
						  .prefix_words = prefix / 8,
						  .runtime = i,
						  .words = RC_WORDS_MAY_POINT,
						  .identified = true,
						  .likely = match == RC_MATCH_LIKELY });
		finder->any_unsized |= !block.size;
		return true;
	}
	return false;
}

static void add_plain(struct rc_finder *finder, struct rc_span span, uint64_t size, uint32_t type,
		      bool mapping)
{
	add_node(finder,
		 (struct rc_node){ span.start, size, .type = type, .flags = RC_NODE_TRACED },
		 (struct rc_node_origin){ .extent = rc_lesser(span.end - span.start, RC_MAX_EXTENT),
					  .words = RC_WORDS_MAY_OWN,
					  .unclaimed = true,
					  .mapping = mapping });
}

void rc_heap_add_block(const struct rc_heap_context *context, uint64_t address,
		       struct rc_block block)
{
	struct rc_heap_scan *scan = (struct rc_heap_scan *)context;

	if (address % RC_OBJECT_ALIGNMENT || block.size < RC_OBJECT_ALIGNMENT ||
	    !identify(scan->finder, address, block))
		add_plain(scan->finder, (struct rc_span){ address, address + block.size },
			  block.size, rc_heap_size_class_type(scan, block.size), false);
}

static bool split(const struct rc_heap_scan *scan, uint64_t address, struct rc_block block)
{
	for (size_t i = 0; i < scan->runtime_count; i++)
		if (scan->runtimes[i].ops->split &&
		    scan->runtimes[i].ops->split(scan->runtimes[i].reader, address, block))
			return true;
	return false;
}

static void add_next_block(struct rc_finder *finder)
{
	struct rc_heap_scan *scan = finder->scan;
	struct rc_allocation allocation = scan->allocations.blocks[finder->next_block++];
	struct rc_block block = rc_allocation_block(scan->context.space, allocation);

	finder->in_transit = allocation.in_transit;
	if (block.size && !split(scan, allocation.address, block))
		rc_heap_add_block(&scan->context, allocation.address, block);
	finder->in_transit = false;
}

/* Fills the places after the last node, one for each next block, and lists the unidentified. */
static void identify_ahead(void *context, struct rc_slice slice, struct rc_numbers *unidentified)
{
	const struct rc_finder *finder = context;
	const struct rc_heap_scan *scan = finder->scan;
	const struct rc_graph *graph = scan->context.graph;

	for (size_t i = slice.first; i < slice.end; i++) {
		struct rc_allocation allocation = scan->allocations.blocks[finder->next_block + i];
		struct rc_node *node = &graph->nodes[graph->node_count + i];

		*node = (struct rc_node){ .address = allocation.address };
		scan->origins[graph->node_count + i] = (struct rc_node_origin){
			.extent = rc_lesser(allocation.size, RC_MAX_EXTENT),
			.words = RC_WORDS_MAY_POINT,
			.identified = true,
		};
		if (allocation.in_transit || allocation.size < RC_OBJECT_ALIGNMENT ||
		    allocation.address % RC_OBJECT_ALIGNMENT ||
		    allocation.address >> RC_ADDRESS_BITS ||
		    !scan->runtimes->ops->identify_quickly(
			    scan->runtimes->reader,
			    rc_allocation_block(scan->context.space, allocation), node))
			RC_PUSH(unidentified->items, unidentified->count, i);
	}
}

/* Keeps the nodes that stand ready for the next blocks, up to that one. */
static void keep_identified(struct rc_finder *finder, size_t end)
{
	const struct rc_allocation *blocks = finder->scan->allocations.blocks;

	finder->scan->context.graph->node_count += end - finder->next_block;
	finder->next_block = end;
	finder->last_start = blocks[end - 1].address;
}

/* The arrays have room for that many more nodes, and no block makes more than one. */
static void add_blocks_at_once(struct rc_finder *finder, size_t count)
{
	const struct rc_heap_scan *scan = finder->scan;
	const struct rc_graph *graph = scan->context.graph;
	size_t first_block = finder->next_block;
	uint32_t first_node = graph->node_count;
	struct rc_numbers rest =
		rc_parallel_select(count, BLOCKS_PER_SLICE, identify_ahead, finder);

	for (size_t next = 0; finder->next_block < first_block + count;) {
		size_t done = finder->next_block - first_block;

		while (next < rest.count && rest.items[next] < done)
			next++;

		size_t ready = next < rest.count ? rest.items[next] : count;

		/* Once a block has made no node, the rest are in the wrong places. */
		if (ready > done && graph->node_count - first_node == done &&
		    scan->allocations.blocks[finder->next_block].address > finder->last_start)
			keep_identified(finder, first_block + ready);
		else
			add_next_block(finder);
	}
	free(rest.items);
}

/* The arrays double at each power of two, and the limits are checked at some of the counts. */
static size_t room_for_blocks(const struct rc_finder *finder)
{
	const struct rc_heap_scan *scan = finder->scan;
	uint32_t count = scan->context.graph->node_count;

	for (size_t i = 0; i < scan->runtime_count; i++)
		if (scan->runtimes[i].ops->split)
			return 0;
	if (!scan->runtime_count || !scan->runtimes->ops->identify_quickly ||
	    !(count & (count - 1)))
		return 0;
	return rc_lesser((2ULL << (31 - __builtin_clz(count))) - count,
			 NODES_PER_CHECK - 1 - count % NODES_PER_CHECK);
}

static void add_blocks_below(struct rc_finder *finder, uint64_t limit)
{
	const struct rc_allocations *allocations = &finder->scan->allocations;
	const struct rc_allocation *last = limit ? rc_last_up_to(limit - 1, allocations->blocks,
								 allocations->count, sizeof(*last))
						 : NULL;
	size_t end = last ? last + 1 - allocations->blocks : 0;

	while (finder->next_block < end && !finder->error) {
		size_t count = rc_lesser(room_for_blocks(finder), end - finder->next_block);

		if (count)
			add_blocks_at_once(finder, count);
		else
			add_next_block(finder);
	}
}

/*
 * Any aligned address may start an object. One that is found is not skipped over, since one false
 * positive could hide thousands. Returns how many bytes of the span are in the copy.
 */
static uint64_t search_for_objects(struct rc_finder *finder, struct rc_span span)
{
	const struct rc_space *space = finder->scan->context.space;
	uint64_t resident = 0;

	for (size_t i = rc_space_run_from(space, span.start);
	     i < space->run_count && space->runs[i].start < span.end; i++) {
		const struct rc_run *run = &space->runs[i];
		uint64_t start = rc_greater(run->start, span.start);
		uint64_t end = rc_lesser(run->end, span.end);

		resident += end - start;
		for (uint64_t at = rc_round_up(start, RC_OBJECT_ALIGNMENT);
		     finder->scan->runtime_count && at + RC_OBJECT_ALIGNMENT <= end &&
		     !finder->error;
		     at += RC_OBJECT_ALIGNMENT)
			if (rc_load_word(space->buffer + run->offset + (at - run->start)))
				identify(finder, at, (struct rc_block){ 0 });
	}
	return resident;
}

/* For memory that is no allocator's, no stack and no variable. */
static void add_mapping(struct rc_finder *finder, struct rc_span span)
{
	struct rc_heap_scan *scan = finder->scan;

	span.start = rc_round_up(span.start, RC_OBJECT_ALIGNMENT);
	if (span.start >= span.end)
		return;
	add_blocks_below(finder, span.start);

	uint32_t before = scan->context.graph->node_count;
	uint64_t resident = search_for_objects(finder, span);

	if (!resident || !scan->exact)
		return;
	if (scan->context.graph->node_count != before || span.end - span.start < SMALLEST_MAPPING)
		RC_PUSH(scan->pools, scan->pool_count, span);
	else
		add_plain(finder, span, resident,
			  rc_heap_block_type(&scan->context, "anonymous mapping"), true);
}

/* Objects that the compiler has put in variables or on a stack are not the heap's. */
static struct rc_span *list_known_memory(const struct rc_heap_scan *scan, size_t *count)
{
	const struct rc_space *space = scan->context.space;
	struct rc_span *spans = NULL;

	*count = 0;
	for (size_t i = 0; i < space->module_count; i++)
		for (size_t j = 0; j < space->modules[i]->segment_count; j++)
			RC_PUSH(spans, *count, rc_heap_variables(space, space->modules[i], j));
	for (size_t i = 0; i < scan->stack_count; i++)
		RC_PUSH(spans, *count, scan->stacks[i]);
	for (size_t i = 0; i < scan->allocations.region_count; i++)
		RC_PUSH(spans, *count, scan->allocations.regions[i]);
	RC_PUSH(spans, *count, (struct rc_span){ UINT64_MAX, UINT64_MAX });
	qsort(spans, *count, sizeof(*spans), rc_compare_addresses);
	return spans;
}

static void add_nodes(struct rc_finder *finder)
{
	const struct rc_space *space = finder->scan->context.space;
	size_t count;
	RC_AUTO_FREE struct rc_span *known = list_known_memory(finder->scan, &count);
	const struct rc_span *next = known;
	uint64_t at = 0;

	for (size_t i = 0; i < space->anonymous_count; i++) {
		struct rc_span mapping = space->anonymous[i];

		for (at = rc_greater(at, mapping.start); next->start < mapping.end; next++) {
			add_mapping(finder, (struct rc_span){ at, next->start });
			at = rc_greater(at, next->end);
		}
		if (at < mapping.end)
			add_mapping(finder, (struct rc_span){ at, mapping.end });
	}
	add_blocks_below(finder, UINT64_MAX);
}

static void index_nodes(void *context)
{
	const struct rc_finder *finder = context;
	struct rc_heap_scan *scan = finder->scan;
	const struct rc_graph *graph = scan->context.graph;

	rc_address_index_destroy(&scan->index);
	rc_address_index_init(&scan->index, finder->any_unaligned ? 8 : RC_OBJECT_ALIGNMENT);
	free(scan->objects);
	scan->objects = rc_calloc(RC_SET_WORDS(graph->node_count), sizeof(*scan->objects));

	struct rc_progress_step progress = rc_progress_start("Indexing objects", graph->node_count);

	for (uint32_t node = 0; node < graph->node_count; node++) {
		rc_progress_tick(&progress, node);
		rc_read_ahead(&graph->nodes[node]);
		rc_read_ahead(&scan->origins[node]);
		rc_address_index_add(&scan->index, rc_heap_span_of(scan, node));
		if (scan->origins[node].identified)
			rc_set_add(scan->objects, node);
	}
	rc_address_index_finish(&scan->index);
}

static void mark_pointed_to(struct rc_heap_scan *scan, struct rc_pointer pointer,
			    void *context RC_UNUSED)
{
	scan->origins[pointer.node].pointed_to |= pointer.exact;
}

static void mark_all_pointed_to(struct rc_heap_scan *scan)
{
	const struct rc_space *space = scan->context.space;
	struct rc_progress_step progress = rc_progress_start("Checking objects", space->length);

	for (const struct rc_run *run = space->runs; run < space->runs + space->run_count; run++) {
		for (uint64_t at = run->start; at < run->end;
		     at += rc_lesser(SCAN_STEP, run->end - at)) {
			rc_heap_visit_pointers(
				scan,
				(struct rc_span){ at, at + rc_lesser(SCAN_STEP, run->end - at) },
				mark_pointed_to, NULL);
			rc_progress_show(&progress, run->offset + (at - run->start));
		}
	}
}

/*
 * An object outside a known block must pass two of three tests: something points to it, its runtime
 * finds it likely, and it is not inside another object. No one test can be required: nothing points
 * to an object that was retained and then forgotten, and an array of types looks like many objects.
 */
static void drop_false_positives(struct rc_heap_scan *scan)
{
	struct rc_graph *graph = scan->context.graph;
	struct rc_root *root = graph->roots;
	uint64_t covered = 0;
	uint32_t kept = 0;

	for (uint32_t i = 0; i < graph->node_count; i++) {
		struct rc_node_origin origin = scan->origins[i];
		struct rc_node node = graph->nodes[i];
		bool within = node.address < covered;

		if (!origin.extent && origin.pointed_to + origin.likely + !within < 2)
			continue;
		/* A task's size may include frames that lie elsewhere. */
		if (!within && !origin.extent && origin.pointed_to &&
		    rc_node_type(graph, i)->kind != RC_OBJECT_TASK)
			covered = node.address + node.size;
		if (graph->root_count && root < graph->roots + graph->root_count && root->node == i)
			root++->node = kept;
		scan->origins[kept] = origin;
		graph->nodes[kept++] = node;
	}
	graph->node_count = kept;
}

static void account_memory(void *finder)
{
	const struct rc_heap_scan *scan = ((const struct rc_finder *)finder)->scan;

	rc_heap_account_memory(scan->context.space, &scan->allocations, scan->stacks,
			       scan->stack_count, scan->context.graph);
}

struct rc_error *rc_heap_find_nodes(struct rc_heap_scan *scan)
{
	struct rc_finder finder = {
		.scan = scan,
		.progress = rc_progress_start("Finding objects", scan->allocations.count),
	};

	scan->finder = &finder;
	add_nodes(&finder);
	scan->finder = NULL;
	RC_TRY(finder.error);
	if (finder.any_unsized) {
		index_nodes(&finder);
		mark_all_pointed_to(scan);
		drop_false_positives(scan);
	}
	rc_run_both(scan->context.graph->node_count, index_nodes, account_memory, &finder);
	return NULL;
}
