/* One object, written an element at a time. */
#include "model/graph/diagnosis.h"
#include "output/graph/births.h"
#include "output/graph/json_parts.h"
#include "output/tasks/formats.h"

/* With `before`, the changes since then. */
static void describe_memory(json_object *members, const struct rc_heap_analysis *analysis,
			    const struct rc_heap_analysis *before)
{
	static const char *const causes[RC_HEAP_CAUSES] = { "in use", "leak", "fragmentation" };
	const struct rc_memory_rows *memory = &analysis->graph->memory;
	const struct rc_memory_rows *old =
		before ? &before->graph->memory : &(struct rc_memory_rows){ 0 };
	struct rc_diagnosis diagnosis = rc_diagnose(analysis, before);
	json_object *names = rc_json_array();
	json_object *rows = NULL;

	if (memory->resident && (!before || old->resident)) {
		rows = rc_json_object();
		rc_json_signed(rows, "resident", (int64_t)(memory->resident - old->resident));
		for (int i = 0; i < RC_MEMORY_ROWS; i++)
			rc_json_signed(rows, rc_memory_row_names[i],
				       (int64_t)(rc_memory_row(memory, i) - rc_memory_row(old, i)));
	}
	for (size_t i = 0; i < diagnosis.cause_count; i++)
		rc_json_append_text(names, causes[diagnosis.causes[i]]);
	json_object_object_add(members, "memory", rows);
	json_object_object_add(members, "diagnosis", names);
}

/* A plain block has none. */
static void describe_runtime(json_object *object, const char *runtime)
{
	if (*runtime)
		rc_json_text(object, "runtime", runtime);
	else
		json_object_object_add(object, "runtime", NULL);
}

static json_object *describe_snapshot(const struct rc_heap_analysis *analysis)
{
	const struct rc_graph *graph = analysis->graph;
	json_object *members = rc_json_document(graph->pid);
	json_object *processes = rc_json_array();

	for (uint32_t i = 0; i < graph->process_count; i++)
		rc_json_append_process(processes, graph->processes[i].pid,
				       rc_graph_text(graph, graph->processes[i].name));
	json_object_object_add(members, "processes", processes);
	rc_json_real(members, "pause_ms", graph->pause * 1000);
	rc_json_count(members, "objects", analysis->objects.count);
	rc_json_count(members, "references", graph->edge_count);
	rc_json_count(members, "bytes", analysis->objects.bytes);
	rc_json_count(members, "block_bytes", analysis->blocks.bytes);
	rc_json_count(members, "resident_bytes", rc_resident_bytes(graph));
	rc_json_count(members, "leaked_bytes", rc_leak_totals(analysis, false).bytes);
	rc_json_count(members, "lost_bytes", rc_lost_totals(analysis, false).bytes);
	rc_json_text(members, "allocator",
		     graph->allocator ? rc_graph_text(graph, graph->allocator) : "unknown");
	describe_memory(members, analysis, NULL);
	rc_json_warnings(members, &graph->warnings);
	return members;
}

static void describe_type(json_object *object, const struct rc_graph *graph,
			  const struct rc_graph_type *type)
{
	rc_json_text(object, "module", rc_graph_text(graph, type->module));
	rc_json_text(object, "kind", rc_object_kind_names[type->kind]);
	if (type->instance_size)
		rc_json_count(object, "instance_size", type->instance_size);
	if (type->superclass != RC_NONE)
		rc_json_text(object, "superclass",
			     rc_graph_text(graph, graph->types[type->superclass].name));
}

static void describe_row(json_object *object, const struct rc_census_row *row)
{
	rc_json_text(object, "name", row->name);
	rc_json_count(object, "count", row->count);
	rc_json_count(object, "bytes", row->bytes);
	rc_json_count(object, "retained", row->retained);
	rc_json_count(object, "leaked", row->leaked);
}

static void write_types(FILE *stream, const struct rc_heap_analysis *analysis)
{
	fputs("\"types\":[", stream);
	for (size_t i = 0; i < analysis->row_count; i++) {
		const struct rc_census_row *row = &analysis->rows[i];
		json_object *object = rc_json_object();

		rc_json_text(object, "runtime", rc_graph_text(analysis->graph, row->type->runtime));
		describe_row(object, row);
		if (!analysis->query->by_module)
			describe_type(object, analysis->graph, row->type);
		rc_json_write_element(stream, object, !i);
	}
}

static void write_blocks(FILE *stream, const struct rc_heap_analysis *analysis)
{
	fputs("],\n\"blocks\":[", stream);
	for (size_t i = 0; i < analysis->block_row_count; i++) {
		json_object *object = rc_json_object();

		describe_row(object, &analysis->block_rows[i]);
		rc_json_write_element(stream, object, !i);
	}
}

