/*
 * Finding objects: the allocators propose blocks, and the runtimes recognise them. An object whose
 * block no allocator vouches for may be a false positive, and must pass a second test.
 */
#include "base/alloc.h"
#include "base/order.h"
#include "base/progress.h"
#include "heap/allocator/allocator.h"
#include "heap/free_memory.h"
#include "heap/scan.h"
#include "target/registers.h"

/* What an object takes, with its edges, its values and the analysis. */
#define BYTES_PER_OBJECT 150
#define OBJECTS_PER_CHECK (1 << 18)
#define SCAN_STEP (16 << 20)

struct finder {
	struct rc_heap_scan *scan;
	struct rc_span *excluded; /* variables and stacks, by their starts */
	size_t excluded_count;
	size_t next_excluded;
	size_t next_block;
	bool any_unsized;
	struct rc_progress_step progress;
	struct rc_error *error;
};

static void check_limits(struct finder *finder, const uint8_t *header)
{
	uint64_t count = finder->scan->context.graph->node_count;

	rc_progress_show(&finder->progress, header - finder->scan->context.space->buffer);
	if (count > RC_GRAPH_LIMIT - OBJECTS_PER_CHECK)
		finder->error = rc_error_new(0, NULL, "a graph holds at most 4 billion objects");
	else
		finder->error =
			rc_require_free_memory((count + OBJECTS_PER_CHECK) * BYTES_PER_OBJECT -
						       count * sizeof(struct rc_node),
					       "the graph");
}

static bool identify_block(struct finder *finder, uint64_t address, struct rc_block block)
{
	const uint8_t *header =
		rc_space_at(finder->scan->context.space, address, RC_OBJECT_ALIGNMENT);
	struct rc_heap_scan *scan = finder->scan;
	struct rc_graph *graph = scan->context.graph;

	for (size_t i = 0; header && !finder->error && i < scan->runtime_count; i++) {
		const struct rc_runtime_reader *runtime = &scan->runtimes[i];
		struct rc_node node = { .address = address };
		enum rc_heap_match match =
			runtime->ops->identify(runtime->reader, header, block, &node);

		if (match == RC_MATCH_NONE)
			continue;
		scan->origins = rc_grow(scan->origins, graph->node_count, sizeof(*scan->origins));
		scan->origins[rc_graph_add_node(graph, node)] = (struct rc_node_origin){
			.runtime = i,
			.in_block = block.size != 0,
			.likely = match == RC_MATCH_LIKELY,
		};
		finder->any_unsized |= !block.size;
		if (graph->node_count % OBJECTS_PER_CHECK == 0)
			check_limits(finder, header);
		return true;
	}
	return false;
}

struct rc_block rc_heap_block_of(const struct rc_heap_scan *scan, uint32_t node)
{
	const struct rc_allocation *block =
		rc_allocation_at(&scan->allocations, scan->context.graph->nodes[node].address);

	return block && scan->origins[node].in_block
		       ? rc_allocation_block(scan->context.space, *block)
		       : (struct rc_block){ 0 };
}

static uint64_t skip_excluded(struct finder *finder, uint64_t page)
{
	for (; finder->next_excluded < finder->excluded_count; finder->next_excluded++) {
		struct rc_span data = finder->excluded[finder->next_excluded];

		if (page + RC_MIN_PAGE <= data.start)
			break;
		page = rc_greater(page, rc_round_up(data.end, RC_MIN_PAGE));
	}
	return page;
}

/* Offers the blocks below the address to the runtimes. */
static void identify_blocks(struct finder *finder, uint64_t below)
{
	const struct rc_allocations *allocations = &finder->scan->allocations;

	for (; finder->next_block < allocations->count; finder->next_block++) {
		struct rc_allocation block = allocations->blocks[finder->next_block];

		if (block.address >= below)
			break;
		if (block.address % RC_OBJECT_ALIGNMENT == 0)
			identify_block(finder, block.address,
				       rc_allocation_block(finder->scan->context.space, block));
	}
}

/*
 * Outside the allocators' regions any aligned address may start an object. One that is found is not
 * skipped over, since one false positive could hide thousands. Returns where to go on.
 */
static uint64_t search_region(struct finder *finder, uint64_t page)
{
	const struct rc_allocations *allocations = &finder->scan->allocations;
	size_t region = rc_allocations_region_from(allocations, page);
	const uint8_t *bytes = rc_space_at(finder->scan->context.space, page, RC_MIN_PAGE);

	if (region < allocations->region_count &&
	    allocations->regions[region].start < page + RC_MIN_PAGE)
		return rc_round_up(allocations->regions[region].end, RC_MIN_PAGE);
	identify_blocks(finder, page);
	for (uint64_t at = 0; bytes && at < RC_MIN_PAGE; at += RC_OBJECT_ALIGNMENT)
		if (rc_load_word(bytes + at))
			identify_block(finder, page + at, (struct rc_block){ 0 });
	return page + RC_MIN_PAGE;
}

static uint64_t next_copied_page(const struct rc_space *space, uint64_t page)
{
	size_t run = rc_space_run_from(space, page);

	return run < space->run_count ? rc_greater(page, space->runs[run].start) : UINT64_MAX;
}

