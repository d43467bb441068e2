/* Values as people type them. Each parser returns null, or what is wrong and how to mend it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "model/budget.h"

#define RC_MIN_DURATION 0.001
#define RC_MAX_DURATION (366 * 86400.0)

const char *rc_parse_duration(const char *text, double *seconds);
/* Digits only, from 0 to `most`. */
const char *rc_parse_count(const char *text, uint64_t most, uint64_t *count);

/* 997, 997Hz, 5k, 1.5 kHz: from 1 to `most`. */
const char *rc_parse_frequency(const char *text, uint64_t most, uint64_t *hertz);

/* 1500, 1,500, 1_500, 1.5k, 2M. */
const char *rc_parse_amount(const char *text, uint64_t *amount);

/* The same, for the size of a table: from 1 to 16777216. */
const char *rc_parse_limit(const char *text, uint32_t *limit);
/* 4096, 512k, 1.5MB, 1GiB. A k is 1,000 bytes, and a Ki is 1,024. */
const char *rc_parse_size(const char *text, uint64_t *bytes);
/* 5% or 5. */
const char *rc_parse_percentage(const char *text, double *percent);

/* GLOB:retains=N. Allocates the glob. */
const char *rc_parse_budget(const char *text, struct rc_budget *budget);

/* GLOB=N. Allocates the glob. */
const char *rc_parse_live_budget(const char *text, struct rc_budget *budget);
/* The index of a word in any letter case, with or without its plural s; or -1. */
int rc_find_word(const char *text, const char *const *words, size_t count);
int rc_find_measure(const char *text, const struct rc_measures *measures);
