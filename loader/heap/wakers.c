/*
 * Which suspended tasks can still be resumed, and where their continuations are.
 *
 * A continuation is its task's address, which no count records. So we mark all the memory that the
 * program might still get at without the help of a suspended task, and then that of each task whose
 * address turns up. Unlike a search for leaks, it follows weak and unowned references too, starts
 * from every plain block, and believes every word. Only a handle that has a type is passed over.
 *
 * A wrapper, such as a checked continuation, is a counted object that only its runtime can look
 * into. So any other word for a wrapped task is a handle or stale, as is an uncounted one for it.
 */
#include "base/large.h"
#include "base/text.h"
#include "heap/scan.h"
#include "target/registers.h"

#define ADDRESS_MASK (((1ULL << RC_ADDRESS_BITS) - 1) & ~7ULL)

enum ability {
	RESUMES,
	IS_CANCELLED,
	CANCELS_CHILDREN,
};

/* From the least telling to the most. */
enum place {
	NOWHERE,
	IN_THREAD,
	IN_FRAMES,
	IN_BLOCK,
	IN_VARIABLE,
	IN_OBJECT,
};

struct links {
	uint32_t first_child; /* these four count tasks from 1 */
	uint32_t sibling;
	uint32_t first_waiter;
	uint32_t next_waiter;
	uint32_t handles;  /* to it, in the node that is being read */
	uint8_t abilities; /* a bit for each */
	uint8_t place;
	bool has_member; /* in the group that it waits for */
	bool has_wrapper;
};

struct step {
	uint32_t task;
	enum ability ability;
};

struct search {
	struct rc_heap_scan *scan;
	struct rc_graph *graph;
	struct rc_task *tasks;
	struct links *links;
	struct rc_index addresses; /* in the order of the tasks */
	uint64_t *with_tasks;	   /* the nodes that a task lies in */
	uint64_t *live;
	uint32_t *queue; /* the live nodes */
	uint32_t queued;
	struct step *steps; /* each is taken once */
	size_t step_count;
	uint32_t unplaced;  /* tasks whose continuations have not been found in an object */
	rc_text_id wrapper; /* the name of their type */
	bool any_spent;	    /* a wrapper is empty, so a thread may be resuming its task */

	/* What is being read. */
	uint32_t node;
	const struct rc_root_area *area;
};

static void mark_live(struct search *search, uint32_t node)
{
	if (rc_set_has(search->live, node))
		return;
	rc_set_add(search->live, node);
	search->queue[search->queued++] = node;
}

static void grant(struct search *search, uint32_t task, enum ability ability)
{
	if (search->links[task].abilities & 1 << ability)
		return;
	search->links[task].abilities |= 1 << ability;
	search->steps[search->step_count++] = (struct step){ task, ability };
}

static bool awaits_group_of(const struct search *search, const struct rc_task *child)
{
	return child->group && search->tasks[child->parent].awaited_group == child->group;
}

/* A task that goes on may end, cancel its children, or make its group cancel its siblings. */
static void resume(struct search *search, uint32_t index)
{
	const struct rc_task *task = &search->tasks[index];

	for (uint32_t i = search->links[index].first_waiter; i;
	     i = search->links[i - 1].next_waiter)
		grant(search, i - 1, RESUMES);
	if (awaits_group_of(search, task))
		grant(search, task->parent, RESUMES);
	if (task->state == RC_TASK_FINISHED)
		return;
	mark_live(search, task->node);
	grant(search, index, CANCELS_CHILDREN);
	if (task->group)
		grant(search, task->parent, CANCELS_CHILDREN);
}

static void take_steps(struct search *search)
{
	while (search->step_count) {
		struct step step = search->steps[--search->step_count];
		uint8_t flags = search->tasks[step.task].flags;

		if (step.ability == RESUMES) {
			resume(search, step.task);
		} else if (step.ability == IS_CANCELLED) {
			grant(search, step.task, CANCELS_CHILDREN);
			if (flags & RC_TASK_HANDLES_CANCEL && !(flags & RC_TASK_CANCELLED))
				grant(search, step.task, RESUMES);
		} else {
			for (uint32_t i = search->links[step.task].first_child; i;
			     i = search->links[i - 1].sibling)
				grant(search, i - 1, IS_CANCELLED);
		}
	}
}

