/* How the parts of a graph are put into words. The texts are not yet escaped for any format. */
#pragma once

#include "base/text.h"
#include "model/graph/retainers.h"

extern const char *const rc_object_kind_names[RC_OBJECT_KINDS];
extern const char *const rc_edge_kind_names[RC_EDGE_KINDS];
extern const char *const rc_strength_names[RC_STRENGTHS];
extern const char *const rc_root_kind_names[RC_ROOT_KINDS];

struct rc_number rc_address_text(const struct rc_graph *graph, uint32_t node);

/* `timer`, `[3].owner`, `["alice"]`, `capture 0`. A `general` one leaves out indices and keys. */
char *rc_edge_text(const struct rc_graph *graph, const struct rc_edge *edge, bool general);
char *rc_label_text(const struct rc_graph *graph, struct rc_root label);
/* `global App.cache`, `task in App.serve()`, `leaked cycle`, `lost`: for a node that starts a path.
 */
char *rc_root_text(const struct rc_reach *reach, uint32_t node);
/* `global App.cache -> Cache.entries["alice"] -> Entry` */
char *rc_path_text(const struct rc_reach *reach, const struct rc_path *path);
/* The same, without indices and keys. */
char *rc_general_path_text(const struct rc_reach *reach, const struct rc_path *path);
/* `Handler.timer -> Timer.callback -> Handler` */
char *rc_ring_text(const struct rc_graph *graph, const struct rc_path *ring);
/* `global App.cache`, `lost`, or the objects' type. It has no key or value, even with --values. */
char *rc_retainer_text(const struct rc_reach *reach, const struct rc_retainer *branch);
/* `Cache.entries`, or empty if no named field holds them. */
char *rc_retainer_field_text(const struct rc_graph *graph, const struct rc_retainer *branch);
/* These three start with `1,000 x`, though a single holder does not. */
char *rc_holder_text(const struct rc_reach *reach, const struct rc_holder *holder);
char *rc_leak_text(const struct rc_graph *graph, const struct rc_leak *leak);
char *rc_lost_text(const struct rc_lost *lost);
/* `1,000 App.Entry, 1,000 Swift.__StringStorage` */
char *rc_contents_text(const struct rc_contents *contents);
/* `closure #1 in Screen.load() (Screen.swift:8)`, or null if the node's function is not known. */
char *rc_closure_text(const struct rc_graph *graph, uint32_t node);
/* `main.swift:12`, or empty. */
char *rc_declaration_text(const struct rc_graph *graph, const struct rc_graph_type *type);
/* The function that a closure runs or where a task resumes, or empty. */
const char *rc_function_of(const struct rc_graph *graph, uint32_t node);

/* One element of a value that is not text. */
struct rc_number rc_element_text(const struct rc_value *value, uint64_t index);
/* The stored part of a text, as valid UTF-8. If `quoted`, as it stands between quotes. */
char *rc_preview_text(const struct rc_value *value, bool quoted);
/* For a value that is a case: gives `.idle` or RC_NIL, and the name of the field that has it. */
const char *rc_case_text(const struct rc_graph *graph, const struct rc_value *value, char **field);
