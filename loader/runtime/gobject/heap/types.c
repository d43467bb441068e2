/* The types that a process has registered, from GLib's tree of them. */
#include <string.h>

#include "base/alloc.h"
#include "base/order.h"
#include "gtype_abi.h"
#include "runtime/gobject/copies.h"
#include "runtime/gobject/gobject.h"
#include "runtime/gobject/heap/state.h"

/* In the InstanceData that a type with instances has. */
#define DATA_CLASS 56
#define DATA_INSTANCE_SIZE 64
#define DATA_PRIVATE_SIZE 66

#define MOST_TYPES (1 << 20)

static const struct {
	const char *name;
	enum gobject_family family;
} families[] = {
	{ "GstObject", GOBJECT_GST_OBJECT },
	{ "GstPad", GOBJECT_GST_PAD },
	{ "GParam", GOBJECT_PARAM_SPEC },
	{ "GBoxed", GOBJECT_BOXED },
};

static void read_class(struct gobject_heap *heap, uint64_t quark, struct gobject_type *type)
{
	uint64_t data = gobject_word(heap, quark - GTYPE_DATA);
	uint64_t class = data ? gobject_word(heap, data + DATA_CLASS) : 0;

	if (!class || gobject_word(heap, class) != type->gtype)
		return;
	type->header = class;
	type->private_size = rc_space_number(heap->space, data + DATA_PRIVATE_SIZE, 2);
	type->size =
		type->private_size + rc_space_number(heap->space, data + DATA_INSTANCE_SIZE, 2);
}

static void add_type(struct gobject_heap *heap, uint64_t gtype, uint32_t parent)
{
	struct rc_naming_state state = { .program = &heap->program };
	struct rc_type_name name;

	if (heap->type_count == MOST_TYPES ||
	    rc_gtype_name(&heap->memory, &(struct rc_type_key){ .type = gtype }, &state, &name) ==
		    RC_UNNAMED)
		return;

	struct gobject_type type = {
		.gtype = gtype,
		.parent = parent,
		.in_graph = RC_NONE,
		.name = rc_graph_intern(heap->graph, name.name),
		.module = rc_graph_intern(heap->graph, name.module),
		.family = parent == RC_NONE ? GOBJECT_PLAIN : heap->types[parent].family,
	};

	for (size_t i = 0; i < RC_LENGTH(families); i++)
		if (!strcmp(name.name, families[i].name))
			type.family = families[i].family;
	if (type.family != GOBJECT_BOXED)
		read_class(heap, rc_gtype_quark_address(&heap->memory, &heap->anchors, gtype),
			   &type);
	else if (heap->has_gstreamer && parent != RC_NONE)
		type.header = gtype;
	if (type.family != GOBJECT_BOXED || (type.header && !strncmp(name.name, "Gst", 3)))
		rc_graph_declare(heap->graph, name.name);
	rc_words_put(&heap->type_by_header, type.header, heap->type_count);
	RC_PUSH(heap->types, heap->type_count, type);
	free(name.name);
	free(name.module);
}

/* Breadth first, so that a parent comes before its children. */
static void read_tree(struct gobject_heap *heap, uint64_t fundamental)
{
	size_t next = heap->type_count;

	for (add_type(heap, fundamental, RC_NONE); next < heap->type_count; next++) {
		uint64_t gtype = heap->types[next].gtype;
		uint64_t quark = rc_gtype_quark_address(&heap->memory, &heap->anchors, gtype);
		uint64_t children = gobject_word(heap, quark - GTYPE_CHILDREN);
		uint32_t count = gobject_u32(heap, quark - GTYPE_CHILD_COUNT);

		for (uint64_t i = 0; i < count && gobject_step(heap); i++) {
			struct rc_type_key child = { .type = gobject_word(heap, children + 8 * i) };

			if (rc_gtype_parent(&heap->program, &heap->memory, &child) == gtype)
				add_type(heap, child.type, next);
		}
	}
}

static int compare_sizes(const void *left, const void *right, void *all)
{
	const struct gobject_type *types = all;

	return RC_ASCENDING(types[*(const uint32_t *)left].size,
			    types[*(const uint32_t *)right].size);
}

void gobject_read_types(struct gobject_heap *heap)
{
	const struct rc_space *space = heap->space;

	for (size_t i = 0; i < space->module_count; i++)
		rc_gtype_find_anchors(space->modules[i], &heap->anchors);
	/* Each copy of GObject has types of its own. */
	for (size_t i = 0; i < space->module_count; i++) {
		if (!rc_gobject_ops.detect(space->modules[i]))
			continue;
		rc_gtype_find_anchors(space->modules[i], &heap->anchors);
		read_tree(heap, GTYPE_OBJECT);
		read_tree(heap, GTYPE_PARAM);
		read_tree(heap, GTYPE_BOXED);
	}
	if (!heap->anchors.texts || !heap->anchors.text_number_offset)
		rc_graph_warn_of_gap(heap->graph, "GObject's objects are left out: the table of "
						  "types was not found in this build of GLib");
	for (uint32_t i = 0; i < heap->type_count; i++)
		if (heap->types[i].size)
			RC_PUSH(heap->types_by_size, heap->sized_count, i);
	if (heap->types_by_size)
		qsort_r(heap->types_by_size, heap->sized_count, sizeof(*heap->types_by_size),
			compare_sizes, heap->types);
}

struct gobject_type *gobject_type_of(const struct gobject_heap *heap, uint64_t header)
{
	uint64_t index;

	return rc_words_get(&heap->type_by_header, header, &index) ? &heap->types[index] : NULL;
}

static void add_to_graph(struct gobject_heap *heap, struct gobject_type *type)
{
	struct rc_graph *graph = heap->graph;
	struct rc_type_source source;

	rc_gtype_source(&heap->program, &heap->memory, &(struct rc_type_key){ .type = type->gtype },
			&source);

	struct rc_graph_type described = {
		.runtime = rc_graph_intern(graph, rc_gobject_ops.name),
		.name = type->name,
		.module = type->module,
		.file = rc_graph_intern(graph, source.file),
		.line = source.line,
		.superclass = type->size && type->parent != RC_NONE
				      ? heap->types[type->parent].in_graph
				      : RC_NONE,
		.instance_size = type->size,
		.kind = RC_OBJECT_INSTANCE,
	};

	type->in_graph = rc_graph_add_type(graph, described);
	rc_type_source_destroy(&source);
}

uint32_t gobject_type_in_graph(struct gobject_heap *heap, struct gobject_type *type)
{
	while (type->in_graph == RC_NONE) {
		struct gobject_type *highest = type;

		while (highest->size && highest->parent != RC_NONE &&
		       heap->types[highest->parent].in_graph == RC_NONE)
			highest = &heap->types[highest->parent];
		add_to_graph(heap, highest);
	}
	return type->in_graph;
}
