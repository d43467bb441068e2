/* The ways to write a profile's history. */
#pragma once

#include "output/format.h"

rc_format_writer rc_write_history_table;
/* Its members of the profile's JSON object, each followed by a comma. */
void rc_write_history_members(FILE *stream, const struct rc_history *history);