static void note_handle(struct search *search, uint32_t task)
{
	grant(search, task, IS_CANCELLED);
	if (search->tasks[task].state == RC_TASK_FINISHED)
		mark_live(search, search->tasks[task].node);
}

static enum place place_being_read(const struct search *search)
{
	if (search->node == RC_NONE)
		return search->area->module || search->area->root.kind == RC_ROOT_RUNTIME
			       ? IN_VARIABLE
			       : IN_THREAD;
	if (rc_node_type(search->graph, search->node)->kind == RC_OBJECT_TASK ||
	    search->scan->origins[search->node].owned)
		return IN_FRAMES;
	return rc_is_block(search->graph, search->node) ? IN_BLOCK : IN_OBJECT;
}

static bool is_wrapper(const struct search *search, uint32_t node)
{
	return node != RC_NONE && rc_node_type(search->graph, node)->name == search->wrapper;
}

/* A thread may run on a stack of the program's making, in a block. */
static bool may_be_stack(enum place place)
{
	return place == IN_THREAD || place == IN_BLOCK;
}

/* The word may be a continuation, or a handle. */
static void note_address(struct search *search, uint32_t index, uint64_t slot)
{
	struct rc_task *task = &search->tasks[index];
	enum place place = place_being_read(search);

	note_handle(search, index);
	if (task->wait != RC_WAIT_CONTINUATION ||
	    (task->flags & RC_TASK_WRAPPED && !is_wrapper(search, search->node) &&
	     !(search->any_spent && may_be_stack(place))))
		return;
	grant(search, index, RESUMES);
	if (place <= search->links[index].place)
		return;
	search->links[index].place = place;
	search->unplaced -= place == IN_OBJECT;
	task->holder = search->node;
	if (search->node != RC_NONE)
		return;

	struct rc_root root =
		search->area->module ? rc_heap_variable_at(search->scan, search->area->module, slot)
				     : search->area->root;

	task->holder_kind = root.kind;
	task->holder_name = root.name;
}

static const struct rc_heap_ops *ops_of(const struct search *search, uint32_t task)
{
	return search->scan->runtimes[search->scan->origins[search->tasks[task].node].runtime].ops;
}

static bool is_variable_for_handle(const struct search *search, uint32_t task, uint64_t slot)
{
	const struct rc_heap_scan *scan = search->scan;
	const struct rc_heap_ops *ops = ops_of(search, task);
	const struct rc_symbol *symbol = search->node == RC_NONE && search->area->module
						 ? rc_program_symbol(&scan->context.program, slot)
						 : NULL;

	return symbol && ops->is_task_handle && ops->is_task_handle(symbol);
}

static void follow(struct search *search, struct rc_pointer pointer, uint64_t word)
{
	struct rc_heap_scan *scan = search->scan;
	uint32_t task =
		rc_set_has(search->with_tasks, pointer.node)
			? rc_index_find(&search->addresses, &(uint64_t){ word & ADDRESS_MASK })
			: RC_NONE;

	if (task != RC_NONE && search->links[task].handles)
		search->links[task].handles--;
	else if (task != RC_NONE && is_variable_for_handle(search, task, pointer.slot))
		note_handle(search, task);
	else if (task != RC_NONE)
		note_address(search, task, pointer.slot);
	else if (!is_wrapper(search, pointer.node) || !rc_set_has(scan->settled, pointer.node) ||
		 place_being_read(search) == IN_THREAD)
		mark_live(search, pointer.node);
	/* A weak reference leads to a side table, which starts with its object's address. */
	if (scan->origins[pointer.node].owned &&
	    scan->origins[pointer.node].words == RC_WORDS_ARE_DATA) {
		uint64_t table = search->graph->nodes[pointer.node].address;
		uint32_t object =
			rc_heap_node_at(&scan->context, rc_space_word(scan->context.space, table));

		if (object != RC_NONE)
			mark_live(search, object);
	}
}

