/* A record may refer only to what came before it, so each is checked as it is read. */
#include <limits.h>
#include <string.h>

#include "base/alloc.h"
#include "base/progress.h"
#include "model/graph/births.h"
#include "model/stacks.h"
#include "record/graph.h"
#include "record/tasks.h"

/* So that sums of sizes, and their differences, fit in 63 bits. */
#define MAX_BYTES (1ULL << 60)

struct loader {
	struct rc_graph *graph;
	uint64_t address;
	uint64_t bytes;
	struct rc_edge edge;
	uint32_t valued;
	uint32_t born; /* the nodes whose stacks have been read */
	bool summed;   /* an HSUM record matched, and nothing has followed it */
};

static rc_text_id check_text(struct rc_chunk_reader *reader, const struct rc_graph *graph,
			     uint32_t text)
{
	reader->bad |= text >= graph->texts.length || (text && graph->texts.bytes[text - 1]);
	return reader->bad ? 0 : text;
}

static rc_text_id get_name(struct rc_chunk_reader *reader, const struct rc_graph *graph)
{
	return check_text(reader, graph, rc_get_u32(reader));
}

static uint8_t get_choice(struct rc_chunk_reader *reader, unsigned choices)
{
	uint8_t choice = rc_get_u8(reader);

	reader->bad |= choice >= choices;
	return choice;
}

static void read_text(struct rc_chunk_reader *reader, void *context)
{
	struct rc_graph *graph = ((struct loader *)context)->graph;
	const char *text = rc_get_text(reader);
	rc_text_id stored = rc_graph_store(graph, text);

	reader->bad |= !stored || strcmp(rc_graph_text(graph, stored), text) != 0;
}

static void read_warning(struct rc_chunk_reader *reader, void *context)
{
	struct rc_graph *graph = ((struct loader *)context)->graph;
	const char *text = rc_graph_text(graph, get_name(reader, graph));
	/* Format 1.0 has no HGAP, but each warning that would be one has one of these phrases. */
	bool incomplete = !reader->minor_version &&
			  (strstr(text, "left out") || strstr(text, "could not be read") ||
			   strstr(text, "do not support"));

	if (rc_warnings_want(&graph->warnings, incomplete))
		rc_warnings_add(&graph->warnings, incomplete, text);
}

static void read_gap(struct rc_chunk_reader *reader, void *context)
{
	struct rc_graph *graph = ((struct loader *)context)->graph;
	const char *text = rc_graph_text(graph, get_name(reader, graph));

	if (rc_warnings_want(&graph->warnings, true))
		rc_warnings_add(&graph->warnings, true, text);
}

static void read_declared(struct rc_chunk_reader *reader, void *context)
{
	struct rc_graph *graph = ((struct loader *)context)->graph;

	RC_PUSH(graph->declared, graph->declared_count, get_name(reader, graph));
}

static void read_definition(struct rc_chunk_reader *reader, void *context)
{
	struct rc_graph *graph = ((struct loader *)context)->graph;

	RC_PUSH(graph->definitions, graph->definition_count, get_name(reader, graph));
}

static void read_type(struct rc_chunk_reader *reader, void *context)
{
	struct rc_graph *graph = ((struct loader *)context)->graph;
	struct rc_graph_type type;

	type.runtime = get_name(reader, graph);
	type.name = get_name(reader, graph);
	type.module = get_name(reader, graph);
	type.function = get_name(reader, graph);
	type.file = get_name(reader, graph);
	type.line = rc_get_u32(reader);
	type.superclass = rc_get_u32(reader);
	type.instance_size = rc_get_u32(reader);
	type.kind = get_choice(reader, RC_OBJECT_KINDS);
	reader->bad |= type.superclass != RC_NONE && type.superclass >= graph->type_count;
	rc_graph_add_type(graph, type);
}

