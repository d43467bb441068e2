#include "target/members.h"

#include <dwarf.h>
#include <string.h>

#include "base/alloc.h"

#define DEEPEST 8

static bool is_struct(Dwarf_Die *type)
{
	return !dwarf_peel_type(type, type) && dwarf_tag(type) == DW_TAG_structure_type;
}

static bool find_struct(Dwarf_Die *unit, const char *name, Dwarf_Die *found)
{
	Dwarf_Die child;

	for (int end = dwarf_child(unit, &child); !end; end = dwarf_siblingof(&child, &child)) {
		*found = child;
		if (!strcmp(dwarf_diename(&child) ?: "", name) && is_struct(found))
			return true;
	}
	return false;
}

/* Moves `type` and `offset` into the member that has the offset, and returns its name; or null. */
static const char *enter_member(Dwarf_Die *type, uint64_t *offset)
{
	Dwarf_Attribute attribute;
	Dwarf_Word start;
	Dwarf_Word size;
	Dwarf_Die child;

	for (int end = dwarf_child(type, &child); !end; end = dwarf_siblingof(&child, &child)) {
		if (dwarf_formudata(dwarf_attr(&child, DW_AT_data_member_location, &attribute),
				    &start) ||
		    !dwarf_formref_die(dwarf_attr(&child, DW_AT_type, &attribute), type) ||
		    dwarf_aggregate_size(type, &size) || *offset - start >= size)
			continue;
		*offset -= start;
		return dwarf_diename(&child) ?: "";
	}
	return NULL;
}

char *rc_member_name(struct rc_lines *lines, uint64_t address, const char *type, uint64_t offset)
{
	Dwarf_Die *unit = rc_lines_unit(lines, address);
	char *path = NULL;
	Dwarf_Die found;

	if (!unit || !find_struct(unit, type, &found))
		return NULL;
	for (int depth = 0; depth < DEEPEST; depth++) {
		const char *name = enter_member(&found, &offset);

		if (name && *name)
			rc_append(&path, "%s%s", path ? "." : "", name);
		if (!name || !is_struct(&found))
			break;
	}
	return path;
}
