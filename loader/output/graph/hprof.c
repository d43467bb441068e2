/*
 * The heap for JVM tools. Every object becomes an instance of a class of its type's name, so their
 * counts agree with the census; elements, strings and weak references get objects of their own.
 */
#include <string.h>

#include "output/graph/formats.h"
#include "output/graph/hprof_records.h"
#include "output/graph/words.h"

#define ADDRESS_BITS 48

struct dump {
	const struct rc_heap_analysis *analysis;
	struct hprof_writer writer;
	struct hprof_classes classes;
	uint32_t named_roots; /* so many of the first roots are static fields */
};

/* An object's id is its address. Those of different processes may be equal, so they are spread. */
static uint64_t id_of(const struct rc_graph *graph, uint32_t node)
{
	uint32_t low = 0;

	for (uint32_t high = graph->process_count; high - low > 1;) {
		uint32_t middle = low + (high - low) / 2;

		*(graph->processes[middle].first_node <= node ? &low : &high) = middle;
	}
	return graph->nodes[node].address + ((uint64_t)low << ADDRESS_BITS);
}

static char *field_name(const struct dump *dump, const struct hprof_field_key *key)
{
	const char *name = rc_graph_text(dump->analysis->graph, key->name);
	struct hprof_field_key reference = { key->row, key->name, .type = HPROF_OBJECT };

	/* A long string is both a preview and a reference to its storage. */
	if (key->role == HPROF_VALUE && *name &&
	    rc_index_find(&dump->classes.fields, &reference) != RC_NOT_FOUND)
		return rc_format("%s.contents", name);
	if (key->role == HPROF_ELEMENTS)
		return rc_strdup("elements");
	if (key->capture)
		return rc_format("capture%u%s%s", key->capture - 1, *name ? "." : "", name);
	return rc_strdup(*name ? name : key->role == HPROF_VALUE ? "contents" : "value");
}

static void dump_class(struct dump *dump, uint32_t row)
{
	const struct hprof_class *class = &dump->classes.by_row[row];
	RC_AUTO_FREE struct hprof_member *fields = rc_calloc(class->field_count, sizeof(*fields));
	struct hprof_class_dump record = {
		.class = HPROF_BUILTINS + row,
		.super = class->super == RC_NONE ? HPROF_OBJECT_CLASS
						 : HPROF_BUILTINS + class->super,
		.size = class->size,
		.fields = fields,
	};
	const char *name = dump->analysis->census.rows[row].name;
	/* A reader takes a name that starts with a bracket for an array's. */
	RC_AUTO_FREE char *safe_name = rc_format("%s%s", *name == '[' || !*name ? "_" : "", name);

	for (uint32_t i = class->first_field; i != RC_NONE;) {
		const struct hprof_field *field = rc_index_at(&dump->classes.fields, i);
		RC_AUTO_FREE char *text = field_name(dump, &field->key);

		if (!field->inherited)
			fields[record.field_count++] =
				(struct hprof_member){ hprof_name(&dump->writer, text),
						       field->key.type, 0 };
		i = field->next;
	}
	hprof_load_class(&dump->writer, record.class, safe_name);
	hprof_dump_class(&dump->writer, &record);
}

/* Globals come first among the roots. As static fields, they keep their names. */
static void dump_globals(struct dump *dump)
{
	const struct rc_reach *reach = &dump->analysis->reach;
	RC_AUTO_FREE struct hprof_member *statics = NULL;

	while (dump->named_roots < reach->reachable && dump->named_roots < INT16_MAX) {
		uint32_t node = reach->order[dump->named_roots];
		struct rc_root label = rc_root_label(reach, node);

		if (label.kind != RC_ROOT_GLOBAL && label.kind != RC_ROOT_STATIC)
			break;

		struct hprof_member member = {
			hprof_name(&dump->writer, label.name
							  ? rc_graph_text(reach->graph, label.name)
							  : "unnamed"),
			HPROF_OBJECT,
			id_of(reach->graph, node),
		};

		RC_PUSH(statics, dump->named_roots, member);
	}
	hprof_dump_class(&dump->writer,
			 &(struct hprof_class_dump){ HPROF_GLOBALS_CLASS, HPROF_OBJECT_CLASS,
						     .statics = statics,
						     .static_count = dump->named_roots });
}

