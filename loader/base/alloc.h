/* Allocation that cannot fail, and clean-up at the end of a scope. */
#pragma once

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define RC_UNUSED __attribute__((unused))
#define RC_LENGTH(array) (sizeof(array) / sizeof((array)[0]))

/* Returns `pointer`, or ends the program if it is null. The kernel then removes the probes. */
void *rc_allocated(void *pointer) __attribute__((returns_nonnull));

void *rc_calloc(size_t count, size_t size) __attribute__((returns_nonnull));
char *rc_strdup(const char *text) __attribute__((returns_nonnull));
char *rc_format(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));
char *rc_vformat(const char *format, va_list arguments)
	__attribute__((format(printf, 1, 0), returns_nonnull));

/* Appends to a string on the heap, which may be null. */
void rc_append(char **text, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* As realloc(), for a block of which the first `used` bytes matter. */
void *rc_resize(void *block, size_t used, size_t size) __attribute__((returns_nonnull));

/*
 * From now on, big blocks are first asked of `allocate`. It returns zeroed memory that free()
 * accepts, or null to leave the block to malloc.
 */
void rc_set_large_allocator(void *(*allocate)(size_t size));
#define RC_LARGE_BLOCK (4 << 20)

/* Grows an array by one element. Only this function may have allocated it. */
void *rc_grow(void *array, size_t count, size_t size) __attribute__((returns_nonnull));

#define RC_PUSH(array, count, ...)                                                                 \
	do {                                                                                       \
		(array) = rc_grow(array, count, sizeof(typeof(*(array))));                         \
		(array)[count] = __VA_ARGS__;                                                      \
		(count)++;                                                                         \
	} while (0)

static inline void rc_free_at(void *variable)
{
	free(*(void **)variable);
}

static inline void rc_close_at(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

static inline void rc_fclose_at(FILE **file)
{
	if (*file)
		fclose(*file);
}

#define RC_AUTO_FREE __attribute__((cleanup(rc_free_at)))
#define RC_AUTO_CLOSE __attribute__((cleanup(rc_close_at)))
#define RC_AUTO_FCLOSE __attribute__((cleanup(rc_fclose_at)))
