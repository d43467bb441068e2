/* The records of HPROF 1.0.2, which are big-endian, and the JVM's classes that it needs. */
#pragma once

#include <stdio.h>

#include "output/graph/hprof_classes.h"

enum hprof_builtin {
	HPROF_OBJECT_CLASS,
	HPROF_CLASS_CLASS,
	HPROF_STRING_CLASS,
	HPROF_SYSTEM_CLASS,
	HPROF_PROPERTIES_CLASS,
	HPROF_REFERENCE_CLASS,
	HPROF_WEAK_CLASS,
	HPROF_SOFT_CLASS,
	HPROF_FINAL_CLASS,
	HPROF_PHANTOM_CLASS,
	HPROF_GLOBALS_CLASS,
	HPROF_OBJECT_ARRAY_CLASS,
	/* Then one for each type of primitive array, and then one for each row of the census. */
	HPROF_PRIMITIVE_ARRAY_CLASS,
	HPROF_BUILTINS = HPROF_PRIMITIVE_ARRAY_CLASS + HPROF_LONG - HPROF_BOOLEAN + 1,
};

/* A field of a class: a static one, which is always a reference here, or one of its instances. */
struct hprof_member {
	uint64_t name;
	uint8_t type;
	uint64_t target;
};

struct hprof_class_dump {
	uint32_t class;
	uint32_t super; /* RC_NONE for java.lang.Object */
	uint32_t size;
	const struct hprof_member *statics;
	uint16_t static_count;
	const struct hprof_member *fields;
	uint16_t field_count;
};

struct hprof_writer {
	FILE *stream;
	/* A segment of the heap waits here, as its length comes first. */
	struct rc_buffer segment;
	uint64_t last_id;
};

/* Writes the header and names the built-in classes. */
void hprof_start(struct hprof_writer *writer, FILE *stream, int64_t time);
/* Names, and classes by their number. These go out at once, ahead of the waiting segment. */
uint64_t hprof_name(struct hprof_writer *writer, const char *text);
void hprof_load_class(struct hprof_writer *writer, uint32_t class, const char *name);

void hprof_dump_builtins(struct hprof_writer *writer);
void hprof_dump_class(struct hprof_writer *writer, const struct hprof_class_dump *dump);
void hprof_dump_root(struct hprof_writer *writer, uint64_t id);
void hprof_dump_instance(struct hprof_writer *writer, uint64_t id, uint32_t class,
			 const uint8_t *fields, uint32_t size);
/* These make up an object, and return its id. Primitives are given little-endian. */
uint64_t hprof_dump_objects(struct hprof_writer *writer, const uint64_t *ids, uint32_t count);
uint64_t hprof_dump_primitives(struct hprof_writer *writer, enum hprof_type type, const void *data,
			       uint32_t count);
uint64_t hprof_dump_string(struct hprof_writer *writer, const char *valid_utf8);
uint64_t hprof_dump_weak(struct hprof_writer *writer, uint64_t referent);
void hprof_finish(struct hprof_writer *writer);

void hprof_store(uint8_t *bytes, uint64_t value, size_t width);
void hprof_store_reversed(uint8_t *bytes, const void *little_endian, size_t width);
