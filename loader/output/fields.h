/* The parts that all CSV and JSON outputs are made of. */
#pragma once

#include <json-c/json.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

#include "model/warnings.h"

/* Takes any text: it is escaped as on a terminal, quoted, and kept from being run as a formula. */
void rc_csv_field(FILE *stream, const char *text);

json_object *rc_json_object(void) __attribute__((returns_nonnull));
json_object *rc_json_array(void) __attribute__((returns_nonnull));
/* The members that every document starts with. */
json_object *rc_json_document(pid_t pid) __attribute__((returns_nonnull));
/* These add to an array. */
void rc_json_append_text(json_object *array, const char *text);
void rc_json_append_process(json_object *array, pid_t pid, const char *name);
/* Adds `warnings` and `incomplete`, or adds to them. */
void rc_json_warnings(json_object *object, const struct rc_warnings *warnings);
/* These add to an object. */
void rc_json_signed(json_object *object, const char *key, int64_t value);
void rc_json_count(json_object *object, const char *key, uint64_t value);
void rc_json_text(json_object *object, const char *key, const char *value);
void rc_json_real(json_object *object, const char *key, double value);
void rc_json_flag(json_object *object, const char *key, bool value);

/* Output is streamed, as a tree of 50,000 types would take 100 MB. These free what they write. */
void rc_json_write_members(FILE *stream, json_object *object); /* each followed by a comma */
void rc_json_write_element(FILE *stream, json_object *element, bool first);
