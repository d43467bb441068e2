/* The sentence that a report leads with. Free it. It is not yet escaped for any format. */
#pragma once

#include "analysis/history/survivors.h"
#include "model/diff.h"
#include "model/graph/growth.h"

/* Of counts, samples, allocations or copies. */
char *rc_profile_finding(const struct rc_view *view);
char *rc_diff_finding(const struct rc_diff *diff);
char *rc_history_finding(const struct rc_history *history, const struct rc_survivors *survivors);
/* Of `heap`, `--why`, `leaks` or `tasks`, as the query says. */
char *rc_heap_finding(const struct rc_heap_analysis *analysis);
char *rc_growth_finding(const struct rc_growth *growth);
