/* Where a type came from: its mangled name, its file and its line. */
#include <string.h>

#include "base/alloc.h"
#include "runtime/swift/swift.h"
#include "runtime/swift/types.h"
#include "swift_abi.h"
#include "target/calls.h"
#include "target/lines.h"

#define EFFORT 200000

/* DWARF gives a class no line, but its implicit deinit and initialisers have the class's. */
static void locate_nominal(struct rc_file_address descriptor, struct rc_type_source *source)
{
	const struct rc_symbol *symbol = rc_binary_symbol_at(descriptor.binary, descriptor.address);
	size_t length = symbol ? strlen(symbol->name) : 0;

	if (length < 3 || strcmp(symbol->name + length - 2, "Mn") != 0)
		return;
	for (int pass = 0; pass < 2 && !source->line; pass++) {
		RC_AUTO_FREE char *prefix =
			rc_format("%.*s%s", (int)length - 2, symbol->name, pass ? "" : "f");

		rc_type_source_take_first(source, descriptor.binary, prefix);
	}
}

static bool allocates(const char *symbol)
{
	return !strcmp(symbol, "swift_allocObject") || !strcmp(symbol, "swift_initStackObject");
}

/*
 * Finds the code that passes its metadata to the allocator. That is read from the file, so it needs
 * no probe, and works for contexts that were allocated before the run.
 */
static void locate_context(struct rc_file_address metadata, struct rc_type_source *source)
{
	struct rc_binary *binary = metadata.binary;
	const struct rc_reference *uses;
	struct rc_source made;

	if (!rc_find_references(binary, metadata.address, &uses) &&
	    !rc_find_references(binary, metadata.address + SWIFT_METADATA_DESTROY, &uses))
		return;

	const struct rc_symbol *symbol = rc_binary_symbol_at(binary, uses->code);
	struct rc_function function = rc_binary_function_at(binary, uses->code);
	uint64_t call = rc_find_branch(binary, function, uses->code, RC_CALL, allocates);
	bool has_line = rc_lines_near(binary->lines, call ?: uses->code, function, &made);
	size_t depth = made.count - 1;

	while (depth && !made.frames[depth].line)
		depth--;

	const char *name = !depth && symbol ? symbol->name : made.frames[depth].function;

	source->function = name ? rc_display_name(name, NULL) : NULL;
	if (!has_line)
		return;
	source->file = rc_source_path(&made.frames[depth]);
	source->line = made.frames[depth].line;
}

static void describe_context(const struct rc_program *program, uint64_t metadata,
			     struct rc_type_source *source)
{
	struct rc_file_address at = rc_program_locate(program, metadata);

	source->kind = "closure context";
	if (!at.binary)
		return;
	source->binary = at.binary->file->path;
	locate_context(at, source);
	if (source->function)
		source->label = rc_format("closure context made in %s", source->function);
	if (source->function && source->line)
		rc_append(&source->label, " at %s:%u", basename(source->file), source->line);
}

/* `metadata` is the type itself, or what a box or an error holds. */
static void describe_nominal(const struct rc_program *program, struct swift_reader *reader,
			     uint64_t metadata, struct rc_type_source *source)
{
	uint64_t descriptor = swift_nominal_descriptor(reader, metadata);
	struct rc_file_address at = rc_program_locate(program, descriptor);
	const char *name = descriptor ? swift_context_identifier(reader, descriptor) : NULL;
	const char *mangled = swift_mangle(reader, metadata);

	source->mangled = mangled ? rc_format("$s%sD", mangled) : NULL;
	source->label = name ? rc_strdup(name) : NULL;
	if (!descriptor || !at.binary)
		return;
	source->binary = at.binary->file->path;
	locate_nominal(at, source);
}

static void describe(const struct rc_program *program, struct swift_reader *reader,
		     const struct rc_type_key *key, struct rc_type_source *source)
{
	static const uint64_t kinds[] = { [RC_SWIFT_BOX_OF] = SWIFT_GENERIC_BOX,
					  [RC_SWIFT_ERROR_OF] = SWIFT_ERROR,
					  [RC_SWIFT_EMPTY_BOX] = SWIFT_GENERIC_BOX };
	bool held = key->form != RC_SWIFT_OBJECT;

	switch (held ? kinds[key->form] : swift_read(reader, key->type, 8)) {
	case SWIFT_CLASS:
		source->kind =
			swift_is_class_of_blocks(reader, program, key->type) ? "C block" : "class";
		return describe_nominal(program, reader, key->type, source);
	case SWIFT_GENERIC_BOX:
		source->kind = "box";
		return describe_nominal(program, reader,
					held ? key->type
					     : swift_read(reader, key->type + SWIFT_BOX_TYPE, 8),
					source);
	case SWIFT_ERROR:
		source->kind = "error";
		return describe_nominal(program, reader, held ? key->type : key->detail, source);
	case SWIFT_CLOSURE_CONTEXT:
		return describe_context(program, key->type, source);
	case SWIFT_TASK:
		source->kind = "task";
		return;
	case SWIFT_JOB:
		source->kind = "job";
		return;
	default:
		return;
	}
}

void rc_swift_type_source(const struct rc_program *program, const struct rc_memory *memory,
			  const struct rc_type_key *key, struct rc_type_source *source)
{
	struct swift_reader reader;

	*source = (struct rc_type_source){ 0 };
	swift_reader_init(&reader, memory, EFFORT);
	describe(program, &reader, key, source);
	swift_reader_destroy(&reader);
}
