#include "model/budget.h"

#include <math.h>
#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "model/generics.h"
#include "model/type_names.h"
#include "model/view.h"

/* Real chains are far shorter, but a recording may hold a loop. */
#define MAX_SUPERCLASSES 64

/* The definitions that have a superclass, by their names without generic parameters. */
struct subclasses {
	struct rc_pool names;
	const struct rc_definition **definitions; /* by the number of the name; null if none */
	size_t count;
};

static const struct rc_definition **find_subclass(struct subclasses *subclasses, const char *name)
{
	RC_AUTO_FREE char *plain = rc_type_name_plain(name);
	uint32_t number = rc_pool_number(&subclasses->names, plain, strlen(plain));

	if (number == subclasses->count)
		RC_PUSH(subclasses->definitions, subclasses->count, NULL);
	return &subclasses->definitions[number];
}

static bool inherits(struct subclasses *subclasses, const struct rc_type *type, const char *glob)
{
	RC_AUTO_FREE char *name = rc_strdup(type->name);

	for (int i = 0; i < MAX_SUPERCLASSES; i++) {
		const struct rc_definition *definition = *find_subclass(subclasses, name);

		if (!definition)
			break;

		RC_AUTO_FREE char *subclass = name;

		name = rc_bind_parameters(subclass, definition->name, definition->superclass);

		RC_AUTO_FREE char *module = rc_format("%.*s", (int)strcspn(name, ".<"), name);

		if (rc_name_matches(name, module, glob))
			return true;
	}
	return false;
}

bool *rc_budget_covers(const struct rc_profile *profile, const char *glob)
{
	const struct rc_index *definitions = &profile->inventory.definitions;
	bool *covered = rc_calloc(profile->type_count, sizeof(*covered));
	struct subclasses subclasses = { 0 };

	for (size_t i = 0; i < definitions->count; i++) {
		const struct rc_definition *definition = rc_index_at(definitions, i);

		if (*definition->superclass)
			*find_subclass(&subclasses, definition->name) = definition;
	}
	for (const struct rc_type *type = profile->types; type; type = type->hh.next)
		covered[type->number] = rc_name_matches(type->name, type->module, glob) ||
					inherits(&subclasses, type, glob);
	rc_pool_destroy(&subclasses.names);
	free(subclasses.definitions);
	return covered;
}

/* Whether there is such a class, with whatever generic arguments. */
static bool names_class(const struct rc_profile *profile, const char *glob)
{
	const struct rc_index *declared = &profile->inventory.declared;
	RC_AUTO_FREE char *plain_glob = rc_type_name_plain(glob);

	for (size_t i = 0; i < declared->count; i++) {
		const struct rc_declared_type *type = rc_index_at(declared, i);
		RC_AUTO_FREE char *plain = rc_type_name_plain(type->name);

		if (rc_name_matches(strchr(glob, '<') ? plain : type->name, type->module,
				    plain_glob))
			return true;
	}
	return false;
}

static struct rc_error *check_unseen(const struct rc_profile *profile, const char *glob)
{
	const struct rc_inventory *inventory = &profile->inventory;
	struct rc_known_names known = { .has_definitions = inventory->definitions.count };

	if (!names_class(profile, glob))
		return rc_error_new(0, "it must match a class's whole name, in its letter case",
				    "the budget's glob '%s' names no type of the program", glob);
	for (size_t i = 0; i < inventory->definitions.count; i++)
		RC_PUSH(known.names, known.count,
			((struct rc_definition *)rc_index_at(&inventory->definitions, i))->name);
	for (size_t i = 0; i < inventory->declared.count; i++) {
		const struct rc_declared_type *type = rc_index_at(&inventory->declared, i);

		RC_PUSH(known.classes, known.class_count, type->name);
		if (!known.has_definitions)
			RC_PUSH(known.names, known.count, type->name);
	}
	for (size_t i = 0; i < profile->type_count; i++)
		RC_PUSH(known.names, known.count, profile->type_list[i]->name);

	struct rc_error *error = rc_check_generic_arguments(glob, &known);

	free(known.names);
	free(known.classes);
	if (!error && !known.has_definitions)
		rc_log("rcprobe: notice: '%s' had no events, but this recording is too old to say "
		       "whether it has subclasses that did; record anew",
		       glob);
	return error;
}

struct rc_error *rc_budget_spent(const struct rc_budget *budget, const struct rc_profile *profile,
				 uint64_t *spent)
{
	RC_AUTO_FREE bool *covered = rc_budget_covers(profile, budget->glob);
	bool seen = false;

	*spent = 0;
	for (size_t i = 0; i < profile->type_count; i++) {
		*spent += covered[i] ? profile->type_list[i]->counts.events[budget->event] : 0;
		seen |= covered[i];
	}
	return seen ? NULL : check_unseen(profile, budget->glob);
}

uint64_t rc_at_equal_work(const struct rc_growth_limit *limit, uint64_t before)
{
	if (!limit->work[0])
		return before;
	return (uint64_t)fminl(roundl((long double)before * limit->work[1] / limit->work[0]),
			       INT64_MAX);
}

bool rc_growth_exceeds(const struct rc_growth_limit *limit, const char *what, const char *type,
		       uint64_t before, uint64_t after)
{
	if (!limit->given || after <= before || after - before < limit->min_delta ||
	    100.0L * (after - before) <= (long double)limit->percent * before)
		return false;
	rc_log("rcprobe: over budget: the %s of %s grew from %s to %s%s, by more than %g%%", what,
	       type, rc_grouped(before).text, rc_grouped(after).text,
	       limit->work[0] ? " for the same work" : "", limit->percent);
	return true;
}
