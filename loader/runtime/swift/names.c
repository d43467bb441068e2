/* Names for what is on Swift's heap: instances of classes, and the things that are not. */
#include <string.h>

#include "base/alloc.h"
#include "runtime/provenance.h"
#include "runtime/swift/swift.h"
#include "runtime/swift/types.h"
#include "swift_abi.h"

#define EFFORT_PER_NAME 2000000

#define EMPTY_BOX "<empty box>"

static const char *wrap(struct swift_reader *reader, const char *label, uint64_t metadata)
{
	return swift_format(reader, "<%s %s>", label, swift_metadata_type(reader, metadata).text);
}

static const char *name_closure_context(struct swift_reader *reader, uint64_t metadata)
{
	uint64_t descriptor = swift_read(reader, metadata + SWIFT_CONTEXT_CAPTURES, 8);

	if (!descriptor && !reader->incomplete &&
	    !swift_read(reader, metadata + SWIFT_CONTEXT_DATA_OFFSET, 4))
		return EMPTY_BOX;

	/* A program built without reflection metadata has no descriptors. */
	uint64_t count = descriptor ? swift_read(reader, descriptor, 4) : 0;

	if (reader->incomplete || count > SWIFT_MAX_MEMBERS)
		return swift_format(reader, "<closure context: %s>", swift_unreadable(reader));
	if (!count)
		return "<closure context>";

	const char **captures = swift_allocate(reader, count, sizeof(*captures));

	for (uint64_t i = 0; i < count; i++) {
		uint64_t type =
			swift_read_relative(reader, descriptor + SWIFT_CAPTURE_TYPES + 4 * i);

		captures[i] = swift_mangled_type(reader, type, (struct swift_arguments){ 0 }).text;
	}
	/* The compiler describes a box exactly as it does a context with one capture. */
	return swift_format(reader, "<%sclosure context: %s>", count == 1 ? "box or " : "",
			    swift_join(reader, captures, count, ", "));
}

/*
 * The compiler passes some C blocks to swift_retain, as in DispatchWorkItem.init. A block's class
 * is an array of zeros in the blocks runtime, which reads as a class without a descriptor.
 */
bool swift_is_class_of_blocks(struct swift_reader *reader, const struct rc_program *program,
			      uint64_t metadata)
{
	if (!program || swift_read(reader, metadata + SWIFT_CLASS_DESCRIPTOR, 8) ||
	    reader->incomplete)
		return false;

	const struct rc_module *module = rc_program_module(program, metadata);

	return module && rc_swift_has_blocks_runtime(module);
}

static const char *name_object(struct swift_reader *reader, const struct rc_type_key *key)
{
	uint64_t metadata = key->type;
	const char *name = SWIFT_UNREADABLE;

	switch (swift_read(reader, metadata, 8)) {
	case SWIFT_CLASS:
		if (swift_is_class_of_blocks(reader, reader->state->program, metadata))
			return "<C block>";
		return swift_metadata_type(reader, metadata).text;
	case SWIFT_GENERIC_BOX:
		return wrap(reader, "box", swift_read(reader, metadata + SWIFT_BOX_TYPE, 8));
	case SWIFT_ERROR:
		return wrap(reader, "error", key->detail);
	case SWIFT_CLOSURE_CONTEXT:
		name = name_closure_context(reader, metadata);
		reader->module = NULL; /* a capture's module is not the closure's */
		break;
	case SWIFT_TASK:
		return "<task>";
	case SWIFT_JOB:
		return "<job>";
	default:
		break;
	}
	return name;
}

static const char *name_key(struct swift_reader *reader, const struct rc_type_key *key)
{
	switch (key->form) {
	case RC_SWIFT_BOX_OF:
		return wrap(reader, "box", key->type);
	case RC_SWIFT_ERROR_OF:
		return wrap(reader, "error", key->type);
	case RC_SWIFT_EMPTY_BOX:
		return EMPTY_BOX;
	default:
		return name_object(reader, key);
	}
}

enum rc_naming rc_swift_name_type(const struct rc_memory *memory, const struct rc_type_key *key,
				  struct rc_naming_state *state, struct rc_type_name *name)
{
	int64_t allowance = state->effort < EFFORT_PER_NAME ? state->effort : EFFORT_PER_NAME;
	struct swift_reader reader;
	enum rc_naming naming = RC_UNNAMED;

	swift_reader_init(&reader, memory, allowance);
	reader.state = state;

	const char *text = name_key(&reader, key);

	if (strcmp(text, SWIFT_UNREADABLE) != 0) {
		naming = reader.incomplete ? RC_PARTLY_NAMED : RC_NAMED;
		name->name = rc_strdup(text);
		name->module = rc_strdup(reader.module ?: "");
	}
	state->effort -= allowance - reader.effort;
	swift_reader_destroy(&reader);
	return naming;
}
