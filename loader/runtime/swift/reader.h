/*
 * The state of naming one type. All that it reads may be garbage, so a failed read gives 0 and is
 * remembered, and every step is paid for from a budget. Strings live until the reader is destroyed.
 */
#pragma once

#include <obstack.h>
#include <stddef.h>

#include "runtime/naming_state.h"
#include "target/memory.h"

#define SWIFT_MAX_DEPTH 128
#define SWIFT_MAX_NAME 16384	  /* bytes */
#define SWIFT_MAX_IDENTIFIER 1024 /* bytes */
#define SWIFT_MAX_MEMBERS 255	  /* generic arguments, tuple elements, parameters, captures */

/* Stands for a part that cannot be named. */
#define SWIFT_UNREADABLE "?"

struct swift_reader {
	const struct rc_memory *memory;
	struct rc_naming_state *state; /* may be null */
	struct obstack arena;
	int64_t effort; /* what is left */
	bool gave_up;	/* nothing more is read */
	int depth;
	bool incomplete;
	const char *module; /* the first one met, which is the outermost type's */
};

/* A type as Swift prints it. */
struct swift_type {
	const char *text;
	bool existential; /* its metatype is .Protocol, not .Type */
	bool compound;	  /* needs parentheses before a suffix */
};

/* Generic arguments, the outermost type's first. One that a `where` clause fixes is null. */
struct swift_arguments {
	const char **names;
	size_t count;
};

void swift_reader_init(struct swift_reader *reader, const struct rc_memory *memory, int64_t effort);
void swift_reader_destroy(struct swift_reader *reader);

uint64_t swift_read(struct swift_reader *reader, uint64_t address, unsigned size);
/* Follows a relative pointer; 0 if it is null. */
uint64_t swift_read_relative(struct swift_reader *reader, uint64_t address);
/* Null if it is unreadable, empty or too long. */
const char *swift_read_text(struct swift_reader *reader, uint64_t address, size_t limit);

/* Each successful call is paired with reader->depth--. */
bool swift_descend(struct swift_reader *reader);

/* Pays for work that neither reads nor allocates. */
void swift_spend(struct swift_reader *reader, size_t effort);

void *swift_allocate(struct swift_reader *reader, size_t count, size_t size);
const char *swift_format(struct swift_reader *reader, const char *format, ...)
	__attribute__((format(printf, 2, 3), returns_nonnull));
const char *swift_join(struct swift_reader *reader, const char *const *parts, size_t count,
		       const char *separator) __attribute__((returns_nonnull));
const char *swift_unreadable(struct swift_reader *reader) __attribute__((returns_nonnull));

struct swift_type swift_metatype(struct swift_reader *reader, struct swift_type instance,
				 bool existential);
/* `members` are the superclass and the protocols. */
struct swift_type swift_existential(struct swift_reader *reader, const char *const *members,
				    size_t count, bool any_object);