static void follow_slot(struct rc_heap_scan *scan, struct rc_pointer pointer, void *search)
{
	follow(search, pointer, rc_space_word(scan->context.space, pointer.slot));
}

static void follow_word(struct search *search, uint64_t word)
{
	struct rc_pointer pointer = rc_heap_pointer_of(search->scan, word);

	if (pointer.node != RC_NONE)
		follow(search, pointer, word);
}

/* The task that the edge is known to point to, or RC_NONE. */
static uint32_t task_behind(const struct search *search, const struct rc_edge *edge)
{
	return rc_set_has(search->with_tasks, edge->to)
		       ? rc_index_find(&search->addresses, &search->graph->nodes[edge->to].address)
		       : RC_NONE;
}

static void read_node(struct search *search, uint32_t node, bool words)
{
	const struct rc_graph *graph = search->graph;
	const struct rc_edge *first = graph->edges + graph->nodes[node].first_edge;
	const struct rc_edge *end = graph->edges + rc_edges_end(graph, node);
	bool has_handles = false;

	search->node = node;
	for (const struct rc_edge *edge = first; edge < end; edge++) {
		uint32_t task = task_behind(search, edge);

		if (task == RC_NONE) {
			mark_live(search, edge->to);
		} else if (!edge->guessed && edge->strength == RC_EDGE_STRONG) {
			note_handle(search, task);
			search->links[task].handles++;
			has_handles = true;
		} else if (!edge->guessed || (words && edge->kind != RC_EDGE_FRAME)) {
			note_address(search, task, 0);
		}
	}
	if (words && search->scan->origins[node].words != RC_WORDS_ARE_DATA)
		rc_heap_visit_pointers(search->scan, rc_heap_span_of(search->scan, node),
				       follow_slot, search);
	for (const struct rc_edge *edge = first; has_handles && edge < end; edge++)
		if (task_behind(search, edge) != RC_NONE)
			search->links[task_behind(search, edge)].handles = 0;
}

static void spread(struct search *search, uint32_t next, bool words)
{
	for (take_steps(search); next < search->queued; take_steps(search))
		read_node(search, search->queue[next++], words);
}

static void link_tasks(struct search *search)
{
	for (uint32_t i = 0; i < search->graph->tasks.count; i++) {
		const struct rc_task *task = &search->tasks[i];
		uint32_t around = rc_heap_node_around(&search->scan->context, task->address);
		struct links *links = &search->links[i];

		rc_index_add(&search->addresses, &task->address, NULL);
		if (around != RC_NONE)
			rc_set_add(search->with_tasks, around);
		if (task->parent != RC_NONE && !(task->flags & RC_TASK_HELPER)) {
			links->sibling = search->links[task->parent].first_child;
			search->links[task->parent].first_child = i + 1;
			search->links[task->parent].has_member |= awaits_group_of(search, task);
		}
		if (task->awaited != RC_NONE) {
			links->next_waiter = search->links[task->awaited].first_waiter;
			search->links[task->awaited].first_waiter = i + 1;
		}
	}
	for (uint32_t i = 0; i < search->graph->tasks.count; i++)
		if (search->tasks[i].wait != RC_WAIT_CONTINUATION &&
		    search->tasks[i].awaited == RC_NONE && !search->links[i].has_member)
			grant(search, i, RESUMES);
}

static void read_wrappers(struct search *search)
{
	for (uint32_t node = 0; node < search->graph->node_count; node++) {
		if (!is_wrapper(search, node))
			continue;

		uint64_t address = rc_space_word(search->scan->context.space,
						 search->graph->nodes[node].address +
							 ops_of(search, 0)->wrapper.offset);
		uint32_t task = rc_index_find(&search->addresses, &address);

		if (task == RC_NONE)
			search->any_spent = true;
		else
			search->links[task].has_wrapper = true;
	}
}

