/* The elements of a history's JSON, which the web page has too. */
#pragma once

#include "analysis/history/survivors.h"
#include "output/fields.h"

json_object *history_json_object(const struct rc_history *history, const struct rc_object *source);
json_object *history_json_suspect(const struct rc_history *history,
				  const struct rc_suspect *suspect);
/* Without its balance and its objects. */
json_object *history_json_group(const struct rc_history *history,
				const struct rc_survivor_group *group);
json_object *history_json_shared(const struct rc_history *history, const struct rc_shared *shared);
/* Its `stack` is a number in `stacks`, a set of 64-bit keys to which this adds. */
json_object *history_json_event(const struct rc_history *history,
				const struct rc_object_event *event, struct rc_index *stacks);
