/* GObject, and GStreamer's mini objects, which count references themselves but have a GType. */
#pragma once

#include "runtime/runtime.h"

/* In the public structs. A GstMiniObject has its count where a GObject does. */
#define GOBJECT_COUNT 8
#define GPARAM_SPEC_COUNT 64

extern const struct rc_runtime_ops rc_gobject_ops;
extern const struct rc_runtime_ops rc_gstreamer_ops;
extern const struct rc_heap_ops rc_gobject_heap_ops; /* for both */

void rc_gtype_find_anchors(const struct rc_module *module, struct rc_anchors *anchors);
enum rc_naming rc_gtype_name(const struct rc_memory *memory, const struct rc_type_key *key,
			     struct rc_naming_state *state, struct rc_type_name *name);
uint64_t rc_gtype_parent(const struct rc_program *program, const struct rc_memory *memory,
			 const struct rc_type_key *key);
/* The type's _get_type function and its file, or null. */
const struct rc_symbol *rc_gtype_definition(const struct rc_program *program, const char *name,
					    struct rc_binary **binary);
void rc_gtype_source(const struct rc_program *program, const struct rc_memory *memory,
		     const struct rc_type_key *key, struct rc_type_source *source);
