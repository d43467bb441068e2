#include "model/profile.h"

#include <math.h>
#include <string.h>

#include "base/text.h"

/* Closure contexts with the same captures are one type, from any number of places. */
#define LONGEST_LOCATIONS 1024
/* A service can restart for ever, so the list of its processes needs a limit. */
#define MAX_PROCESSES 65536

void rc_profile_init(struct rc_profile *profile)
{
	*profile = (struct rc_profile){ .traffic = RC_INDEX_OF(struct rc_traffic) };
	rc_inventory_init(&profile->inventory);
	rc_stacks_init(&profile->stacks);
}

void rc_profile_destroy(struct rc_profile *profile)
{
	rc_pool_destroy(&profile->texts);
	rc_inventory_destroy(&profile->inventory);
	rc_stacks_destroy(&profile->stacks);
	rc_index_clear(&profile->traffic);
	free(profile->type_list);
	RC_HASH_DESTROY(profile->types, free);
	for (size_t i = 0; i < profile->process_count; i++)
		free(profile->processes[i].name);
	free(profile->entry_points);
	free(profile->runtimes);
	free(profile->processes);
	rc_warnings_destroy(&profile->warnings);
}

struct rc_type *rc_profile_type(struct rc_profile *profile, const char *runtime, const char *name,
				const char *module)
{
	RC_AUTO_FREE char *valid_name = rc_text_valid(name);
	RC_AUTO_FREE char *valid_module = rc_text_valid(module);
	size_t key_length = strlen(runtime) + 1 + strlen(valid_name);
	struct rc_type *type = rc_calloc(1, sizeof(*type) + key_length + strlen(valid_module) + 2);
	struct rc_type *known;
	char *name_copy = stpcpy(type->text, runtime) + 1;
	char *module_copy = stpcpy(name_copy, valid_name) + 1;

	HASH_FIND(hh, profile->types, type->text, key_length, known);
	if (known) {
		free(type);
		return known;
	}
	stpcpy(module_copy, valid_module);
	type->runtime = type->text;
	type->name = name_copy;
	type->module = module_copy;
	type->location = "";
	type->number = profile->type_count;
	RC_PUSH(profile->type_list, profile->type_count, type);
	HASH_ADD_KEYPTR(hh, profile->types, type->text, key_length, type);
	return type;
}

struct rc_entry_point *rc_profile_entry_point(struct rc_profile *profile, const char *runtime,
					      const char *name)
{
	for (size_t i = 0; i < profile->entry_point_count; i++)
		if (!strcmp(profile->entry_points[i].name, name))
			return &profile->entry_points[i];
	RC_PUSH(profile->entry_points, profile->entry_point_count,
		(struct rc_entry_point){ .runtime = runtime, .name = name });
	return &profile->entry_points[profile->entry_point_count - 1];
}

void rc_profile_add_runtime(struct rc_profile *profile, const char *runtime)
{
	for (size_t i = 0; i < profile->runtime_count; i++)
		if (!strcmp(profile->runtimes[i], runtime))
			return;
	RC_PUSH(profile->runtimes, profile->runtime_count, runtime);
}

void rc_profile_add_process(struct rc_profile *profile, pid_t pid, const char *name)
{
	if (profile->process_count < MAX_PROCESSES)
		RC_PUSH(profile->processes, profile->process_count,
			(struct rc_traced_process){ pid, rc_text_valid(name) });
	else if (!profile->unlisted_processes++)
		rc_profile_warn(profile, "only the first %s processes are listed; all are counted",
				rc_grouped(MAX_PROCESSES).text);
}

void rc_profile_add_thread(struct rc_profile *profile, uint32_t pid, uint32_t id, const char *name)
{
	struct rc_listed_thread thread = { { pid, id }, rc_pool_add(&profile->texts, name) };

	if (profile->inventory.threads.count < RC_MAX_LISTED_THREADS)
		*(struct rc_listed_thread *)rc_index_item(&profile->inventory.threads, &thread,
							  NULL) = thread;
}