static json_object *list_shares(const struct rc_contents *contents)
{
	json_object *list = rc_json_array();

	for (size_t i = 0; i < contents->type_count; i++) {
		json_object *share = rc_json_object();

		rc_json_text(share, "name", contents->types[i].row->name);
		rc_json_count(share, "count", contents->types[i].count);
		rc_json_count(share, "bytes", contents->types[i].bytes);
		json_object_array_add(list, share);
	}
	return list;
}

static json_object *describe_group(uint64_t count, const struct rc_contents *contents)
{
	json_object *object = rc_json_object();

	rc_json_count(object, "count", count);
	rc_json_count(object, "objects", contents->objects);
	rc_json_count(object, "blocks", contents->blocks);
	rc_json_count(object, "bytes", contents->bytes);
	json_object_object_add(object, "holds", list_shares(contents));
	return object;
}

static json_object *describe_leak(const struct rc_graph *graph, const struct rc_leak *leak)
{
	json_object *object = describe_group(leak->count, &leak->contents);
	json_object *types = rc_json_array();
	json_object *fields = rc_json_array();
	json_object *example = rc_json_array();
	RC_AUTO_FREE char *ring = rc_ring_text(graph, &leak->ring);

	for (uint32_t i = 0; i < leak->link_count; i++) {
		const struct rc_edge *edge = leak->links[i];
		RC_AUTO_FREE char *field = rc_edge_text(graph, edge, true);
		json_object *member = rc_json_object();

		rc_json_append_text(types, rc_node_type_name(graph, edge->from));
		rc_json_append_text(fields, field);
		heap_json_identify(member, graph, edge->from);
		json_object_array_add(example, member);
	}
	rc_json_text(object, "certainty", leak->certain ? "certain" : "probable");
	rc_json_text(object, "cycle", ring);
	json_object_object_add(object, "types", types);
	json_object_object_add(object, "fields", fields);
	json_object_object_add(object, "example", example);
	rc_json_count(object, "smallest", leak->smallest);
	rc_json_count(object, "largest", leak->largest);
	heap_json_birth(object, graph, leak->ring.start);
	return object;
}

static void write_leaks(FILE *stream, const struct rc_heap_analysis *analysis, bool suppressed)
{
	size_t written = 0;

	fprintf(stream, "],\n\"%s\":[", suppressed ? "suppressed" : "leaks");
	for (uint32_t i = 0; i < analysis->leaks.count; i++)
		if (analysis->leaks.items[i].suppressed == suppressed)
			rc_json_write_element(
				stream, describe_leak(analysis->graph, &analysis->leaks.items[i]),
				!written++);
}

static json_object *describe_lost(const struct rc_graph *graph, const struct rc_lost *lost)
{
	json_object *object = describe_group(lost->count, &lost->contents);
	json_object *example = rc_json_object();

	rc_json_text(object, "name", lost->row->name);
	describe_runtime(object, rc_graph_text(graph, lost->row->type->runtime));
	heap_json_birth(object, graph, lost->example);
	heap_json_identify(example, graph, lost->example);
	json_object_object_add(object, "example", example);
	return object;
}

static void write_lost(FILE *stream, const struct rc_heap_analysis *analysis, bool suppressed)
{
	size_t written = 0;

	fprintf(stream, "],\n\"%s\":[", suppressed ? "suppressed_lost" : "lost");
	for (uint32_t i = 0; i < analysis->leaks.lost_count; i++)
		if (analysis->leaks.lost[i].suppressed == suppressed)
			rc_json_write_element(
				stream, describe_lost(analysis->graph, &analysis->leaks.lost[i]),
				!written++);
}

static void write_holders(FILE *stream, const struct rc_heap_analysis *analysis)
{
	fputs("],\n\"holders\":[", stream);
	for (uint32_t i = 0; i < analysis->holders.count; i++) {
		const struct rc_holder *holder = &analysis->holders.items[i];
		json_object *object = describe_group(holder->count, &holder->contents);

		rc_json_flag(object, "shared", holder->shared);
		json_object_object_add(object, "path", heap_json_path(analysis, &holder->path));
		rc_json_write_element(stream, object, !i);
	}
}

static void write_tasks(FILE *stream, const struct rc_heap_analysis *analysis)
{
	fputs("],\n\"tasks\":[", stream);
	for (uint32_t i = 0; i < analysis->holders.task_group_count; i++) {
		const struct rc_task_group *group = &analysis->holders.tasks[i];
		json_object *object = describe_group(group->count, &group->contents);

		heap_json_identify(object, analysis->graph, group->example);
		json_object_object_add(object, "shares", list_shares(&group->shared));
		rc_json_write_element(stream, object, !i);
	}
}

