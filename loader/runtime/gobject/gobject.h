/* GObject, and GStreamer's mini objects, which count references themselves but have a GType. */
#pragma once

#include "runtime/runtime.h"

extern const struct rc_runtime_ops rc_gobject_ops;
extern const struct rc_runtime_ops rc_gstreamer_ops;

void rc_gtype_find_anchors(const struct rc_module *module, struct rc_anchors *anchors);
enum rc_naming rc_gtype_name(const struct rc_memory *memory, const struct rc_type_key *key,
			     struct rc_naming_state *state, struct rc_type_name *name);
uint64_t rc_gtype_parent(const struct rc_program *program, const struct rc_memory *memory,
			 const struct rc_type_key *key);
void rc_gtype_source(const struct rc_program *program, const struct rc_memory *memory,
		     const struct rc_type_key *key, struct rc_type_source *source);
