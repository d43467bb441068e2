/* What the history's outputs share. */
#pragma once

#include "analysis/history/survivors.h"
#include "model/sites.h"
#include "output/histogram.h"

/* What --object takes: the address, and after it the id if another object may have had it since. */
char *history_handle(const struct rc_history *history, const struct rc_object *object);
const char *history_event_name(const struct rc_object_event *event);
/* "main.swift:12 App.f()" */
char *history_place_text(const struct rc_history *history, uint32_t place);
uint32_t history_suspect_place(const struct rc_history *history, const struct rc_suspect *suspect);
/* "Certain", "Likely" or "Possible" */
const char *history_verdict(const struct rc_suspect *suspect);

void history_draw_suspects(const struct rc_sink *sink, const struct rc_history *history,
			   const struct rc_survivors *survivors);
/* `most` limits the lines that are blamed; 0 is no limit. */
void history_draw_balance(const struct rc_sink *sink, const struct rc_history *history,
			  const struct rc_balance *balance, size_t most);
void history_draw_shared(const struct rc_sink *sink, const struct rc_history *history);
void history_draw_timeline(const struct rc_sink *sink, const struct rc_history *history);
