/* A GType's name, and the code that defines it. */
#include <ctype.h>
#include <string.h>

#include "base/alloc.h"
#include "gtype_abi.h"
#include "runtime/gobject/copies.h"
#include "runtime/gobject/gobject.h"
#include "runtime/text.h"
#include "target/lines.h"

/* GLib's private tables differ between releases, so find them in the code that reads them. */
void rc_gtype_find_anchors(const struct rc_module *module, struct rc_anchors *anchors)
{
	uint64_t fundamentals = rc_runtime_sole_use(module, "g_type_qname", RC_TAKES_ADDRESS);
	uint64_t quarks = rc_runtime_sole_use(module, "g_quark_to_string", RC_LOADS_POINTER);

	if (quarks)
		anchors->texts = module->bias + quarks;
	if (!fundamentals)
		return;
	anchors->small_types = module->bias + fundamentals;
	anchors->text_number_offset = rc_runtime_sole_use(module, "g_type_qname", RC_LOADS_NUMBER);
}

static uint64_t find_name(const struct rc_memory *memory, const struct rc_program *program,
			  uint64_t type)
{
	struct rc_anchors chosen;
	bool several = rc_gtype_choose_copy(program, memory, type, &chosen);
	const struct rc_anchors *anchors = several ? &chosen : program->anchors;

	if (!anchors->texts || !anchors->text_number_offset || type % 4)
		return 0;

	uint64_t quark = rc_memory_number(memory, rc_gtype_quark_address(memory, anchors, type), 4);
	uint64_t names = rc_memory_number(memory, anchors->texts, 8);

	/* The probes know of one copy only. */
	return (several ? 0 : rc_memory_number(memory, GTYPE_CAPTURED_NAME(type), 8))
		       ?: rc_memory_number(memory, names + 8 * quark, 8);
}

/* GLib registers no type with another kind of name. */
static bool is_type_name(const char *name)
{
	for (const char *letter = name; *letter; letter++)
		if (!isalnum((unsigned char)*letter) && !strchr("-_+", *letter))
			return false;
	return strlen(name) >= 3;
}

static bool read_name(const struct rc_memory *memory, const struct rc_program *program,
		      uint64_t type, char name[static RC_LONGEST_NAME])
{
	return rc_memory_text(memory, find_name(memory, program, type), name, RC_LONGEST_NAME) &&
	       is_type_name(name);
}

/* The module is the namespace, which by convention is the name's first word: G, Gst, Gtk. */
enum rc_naming rc_gtype_name(const struct rc_memory *memory, const struct rc_type_key *key,
			     struct rc_naming_state *state, struct rc_type_name *name)
{
	char text[RC_LONGEST_NAME];
	int length = 1;

	if (!read_name(memory, state->program, key->type, text))
		return RC_UNNAMED;
	while (text[length] && !isupper((unsigned char)text[length]))
		length++;
	name->name = rc_strdup(text);
	name->module = rc_format("%.*s", text[length] ? length : 0, text);
	return RC_NAMED;
}

uint64_t rc_gtype_parent(const struct rc_program *program, const struct rc_memory *memory,
			 const struct rc_type_key *key)
{
	uint64_t ancestors = key->type + program->anchors->text_number_offset + GTYPE_ANCESTORS;

	if (key->type <= GTYPE_LAST_FUNDAMENTAL ||
	    rc_memory_number(memory, ancestors, 8) != key->type)
		return 0;
	return rc_memory_number(memory, ancestors + 8, 8);
}

/* GstPad has gst_pad_get_type, but where the underscores go cannot be told from the name. */
static bool defines(const char *symbol, const char *name)
{
	for (; *name; name++, symbol++) {
		symbol += *symbol == '_' && *name != '_';
		if (tolower((unsigned char)*name) != *symbol)
			return false;
	}
	return !strcmp(symbol, "_get_type");
}

static const struct rc_symbol *find_definition(struct rc_binary *binary, const char *name)
{
	const char initial[] = { (char)tolower((unsigned char)*name), '\0' };
	const struct rc_symbol *symbols;
	size_t count = rc_binary_symbols_named(binary, initial, &symbols);

	for (size_t i = 0; i < count; i++)
		if (symbols[i].is_function && defines(symbols[i].name, name))
			return &symbols[i];
	return NULL;
}

const struct rc_symbol *rc_gtype_definition(const struct rc_program *program, const char *name,
					    struct rc_binary **binary)
{
	const struct rc_symbol *symbol = NULL;

	for (size_t i = 0; !symbol && i < program->module_count; i++) {
		*binary = rc_program_binary(program, program->modules[i]);
		symbol = *binary ? find_definition(*binary, name) : NULL;
	}
	return symbol;
}

/* G_DEFINE_TYPE makes that function, so it has the line of the definition. */
void rc_gtype_source(const struct rc_program *program, const struct rc_memory *memory,
		     const struct rc_type_key *key, struct rc_type_source *source)
{
	char name[RC_LONGEST_NAME];
	struct rc_source_frame frame;
	struct rc_binary *binary;

	*source = (struct rc_type_source){ .kind = "class" };
	if (!read_name(memory, program, key->type, name))
		return;
	source->label = rc_strdup(name);

	const struct rc_symbol *symbol = rc_gtype_definition(program, name, &binary);

	if (!symbol)
		return;
	source->binary = binary->file->path;
	source->mangled = rc_strdup(symbol->name);
	if (rc_lines_declaration(binary->lines, symbol->address, &frame)) {
		source->file = rc_source_path(&frame);
		source->line = frame.line;
	}
}
