#include "engine/naming.h"

struct rc_namer rc_namer_for(struct rc_image *image, const struct rc_engine_options *options)
{
	return (struct rc_namer){ .image = image,
				  .state.effort = RC_NAMING_EFFORT(options->max_types) };
}

static enum rc_naming read_name(struct rc_namer *namer, size_t runtime,
				const struct rc_type_key *key, struct rc_type_name *name)
{
	struct rc_memory memory = rc_image_constants(namer->image);

	free(name->name);
	free(name->module);
	*name = (struct rc_type_name){ 0 };
	return rc_runtimes[runtime]->name_type(&memory, key, &namer->state, name);
}

struct rc_type *rc_namer_type(struct rc_namer *namer, struct rc_profile *profile, size_t runtime,
			      const struct rc_type_key *key)
{
	struct rc_type_name name = { 0 };

	/* The type may be in a library loaded since, which must be open before the process ends. */
	if (!namer->modules_are_fresh)
		rc_error_free(rc_image_refresh(namer->image));
	namer->modules_are_fresh = true;

	enum rc_naming naming = read_name(namer, runtime, key, &name);

	/* The process may have ended while a probe's copy was still on its way. */
	if (naming != RC_NAMED && namer->catch_up && namer->catch_up(namer->context))
		naming = read_name(namer, runtime, key, &name);
	profile->losses.partial_names += naming == RC_PARTLY_NAMED;
	profile->losses.unnamed_types += naming == RC_UNNAMED;

	struct rc_type *type = rc_profile_type(profile, rc_runtimes[runtime]->name,
					       name.name ?: RC_UNKNOWN_TYPE, name.module ?: "");

	free(name.name);
	free(name.module);
	return type;
}

void rc_counts_add_point(struct rc_counts *counts, const struct rc_point *point, uint64_t weight,
			 bool immortal)
{
	for (int event = 0; event < RC_EVENT_KINDS; event++)
		if (point->events & RC_EVENT_BIT(event))
			counts->events[event] += weight;
	if (immortal && (point->events & (RC_EVENT_BIT(RC_RETAIN) | RC_EVENT_BIT(RC_RELEASE))))
		counts->immortal += weight;
	if (point->on_stack)
		counts->on_stack += weight;
}
