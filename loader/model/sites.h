/* A view's events by stack, and by the place that they are charged to. */
#pragma once

#include "model/view.h"

struct rc_stack_row {
	const struct rc_type *type;
	uint32_t stack;
	struct rc_counts counts;
};

/* Steps through the selected types' stacks that have events. `cursor` starts at 0. */
bool rc_view_next_stack(const struct rc_view *view, size_t *cursor, struct rc_stack_row *row);

enum rc_attribution {
	RC_TO_CALLER,	/* of the runtime */
	RC_TO_OWN_CODE, /* the innermost frame that is the user's */
	RC_TO_OWN_LINE, /* the same, wherever it is inlined */
};

struct rc_site_row {
	struct {
		uint32_t type; /* its number; 0 when all types are summed */
		uint32_t place;
	} key;
	struct rc_counts counts;
};

/* In the view's order. Place 0 has the events with no such frame. Free `rows`. */
size_t rc_view_sites(const struct rc_view *view, enum rc_attribution attribution, bool each_type,
		     struct rc_site_row **rows);

/* A place's function, or what stands for place 0. */
const char *rc_site_function(const struct rc_stacks *stacks, enum rc_attribution attribution,
			     uint32_t place);
/* "main.swift:12 App.f()" */
char *rc_frame_text(const struct rc_frame *frame);
/* "main.swift:12 App.f(), inlined in App.g()", with ~ before a line that is approximate. */
char *rc_site_text(const struct rc_stacks *stacks, enum rc_attribution attribution, uint32_t place);

/* The events of the selected types whose stacks are missing, in whole or in part. */
struct rc_stack_losses {
	uint64_t all;
	uint64_t lost;
	uint64_t cut_short;
};

struct rc_stack_losses rc_view_stack_losses(const struct rc_view *view);