static void read_node(struct rc_chunk_reader *reader, void *context)
{
	struct loader *loader = context;
	struct rc_graph *graph = loader->graph;
	struct rc_node node = { .address = loader->address += rc_get_u64(reader) };
	uint64_t size = rc_get_u64(reader);

	node.size = size;
	node.type = rc_get_index(reader, graph->type_count);
	node.strong = rc_get_u32(reader);
	node.detail = get_name(reader, graph);
	node.flags = rc_get_u8(reader);
	reader->bad |= size > RC_LARGEST_NODE || size > MAX_BYTES - loader->bytes ||
		       graph->node_count >= RC_GRAPH_LIMIT;
	loader->bytes += node.size;
	loader->summed = false;
	rc_graph_add_node(graph, node);
	rc_progress_reading("objects", graph->node_count);
}

static void read_edge(struct rc_chunk_reader *reader, void *context)
{
	struct loader *loader = context;
	struct rc_graph *graph = loader->graph;
	struct rc_edge *edge = &loader->edge;

	edge->from += rc_get_u32(reader);
	edge->to += rc_get_u32(reader);
	edge->name = get_name(reader, graph);
	edge->key += rc_get_u32(reader);
	edge->kind = get_choice(reader, RC_EDGE_KINDS);
	edge->strength = get_choice(reader, RC_STRENGTHS);
	edge->guessed = get_choice(reader, 2);
	if (edge->kind == RC_EDGE_VALUE)
		check_text(reader, graph, edge->key);
	reader->bad |= edge->from >= graph->node_count || edge->to >= graph->node_count ||
		       graph->edge_count >= RC_GRAPH_LIMIT;
	loader->summed = false;
	rc_graph_add_edge(graph, *edge);
	rc_progress_reading("references", graph->edge_count);
}

static void read_value(struct rc_chunk_reader *reader, void *context)
{
	struct loader *loader = context;
	struct rc_graph *graph = loader->graph;
	struct rc_value value = { .length = 1, .stored = 1 };

	loader->valued += rc_get_u32(reader);
	value.name = get_name(reader, graph);
	value.kind = get_choice(reader, RC_VALUE_KINDS);
	value.array = get_choice(reader, 2);
	if (value.array) {
		value.length = rc_get_u64(reader);
		value.stored = rc_get_u32(reader);
	}
	value.data = rc_get_bytes(reader, value.stored * rc_value_width(value.kind));
	reader->bad |= !value.kind || loader->valued >= graph->node_count;
	if (!reader->bad)
		rc_graph_add_value(graph, loader->valued, value);
}

static void read_root(struct rc_chunk_reader *reader, void *context)
{
	struct rc_graph *graph = ((struct loader *)context)->graph;
	struct rc_root root = { .node = rc_get_index(reader, graph->node_count) };

	root.name = get_name(reader, graph);
	root.kind = get_choice(reader, RC_ROOT_KINDS);
	rc_graph_add_root(graph, root);
}

static void read_type_kind(struct rc_chunk_reader *reader, void *context)
{
	struct rc_graph *graph = ((struct loader *)context)->graph;
	uint32_t type = rc_get_index(reader, graph->type_count);
	uint8_t kind = get_choice(reader, RC_OBJECT_KINDS);

	if (!reader->bad)
		graph->types[type].kind = kind;
}

static void read_root_kind(struct rc_chunk_reader *reader, void *context)
{
	struct rc_graph *graph = ((struct loader *)context)->graph;
	uint32_t root = rc_get_index(reader, graph->root_count);
	uint8_t kind = get_choice(reader, RC_ROOT_KINDS);

	if (!reader->bad)
		graph->roots[root].kind = kind;
}

static void read_memory(struct rc_chunk_reader *reader, void *context)
{
	struct rc_graph *graph = ((struct loader *)context)->graph;
	struct rc_memory_rows *memory = &graph->memory;
	uint64_t *rows[] = { &memory->objects, &memory->blocks, &memory->free,
			     &memory->stacks,  &memory->files,	&memory->other };

	graph->allocator = get_name(reader, graph);
	memory->resident = 0;
	for (size_t i = 0; i < RC_LENGTH(rows); i++) {
		*rows[i] = rc_get_u64(reader);
		reader->bad |= *rows[i] > MAX_BYTES - memory->resident;
		memory->resident += *rows[i];
	}
}