static void count_copy(struct rc_heap_scan *scan RC_UNUSED, struct rc_pointer pointer,
		       void *holders)
{
	((uint32_t *)holders)[pointer.node] += pointer.exact;
}

/* A task may have retained an object once for each copy in its frames. */
static uint32_t *count_holders(struct search *search)
{
	struct rc_heap_scan *scan = search->scan;
	const struct rc_graph *graph = search->graph;
	uint32_t *holders = rc_calloc_large(graph->node_count, sizeof(*holders));

	for (const struct rc_edge *edge = graph->edges; edge < graph->edges + graph->edge_count;
	     edge++)
		if (edge->kind != RC_EDGE_FRAME)
			holders[edge->to] += edge->strength == RC_EDGE_STRONG;
		else if (!edge->guessed)
			rc_heap_visit_pointers(scan, rc_heap_span_of(scan, edge->to), count_copy,
					       holders);
	for (uint32_t i = 0; i < graph->tasks.count; i++)
		if (search->tasks[i].state != RC_TASK_FINISHED &&
		    !(search->tasks[i].flags & RC_TASK_EMBEDDED))
			rc_heap_visit_pointers(scan, rc_heap_span_of(scan, search->tasks[i].node),
					       count_copy, holders);
	return holders;
}

/* Only an object of the tasks' own runtime, whose holders are all known, may be out of reach. */
static void mark_roots(struct search *search)
{
	const struct rc_graph *graph = search->graph;
	rc_text_id runtime = rc_node_type(graph, search->tasks->node)->runtime;
	RC_AUTO_FREE uint32_t *holders = count_holders(search);

	for (uint32_t node = 0; node < graph->node_count; node++) {
		const struct rc_node *item = &graph->nodes[node];
		const struct rc_graph_type *type = rc_node_type(graph, node);

		if (type->kind != RC_OBJECT_TASK && !search->scan->origins[node].owned &&
		    (type->runtime != runtime || item->flags & RC_NODE_PINNED ||
		     holders[node] < item->strong))
			mark_live(search, node);
	}
}

static void read_roots(struct search *search)
{
	struct rc_heap_scan *scan = search->scan;
	const struct rc_space *space = scan->context.space;
	struct rc_root registers = { .name = rc_graph_intern(search->graph, "a thread"),
				     .kind = RC_ROOT_STACK };
	struct rc_root_area outside = { .root = registers };

	search->node = RC_NONE;
	for (size_t i = 0; i < scan->area_count; i++) {
		search->area = &scan->areas[i];
		if (!search->area->idle)
			rc_heap_visit_pointers(scan, search->area->span, follow_slot, search);
	}
	search->area = &outside;
	for (size_t i = 0; i < space->thread_count; i++)
		for (size_t j = 0; j < RC_REGISTERS && !space->threads[i].idle; j++)
			follow_word(search, space->threads[i].registers[j]);
	for (size_t i = 0; i < space->outside_count; i++) {
		const char *holder = space->outside[i].holder;

		outside.root =
			holder ? (struct rc_root){ .name = rc_graph_intern(search->graph, holder),
						   .kind = RC_ROOT_RUNTIME }
			       : registers;
		follow_word(search, space->outside[i].value);
	}
	search->area = NULL;
}

static bool is_stuck(const struct search *search, uint32_t task)
{
	return !(search->links[task].abilities & 1 << RESUMES);
}

static bool is_any_stuck(const struct search *search)
{
	for (uint32_t i = 0; i < search->graph->tasks.count; i++)
		if (is_stuck(search, i))
			return true;
	return false;
}

/* Once its wrapper is freed, no copy of a continuation is left anywhere. */
static bool is_missing(const struct search *search, uint32_t task)
{
	return is_stuck(search, task) && search->tasks[task].wait == RC_WAIT_CONTINUATION &&
	       (!(search->tasks[task].flags & RC_TASK_WRAPPED) || search->links[task].has_wrapper ||
		search->any_spent);
}

