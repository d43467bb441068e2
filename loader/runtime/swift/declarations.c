/* The classes that a module declares. */
#include "runtime/swift/swift.h"
#include "runtime/swift/types.h"
#include "swift_abi.h"

static void declare(struct swift_reader *reader, uint64_t record, rc_declared_visitor *visit,
		    void *context)
{
	/* The low bits say how the record leads to its descriptor; 0 is directly. */
	uint64_t descriptor = swift_read_relative(reader, record);

	if (descriptor % 4 ||
	    SWIFT_CONTEXT_KIND(swift_read(reader, descriptor, 4)) != SWIFT_CONTEXT_CLASS)
		return;

	const char *name = swift_context_name(reader, descriptor, (struct swift_arguments){ 0 });

	if (!reader->incomplete)
		visit(context,
		      swift_context_generics(reader, descriptor)
			      ? swift_format(reader, "%s<>", name)
			      : name,
		      reader->module ?: "");
}

void rc_swift_list_types(const struct rc_module *module, const struct rc_memory *memory,
			 rc_declared_visitor *visit, void *context)
{
	int64_t effort = RC_NAMING_EFFORT(0);
	GElf_Shdr table;

	if (!rc_module_section(module, "swift5_type_metadata", &table))
		return;
	for (uint64_t at = 0; at + 4 <= table.sh_size && effort > 0; at += 4) {
		struct swift_reader reader;

		swift_reader_init(&reader, memory, effort);
		declare(&reader, module->bias + table.sh_addr + at, visit, context);
		effort = reader.effort;
		swift_reader_destroy(&reader);
	}
}
