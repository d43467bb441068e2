#include "model/profile.h"

#include <math.h>
#include <string.h>

#include "base/log.h"
#include "base/text.h"

const char *const rc_event_names[RC_EVENT_KINDS] = { "retains", "releases", "allocs", "frees" };

const char *const rc_activity_names[RC_EVENT_KINDS] = { "retain", "release", "allocation", "weak" };

void rc_profile_destroy(struct rc_profile *profile)
{
	RC_HASH_DESTROY(profile->types, free);
	for (size_t i = 0; i < profile->process_count; i++)
		free(profile->processes[i].name);
	for (size_t i = 0; i < profile->warning_count; i++)
		free(profile->warnings[i]);
	free(profile->entry_points);
	free(profile->runtimes);
	free(profile->processes);
	free(profile->warnings);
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
	RC_PUSH(profile->processes, profile->process_count,
		(struct rc_traced_process){ pid, rc_text_valid(name) });
}

void rc_profile_warn(struct rc_profile *profile, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	RC_AUTO_FREE char *raw = rc_vformat(format, arguments);
	va_end(arguments);

	RC_AUTO_FREE char *warning = rc_text_valid(raw);

	for (size_t i = 0; i < profile->warning_count; i++)
		if (!strcmp(profile->warnings[i], warning))
			return;
	rc_log("rcprobe: warning: %s", warning);
	RC_PUSH(profile->warnings, profile->warning_count, rc_strdup(warning));
}

void rc_profile_warn_of_losses(struct rc_profile *profile)
{
	const struct rc_losses *losses = &profile->losses;
	const struct {
		uint64_t count;
		const char *before;
		const char *unit;
		const char *after;
	} kinds[] = {
		{ losses->dropped,
		  "the map of types was full:", profile->frequency ? "sample" : "call",
		  "counted under <unknown>; raise --max-types" },
		{ losses->unreadable, "unreadable object headers:", "call",
		  "counted under <unknown>" },
		{ losses->missed, "at least", "call", "just after an exec went uncounted" },
		/* A sampler expects some: a register can point to what has just been freed. */
		{ profile->frequency ? 0 : losses->unnamed_types,
		  "unreadable or invalid metadata:", "type", "counted under <unknown>" },
		{ losses->partial_names, "incomplete metadata:", "name", "with a ? for some part" },
	};

	for (size_t i = 0; i < RC_LENGTH(kinds); i++)
		if (kinds[i].count)
			rc_profile_warn(profile, "%s %s %s%s %s", kinds[i].before,
					rc_grouped(kinds[i].count).text, kinds[i].unit,
					kinds[i].count == 1 ? "" : "s", kinds[i].after);
}

void rc_profile_mark(struct rc_profile *profile)
{
	for (struct rc_type *type = profile->types; type; type = type->hh.next)
		type->at_mark = type->counts;
	for (size_t i = 0; i < profile->entry_point_count; i++)
		profile->entry_points[i].at_mark = profile->entry_points[i].calls;
	profile->mark = profile->duration;
	profile->samples_at_mark = profile->samples;
}

struct rc_cost rc_profile_cost(const struct rc_profile *profile)
{
	uint64_t hits = 0;

	for (size_t i = 0; i < profile->entry_point_count; i++)
		hits += profile->entry_points[i].calls.with_object +
			profile->entry_points[i].calls.ignored;
	return (struct rc_cost){ hits, (double)hits * profile->call_cost, profile->cpu_seconds };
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
