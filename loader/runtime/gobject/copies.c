#include "runtime/gobject/copies.h"

#include "gtype_abi.h"
#include "runtime/gobject/gobject.h"
#include "runtime/text.h"

#define MOST_ANCESTORS 255
#define MOST_CHILDREN 65536

static bool is_copy(const struct rc_module *module)
{
	return !module->unmapped && rc_module_exported_function(module, "g_type_qname").address;
}

uint64_t rc_gtype_quark_address(const struct rc_memory *memory, const struct rc_anchors *anchors,
				uint64_t type)
{
	if (type <= GTYPE_LAST_FUNDAMENTAL)
		type = rc_memory_number(memory, GTYPE_FUNDAMENTAL_SLOT(anchors->small_types, type),
					8);
	return type ? type + anchors->text_number_offset : 0;
}

/* Whether the type descends from one of the children of this copy's fundamental type. */
static bool has_type(const struct rc_memory *memory, const struct rc_anchors *anchors,
		     uint64_t type)
{
	uint64_t ancestors = rc_gtype_quark_address(memory, anchors, type) + GTYPE_ANCESTORS;
	uint64_t child = 0;

	for (uint64_t i = 1; i <= MOST_ANCESTORS && type > GTYPE_LAST_FUNDAMENTAL; i++) {
		child = type;
		type = rc_memory_number(memory, ancestors + 8 * i, 8);
	}

	uint64_t fundamental = rc_gtype_quark_address(memory, anchors, type);

	if (!fundamental || !child)
		return fundamental;

	uint64_t children = rc_memory_number(memory, fundamental - GTYPE_CHILDREN, 8);
	uint64_t count = rc_memory_number(memory, fundamental - GTYPE_CHILD_COUNT, 4);

	for (uint64_t i = 0; i < count && i < MOST_CHILDREN; i++)
		if (rc_memory_number(memory, children + 8 * i, 8) == child)
			return true;
	return false;
}

/* Finds the quark table of this copy's GLib: there, "GObject" is a string inside this copy. */
static uint64_t find_texts(const struct rc_program *program, const struct rc_memory *memory,
			   const struct rc_module *copy, const struct rc_anchors *anchors)
{
	uint64_t number =
		rc_memory_number(memory, rc_gtype_quark_address(memory, anchors, GTYPE_OBJECT), 4);

	for (size_t i = 0; i < program->module_count; i++) {
		struct rc_anchors glib = { 0 };

		if (!program->modules[i]->unmapped)
			rc_gtype_find_anchors(program->modules[i], &glib);

		uint64_t names = glib.texts ? rc_memory_number(memory, glib.texts, 8) : 0;

		if (names && rc_span_has(rc_module_extent(copy),
					 rc_memory_number(memory, names + 8 * number, 8)))
			return glib.texts;
	}
	return 0;
}

bool rc_gtype_choose_copy(const struct rc_program *program, const struct rc_memory *memory,
			  uint64_t type, struct rc_anchors *anchors)
{
	size_t copies = 0;

	for (size_t i = 0; i < program->module_count; i++)
		copies += is_copy(program->modules[i]);
	if (copies < 2)
		return false;
	for (size_t i = 0; i < program->module_count; i++) {
		*anchors = (struct rc_anchors){ 0 };
		if (!is_copy(program->modules[i]))
			continue;
		rc_gtype_find_anchors(program->modules[i], anchors);
		if (has_type(memory, anchors, type)) {
			anchors->texts = find_texts(program, memory, program->modules[i], anchors);
			return true;
		}
	}
	*anchors = (struct rc_anchors){ 0 };
	return true;
}
