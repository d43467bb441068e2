/* What the targets were made of: their threads, their files, and where each type came from. */
#pragma once

#include "base/index.h"
#include "point.h"

/* Further threads are not listed. */
#define RC_MAX_LISTED_THREADS 65536

struct rc_listed_thread {
	struct {
		uint32_t pid;
		uint32_t id;
	} key;
	const char *name;
};

struct rc_listed_module {
	const char *path;
	const char *build_id; /* in hexadecimal; empty if it has none */
};

/* A class that the program has, whether or not it had events. A generic one ends in "<>". */
struct rc_declared_type {
	const char *name;
	const char *module;
};

/* Any named type, class or not, with $0, $1 and so on for its generic parameters. */
struct rc_definition {
	const char *name;
	const char *superclass; /* empty if it has none */
};

/* A row of the provenance table. Texts are empty where unknown. */
struct rc_origin {
	struct rc_origin_key {
		struct rc_type_key type;
		uint64_t space; /* numbers the address spaces: a pid can stand for several */
	} key;
	uint32_t pid;
	uint32_t line;
	struct rc_type *type;
	const char *mangled;
	const char *kind;
	const char *label;
	const char *binary;
	const char *file;
};

struct rc_inventory {
	struct rc_index threads;
	struct rc_index modules;
	struct rc_index declared;
	struct rc_index definitions;
	struct rc_index origins;
	uint64_t space_count;
};

void rc_inventory_init(struct rc_inventory *inventory);
void rc_inventory_destroy(struct rc_inventory *inventory);
