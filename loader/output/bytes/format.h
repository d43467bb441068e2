/* The ways to write a profile of allocations or of copies. */
#pragma once

#include "model/sites.h"
#include "output/format.h"

rc_format_writer rc_write_bytes_table;
/* The last members of the profile's JSON object. It closes the object. */
void rc_write_bytes_members(FILE *stream, const struct rc_view *view);

/* The rows of each stack and type, in the view's order. Free `rows`. */
size_t bytes_list_stacks(const struct rc_view *view, struct rc_stack_row **rows);

/* A type's copies or allocations at one place in the user's own code. */
struct bytes_place {
	struct {
		uint32_t type;
		uint32_t place; /* a library's, if no frame is the user's */
	} key;
	struct rc_counts counts;
	struct rc_stack_row largest; /* of the stacks that end there */
	size_t stack_count;
};

/* In the view's order. Free `places`. */
size_t bytes_list_places(const struct rc_view *view, struct bytes_place **places);
