#include "model/graph/census.h"

#include <fnmatch.h>
#include <string.h>

#include "base/alloc.h"
#include "base/large.h"
#include "base/order.h"

#define OWNED_BY "bytes of "

static const char *const nouns[RC_OBJECT_KINDS] = {
	[RC_OBJECT_ARRAY] = "Array",	 [RC_OBJECT_DICTIONARY] = "Dictionary",
	[RC_OBJECT_SET] = "Set",	 [RC_OBJECT_STRING] = "String",
	[RC_OBJECT_CLOSURE] = "closure", [RC_OBJECT_BOX] = "box",
	[RC_OBJECT_TASK] = "task",
};

static char *name_by_noun(const char *noun, const char *name)
{
	return rc_format("%s%s", noun, *name == '<' ? "" : name + strcspn(name, "<"));
}

/* A box's name is `<box T>`, or `<box or closure context: T>`. */
static char *name_box(const char *name)
{
	static const char *const prefixes[] = { "<box or closure context: ", "<box " };

	for (size_t i = 0; i < RC_LENGTH(prefixes); i++) {
		size_t length = strlen(prefixes[i]);

		if (!strncmp(name, prefixes[i], length) && name[length])
			return rc_format("box of %.*s", (int)(strlen(name) - length - 1),
					 name + length);
	}
	return rc_strdup("box");
}

char *rc_familiar_name(const struct rc_graph_type *type, const char *name)
{
	const char *noun = nouns[type->kind];
	char *text =
		type->kind == RC_OBJECT_BOX ? name_box(name)
		: noun			    ? name_by_noun(noun, name)
		       : rc_strdup(type->kind == RC_OBJECT_BLOCK ? name : rc_type_name_local(name));

	rc_drop_standard_module(text);
	return text;
}

/* The noun must be spelled out, or `c*` would take in every closure. */
static bool starts_with_noun(const char *glob, const char *noun)
{
	RC_AUTO_FREE char *local = rc_strdup(glob);

	rc_drop_standard_module(local);
	return noun && !strncmp(local, noun, strlen(noun));
}

static bool familiar_name_matches(const char *noun, const char *name, const char *glob)
{
	if (!starts_with_noun(glob, noun))
		return false;

	RC_AUTO_FREE char *familiar = name_by_noun(noun, name);
	RC_AUTO_FREE char *full = rc_format("Swift.%s", familiar);

	return rc_type_name_matches(full, glob);
}

static bool type_matches(const struct rc_graph *graph, const struct rc_graph_type *type,
			 const char *glob)
{
	const char *name = rc_graph_text(graph, type->name);
	const char *owner = type->kind == RC_OBJECT_BLOCK ? strstr(name, OWNED_BY) : NULL;

	/* `Data` is a struct, so those who ask for it mean `bytes of Data`. */
	if (owner && rc_type_name_matches(owner + strlen(OWNED_BY), glob))
		return true;
	if (type->kind == RC_OBJECT_BOX && starts_with_noun(glob, "box of ")) {
		RC_AUTO_FREE char *familiar = rc_familiar_name(type, name);

		return !fnmatch(glob, familiar, 0) || !strcmp(glob, familiar);
	}
	return rc_type_name_matches(name, glob) ||
	       familiar_name_matches(nouns[type->kind], name, glob);
}

bool *rc_types_covered(const struct rc_graph *graph, const char *glob)
{
	bool *covered = rc_calloc(graph->type_count, sizeof(*covered));

	/* A superclass comes before its subclasses. */
	for (uint32_t i = 0; i < graph->type_count; i++) {
		const struct rc_graph_type *type = &graph->types[i];

		covered[i] = (type->superclass != RC_NONE && covered[type->superclass]) ||
			     type_matches(graph, type, glob);
	}
	return covered;
}

bool rc_glob_names_kind(const char *glob)
{
	for (int kind = 0; kind < RC_OBJECT_KINDS; kind++)
		if (familiar_name_matches(nouns[kind], "", glob))
			return true;
	return false;
}

bool rc_type_matches_any(const struct rc_graph *graph, const struct rc_graph_type *type,
			 const char *const *globs, size_t glob_count)
{
	for (size_t i = 0; i < glob_count; i++)
		if (type_matches(graph, type, globs[i]))
			return true;
	return false;
}

