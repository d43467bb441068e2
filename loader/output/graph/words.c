#include "output/graph/words.h"

#include <endian.h>
#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"

const char *const rc_object_kind_names[RC_OBJECT_KINDS] = {
	"instance", "actor", "array", "dictionary", "set",   "string",
	"closure",  "box",   "error", "task",	    "other", "block",
};
const char *const rc_edge_kind_names[RC_EDGE_KINDS] = {
	"field", "index", "value", "key", "member", "capture", "frame", "unknown",
};
const char *const rc_strength_names[RC_STRENGTHS] = { "strong", "weak", "unowned" };
const char *const rc_root_kind_names[RC_ROOT_KINDS] = {
	"global",   "static",	    "task",    "stack",	  "unknown",
	"dispatch", "thread-local", "mapping", "runtime",
};

struct rc_number rc_address_text(const struct rc_graph *graph, uint32_t node)
{
	struct rc_number number;

	snprintf(number.text, sizeof(number.text), "0x%" PRIx64, graph->nodes[node].address);
	return number;
}

char *rc_edge_text(const struct rc_graph *graph, const struct rc_edge *edge, bool general)
{
	const char *name = rc_graph_text(graph, edge->name);
	const char *dot = *name ? "." : "";

	switch (edge->kind) {
	case RC_EDGE_INDEX:
		return general ? rc_format("[]%s%s", dot, name)
			       : rc_format("[%u]%s%s", edge->key, dot, name);
	case RC_EDGE_VALUE:
		return rc_format("[%s]%s%s", general ? "" : rc_graph_text(graph, edge->key), dot,
				 name);
	case RC_EDGE_KEY:
	case RC_EDGE_MEMBER:
		return rc_format("[%s]%s%s", rc_edge_kind_names[edge->kind], dot, name);
	case RC_EDGE_CAPTURE:
		return rc_format("capture %u%s%s", edge->key, dot, name);
	case RC_EDGE_FRAME:
		return rc_format("frame%s%s", *name ? " of " : "", name);
	case RC_EDGE_UNKNOWN:
		return *name	 ? rc_strdup(name)
		       : general ? rc_strdup("?")
				 : rc_format("+%u", edge->key);
	default:
		return rc_strdup(*name ? name : "value");
	}
}

char *rc_label_text(const struct rc_graph *graph, struct rc_root label)
{
	static const char *const phrases[RC_ROOT_KINDS][2] = {
		[RC_ROOT_GLOBAL] = { "a global", "global " },
		[RC_ROOT_STATIC] = { "a static", "static " },
		[RC_ROOT_TASK] = { "a task", "task in " },
		[RC_ROOT_STACK] = { "a stack", "stack of " },
		[RC_ROOT_UNKNOWN] = { "unknown holder", "" },
		[RC_ROOT_DISPATCH] = { "Dispatch", "Dispatch: " },
		[RC_ROOT_THREAD_LOCAL] = { "a thread-local variable", "thread-local of " },
		[RC_ROOT_MAPPING] = { "mapped memory", "mapped memory at " },
		[RC_ROOT_RUNTIME] = { "a runtime", "" },
	};
	const char *name = rc_graph_text(graph, label.name);

	return rc_format("%s%s", phrases[label.kind][*name != '\0'], name);
}

char *rc_root_text(const struct rc_reach *reach, uint32_t node)
{
	struct rc_root label = rc_root_label(reach, node);
	const char *name = rc_graph_text(reach->graph, label.name);

	if (rc_is_abandoned(reach, node))
		return rc_format("abandoned task%s%s", *name ? " in " : "", name);
	if (rc_is_leaked(reach, node))
		return rc_strdup(reach->flags[node] & RC_IS_LOST ? "lost" : "leaked cycle");
	return rc_label_text(reach->graph, label);
}

char *rc_closure_text(const struct rc_graph *graph, uint32_t node)
{
	const struct rc_graph_type *type = rc_node_type(graph, node);
	const char *function = rc_function_of(graph, node);
	RC_AUTO_FREE char *place = rc_declaration_text(graph, type);

	if (!*function)
		return NULL;

	char *text =
		rc_format("%s%s", strstr(function, "closure #") ? "" : "closure of ", function);

	if (*place)
		rc_append(&text, " (%s)", basename(place));
	return text;
}

static char *node_text(const struct rc_graph *graph, uint32_t node)
{
	return (rc_node_type(graph, node)->kind == RC_OBJECT_CLOSURE ? rc_closure_text(graph, node)
								     : NULL)
		       ?: rc_familiar_name(rc_node_type(graph, node),
					   rc_node_type_name(graph, node));
}

static void append_name(char **text, const struct rc_graph *graph, uint32_t node)
{
	RC_AUTO_FREE char *name = node_text(graph, node);
	size_t length = *text ? strlen(*text) : 0;

	/* A block that is named after the field before it needs no step of its own. */
	if (*text && rc_is_block(graph, node) && strchr(name, '.') && length >= strlen(name) &&
	    !strcmp(*text + length - strlen(name), name))
		return;
	rc_append(text, "%s%s", *text ? " -> " : "", name);
}

