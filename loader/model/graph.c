#include "model/graph.h"

#include <string.h>

#include "base/alloc.h"
#include "base/large.h"
#include "base/text.h"

/* In a value's first byte, beside its kind. */
#define ARRAY_BIT 0x80
#define LONGEST_TEXT (1 << 20)

/* Offsets into texts and values have 32 bits. */
static bool has_space(struct rc_graph *graph, const struct rc_buffer *buffer, size_t more)
{
	bool fits = buffer->length + more < UINT32_MAX;

	graph->overflowed |= !fits;
	return fits;
}

void rc_graph_init(struct rc_graph *graph, enum rc_graph_contents contents)
{
	*graph = (struct rc_graph){ .contents = contents, .last_valued = RC_NONE };
	/* At offset 0 stand the empty text, and the empty list of values. */
	rc_buffer_put(&graph->texts, "", 1);
	rc_buffer_put(&graph->values, "", 1);
}

void rc_graph_destroy(struct rc_graph *graph)
{
	rc_pool_destroy(&graph->names);
	free(graph->name_ids);
	free(graph->types);
	free(graph->nodes);
	free(graph->edges);
	free(graph->roots);
	free(graph->degrees.typed);
	free(graph->degrees.guessed);
	free(graph->outline.types);
	free(graph->outline.first_edges);
	free(graph->outline.sources);
	free(graph->outline.targets);
	free(graph->outline.certain);
	free(graph->declared);
	free(graph->definitions);
	rc_tasks_destroy(&graph->tasks);
	rc_warnings_destroy(&graph->warnings);
	free(graph->processes);
	free(graph->births.stacks);
	free(graph->births.frames);
	free(graph->texts.bytes);
	free(graph->values.bytes);
	free(graph->first_values);
	*graph = (struct rc_graph){ 0 };
}

static bool is_ascii(const char *text)
{
	while (*text && !(*text & 0x80))
		text++;
	return !*text;
}

rc_text_id rc_graph_store(struct rc_graph *graph, const char *text)
{
	RC_AUTO_FREE char *escaped = is_ascii(text) ? NULL : rc_text_valid(text);
	const char *valid = escaped ? escaped : text;
	size_t size = strnlen(valid, LONGEST_TEXT);

	/* A cut does not split a character. */
	while ((valid[size] & 0xc0) == 0x80)
		size--;
	if (!has_space(graph, &graph->texts, size + 1))
		return 0;

	rc_text_id id = graph->texts.length;

	rc_buffer_put(&graph->texts, valid, size);
	rc_buffer_put(&graph->texts, "", 1);
	return id;
}

rc_text_id rc_graph_intern(struct rc_graph *graph, const char *text)
{
	uint32_t known = graph->names.count;

	if (!text || !*text)
		return 0;

	uint32_t number = rc_pool_number(&graph->names, text, strlen(text));

	if (number == known) {
		/* `text` may be one of the graph's, which are about to move. */
		RC_AUTO_FREE char *copy = rc_strdup(text);

		RC_PUSH(graph->name_ids, known, rc_graph_store(graph, copy));
	}
	return graph->name_ids[number];
}

rc_text_id rc_graph_key(struct rc_graph *graph, const char *text)
{
	return rc_graph_takes_keys(graph) ? rc_graph_store(graph, text) : 0;
}

uint32_t rc_graph_add_type(struct rc_graph *graph, struct rc_graph_type type)
{
	if (type.superclass >= graph->type_count)
		type.superclass = RC_NONE;
	RC_PUSH(graph->types, graph->type_count, type);
	return graph->type_count - 1;
}

uint32_t rc_graph_add_node(struct rc_graph *graph, struct rc_node node)
{
	graph->nodes = rc_grow_large(graph->nodes, graph->node_count, 1, sizeof(node));
	graph->nodes[graph->node_count] = node;
	return graph->node_count++;
}

void rc_graph_add_edge(struct rc_graph *graph, struct rc_edge edge)
{
	graph->edges = rc_grow_large(graph->edges, graph->edge_count, 1, sizeof(edge));
	graph->edges[graph->edge_count++] = edge;
}

void rc_graph_add_root(struct rc_graph *graph, struct rc_root root)
{
	RC_PUSH(graph->roots, graph->root_count, root);
}

void rc_graph_declare(struct rc_graph *graph, const char *type_name)
{
	rc_text_id name = rc_graph_intern(graph, type_name);

	RC_PUSH(graph->declared, graph->declared_count, name);
}

