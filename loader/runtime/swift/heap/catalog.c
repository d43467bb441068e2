#include <string.h>

#include "runtime/swift/heap/state.h"

#define EFFORT_PER_READER 4000000
#define MAX_SECTION (64 << 20)
#define MAX_NAME 512

/* A builtin type's record: its name, size, alignment and flags, stride, and invalid patterns. */
#define BUILTIN_BYTES 20
#define BUILTIN_ALIGNMENT_MASK 0xffff
/* Associated types: the conforming type, the protocol, a count, a size; then names and types. */
#define ASSOCIATED_HEADER 16
#define ASSOCIATED_BYTES 8
#define MAX_CONFORMANCES 1024

#define C_MODULE "__C."

/* Entries are found by descriptor, or by name: a key is either of them. */
struct swift_catalog_entry {
	uint64_t descriptor;
	bool ambiguous;
	char *name;
	bool has_record;
	struct swift_record record;
	uint64_t *conformances; /* their lists of associated types */
	size_t conformance_count;
	UT_hash_handle hh;
	char key[];
};

void swift_heap_reader(struct swift_heap *heap, struct swift_reader *reader)
{
	swift_reader_init(reader, &heap->memory, EFFORT_PER_READER);
}

static struct swift_catalog_entry *entry_for(struct swift_heap *heap, const void *key, size_t size)
{
	struct swift_catalog_entry *entry;

	HASH_FIND(hh, heap->catalog, key, size, entry);
	if (!entry) {
		entry = rc_calloc(1, sizeof(*entry) + size);
		memcpy(entry->key, key, size);
		HASH_ADD_KEYPTR(hh, heap->catalog, entry->key, size, entry);
	}
	return entry;
}

/* The two kinds of key cannot collide: an address has a zero top byte, and a name has none. */
static struct swift_catalog_entry *by_descriptor(struct swift_heap *heap, uint64_t descriptor)
{
	return entry_for(heap, &descriptor, sizeof(descriptor));
}

static struct swift_catalog_entry *by_name(struct swift_heap *heap, const char *name)
{
	return entry_for(heap, name, strlen(name));
}

const char *swift_catalog_name(struct swift_heap *heap, uint64_t descriptor)
{
	struct swift_catalog_entry *entry = by_descriptor(heap, descriptor);

	if (!entry->name) {
		SWIFT_AUTO_READER struct swift_reader reader;

		swift_heap_reader(heap, &reader);
		entry->name = rc_strdup(
			swift_context_name(&reader, descriptor, (struct swift_arguments){ 0 }));
	}
	return entry->name;
}

bool swift_catalog_is_foreign(struct swift_heap *heap, uint64_t descriptor)
{
	return !strncmp(swift_catalog_name(heap, descriptor), C_MODULE, strlen(C_MODULE));
}

static void spell(struct swift_heap *heap, const struct swift_node *node, char name[MAX_NAME])
{
	*name = '\0';
	if (node->kind == SWIFT_NODE_BOUND_GENERIC || node->kind == SWIFT_NODE_NOMINAL)
		spell(heap, node->children[0], name);

	size_t length = strlen(name);

	if (node->kind == SWIFT_NODE_DESCRIPTOR)
		snprintf(name, MAX_NAME, "%s", swift_catalog_name(heap, node->number));
	else if (node->kind != SWIFT_NODE_BOUND_GENERIC)
		snprintf(name + length, MAX_NAME - length, "%s%s", length ? "." : "",
			 node->text ?: SWIFT_UNREADABLE);
}

static struct swift_catalog_entry *by_spelling(struct swift_heap *heap,
					       const struct swift_node *node)
{
	char name[MAX_NAME];

	spell(heap, node, name);
	return by_name(heap, name);
}

uint64_t swift_catalog_descriptor(struct swift_heap *heap, const struct swift_node *node)
{
	if (node->kind == SWIFT_NODE_BOUND_GENERIC)
		node = node->children[0];
	if (node->kind == SWIFT_NODE_DESCRIPTOR)
		return node->number;

	const struct swift_catalog_entry *entry = by_spelling(heap, node);

	return node->kind == SWIFT_NODE_NOMINAL && !entry->ambiguous ? entry->descriptor : 0;
}

/* A C type goes by its name, as each module has its own descriptor for it. */
static struct swift_catalog_entry *record_holder(struct swift_heap *heap, uint64_t descriptor)
{
	return swift_catalog_is_foreign(heap, descriptor)
		       ? by_name(heap, swift_catalog_name(heap, descriptor))
		       : by_descriptor(heap, descriptor);
}

static const struct swift_record *record_in(const struct swift_catalog_entry *entry)
{
	return entry->has_record ? &entry->record : NULL;
}

const struct swift_record *swift_catalog_record(struct swift_heap *heap, uint64_t descriptor)
{
	return record_in(record_holder(heap, descriptor));
}

const struct swift_record *swift_catalog_named_record(struct swift_heap *heap,
						      const struct swift_node *node)
{
	return record_in(by_spelling(heap, node));
}