void rc_profile_add_module(struct rc_profile *profile, const char *path, const char *build_id)
{
	struct rc_listed_module module = { rc_pool_add(&profile->texts, path),
					   rc_pool_add(&profile->texts, build_id) };

	rc_index_add(&profile->inventory.modules, &module, NULL);
}

void rc_profile_declare(struct rc_profile *profile, const char *name, const char *module)
{
	struct rc_declared_type type = { rc_pool_add(&profile->texts, name),
					 rc_pool_add(&profile->texts, module) };

	rc_index_add(&profile->inventory.declared, &type, NULL);
}

void rc_profile_define(struct rc_profile *profile, const char *name, const char *superclass)
{
	struct rc_definition definition = { rc_pool_add(&profile->texts, name),
					    rc_pool_add(&profile->texts, superclass) };

	rc_index_add(&profile->inventory.definitions, &definition, NULL);
}

static void add_location(struct rc_profile *profile, struct rc_type *type, const char *location)
{
	RC_AUTO_FREE char *known = rc_format("%s; ", type->location);
	RC_AUTO_FREE char *wanted = rc_format("%s; ", location);

	if (!*location || strstr(known, wanted) || strstr(known, "; ...; "))
		return;
	rc_append(&known, "%s", strlen(known) < LONGEST_LOCATIONS ? location : "...");
	type->location = rc_pool_add(&profile->texts, *type->location ? known : location);
}

void rc_profile_add_origin(struct rc_profile *profile, const struct rc_origin *origin)
{
	struct rc_inventory *inventory = &profile->inventory;
	struct rc_origin *kept = rc_index_item(&inventory->origins, &origin->key, NULL);
	const char **texts[] = { &kept->mangled, &kept->kind, &kept->label, &kept->binary,
				 &kept->file };

	*kept = *origin;
	for (size_t i = 0; i < RC_LENGTH(texts); i++)
		*texts[i] = rc_pool_add(&profile->texts, *texts[i]);
	if (origin->key.space >= inventory->space_count)
		inventory->space_count = origin->key.space + 1;

	RC_AUTO_FREE char *location = rc_location_text(kept->file, kept->line);

	add_location(profile, kept->type, location);
}

static void add_traffic(struct rc_profile *profile, const struct rc_type *type, uint32_t stack,
			const struct rc_counts *counts)
{
	struct rc_traffic *traffic =
		rc_index_item(&profile->traffic, (uint32_t[]){ type->number, stack }, NULL);

	rc_counts_add(&traffic->counts, counts);
}

void rc_profile_count(struct rc_profile *profile, struct rc_type *type, uint32_t stack,
		      const struct rc_counts *counts)
{
	rc_counts_add(&type->counts, counts);
	if (profile->depth && rc_counts_any(counts))
		add_traffic(profile, type, stack, counts);
}

void rc_profile_deepen(struct rc_profile *profile, enum rc_depth depth)
{
	for (size_t i = 0; depth && !profile->depth && i < profile->type_count; i++)
		add_traffic(profile, profile->type_list[i], RC_NO_STACK,
			    &profile->type_list[i]->counts);
	profile->depth = depth > profile->depth ? depth : profile->depth;
}

/* Normal when sampling, where a register can point to an object that has just been freed. */
static uint64_t unnamed_types(const struct rc_profile *profile)
{
	return rc_profile_measures(profile)->sampled ? 0 : profile->losses.unnamed_types;
}

bool rc_profile_is_incomplete(const struct rc_profile *profile)
{
	const struct rc_losses *losses = &profile->losses;

	return profile->warnings.incomplete_count || losses->dropped || losses->unreadable ||
	       losses->stackless || losses->missed || unnamed_types(profile);
}