/* Where so many continuations could be without being seen, or null. */
static const char *unseen_place(const struct rc_space *space, uint64_t missing)
{
	uint64_t unread = 0;

	if (space->uses_io_uring)
		return "a request of the process's io_uring";
	if (space->has_unread_mappings)
		return "shared memory or a mapped file that was not read";
	for (size_t i = 0; i < space->thread_count; i++)
		if (!space->threads[i].has_registers && !space->threads[i].idle)
			unread += rc_arch_preserved_registers;
	return missing <= unread ? "a register of a thread that was left asleep" : NULL;
}

static void spare_hidden(struct search *search)
{
	uint64_t missing = 0;

	for (uint32_t i = 0; i < search->graph->tasks.count; i++)
		missing += is_missing(search, i);

	const char *place = unseen_place(search->scan->context.space, missing);

	if (!missing || !place)
		return;
	rc_graph_warn(search->graph, "%s task%s may be abandoned, unless the continuation is in %s",
		      rc_grouped(missing).text, rc_plural(missing), place);
	for (uint32_t i = 0; i < search->graph->tasks.count; i++) {
		if (!is_missing(search, i))
			continue;
		grant(search, i, RESUMES);
		search->links[i].place = IN_OBJECT; /* so that it is not said to hold itself */
	}
	spread(search, search->queued, true);
}

static void mark_abandoned(struct search *search)
{
	for (uint32_t i = 0; i < search->graph->tasks.count; i++) {
		struct rc_task *task = &search->tasks[i];
		struct rc_node *node = &search->graph->nodes[task->node];

		if (!is_stuck(search, i))
			continue;
		task->flags |= RC_TASK_ABANDONED;
		if (!rc_set_has(search->live, task->node))
			node->flags =
				(node->flags & ~RC_NODE_PINNED) | RC_NODE_TRACED | RC_NODE_WAITING;
	}
}

void rc_heap_find_wakers(struct rc_heap_scan *scan)
{
	struct rc_graph *graph = scan->context.graph;
	uint32_t count = graph->tasks.count;
	struct search search = { scan, graph, graph->tasks.items,
				 .addresses = RC_SET_OF(uint64_t) };
	bool any_waits = false;

	for (uint32_t i = 0; i < count; i++) {
		search.unplaced += search.tasks[i].wait == RC_WAIT_CONTINUATION;
		any_waits |= search.tasks[i].state == RC_TASK_SUSPENDED &&
			     search.tasks[i].wait != RC_WAIT_SLEEP;
	}
	if (!any_waits)
		return;

	RC_AUTO_FREE struct links *links = search.links = rc_calloc(count, sizeof(*links));
	RC_AUTO_FREE struct step *steps = search.steps = rc_calloc(3ULL * count, sizeof(*steps));
	RC_AUTO_FREE uint64_t *with_tasks = search.with_tasks =
		rc_calloc(RC_SET_WORDS(graph->node_count), sizeof(*with_tasks));
	RC_AUTO_FREE uint64_t *live = search.live =
		rc_calloc(RC_SET_WORDS(graph->node_count), sizeof(*live));
	RC_AUTO_FREE uint32_t *queue = search.queue =
		rc_calloc_large(graph->node_count, sizeof(*queue));

	search.wrapper = rc_graph_intern(graph, ops_of(&search, 0)->wrapper.type);
	link_tasks(&search);
	mark_roots(&search);
	/* The edges alone are far quicker to follow, and usually lead to every continuation. */
	spread(&search, 0, false);
	if (search.unplaced || is_any_stuck(&search)) {
		read_wrappers(&search);
		read_roots(&search);
		spread(&search, 0, true);
	}
	if (scan->exact && is_any_stuck(&search)) {
		spare_hidden(&search);
		mark_abandoned(&search);
	}
	rc_index_clear(&search.addresses);
}