uint64_t swift_catalog_associated(struct swift_heap *heap, uint64_t descriptor, const char *name)
{
	const struct swift_catalog_entry *entry = record_holder(heap, descriptor);
	SWIFT_AUTO_READER struct swift_reader reader;

	swift_heap_reader(heap, &reader);
	for (size_t i = 0; i < entry->conformance_count; i++) {
		uint64_t item = entry->conformances[i] + ASSOCIATED_HEADER;
		uint32_t count = swift_u32(heap, entry->conformances[i] + 8);

		for (; count-- && !reader.gave_up; item += ASSOCIATED_BYTES) {
			const char *found = swift_read_text(&reader, swift_relative(heap, item),
							    SWIFT_MAX_IDENTIFIER);

			if (found && !strcmp(found, name))
				return swift_relative(heap, item + 4);
		}
	}
	return 0;
}

/* Each of these reads one item of a section, and returns its size. */

static uint64_t read_declaration(struct swift_heap *heap, uint64_t item)
{
	uint64_t target = swift_relative(heap, item);
	uint64_t descriptor = target & 1 ? swift_word(heap, target & ~3ULL) : target & ~3ULL;

	if (descriptor) {
		const char *name = swift_catalog_name(heap, descriptor);
		struct swift_catalog_entry *entry = by_name(heap, name);

		/* Private types of two files can share a name. Two copies of a library agree. */
		entry->ambiguous |= entry->descriptor && entry->descriptor != descriptor &&
				    rc_space_module_at(heap->space, entry->descriptor, 0) ==
					    rc_space_module_at(heap->space, descriptor, 0);
		entry->descriptor = descriptor;
		if (SWIFT_CONTEXT_KIND(swift_u32(heap, descriptor)) == SWIFT_CONTEXT_CLASS)
			rc_graph_declare(heap->graph, name);
	}
	return 4;
}

/* The entry of the type whose mangled name the item starts with. */
static struct swift_catalog_entry *subject_of(struct swift_heap *heap, uint64_t item)
{
	SWIFT_AUTO_READER struct swift_reader reader;

	swift_heap_reader(heap, &reader);

	const struct swift_node *node = swift_parse_type_at(&reader, swift_relative(heap, item));

	if (!node)
		return by_name(heap, SWIFT_UNREADABLE SWIFT_UNREADABLE);

	uint64_t descriptor = swift_catalog_descriptor(heap, node);

	return descriptor ? record_holder(heap, descriptor) : by_spelling(heap, node);
}

static uint64_t read_builtin(struct swift_heap *heap, uint64_t item)
{
	struct swift_catalog_entry *entry = subject_of(heap, item);
	uint32_t size = swift_u32(heap, item + 4);
	uint32_t alignment = swift_u32(heap, item + 8) & BUILTIN_ALIGNMENT_MASK;

	entry->has_record = size <= SWIFT_MAX_VALUE_SIZE && __builtin_popcount(alignment) == 1;
	entry->record = (struct swift_record){ size, alignment, swift_u32(heap, item + 16),
					       entry->record.spare_bits };
	return BUILTIN_BYTES;
}

/* After the name, the top half of a word says how many 4-byte words there are, itself included. */
static uint64_t read_spare_bits(struct swift_heap *heap, uint64_t item)
{
	subject_of(heap, item)->record.spare_bits = item + 4;
	return 4 + 4 * (swift_u32(heap, item + 4) >> 16);
}

static uint64_t read_conformance(struct swift_heap *heap, uint64_t item)
{
	struct swift_catalog_entry *entry = subject_of(heap, item);

	if (entry->conformance_count < MAX_CONFORMANCES)
		RC_PUSH(entry->conformances, entry->conformance_count, item);
	return ASSOCIATED_HEADER + (uint64_t)swift_u32(heap, item + 8) * ASSOCIATED_BYTES;
}

static void define(void *graph, const char *name, const char *superclass RC_UNUSED)
{
	rc_graph_define(graph, name);
}

void swift_catalog_load(struct swift_heap *heap)
{
	/* Declarations come first: the others may spell out a type's name. */
	static const struct {
		const char *name;
		uint64_t (*read)(struct swift_heap *heap, uint64_t item);
	} sections[] = {
		{ "swift5_type_metadata", read_declaration },
		{ "swift5_type_metadata_2", read_declaration },
		{ "swift5_protocols", read_declaration },
		{ "swift5_builtin", read_builtin },
		{ "swift5_mpenum", read_spare_bits },
		{ "swift5_assocty", read_conformance },
	};

	for (size_t i = 0; i < RC_LENGTH(sections); i++) {
		for (size_t j = 0; j < heap->space->module_count; j++) {
			const struct rc_module *module = heap->space->modules[j];
			GElf_Shdr header;

			if (!rc_module_section(module, sections[i].name, &header) ||
			    header.sh_size > MAX_SECTION ||
			    !rc_module_segment_at(module, header.sh_addr + header.sh_size - 1))
				continue;
			for (uint64_t at = 0; at < header.sh_size;) {
				uint64_t item = module->bias + header.sh_addr + at;

				/* The linker may pad between the parts that it joins. */
				at += swift_u32(heap, item) ? sections[i].read(heap, item) : 4;
			}
		}
	}
	for (size_t i = 0; i < heap->space->module_count; i++)
		rc_swift_list_definitions(heap->space->modules[i], &heap->memory, define,
					  heap->graph);
}

static void free_entry(struct swift_catalog_entry *entry)
{
	free(entry->name);
	free(entry->conformances);
	free(entry);
}

void swift_catalog_destroy(struct swift_heap *heap)
{
	RC_HASH_DESTROY(heap->catalog, free_entry);
}