/* The storage of a collection reads as a subscript on the field before it. */
static void append_step(char **text, const struct rc_graph *graph, const struct rc_step *step,
			bool general)
{
	const struct rc_edge *edge = step->edge;
	RC_AUTO_FREE char *label = rc_edge_text(graph, edge, general);
	uint8_t kind = rc_node_type(graph, edge->from)->kind;
	bool folded = *text && (*label == '[' || kind == RC_OBJECT_BOX);

	if (!folded)
		append_name(text, graph, edge->from);
	if (*label == '[')
		rc_append(text, "%s", label);
	else if (edge->kind != RC_EDGE_CAPTURE && edge->kind != RC_EDGE_FRAME &&
		 (edge->name || (!folded && !(general && edge->kind == RC_EDGE_UNKNOWN &&
					      rc_is_block(graph, edge->from)))))
		rc_append(text, "%s%s", *label == '+' ? "" : ".", label);
}

static void append_gaps(char **text, const struct rc_step *step)
{
	if (step->times > 1)
		rc_append(text, " (%s times)", rc_grouped(step->times).text);
	if (step->skipped)
		rc_append(text, " -> (%s more)", rc_grouped(step->skipped).text);
}

static char *path_text(const struct rc_reach *reach, const struct rc_path *path, bool general)
{
	const struct rc_graph *graph = reach->graph;
	char *text = rc_root_text(reach, path->start);
	bool from_task = rc_node_type(graph, path->start)->kind == RC_OBJECT_TASK &&
			 rc_root_label(reach, path->start).kind == RC_ROOT_TASK;

	/* The label has named the task already. */
	for (size_t i = 0; i < path->step_count; i++) {
		if (i || !from_task)
			append_step(&text, graph, &path->steps[i], general);
		append_gaps(&text, &path->steps[i]);
	}
	if (path->length || !from_task)
		append_name(&text, graph, path->end);
	return text;
}

char *rc_path_text(const struct rc_reach *reach, const struct rc_path *path)
{
	return path_text(reach, path, false);
}

char *rc_general_path_text(const struct rc_reach *reach, const struct rc_path *path)
{
	return path_text(reach, path, true);
}

char *rc_ring_text(const struct rc_graph *graph, const struct rc_path *ring)
{
	bool has_instance = rc_is_instance(graph, ring->start);
	char *text = NULL;

	/* The field that holds a closure says more than the closure does. */
	for (size_t i = 0; i < ring->step_count; i++) {
		if (!has_instance || !i || ring->steps[i].edge->kind != RC_EDGE_CAPTURE)
			append_step(&text, graph, &ring->steps[i], true);
		append_gaps(&text, &ring->steps[i]);
	}
	append_name(&text, graph, ring->end);
	return text;
}

char *rc_retainer_text(const struct rc_reach *reach, const struct rc_retainer *branch)
{
	static const char *const headings[RC_RETAINER_KINDS] = {
		[RC_RETAINER_ALL] = "all",
		[RC_RETAINER_SHARED] = "shared by several roots",
		[RC_RETAINER_CYCLES] = "leaked cycles",
		[RC_RETAINER_LOST] = "lost",
		[RC_RETAINER_ABANDONED] = "abandoned tasks",
		[RC_RETAINER_SUPPRESSED] = "suppressed leaks",
		[RC_RETAINER_MANY] = "too many paths to list",
		[RC_RETAINER_REST] = "smaller paths",
	};

	if (headings[branch->kind])
		return rc_strdup(headings[branch->kind]);
	if (branch->kind == RC_RETAINER_OBJECTS)
		return node_text(reach->graph, branch->example);

	struct rc_root label = rc_root_label(reach, branch->example);

	label.name = rc_label_is_incidental(label) ? 0 : label.name;
	return rc_label_text(reach->graph, label);
}

char *rc_retainer_field_text(const struct rc_graph *graph, const struct rc_retainer *branch)
{
	if (!branch->field)
		return rc_strdup("");

	uint32_t owner = branch->field->from;
	RC_AUTO_FREE char *name =
		rc_familiar_name(rc_node_type(graph, owner), rc_node_type_name(graph, owner));
	RC_AUTO_FREE char *label = rc_edge_text(graph, branch->field, true);

	return rc_format("%s%s%s", name, *label == '[' ? "" : ".", label);
}

char *rc_holder_text(const struct rc_reach *reach, const struct rc_holder *holder)
{
	RC_AUTO_FREE char *path = rc_path_text(reach, &holder->path);
	RC_AUTO_FREE char *times =
		holder->count > 1 ? rc_format("%s x ", rc_grouped(holder->count).text) : NULL;

	return rc_format("%s%s%s", times ?: "", path, holder->shared ? " (and other holders)" : "");
}

