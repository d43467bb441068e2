/* The values of options, as people type them. Each returns null, or what is wrong and how to mend
 * it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define RC_MIN_DURATION 0.001
#define RC_MAX_DURATION (366 * 86400.0)

const char *rc_parse_duration(const char *text, double *seconds);
/* Digits only, from 0 to `most`. */
const char *rc_parse_count(const char *text, uint64_t most, uint64_t *count);

/* 997, 997Hz, 5k, 1.5 kHz: from 1 to `most`. */
const char *rc_parse_frequency(const char *text, uint64_t most, uint64_t *hertz);

/* The index of a word in any letter case, with or without its plural s; or -1. */
int rc_find_word(const char *text, const char *const *words, size_t count);
