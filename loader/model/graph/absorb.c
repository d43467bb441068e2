/* Copying one graph into another: to report several processes as one, or to drop values. */
#include <assert.h>

#include "base/alloc.h"
#include "model/graph/births.h"
#include "model/tasks/copy.h"

struct copy {
	struct rc_graph *graph;
	const struct rc_graph *other;
	uint32_t first_type;
	uint32_t first_node;
};

static rc_text_id copy_name(const struct copy *copy, rc_text_id name)
{
	return rc_graph_intern(copy->graph, rc_graph_text(copy->other, name));
}

static void add_memory(struct rc_memory_rows *sum, const struct rc_memory_rows *rows)
{
	sum->resident += rows->resident;
	sum->objects += rows->objects;
	sum->blocks += rows->blocks;
	sum->free += rows->free;
	sum->stacks += rows->stacks;
	sum->files += rows->files;
	sum->other += rows->other;
}

static void copy_header(const struct copy *copy)
{
	struct rc_graph *graph = copy->graph;
	const struct rc_graph *other = copy->other;

	if (!graph->process_count) {
		graph->pid = other->pid;
		graph->process = copy_name(copy, other->process);
		graph->time = other->time;
		graph->allocator = copy_name(copy, other->allocator);
	}
	graph->pause += other->pause;
	graph->resident += other->resident;
	add_memory(&graph->memory, &other->memory);
	for (uint32_t i = 0; i < other->process_count; i++) {
		struct rc_graph_process process = other->processes[i];

		process.name = copy_name(copy, process.name);
		process.first_node += copy->first_node;
		RC_PUSH(graph->processes, graph->process_count, process);
	}
	for (uint32_t i = 0; i < other->declared_count; i++)
		rc_graph_declare(graph, rc_graph_text(other, other->declared[i]));
	for (uint32_t i = 0; i < other->definition_count; i++)
		rc_graph_define(graph, rc_graph_text(other, other->definitions[i]));
}

static void copy_type(const struct copy *copy, struct rc_graph_type type)
{
	type.runtime = copy_name(copy, type.runtime);
	type.name = copy_name(copy, type.name);
	type.module = copy_name(copy, type.module);
	type.function = copy_name(copy, type.function);
	type.file = copy_name(copy, type.file);
	if (type.superclass != RC_NONE)
		type.superclass += copy->first_type;
	rc_graph_add_type(copy->graph, type);
}

static void copy_node(const struct copy *copy, uint32_t source)
{
	struct rc_node node = copy->other->nodes[source];
	uint32_t cursor = rc_first_value(copy->other, source);
	struct rc_value value;

	node.type += copy->first_type;
	node.detail = copy_name(copy, node.detail);

	uint32_t index = rc_graph_add_node(copy->graph, node);

	while (rc_graph_next_value(copy->other, &cursor, &value)) {
		value.name = copy_name(copy, value.name);
		rc_graph_add_value(copy->graph, index, value);
	}
}

static void copy_edge(const struct copy *copy, struct rc_edge edge)
{
	edge.from += copy->first_node;
	edge.to += copy->first_node;
	edge.name = copy_name(copy, edge.name);
	if (edge.kind == RC_EDGE_VALUE && edge.key)
		edge.key = rc_graph_key(copy->graph, rc_graph_text(copy->other, edge.key));
	rc_graph_add_edge(copy->graph, edge);
}

void rc_graph_absorb(struct rc_graph *graph, const struct rc_graph *other)
{
	struct copy copy = { graph, other, graph->type_count, graph->node_count };

	assert(!graph->degrees.typed && !graph->outline.types);
	copy_header(&copy);
	rc_warnings_merge(&graph->warnings, &other->warnings);
	for (uint32_t i = 0; i < other->type_count; i++)
		copy_type(&copy, other->types[i]);
	for (uint32_t i = 0; i < other->node_count; i++)
		copy_node(&copy, i);
	for (uint32_t i = 0; i < other->edge_count; i++)
		copy_edge(&copy, other->edges[i]);
	for (uint32_t i = 0; i < other->root_count; i++) {
		struct rc_root root = other->roots[i];

		root.node += copy.first_node;
		root.name = copy_name(&copy, root.name);
		rc_graph_add_root(graph, root);
	}
	rc_births_absorb(graph, other, copy.first_node);
	rc_tasks_absorb(graph, other, copy.first_node);
	rc_graph_finish(graph);
}