static void store_values(struct dump *dump, uint32_t node, uint8_t *fields)
{
	const struct rc_graph *graph = dump->analysis->graph;
	struct rc_value value;

	for (uint32_t cursor = rc_first_value(graph, node);
	     rc_graph_next_value(graph, &cursor, &value);) {
		const struct hprof_field *field =
			hprof_field_for_value(&dump->classes, node, &value);

		if (!field)
			continue;
		if (value.kind == RC_VALUE_TEXT) {
			RC_AUTO_FREE char *preview = rc_preview_text(&value, false);

			hprof_store(fields + field->offset,
				    hprof_dump_string(&dump->writer, preview), HPROF_ID);
		} else if (value.array) {
			hprof_store(fields + field->offset,
				    hprof_dump_primitives(&dump->writer, hprof_type_of(value.kind),
							  value.data, value.stored),
				    HPROF_ID);
		} else {
			hprof_store_reversed(fields + field->offset, value.data,
					     hprof_width(field->key.type));
		}
	}
}

static void store_edges(struct dump *dump, uint32_t node, uint8_t *fields)
{
	const struct rc_graph *graph = dump->analysis->graph;
	RC_AUTO_FREE uint64_t *elements = NULL;
	uint32_t count = 0;

	for (uint32_t i = graph->nodes[node].first_edge; i < rc_edges_end(graph, node); i++) {
		const struct rc_edge *edge = &graph->edges[i];
		const struct hprof_field *field = hprof_field_for_edge(&dump->classes, edge);
		uint64_t target = id_of(graph, edge->to);

		if (!rc_edge_holds(&dump->analysis->reach, edge))
			target = hprof_dump_weak(&dump->writer, target);
		if (field)
			hprof_store(fields + field->offset, target, HPROF_ID);
		else
			RC_PUSH(elements, count, target);
	}
	if (count)
		hprof_store(fields + hprof_field_for_elements(&dump->classes, node)->offset,
			    hprof_dump_objects(&dump->writer, elements, count), HPROF_ID);
}

static void dump_node(struct dump *dump, uint32_t node)
{
	uint32_t row = rc_row_of(&dump->analysis->census, node);
	uint32_t size = dump->classes.by_row[row].size;
	RC_AUTO_FREE uint8_t *fields = rc_calloc(size, 1);

	store_values(dump, node, fields);
	store_edges(dump, node, fields);
	hprof_dump_instance(&dump->writer, id_of(dump->analysis->graph, node), HPROF_BUILTINS + row,
			    fields, size);
}

void rc_write_heap_hprof(const struct rc_sink *sink, const struct rc_heap_analysis *analysis)
{
	const struct rc_reach *reach = &analysis->reach;
	struct dump dump = { .analysis = analysis };

	hprof_classes_build(&dump.classes, &analysis->census);
	hprof_start(&dump.writer, sink->stream, analysis->graph->time);
	hprof_dump_builtins(&dump.writer);
	dump_globals(&dump);
	for (uint32_t row = 0; row < analysis->census.row_count; row++)
		dump_class(&dump, row);
	/* Leaked cycles and lost nodes get a root too, or some readers would drop them as garbage.
	 */
	for (uint32_t i = dump.named_roots; i < reach->ordered; i++)
		if (rc_starts_path(reach, reach->order[i]))
			hprof_dump_root(&dump.writer, id_of(analysis->graph, reach->order[i]));
	for (uint32_t node = 0; node < analysis->graph->node_count; node++) {
		rc_progress_writing("HPROF", node, analysis->graph->node_count);
		dump_node(&dump, node);
	}
	hprof_finish(&dump.writer);
	hprof_classes_destroy(&dump.classes);
}