void rc_profile_warn_of_losses(struct rc_profile *profile)
{
	const struct rc_losses *losses = &profile->losses;
	const char *observation = rc_profile_measures(profile)->observation;
	const struct {
		uint64_t count;
		const char *before;
		const char *unit;
		const char *after;
	} kinds[] = {
		{ losses->dropped, "the map of types was full:", observation,
		  profile->depth ? "counted under <unknown>; raise --max-types and --max-stacks"
				 : "counted under <unknown>; raise --max-types" },
		{ losses->unreadable, "unreadable object headers:", "call",
		  "counted under <unknown>" },
		{ losses->stackless, "there was no room for more stacks:", observation,
		  "counted under " RC_LOST_STACK "; raise --max-stacks" },
		{ losses->missed, "at least", "call", "just after an exec went uncounted" },
		{ unnamed_types(profile), "unreadable or invalid metadata:", "type",
		  "counted under <unknown>" },
	};

	for (size_t i = 0; i < RC_LENGTH(kinds); i++)
		if (kinds[i].count)
			rc_profile_warn_of_gap(profile, "%s %s %s%s %s", kinds[i].before,
					       rc_grouped(kinds[i].count).text, kinds[i].unit,
					       rc_plural(kinds[i].count), kinds[i].after);
	/* Not incomplete: each of those types still has its row, with all of its events. */
	if (losses->partial_names)
		rc_profile_warn(profile, "incomplete metadata: %s name%s with a ? for some part",
				rc_grouped(losses->partial_names).text,
				rc_plural(losses->partial_names));
}

void rc_profile_mark(struct rc_profile *profile)
{
	for (struct rc_type *type = profile->types; type; type = type->hh.next) {
		type->at_mark = type->counts;
		type->variance_at_mark = type->variance;
	}
	for (size_t i = 0; i < profile->entry_point_count; i++)
		profile->entry_points[i].at_mark = profile->entry_points[i].calls;
	for (size_t i = 0; i < profile->traffic.count; i++) {
		struct rc_traffic *traffic = rc_index_at(&profile->traffic, i);

		traffic->at_mark = traffic->counts;
	}
	profile->mark = profile->duration;
	profile->samples_at_mark = profile->samples;
}

struct rc_cost rc_profile_cost(const struct rc_profile *profile)
{
	uint64_t hits = 0;

	for (size_t i = 0; i < profile->entry_point_count; i++)
		hits += profile->entry_points[i].calls.with_object +
			profile->entry_points[i].calls.ignored;
	return (struct rc_cost){ hits, (double)hits * profile->call_cost, profile->cpu_seconds,
				 profile->cost_sampled };
}

struct rc_cost rc_cost_since(struct rc_cost now, struct rc_cost before)
{
	return (struct rc_cost){ now.hits - before.hits, now.seconds - before.seconds,
				 now.cpu_seconds - before.cpu_seconds, now.sampled };
}

double rc_cost_share(struct rc_cost cost)
{
	return cost.seconds < cost.cpu_seconds ? cost.seconds / cost.cpu_seconds : cost.hits > 0;
}

void rc_counts_add(struct rc_counts *sum, const struct rc_counts *counts)
{
	for (int event = 0; event < RC_EVENT_KINDS; event++)
		sum->events[event] += counts->events[event];
	sum->immortal += counts->immortal;
	sum->on_stack += counts->on_stack;
}

struct rc_counts rc_counts_since(const struct rc_counts *now, const struct rc_counts *before)
{
	struct rc_counts change = *now;

	for (int event = 0; event < RC_EVENT_KINDS; event++)
		change.events[event] -= before->events[event];
	change.immortal -= before->immortal;
	change.on_stack -= before->on_stack;
	return change;
}

double rc_share_margin(uint64_t part, uint64_t whole)
{
	const double z = 1.96;
	double count = (double)whole;
	double share = part < whole ? (double)part / count : 1;

	return z * sqrt(count * share * (1 - share) + z * z / 4) / (count + z * z) *
	       (whole ? 1 : 2);
}