static void read_birth_frame(struct rc_chunk_reader *reader, void *context)
{
	struct rc_graph *graph = ((struct loader *)context)->graph;
	struct rc_birth_frame frame = { 0 };

	frame.caller = rc_get_index(reader, (size_t)graph->births.frame_count + 1);
	frame.function = get_name(reader, graph);
	frame.file = get_name(reader, graph);
	frame.line = rc_get_u32(reader);
	frame.own = get_choice(reader, 2);
	reader->bad |= frame.caller && rc_birth_frame(graph, frame.caller)->depth >= RC_MAX_FRAMES;
	if (!reader->bad)
		rc_births_add_frame(graph, frame);
}

static void read_birth(struct rc_chunk_reader *reader, void *context)
{
	struct loader *loader = context;
	struct rc_births *births = &loader->graph->births;
	uint32_t stack = rc_get_index(reader, (size_t)births->frame_count + 1);

	if (!births->stacks)
		rc_births_cover(loader->graph);
	reader->bad |= loader->born >= births->node_count;
	if (!reader->bad)
		births->stacks[loader->born++] = stack;
}

static void read_process(struct rc_chunk_reader *reader, void *context)
{
	struct rc_graph *graph = ((struct loader *)context)->graph;
	struct rc_graph_process process = { .pid = (pid_t)rc_get_index(reader, INT_MAX) };

	process.name = get_name(reader, graph);
	process.first_node = rc_get_index(reader, (size_t)graph->node_count + 1);
	if (graph->process_count)
		reader->bad |=
			process.first_node < graph->processes[graph->process_count - 1].first_node;
	else
		reader->bad |= process.first_node != 0;
	RC_PUSH(graph->processes, graph->process_count, process);
	graph->pid = graph->processes->pid;
	graph->process = graph->processes->name;
}

static void read_summary(struct rc_chunk_reader *reader, void *context)
{
	struct loader *loader = context;
	struct rc_graph *graph = loader->graph;

	loader->summed = rc_get_u32(reader) == graph->node_count;
	loader->summed &= rc_get_u32(reader) == graph->edge_count;
	graph->pause = rc_get_real(reader);
	graph->resident = rc_get_u64(reader);
	graph->contents = get_choice(reader, RC_CONTENTS_ALL + 1);
	reader->bad |= graph->pause > UINT32_MAX;
}

struct rc_error *rc_graph_load(struct rc_chunk_reader *reader, struct rc_graph *graph)
{
	static const struct rc_record_kind kinds[] = {
		{ "HTXT", read_text },	    { "HWAR", read_warning },
		{ "HDEC", read_declared },  { "HTYP", read_type },
		{ "HOBJ", read_node },	    { "HREF", read_edge },
		{ "HVAL", read_value },	    { "HROO", read_root },
		{ "HPRO", read_process },   { "HSUM", read_summary },
		{ "HGAP", read_gap },	    { "HDEF", read_definition },
		{ "HTKI", read_type_kind }, { "HRKI", read_root_kind },
		{ "HMEM", read_memory },    { "HFRA", read_birth_frame },
		{ "HBIR", read_birth },
	};
	struct loader loader = { .graph = graph };

	reader->extra_kinds = rc_task_record_kinds(graph);
	RC_TRY(rc_chunks_read(reader, kinds, RC_LENGTH(kinds), &loader));
	rc_progress_clear();
	/* Without some of its references, a graph would give wrong answers. */
	if (reader->cut)
		return rc_chunks_damaged(reader,
					 "it is cut short, and a heap is of use only whole");
	if (!loader.summed)
		return rc_chunks_damaged(reader, "some of its objects or references are missing");
	if (!rc_tasks_finish_loading(graph, reader->minor_version))
		return rc_chunks_damaged(reader, "some of its tasks are missing");
	graph->time = (int64_t)reader->header.seconds;
	rc_graph_finish(graph);
	return NULL;
}
