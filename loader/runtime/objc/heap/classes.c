/* A class's instance variables, from its own list of them. */
#include <string.h>

#include "base/alloc.h"
#include "objc_abi.h"
#include "runtime/objc/heap/state.h"

#define IS_CLASS 1 /* among its flags */
#define LIST_IVARS 8
#define IVAR_BYTES 24
#define IVAR_ENCODING 8
#define IVAR_OFFSET 16

#define DEEPEST 128
#define MOST_IVARS 4096
#define LARGEST_INSTANCE (1U << 30)
/* Reading one is as much work as following so many references. */
#define STEPS_PER_IVAR 64

static const struct {
	const char *class;
	enum objc_storage storage;
	enum rc_object_kind kind;
	const char *ivars[OBJC_STORAGE_IVARS];
} storages[] = {
	{ "GSArray", OBJC_ARRAY, RC_OBJECT_ARRAY, { "_contents_array", "_count" } },
	{ "GSMutableArray", OBJC_ARRAY, RC_OBJECT_ARRAY, { "_contents_array", "_count" } },
	{ "GSDictionary", OBJC_DICTIONARY, RC_OBJECT_DICTIONARY, { "map" } },
	{ "GSMutableDictionary", OBJC_DICTIONARY, RC_OBJECT_DICTIONARY, { "map" } },
	{ "GSSet", OBJC_SET, RC_OBJECT_SET, { "map" } },
	{ "GSMutableSet", OBJC_SET, RC_OBJECT_SET, { "map" } },
	{ "GSCountedSet", OBJC_SET, RC_OBJECT_SET, { "map" } },
	{ "GSString", OBJC_STRING, RC_OBJECT_STRING, { "_contents", "_count", "_flags" } },
	{ "GSMutableString", OBJC_STRING, RC_OBJECT_STRING, { "_contents", "_count", "_flags" } },
	{ "NSConstantString", OBJC_CONSTANT_STRING, RC_OBJECT_STRING, { "nxcsptr", "nxcslen" } },
	{ "NSAutoreleasePool", OBJC_POOL, RC_OBJECT_INSTANCE, { "_released_head" } },
};

static enum rc_value_kind value_kind_of(char letter)
{
	static const uint8_t kinds[128] = {
		['B'] = RC_VALUE_BOOL,	 ['c'] = RC_VALUE_INT8,	  ['C'] = RC_VALUE_UINT8,
		['s'] = RC_VALUE_INT16,	 ['S'] = RC_VALUE_UINT16, ['i'] = RC_VALUE_INT32,
		['I'] = RC_VALUE_UINT32, ['q'] = RC_VALUE_INT64,  ['Q'] = RC_VALUE_UINT64,
		['f'] = RC_VALUE_FLOAT,	 ['d'] = RC_VALUE_DOUBLE,
	};

	return letter > 0 ? kinds[(int)letter] : 0;
}

/* As much of it as fits. */
static const char *text_at(const struct objc_heap *heap, uint64_t slot,
			   char text[static RC_LONGEST_NAME])
{
	memset(text, 0, RC_LONGEST_NAME);
	rc_memory_text(&heap->memory, rc_space_word(heap->space, slot), text, RC_LONGEST_NAME - 1);
	return text;
}

static void read_ivars(struct objc_heap *heap, uint64_t list, struct objc_class *class)
{
	uint64_t count = list ? rc_lesser(rc_space_number(heap->space, list, 4), MOST_IVARS) : 0;
	char text[RC_LONGEST_NAME];

	for (uint64_t i = 0; i < count && (heap->steps_left -= STEPS_PER_IVAR) > 0; i++) {
		uint64_t entry = list + LIST_IVARS + IVAR_BYTES * i;
		struct objc_ivar ivar = {
			.name = rc_graph_intern(heap->graph, text_at(heap, entry, text)),
			.offset = rc_space_number(heap->space, entry + IVAR_OFFSET, 4),
			.end = class->size,
		};
		struct objc_ivar *last = class->ivars ? &class->ivars[class->ivar_count - 1] : NULL;

		if (ivar.offset >= class->size || (last && ivar.offset < last->offset))
			continue;
		if (last)
			last->end = ivar.offset;
		text_at(heap, entry + IVAR_ENCODING, text);
		ivar.value_kind = value_kind_of(*text);
		ivar.refers = *text && strchr("@{[(", *text) && strchr(text, '@');
		RC_PUSH(class->ivars, class->ivar_count, ivar);
	}
}