void rc_graph_define(struct rc_graph *graph, const char *type_name)
{
	rc_text_id name = rc_graph_intern(graph, type_name);

	RC_PUSH(graph->definitions, graph->definition_count, name);
}

size_t rc_value_width(enum rc_value_kind kind)
{
	switch (kind) {
	case RC_VALUE_INT16:
	case RC_VALUE_UINT16:
		return 2;
	case RC_VALUE_INT32:
	case RC_VALUE_UINT32:
	case RC_VALUE_FLOAT:
		return 4;
	case RC_VALUE_INT64:
	case RC_VALUE_UINT64:
	case RC_VALUE_DOUBLE:
	case RC_VALUE_POINTER:
		return 8;
	default:
		return 1;
	}
}

static bool get_varint(const struct rc_buffer *values, size_t *at, uint64_t *number)
{
	*number = 0;
	for (int shift = 0; shift < 64 && *at < values->length; shift += 7) {
		uint8_t byte = values->bytes[(*at)++];

		*number |= (uint64_t)(byte & 0x7f) << shift;
		if (!(byte & 0x80))
			return true;
	}
	return false;
}

static uint64_t elements_kept(const struct rc_value *value)
{
	uint64_t most = value->kind == RC_VALUE_TEXT ? RC_PREVIEW_BYTES
						     : RC_ARRAY_BYTES / rc_value_width(value->kind);

	if (most > value->length)
		most = value->length;
	return value->stored < most ? value->stored : most;
}

static void start_values(struct rc_graph *graph, uint32_t node)
{
	uint32_t count = graph->first_value_count;

	if (node >= count) {
		graph->first_values = rc_grow_large(graph->first_values, count, node + 1 - count,
						    sizeof(*graph->first_values));
		memset(&graph->first_values[count], 0, (node - count) * sizeof(uint32_t));
		graph->first_value_count = node + 1;
	}
	graph->first_values[node] = graph->values.length;
}

void rc_graph_add_value(struct rc_graph *graph, uint32_t node, struct rc_value value)
{
	struct rc_buffer *values = &graph->values;
	bool array = value.array || value.kind == RC_VALUE_TEXT;
	uint64_t kept = array ? elements_kept(&value) : 1;
	size_t size = kept * rc_value_width(value.kind);

	if (!rc_graph_takes_values(graph) ||
	    !has_space(graph, values, size + 3 * RC_LONGEST_VARINT + 2))
		return;
	/* A list ends with a zero byte. */
	if (node == graph->last_valued)
		values->length--;
	else
		start_values(graph, node);
	graph->last_valued = node;

	rc_buffer_put(values, &(uint8_t){ value.kind | (array ? ARRAY_BIT : 0) }, 1);
	rc_buffer_put_varint(values, value.name);
	if (array) {
		rc_buffer_put_varint(values, value.length);
		rc_buffer_put_varint(values, kept);
	}
	rc_buffer_put(values, value.data, size);
	rc_buffer_put(values, "", 1);
}

/* Checks all that it reads, because the values may come from a file. */
bool rc_graph_next_value(const struct rc_graph *graph, uint32_t *cursor, struct rc_value *value)
{
	const struct rc_buffer *values = &graph->values;
	size_t at = *cursor;
	uint64_t name;

	if (at >= values->length)
		return false;

	uint8_t head = values->bytes[at++];

	*value = (struct rc_value){
		.kind = head & ~ARRAY_BIT,
		.array = head & ARRAY_BIT,
		.length = 1,
		.stored = 1,
	};
	if (!value->kind || value->kind >= RC_VALUE_KINDS || !get_varint(values, &at, &name) ||
	    name >= graph->texts.length)
		return false;
	if (value->array &&
	    !(get_varint(values, &at, &value->length) && get_varint(values, &at, &value->stored)))
		return false;
	if (value->stored != elements_kept(value) ||
	    value->stored > (values->length - at) / rc_value_width(value->kind))
		return false;
	value->name = name;
	value->data = values->bytes + at;
	*cursor = at + value->stored * rc_value_width(value->kind);
	return true;
}

void rc_graph_finish(struct rc_graph *graph)
{
	rc_graph_sort_edges(graph);
	if (graph->contents == RC_CONTENTS_FIELDS)
		rc_graph_drop_key_values(graph);
	if (!graph->process_count)
		RC_PUSH(graph->processes, graph->process_count,
			(struct rc_graph_process){ graph->pid, graph->process, 0 });
	if (graph->overflowed)
		rc_graph_warn_of_gap(graph,
				     "some values are left out: a graph holds 4 GiB of them");
}
