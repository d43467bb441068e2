/* The types that a module declares. */
#include "base/alloc.h"
#include "runtime/swift/swift.h"
#include "runtime/swift/types.h"
#include "swift_abi.h"

/* In a class's descriptor: a mangled name. */
#define CLASS_SUPERCLASS_NAME 20

struct listing {
	void (*take)(struct swift_reader *reader, uint64_t descriptor,
		     const struct listing *listing);
	void (*visit)(void *context, const char *name, const char *more);
	void *context;
};

static bool is_class(struct swift_reader *reader, uint64_t descriptor)
{
	return SWIFT_CONTEXT_KIND(swift_read(reader, descriptor, 4)) == SWIFT_CONTEXT_CLASS;
}

static void declare(struct swift_reader *reader, uint64_t descriptor, const struct listing *listing)
{
	if (!is_class(reader, descriptor))
		return;

	const char *name = swift_context_name(reader, descriptor, (struct swift_arguments){ 0 });

	if (!reader->incomplete)
		listing->visit(listing->context,
			       swift_context_generics(reader, descriptor)
				       ? swift_format(reader, "%s<>", name)
				       : name,
			       reader->module ?: "");
}

static void define(struct swift_reader *reader, uint64_t descriptor, const struct listing *listing)
{
	struct swift_arguments parameters = { .count = swift_parameter_count(reader, descriptor) };

	if (parameters.count > SWIFT_MAX_MEMBERS)
		return;
	parameters.names = swift_allocate(reader, parameters.count, sizeof(*parameters.names));
	for (size_t i = 0; i < parameters.count; i++)
		parameters.names[i] = swift_format(reader, "$%zu", i);

	const char *name = swift_context_name(reader, descriptor, parameters);
	uint64_t superclass =
		is_class(reader, descriptor)
			? swift_read_relative(reader, descriptor + CLASS_SUPERCLASS_NAME)
			: 0;

	if (!reader->incomplete)
		listing->visit(listing->context, name,
			       superclass ? swift_mangled_type(reader, superclass, parameters).text
					  : "");
}

static void list_section(const struct rc_module *module, const struct rc_memory *memory,
			 const char *section, const struct listing *listing)
{
	int64_t effort = RC_NAMING_EFFORT(0);
	GElf_Shdr table;

	if (!rc_module_section(module, section, &table))
		return;
	for (uint64_t at = 0; at + 4 <= table.sh_size && effort > 0; at += 4) {
		struct swift_reader reader;

		swift_reader_init(&reader, memory, effort);

		/* The low bits say how the record leads to its descriptor; 0 is directly. */
		uint64_t descriptor =
			swift_read_relative(&reader, module->bias + table.sh_addr + at);

		if (descriptor % 4 == 1)
			descriptor = swift_read(&reader, descriptor - 1, 8);
		if (descriptor && descriptor % 4 == 0)
			listing->take(&reader, descriptor, listing);
		effort = reader.effort;
		swift_reader_destroy(&reader);
	}
}

void rc_swift_list_types(const struct rc_module *module, const struct rc_memory *memory,
			 rc_declared_visitor *visit, void *context)
{
	list_section(module, memory, "swift5_type_metadata",
		     &(struct listing){ declare, visit, context });
}

void rc_swift_list_definitions(const struct rc_module *module, const struct rc_memory *memory,
			       rc_definition_visitor *visit, void *context)
{
	static const char *const sections[] = { "swift5_type_metadata", "swift5_type_metadata_2",
						"swift5_protocols" };

	for (size_t i = 0; i < RC_LENGTH(sections); i++)
		list_section(module, memory, sections[i],
			     &(struct listing){ define, visit, context });
}