char *rc_leak_text(const struct rc_graph *graph, const struct rc_leak *leak)
{
	RC_AUTO_FREE char *ring = rc_ring_text(graph, &leak->ring);

	return rc_format("%s x %s", rc_grouped(leak->count).text, ring);
}

char *rc_lost_text(const struct rc_lost *lost)
{
	RC_AUTO_FREE char *name = rc_familiar_name(lost->row->type, lost->row->name);

	return rc_format("%s x %s", rc_grouped(lost->count).text, name);
}

char *rc_contents_text(const struct rc_contents *contents)
{
	char *text = rc_strdup("");
	char *names[RC_CONTENT_TYPES];
	uint64_t counts[RC_CONTENT_TYPES] = { 0 };
	uint64_t rest = rc_contents_nodes(contents);

	/* Several types can have one familiar name. */
	for (size_t i = 0; i < contents->type_count; i++) {
		const struct rc_census_row *row = contents->types[i].row;
		size_t first = 0;

		names[i] = rc_familiar_name(row->type, row->name);
		while (strcmp(names[first], names[i]) != 0)
			first++;
		counts[first] += contents->types[i].count;
	}
	for (size_t i = 0; i < contents->type_count; i++) {
		/* `1,000 bytes of Data` would read as a size. */
		if (counts[i])
			rc_append(&text, "%s%s %s%s", i ? ", " : "", rc_grouped(counts[i]).text,
				  rc_row_is_block(contents->types[i].row) ? "x " : "", names[i]);
		rest -= counts[i];
		free(names[i]);
	}
	if (rest)
		rc_append(&text, " and %s more", rc_grouped(rest).text);
	return text;
}

char *rc_declaration_text(const struct rc_graph *graph, const struct rc_graph_type *type)
{
	const char *file = rc_graph_text(graph, type->file);

	return *file && type->line ? rc_format("%s:%u", file, type->line) : rc_strdup(file);
}

const char *rc_function_of(const struct rc_graph *graph, uint32_t node)
{
	return rc_graph_text(graph,
			     graph->nodes[node].detail ?: rc_node_type(graph, node)->function);
}

/* With the fewest digits that read back as the same number. */
static struct rc_number real_text(double value, bool single)
{
	struct rc_number number;

	for (int digits = single ? 6 : 15; digits <= 17; digits++) {
		char format[] = { '%', '.', '0' + digits / 10, '0' + digits % 10, 'g', '\0' };

		strfromd(number.text, sizeof(number.text), format, value);
		if ((single ? strtof(number.text, NULL) : strtod(number.text, NULL)) == value)
			break;
	}
	return number;
}

struct rc_number rc_element_text(const struct rc_value *value, uint64_t index)
{
	size_t width = rc_value_width(value->kind);
	int spare = 64 - 8 * (int)width;
	struct rc_number number;
	union {
		uint64_t bits;
		double real;
	} wide = { 0 };

	memcpy(&wide, (const char *)value->data + index * width, width);
	wide.bits = le64toh(wide.bits);

	union {
		uint32_t bits;
		float real;
	} narrow = { (uint32_t)wide.bits };

	if (value->kind == RC_VALUE_FLOAT || value->kind == RC_VALUE_DOUBLE)
		return real_text(spare ? narrow.real : wide.real, spare);
	if (value->kind == RC_VALUE_BOOL)
		snprintf(number.text, sizeof(number.text), "%s", wide.bits & 1 ? "true" : "false");
	else if (value->kind == RC_VALUE_POINTER)
		snprintf(number.text, sizeof(number.text), "0x%" PRIx64, wide.bits);
	else if (value->kind <= RC_VALUE_INT64)
		snprintf(number.text, sizeof(number.text), "%" PRId64,
			 (int64_t)(wide.bits << spare) >> spare);
	else
		snprintf(number.text, sizeof(number.text), "%" PRIu64, wide.bits);
	return number;
}

char *rc_preview_text(const struct rc_value *value, bool quoted)
{
	const char *bytes = value->data;
	char text[4 * RC_PREVIEW_BYTES + 1];
	char *end = text;
	size_t stored = value->stored;

	/* A cut may have split the last character, so that one goes. */
	if (stored < value->length) {
		while (stored && (bytes[stored - 1] & 0xc0) == 0x80)
			stored--;
		stored -= stored && bytes[stored - 1] & 0x80;
	}
	for (size_t i = 0; i < stored; i++) {
		if (quoted && (bytes[i] == '"' || bytes[i] == '\\'))
			*end++ = '\\';
		end = bytes[i] ? mempcpy(end, &bytes[i], 1) : stpcpy(end, "\\x00");
	}
	*end = '\0';
	return rc_text_valid(text);
}

const char *rc_case_text(const struct rc_graph *graph, const struct rc_value *value, char **field)
{
	const char *name = rc_graph_text(graph, value->name);
	const char *last = strrchr(name, '.') ?: name;

	*field = rc_format("%.*s", (int)(last - name), name);
	return strcmp(last, "." RC_NIL) ? last : RC_NIL;
}
