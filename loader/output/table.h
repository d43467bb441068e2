/* What the tables of counts and of samples share. */
#pragma once

#include "output/histogram.h"

/* Takes over the finding, which is null for an interval. */
void table_title(const struct rc_sink *sink, const struct rc_view *view, char *finding);
const char *table_name_heading(const struct rc_view *view);
void table_remainder(const struct rc_sink *sink, const struct rc_view *view, size_t shown);

void table_samples(const struct rc_sink *sink, const struct rc_view *view);
void table_causes(const struct rc_sink *sink, const struct rc_view *view);
void table_own_lines(const struct rc_sink *sink, const struct rc_view *view);
void table_sites(const struct rc_sink *sink, const struct rc_view *view);
