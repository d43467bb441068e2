#include "heap/memory.h"

#include <string.h>

#include "base/alloc.h"
#include "base/order.h"

/* Adjacent pages that are in the copy and were resident. */
struct resident_run {
	uint64_t start;
	uint64_t end;
	uint64_t bytes_before;
};

struct account {
	struct rc_space *space;
	const struct rc_allocations *allocations;
	struct resident_run *runs; /* ascending */
	size_t run_count;
	uint64_t total;
	struct rc_span recent; /* the run that the last question ended in */
};

static bool spans_have(const struct rc_span *spans, size_t count, uint64_t address)
{
	const struct rc_span *span = rc_last_up_to(address, spans, count, sizeof(*spans));

	return span && address < span->end;
}

/* A page that has only been read is the kernel's one page of zeros, and takes no memory. */
static bool is_resident(struct rc_space *space, uint64_t page)
{
	const struct rc_residency *residency = &space->residency;

	if (spans_have(residency->swapped, residency->swapped_count, page))
		return false;
	if (!spans_have(residency->shared, residency->shared_count, page))
		return true;

	uint64_t size = rc_space_page_size(space);
	const uint8_t *bytes = rc_space_at(space, page & -size, size);

	return bytes && (bytes[0] || memcmp(bytes, bytes + 1, size - 1) != 0);
}

static void list_resident_runs(struct account *account)
{
	struct rc_space *space = account->space;

	for (const struct rc_run *run = space->runs; run < space->runs + space->run_count; run++) {
		for (uint64_t page = run->start; page < run->end; page += RC_MIN_PAGE) {
			if (!is_resident(space, page))
				continue;
			if (!account->run_count ||
			    account->runs[account->run_count - 1].end != page)
				RC_PUSH(account->runs, account->run_count,
					(struct resident_run){ page, page, account->total });
			account->runs[account->run_count - 1].end += RC_MIN_PAGE;
			account->total += RC_MIN_PAGE;
		}
	}
}

static uint64_t search_resident(struct account *account, uint64_t start, uint64_t end)
{
	const struct resident_run *last =
		rc_last_up_to(end, account->runs, account->run_count, sizeof(*last));

	if (!last || start >= end)
		return 0;
	account->recent = (struct rc_span){ last->start, last->end };
	if (last->start <= start)
		return rc_lesser(end, last->end) - rc_lesser(start, last->end);

	const struct resident_run *first =
		rc_last_up_to(start, account->runs, account->run_count, sizeof(*first));
	uint64_t before =
		first ? first->bytes_before + rc_lesser(start, first->end) - first->start : 0;

	return last->bytes_before + rc_lesser(end, last->end) - last->start - before;
}

static inline uint64_t resident_in(struct account *account, uint64_t start, uint64_t end)
{
	if (start >= account->recent.start && start <= end && end <= account->recent.end)
		return end - start;
	return search_resident(account, start, end);
}

static uint64_t resident_outside_regions(struct account *account, struct rc_span span)
{
	const struct rc_allocations *allocations = account->allocations;
	uint64_t bytes = resident_in(account, span.start, span.end);

	for (size_t i = rc_allocations_region_from(allocations, span.start);
	     i < allocations->region_count && allocations->regions[i].start < span.end; i++)
		bytes -= resident_in(account, rc_greater(span.start, allocations->regions[i].start),
				     rc_lesser(span.end, allocations->regions[i].end));
	return bytes;
}

/* An object takes its whole block, unless that is a pool which the program divides itself. */
static void count_nodes(struct account *account, const struct rc_graph *graph,
			struct rc_memory_rows *rows)
{
	const struct rc_allocation *block = account->allocations->blocks;
	const struct rc_allocation *end = block + account->allocations->count;
	uint64_t counted = 0;

	for (uint32_t i = 0; i < graph->node_count; i++) {
		const struct rc_node *node = &graph->nodes[i];
		bool is_object = rc_node_type(graph, i)->kind != RC_OBJECT_BLOCK;
		uint64_t next = i + 1 < graph->node_count ? node[1].address : UINT64_MAX;
		struct rc_span span = { rc_greater(node->address, counted),
					rc_lesser(node->address + node->size, next) };

		while (block < end && block->address + block->size <= node->address)
			block++;
		if (block == end || block->address > node->address) {
			const struct rc_span *mapping =
				rc_space_mapping_at(account->space, node->address);
			/* A mapping's size is its resident bytes, which may be far apart. */
			uint64_t reach = rc_lesser(next, mapping ? mapping->end : 0);
			uint64_t bytes = resident_outside_regions(
				account, is_object ? span : (struct rc_span){ span.start, reach });

			*(is_object ? &rows->objects : &rows->blocks) +=
				rc_lesser(bytes, node->size);
		} else if (is_object) {
			if (counted <= block->address && next >= block->address + block->size)
				span = (struct rc_span){ block->address, UINT64_MAX };
			span.end = rc_lesser(span.end, block->address + block->size);

			uint64_t bytes = resident_in(account, span.start, span.end);

			rows->objects += bytes;
			rows->blocks -= rc_lesser(bytes, rows->blocks);
		}
		counted = rc_greater(counted, is_object ? span.end : span.start + 1);
	}
}

/* Variables belong to their files, though a page that is written becomes anonymous. */
static uint64_t resident_variables(struct account *account)
{
	const struct rc_space *space = account->space;
	uint64_t page_size = rc_space_page_size(space);
	uint64_t bytes = 0;

	for (size_t i = 0; i < space->module_count; i++) {
		uint64_t counted = 0;

		for (size_t j = 0; j < space->modules[i]->segment_count; j++) {
			struct rc_span data = rc_module_data(space->modules[i], j);
			struct rc_span pages = { rc_greater(counted, data.start & -page_size),
						 rc_round_up(data.end, page_size) };

			if (pages.start >= pages.end)
				continue;
			bytes += resident_outside_regions(account, pages);
			counted = pages.end;
		}
	}
	return bytes;
}

void rc_heap_account_memory(struct rc_space *space, const struct rc_allocations *allocations,
			    const struct rc_span *stacks, size_t stack_count,
			    struct rc_graph *graph)
{
	struct account account = { .space = space, .allocations = allocations };
	struct rc_memory_rows rows = { .files = space->residency.file_bytes };
	struct rc_span main_stack = { 0 };

	list_resident_runs(&account);
	for (size_t i = 0; i < allocations->count; i++)
		rows.blocks +=
			resident_in(&account, allocations->blocks[i].address,
				    allocations->blocks[i].address + allocations->blocks[i].size);
	rows.free = account.total - rc_lesser(rows.blocks, account.total);
	rows.free -= rc_lesser(
		resident_outside_regions(&account, (struct rc_span){ 0, UINT64_MAX }), rows.free);
	count_nodes(&account, graph, &rows);

	if (space->anonymous_count)
		main_stack = space->anonymous[space->anonymous_count - 1];
	rows.stacks = resident_outside_regions(&account, main_stack);
	for (size_t i = 0; i < stack_count; i++)
		if (stacks[i].end <= main_stack.start)
			rows.stacks += resident_outside_regions(&account, stacks[i]);

	rows.files += resident_variables(&account);

	uint64_t known = rows.objects + rows.blocks + rows.free + rows.stacks + rows.files;

	/* A core file does not tell the size, and the kernel's count may lag by some pages. */
	rows.resident = rc_greater(known, rc_greater(space->residency.bytes,
						     account.total + space->residency.file_bytes));
	rows.other = rows.resident - known;
	graph->memory = rows;
	if (space->residency.bytes)
		graph->resident = rows.resident;
	free(account.runs);
}
