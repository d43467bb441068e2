#include "engine/naming.h"

#include <string.h>

/* Real chains are far shorter, but a target's may be a loop. */
#define MOST_SUPERCLASSES 64

struct rc_namer rc_namer_for(struct rc_image *image, const struct rc_engine_options *options,
			     struct rc_profile *profile, struct rc_binaries *binaries)
{
	struct rc_namer namer = { .image = image,
				  .state.effort = RC_NAMING_EFFORT(options->max_types),
				  .effort = RC_NAMING_EFFORT(options->max_types),
				  .binaries = binaries,
				  .space = options->provenance ? ++profile->inventory.space_count
							       : 0 };

	binaries->debug_directory = options->debug_directory;
	rc_symbolizer_init(&namer.symbolizer, &profile->stacks, &profile->texts);
	return namer;
}

void rc_namer_destroy(struct rc_namer *namer)
{
	rc_naming_state_destroy(&namer->state);
	rc_symbolizer_destroy(&namer->symbolizer);
	rc_binaries_age(namer->binaries);
}

void rc_namer_forget(struct rc_namer *namer, const struct rc_module *module)
{
	struct rc_naming_state fresh = { .effort = namer->effort };

	rc_naming_state_destroy(&namer->state);
	namer->state = fresh;
	rc_symbolizer_forget(&namer->symbolizer, rc_module_extent(module));
	if (rc_runtime_in(module)) {
		memset(namer->anchors, 0, sizeof(namer->anchors));
		namer->modules_with_anchors = 0;
	}
}

/* Opens the libraries that were loaded since the last round, while the process still has them. */
static void refresh(struct rc_namer *namer)
{
	if (!namer->modules_are_fresh)
		rc_error_free(rc_image_refresh(namer->image));
	namer->modules_are_fresh = true;
}

struct rc_program rc_namer_program(const struct rc_namer *namer)
{
	const struct rc_image *image = namer->image;

	return (struct rc_program){ image->pid, image->modules, image->module_count,
				    namer->binaries, NULL };
}

void rc_namer_find_anchors(struct rc_namer *namer)
{
	const struct rc_image *image = namer->image;

	for (; namer->modules_with_anchors < image->module_count; namer->modules_with_anchors++)
		for (size_t i = 0; i < rc_runtime_count; i++)
			if (rc_runtimes[i]->find_anchors &&
			    !image->modules[namer->modules_with_anchors]->unmapped)
				rc_runtimes[i]->find_anchors(
					image->modules[namer->modules_with_anchors],
					&namer->anchors[i]);
}

/* From the process while it lives, and after that from the probes' copies and the files. */
static bool read_current(void *context, uint64_t address, uint64_t *word)
{
	struct rc_image *image = context;

	return pread(image->memory_fd, word, sizeof(*word), (off_t)address) == sizeof(*word) ||
	       rc_image_constants(image).read_word(image, address, word);
}

static struct rc_memory memory_for(const struct rc_namer *namer, size_t runtime)
{
	return rc_runtimes[runtime]->find_anchors ? (struct rc_memory){ read_current, namer->image }
						  : rc_image_constants(namer->image);
}

void rc_namer_add_rules(struct rc_rule_table table, uint32_t space, struct rc_namer *namer,
			struct rc_profile *profile)
{
	const struct rc_image *image = namer->image;
	struct rc_program program = rc_namer_program(namer);

	if (!profile->depth || namer->modules_with_rules == image->module_count)
		return;

	RC_AUTO_FREE bool *chosen = rc_rule_table_choose(table, image);
	bool whole = profile->depth == RC_STACKS;

	for (size_t i = namer->modules_with_rules; i < image->module_count; i++)
		if ((chosen[i] || whole) &&
		    !rc_rule_table_add(table, space, &program, image->modules[i], whole,
				       chosen[i] ? 0 : RC_RULE_UNSURE))
			rc_profile_warn_of_gap(
				profile,
				"there is no room for the unwind rules of %s: its stacks may be cut "
				"short, and its sites be the compiler's helpers; trace fewer processes",
				basename(image->modules[i]->path));
	namer->modules_with_rules = image->module_count;
}

uint32_t rc_namer_stack(struct rc_namer *namer, uint32_t path)
{
	refresh(namer);

	struct rc_program program = rc_namer_program(namer);

	return rc_symbolize(&namer->symbolizer, &program, path);
}