/* The standard library's module is named like its runtime. */
bool rc_is_own_class(const struct rc_graph *graph, const struct rc_graph_type *type)
{
	static const char *const toolchain[] = { "Foundation",
						 "FoundationEssentials",
						 "FoundationInternationalization",
						 "FoundationNetworking",
						 "FoundationXML",
						 "Dispatch",
						 "XCTest",
						 "Testing",
						 "_Concurrency",
						 "_StringProcessing" };
	const char *module = rc_graph_text(graph, type->module);

	for (size_t i = 0; i < RC_LENGTH(toolchain); i++)
		if (!strcmp(module, toolchain[i]))
			return false;
	return type->kind <= RC_OBJECT_ACTOR &&
	       strcasecmp(module, rc_graph_text(graph, type->runtime)) != 0;
}

int rc_census_compare(const struct rc_census *left_census, const struct rc_census_row *left,
		      const struct rc_census *right_census, const struct rc_census_row *right)
{
	return strcmp(left->name, right->name)
		       ?: strcmp(rc_graph_text(left_census->graph, left->type->runtime),
				 rc_graph_text(right_census->graph, right->type->runtime));
}

static int compare_rows(const void *left_row, const void *right_row, void *census)
{
	const struct rc_census_row *left = left_row;
	const struct rc_census_row *right = right_row;

	return rc_census_compare(census, left, census, right)
		       ?: RC_ASCENDING(left->type, right->type);
}

void rc_census_init(struct rc_census *census, const struct rc_graph *graph, bool by_module,
		    const char *const *globs, size_t glob_count)
{
	struct rc_census_row *rows = rc_calloc(graph->type_count, sizeof(*rows));
	uint32_t selected = 0;

	*census = (struct rc_census){
		.graph = graph,
		.rows = rows,
		.row_of_type = rc_calloc(graph->type_count, sizeof(*census->row_of_type)),
	};
	for (uint32_t i = 0; i < graph->type_count; i++) {
		const struct rc_graph_type *type = &graph->types[i];
		const char *name = rc_graph_text(graph, type->name);
		const char *module =
			type->module ? rc_graph_text(graph, type->module) : RC_NO_MODULE;

		census->row_of_type[i] = RC_NONE;
		if (!glob_count || rc_type_matches_any(graph, type, globs, glob_count))
			rows[selected++] = (struct rc_census_row){
				.name = by_module && type->kind != RC_OBJECT_BLOCK ? module : name,
				.type = type
			};
	}
	qsort_r(rows, selected, sizeof(*rows), compare_rows, census);
	for (uint32_t i = 0; i < selected; i++) {
		if (!i || rc_census_compare(census, &rows[census->row_count - 1], census, &rows[i]))
			rows[census->row_count++] = rows[i];
		census->row_of_type[rows[i].type - graph->types] = census->row_count - 1;
	}
}

/* Returns the set of the nodes that none of their own row dominates. */
static uint64_t *find_outermost(const struct rc_census *census,
				const struct rc_dominators *dominators)
{
	const struct rc_graph *graph = census->graph;
	/* For each row: the place in the dominator tree up to which retained bytes are counted. */
	RC_AUTO_FREE uint32_t *covered = rc_calloc(census->row_count, sizeof(*covered));
	uint64_t *outermost = rc_calloc(RC_SET_WORDS(graph->node_count), sizeof(*outermost));

	for (uint32_t place = 0; place < graph->node_count; place++) {
		uint32_t node = dominators->tree[place];
		uint32_t index = rc_row_of(census, node);
		uint32_t ahead =
			rc_ahead(dominators->tree, graph->node_count, place, 2 * RC_LOOK_AHEAD);

		__builtin_prefetch(rc_type_number(graph, ahead));
		__builtin_prefetch(&dominators->end[ahead]);
		if (index != RC_NONE && place >= covered[index]) {
			rc_set_add(outermost, node);
			covered[index] = dominators->end[node];
		}
	}
	return outermost;
}

void rc_census_count(struct rc_census *census, const struct rc_reach *reach,
		     const struct rc_dominators *dominators)
{
	RC_AUTO_FREE uint64_t *outermost = find_outermost(census, dominators);

	for (uint32_t node = 0; node < census->graph->node_count; node++) {
		const struct rc_node *item = &census->graph->nodes[node];
		uint32_t index = census->row_of_type[item->type];

		rc_read_ahead(item);
		if (index == RC_NONE)
			continue;
		census->rows[index].count++;
		census->rows[index].bytes += item->size;
		census->rows[index].leaked += rc_is_leaked(reach, node);
		if (rc_set_has(outermost, node))
			census->rows[index].retained += dominators->retained[node];
	}
}

void rc_census_destroy(struct rc_census *census)
{
	free(census->rows);
	free(census->row_of_type);
}