static json_object *describe_route(const struct rc_heap_analysis *analysis, uint32_t nearest,
				   int64_t count, int64_t bytes)
{
	json_object *object = rc_json_object();
	struct rc_path path = rc_path_to(&analysis->census, &analysis->reach, nearest);

	rc_json_signed(object, "count", count);
	rc_json_signed(object, "bytes", bytes);
	json_object_object_add(object, "path", heap_json_path(analysis, &path));
	return object;
}

static void write_why(FILE *stream, const struct rc_heap_analysis *analysis)
{
	fputs("],\n\"why\":[", stream);
	for (uint32_t i = 0; i < analysis->why.count; i++) {
		const struct rc_route *route = &analysis->why.items[i];

		rc_json_write_element(
			stream,
			describe_route(analysis, route->nearest, route->count, route->bytes), !i);
	}
}

static void write_nodes(FILE *stream, const struct rc_heap_analysis *analysis)
{
	size_t written = 0;

	fputs("],\n\"nodes\":[", stream);
	for (uint32_t node = 0; node < analysis->graph->node_count; node++) {
		rc_progress_writing("JSON", node, analysis->graph->node_count);
		if (rc_row_of(&analysis->selection, node) != RC_NONE)
			rc_json_write_element(stream, heap_json_node(analysis, node), !written++);
	}
}

void rc_write_heap_json(const struct rc_sink *sink, const struct rc_heap_analysis *analysis)
{
	FILE *stream = sink->stream;

	putc('{', stream);
	rc_json_write_members(stream, describe_snapshot(analysis));
	write_types(stream, analysis);
	write_blocks(stream, analysis);
	write_leaks(stream, analysis, false);
	write_leaks(stream, analysis, true);
	write_lost(stream, analysis, false);
	write_lost(stream, analysis, true);
	write_holders(stream, analysis);
	write_tasks(stream, analysis);
	rc_write_tasks_json(stream, analysis);
	if (analysis->query->why)
		write_why(stream, analysis);
	if (analysis->query->all_objects)
		write_nodes(stream, analysis);
	fputs("]}\n", stream);
}

static json_object *describe_side(const struct rc_census_row *row)
{
	json_object *object = rc_json_object();

	rc_json_count(object, "count", row->count);
	rc_json_count(object, "bytes", row->bytes);
	rc_json_count(object, "retained", row->retained);
	return object;
}

static json_object *describe_change(const struct rc_heap_analysis *after,
				    const struct rc_type_growth *type)
{
	json_object *object = rc_json_object();
	json_object *routes = rc_json_array();

	for (size_t i = 0; i < type->route_count; i++)
		json_object_array_add(routes,
				      describe_route(after, type->routes[i].nearest,
						     type->routes[i].count, type->routes[i].bytes));
	describe_runtime(object, type->runtime);
	rc_json_text(object, "name", type->name);
	rc_json_signed(object, "count", rc_count_gained(type));
	rc_json_signed(object, "bytes", rc_bytes_gained(type));
	json_object_object_add(object, "before", describe_side(&type->before));
	json_object_object_add(object, "after", describe_side(&type->after));
	json_object_object_add(object, "held_by", routes);
	return object;
}

static void write_changes(FILE *stream, const struct rc_growth *growth,
			  const struct rc_type_growth *types, size_t count)
{
	for (size_t i = 0; i < count; i++)
		rc_json_write_element(stream, describe_change(growth->after, &types[i]), !i);
}

void rc_write_growth_json(const struct rc_sink *sink, const struct rc_growth *growth)
{
	json_object *members = rc_json_document(growth->after->graph->pid);

	rc_json_warnings(members, &growth->before->graph->warnings);
	rc_json_warnings(members, &growth->after->graph->warnings);
	json_object_object_add(members, "before", describe_snapshot(growth->before));
	json_object_object_add(members, "after", describe_snapshot(growth->after));
	describe_memory(members, growth->after, growth->before);
	putc('{', sink->stream);
	rc_json_write_members(sink->stream, members);
	fputs("\"types\":[", sink->stream);
	write_changes(sink->stream, growth, growth->types, growth->type_count);
	fputs("],\n\"blocks\":[", sink->stream);
	write_changes(sink->stream, growth, growth->blocks, growth->block_count);
	fputs("],\n\"lost\":[", sink->stream);
	write_changes(sink->stream, growth, growth->lost, growth->lost_count);
	rc_write_task_growth_json(sink->stream, growth);
	fputs("]}\n", sink->stream);
}
