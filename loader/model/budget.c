#include "model/budget.h"

#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "model/type_names.h"
#include "model/view.h"

struct rc_error *rc_budget_spent(const struct rc_budget *budget, const struct rc_profile *profile,
				 uint64_t *spent)
{
	const struct rc_index *declared = &profile->inventory.declared;
	RC_AUTO_FREE char *plain = rc_type_name_plain(budget->glob);
	bool known = false;

	*spent = 0;
	for (const struct rc_type *type = profile->types; type; type = type->hh.next) {
		if (rc_name_matches(type->name, type->module, budget->glob)) {
			*spent += type->counts.events[budget->event];
			known = true;
		}
	}
	for (size_t i = 0; !known && i < declared->count; i++) {
		const struct rc_declared_type *type = rc_index_at(declared, i);

		known = rc_name_matches(type->name, type->module, budget->glob) ||
			(!strpbrk(plain, "*?[") &&
			 rc_declared_name_matches(type->name, budget->glob));
	}
	if (known)
		return NULL;
	return rc_error_new(
		0,
		strchr(budget->glob, '<')
			? "check its spelling; if no such type was seen, its generic arguments cannot be checked, so write Name or Name<*>"
			: "it must match a whole name, in its letter case",
		"the budget's glob '%s' names no type of the program", budget->glob);
}

bool rc_growth_exceeds(const struct rc_growth_limit *limit, const char *what, const char *type,
		       uint64_t before, uint64_t after)
{
	if (!limit->given || after <= before || after - before < limit->min_delta ||
	    100.0L * (after - before) <= (long double)limit->percent * before)
		return false;
	rc_log("rcprobe: over budget: the %s of %s grew from %s to %s, by more than %g%%", what,
	       type, rc_grouped(before).text, rc_grouped(after).text, limit->percent);
	return true;
}