static uint64_t search_span(struct finder *finder, struct rc_span span)
{
	uint64_t page = skip_excluded(finder, span.start);

	while (page < span.end && !finder->error) {
		page = search_region(finder, page);

		uint64_t next = next_copied_page(finder->scan->context.space, page);

		if (next >= span.end)
			break;
		page = skip_excluded(finder, next);
	}
	return page;
}

static void search_mappings(struct finder *finder)
{
	struct rc_space *space = finder->scan->context.space;
	uint64_t searched = 0;

	/* The last mapping is the main thread's stack. */
	for (size_t i = 0; i + 1 < space->anonymous_count; i++) {
		const struct rc_span *mapping = &space->anonymous[i];

		searched =
			search_span(finder, (struct rc_span){ rc_greater(searched, mapping->start),
							      mapping->end });
	}
}

/*
 * The start of the thread stack that ends at `top`, or `top` if none does. glibc keeps a thread's
 * control block at the top of its stack, even after the thread has ended. That holds a pointer to
 * itself, and later the stack's address and size. The main thread's stack has none.
 */
static uint64_t stack_start(struct rc_space *space, uint64_t top)
{
	const struct rc_span *mapping = rc_space_mapping_at(space, top - 1);
	uint64_t reach = mapping ? rc_lesser(top - mapping->start, rc_arch_control_block_reach) : 0;
	bool in_control_block = false;

	for (uint64_t at = top - reach; at + 16 <= top; at += 8) {
		uint64_t word = rc_space_word(space, at);

		if (in_control_block && word && word % rc_space_page_size(space) == 0 &&
		    word < top && rc_space_word(space, at + 8) == top - word)
			return word;
		in_control_block |= word == at;
	}
	return top;
}

/* From glibc 2.42 a guard page need not split a mapping, so one may hold many stacks, and more. */
static void exclude_stacks(struct finder *finder)
{
	struct rc_space *space = finder->scan->context.space;
	RC_AUTO_FREE uint64_t *tops = NULL;
	size_t count = 0;

	for (size_t i = 0; i < space->anonymous_count; i++)
		RC_PUSH(tops, count, space->anonymous[i].end);
	for (size_t i = 0; i < space->thread_count; i++)
		RC_PUSH(tops, count,
			rc_round_up(space->threads[i].thread_pointer, rc_space_page_size(space)));
	if (tops)
		qsort(tops, count, sizeof(*tops), rc_compare_addresses);
	for (uint64_t top = UINT64_MAX; tops && count--;) {
		if (tops[count] >= top)
			continue;
		top = tops[count];
		for (uint64_t start; (start = stack_start(space, top)) < top; top = start)
			RC_PUSH(finder->excluded, finder->excluded_count,
				(struct rc_span){ start, top });
	}
}

/* Objects that the compiler has put in variables or on a stack are not the heap's. */
static void list_excluded(struct finder *finder)
{
	const struct rc_space *space = finder->scan->context.space;

	for (size_t i = 0; i < space->module_count; i++)
		for (size_t j = 0; j < space->modules[i]->segment_count; j++)
			RC_PUSH(finder->excluded, finder->excluded_count,
				rc_module_data(space->modules[i], j));
	exclude_stacks(finder);
	if (finder->excluded)
		qsort(finder->excluded, finder->excluded_count, sizeof(*finder->excluded),
		      rc_compare_addresses);
}

static void mark_pointed_to(struct rc_heap_scan *scan, uint64_t slot RC_UNUSED, uint32_t node,
			    void *context RC_UNUSED)
{
	scan->origins[node].pointed_to = true;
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
	uint64_t covered = 0;
	uint32_t kept = 0;

	for (uint32_t i = 0; i < graph->node_count; i++) {
		struct rc_node_origin origin = scan->origins[i];
		struct rc_node node = graph->nodes[i];
		bool within = node.address < covered;

		if (!origin.in_block && origin.pointed_to + origin.likely + !within < 2)
			continue;
		/* A task's size includes frames that lie elsewhere. */
		if (!within && (origin.in_block || origin.pointed_to) &&
		    rc_node_type(graph, i)->kind != RC_OBJECT_TASK)
			covered = node.address + node.size;
		scan->origins[kept] = origin;
		graph->nodes[kept++] = node;
	}
	graph->node_count = kept;
}

struct rc_error *rc_heap_find_objects(struct rc_heap_scan *scan)
{
	struct finder finder = {
		.scan = scan,
		.progress = rc_progress_start("Finding objects", scan->context.space->length),
	};

	list_excluded(&finder);
	rc_allocations_read(&scan->allocations, scan->context.space, finder.excluded,
			    finder.excluded_count);
	search_mappings(&finder);
	identify_blocks(&finder, UINT64_MAX);
	free(finder.excluded);
	RC_TRY(finder.error);
	if (finder.any_unsized) {
		rc_heap_index_nodes(scan);
		mark_all_pointed_to(scan);
		drop_false_positives(scan);
	}
	rc_heap_index_nodes(scan);
	return NULL;
}