static uint32_t offset_of(const struct objc_heap *heap, const struct objc_class *class,
			  const char *name)
{
	for (size_t i = 0; i < class->ivar_count; i++)
		if (!strcmp(rc_graph_text(heap->graph, class->ivars[i].name), name))
			return class->ivars[i].offset;
	return 0;
}

/* Looks variables up by name, as their offsets differ between releases. */
static void find_storage(const struct objc_heap *heap, const char *name, struct objc_class *class,
			 struct rc_graph_type *type)
{
	for (size_t i = 0; i < RC_LENGTH(storages); i++) {
		bool found = !strcmp(name, storages[i].class);

		for (size_t j = 0; found && j < OBJC_STORAGE_IVARS && storages[i].ivars[j]; j++) {
			class->storage_offsets[j] = offset_of(heap, class, storages[i].ivars[j]);
			found = class->storage_offsets[j];
		}
		if (found) {
			class->storage = storages[i].storage;
			type->kind = storages[i].kind;
			/* Its variables are internals, or a pool's links to other pools. */
			class->ivar_count = 0;
		}
	}
}

static void add_type(const struct objc_heap *heap, uint64_t address, const char *name,
		     struct objc_class *class)
{
	struct rc_graph *graph = heap->graph;
	const struct rc_program *program = &heap->context->program;
	RC_AUTO_FREE char *module = rc_objc_module_name(rc_program_module(program, address));
	struct rc_type_source source;

	rc_objc_type_source(program, &heap->memory, &(struct rc_type_key){ .type = address },
			    &source);

	struct rc_graph_type type = {
		.runtime = rc_graph_intern(graph, rc_gnustep_ops.name),
		.name = rc_graph_intern(graph, name),
		.module = rc_graph_intern(graph, module),
		.file = rc_graph_intern(graph, source.file),
		.line = source.line,
		.superclass = class->super ? class->super->type : RC_NONE,
		.kind = class->super ? graph->types[class->super->type].kind : RC_OBJECT_INSTANCE,
	};

	find_storage(heap, name, class, &type);
	type.instance_size = class->storage ? 0 : GNUSTEP_PREFIX + class->size;
	class->type = rc_graph_add_type(graph, type);
	rc_type_source_destroy(&source);
}

static const struct objc_class *find_class(struct objc_heap *heap, uint64_t address, int depth);

static struct objc_class *read_class(struct objc_heap *heap, uint64_t address, int depth)
{
	uint64_t size = rc_space_word(heap->space, address + OBJC_CLASS_SIZE);
	char name[RC_LONGEST_NAME];

	if (size < 8 || size > LARGEST_INSTANCE ||
	    !(rc_space_word(heap->space, address + OBJC_CLASS_FLAGS) & IS_CLASS) ||
	    !rc_objc_class_name(&heap->memory, address, name))
		return NULL;

	struct objc_class *class = rc_calloc(1, sizeof(*class));
	const struct objc_class *super =
		find_class(heap, rc_space_word(heap->space, address + OBJC_CLASS_SUPER), depth + 1);

	if (super && super->size <= size && super->depth < DEEPEST) {
		*class = *super;
		class->super = super;
		class->depth++;
		class->ivars = NULL;
		class->ivar_count = 0;
	}
	class->size = size;
	read_ivars(heap, rc_space_word(heap->space, address + OBJC_CLASS_IVARS), class);
	add_type(heap, address, name, class);
	RC_PUSH(heap->classes, heap->class_count, class);
	return class;
}

static const struct objc_class *find_class(struct objc_heap *heap, uint64_t address, int depth)
{
	uint64_t known = 0;

	if (address < RC_MIN_PAGE || address % 8 || depth > DEEPEST ||
	    rc_words_get(&heap->by_address, address, &known) || heap->steps_left-- <= 0)
		return (const struct objc_class *)known;
	/* Ends the recursion if corrupt data makes a class its own ancestor. */
	rc_words_put(&heap->by_address, address, 0);

	const struct objc_class *class = read_class(heap, address, depth);

	rc_words_put(&heap->by_address, address, (uintptr_t) class);
	return class;
}

const struct objc_class *objc_class_at(struct objc_heap *heap, uint64_t address)
{
	return find_class(heap, address, 0);
}

void objc_classes_destroy(struct objc_heap *heap)
{
	for (size_t i = 0; i < heap->class_count; i++) {
		free(heap->classes[i]->ivars);
		free(heap->classes[i]);
	}
	free(heap->classes);
	rc_index_clear(&heap->by_address);
}