static void add_origin(struct rc_namer *namer, struct rc_profile *profile, size_t runtime,
		       const struct rc_type_key *key, struct rc_type *type)
{
	struct rc_program program = rc_namer_program(namer);
	struct rc_memory memory = memory_for(namer, runtime);
	struct rc_type_source source;
	const struct rc_index *origins = &profile->inventory.origins;
	uint32_t earlier =
		rc_index_find(origins, &(struct rc_origin){ .key = { *key, namer->space } }.key);

	/* After an unload, a key is named again, and may be another type's. */
	if (earlier != RC_NOT_FOUND) {
		if (((const struct rc_origin *)rc_index_at(origins, earlier))->type == type)
			return;
		namer->space = ++profile->inventory.space_count;
	}
	program.anchors = &namer->anchors[runtime];
	rc_runtimes[runtime]->type_source(&program, &memory, key, &source);
	rc_profile_add_origin(profile, &(struct rc_origin){ { *key, namer->space },
							    program.pid,
							    source.line,
							    type,
							    source.mangled,
							    source.kind,
							    source.label,
							    source.binary,
							    source.file });
	rc_type_source_destroy(&source);
}

static enum rc_naming read_name(struct rc_namer *namer, size_t runtime,
				const struct rc_type_key *key, struct rc_type_name *name)
{
	struct rc_program program = rc_namer_program(namer);
	struct rc_memory memory = memory_for(namer, runtime);

	if (rc_runtimes[runtime]->find_anchors)
		rc_namer_find_anchors(namer);
	program.anchors = &namer->anchors[runtime];
	namer->state.program = &program;
	free(name->name);
	free(name->module);
	*name = (struct rc_type_name){ 0 };

	enum rc_naming naming = rc_runtimes[runtime]->name_type(&memory, key, &namer->state, name);

	namer->state.program = NULL;
	return naming;
}

/* So that a budget on a class can cover its subclasses. */
static void add_superclasses(struct rc_namer *namer, struct rc_profile *profile, size_t runtime,
			     struct rc_type_key key, const struct rc_type *type)
{
	struct rc_memory memory = memory_for(namer, runtime);
	struct rc_type_name name = { 0 };
	RC_AUTO_FREE char *subclass = rc_strdup(type->name);

	if (namer->catch_up)
		namer->catch_up(namer->context);
	for (int i = 0; i < MOST_SUPERCLASSES; i++) {
		struct rc_program program = rc_namer_program(namer);

		program.anchors = &namer->anchors[runtime];
		key = (struct rc_type_key){ .type = rc_runtimes[runtime]->superclass(
						    &program, &memory, &key) };
		if (!key.type || read_name(namer, runtime, &key, &name) != RC_NAMED)
			break;
		/* A hidden class has the name of the class that it stands for. */
		if (strcmp(subclass, name.name) != 0)
			rc_profile_define(profile, subclass, name.name);
		free(subclass);
		subclass = rc_strdup(name.name);
	}
	free(name.name);
	free(name.module);
}

struct rc_type *rc_namer_type(struct rc_namer *namer, struct rc_profile *profile, size_t runtime,
			      const struct rc_type_key *key)
{
	struct rc_type_name name = { 0 };

	if (key->form >= RC_FORM_NO_OBJECT)
		return rc_profile_type(
			profile, rc_runtimes[runtime]->name,
			key->form == RC_FORM_UNKNOWN ? RC_UNKNOWN_TYPE : RC_NO_OBJECT, "");
	refresh(namer);

	enum rc_naming naming = read_name(namer, runtime, key, &name);

	/* The process may have ended while a probe's copy was still on its way. */
	if (naming != RC_NAMED && namer->catch_up && namer->catch_up(namer->context))
		naming = read_name(namer, runtime, key, &name);
	profile->losses.partial_names += naming == RC_PARTLY_NAMED;
	profile->losses.unnamed_types += naming == RC_UNNAMED;

	struct rc_type *type = rc_profile_type(profile, rc_runtimes[runtime]->name,
					       name.name ?: RC_UNKNOWN_TYPE, name.module ?: "");

	if (rc_runtimes[runtime]->superclass && naming == RC_NAMED)
		add_superclasses(namer, profile, runtime, *key, type);
	if (namer->space && naming != RC_UNNAMED)
		add_origin(namer, profile, runtime, key, type);
	free(name.name);
	free(name.module);
	return type;
}

struct rc_counts rc_counts_of_point(const struct rc_point *point, uint64_t weight, bool immortal)
{
	struct rc_counts counts = { .on_stack = point->on_stack ? weight : 0 };

	for (int event = 0; event < RC_EVENT_KINDS; event++)
		counts.events[event] = point->events & RC_EVENT_BIT(event) ? weight : 0;
	counts.immortal = immortal && rc_counts_traffic(&counts) ? weight : 0;
	return counts;
}
