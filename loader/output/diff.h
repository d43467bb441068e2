/* The ways to write a diff of counts. */
#pragma once

#include "model/diff.h"
#include "output/format.h"

typedef void rc_diff_writer(const struct rc_sink *sink, const struct rc_diff *diff);

rc_diff_writer rc_write_diff_table;
rc_diff_writer rc_write_diff_csv;
rc_diff_writer rc_write_diff_json;
