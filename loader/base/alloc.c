#include "base/alloc.h"

#include <stdint.h>
#include <string.h>

static void *(*_Atomic large_allocator)(size_t size);

void *rc_allocated(void *pointer)
{
	if (!pointer) {
		fputs("rcprobe: out of memory\n", stderr);
		_exit(EXIT_FAILURE);
	}
	return pointer;
}

void rc_set_large_allocator(void *(*allocate)(size_t size))
{
	large_allocator = allocate;
}

static void *allocate_if_large(size_t size)
{
	return size >= RC_LARGE_BLOCK && large_allocator ? large_allocator(size) : NULL;
}

/* No allocation of SIZE_MAX bytes succeeds. */
static size_t bytes_of(size_t count, size_t size)
{
	size_t bytes;

	return __builtin_mul_overflow(count, size, &bytes) ? SIZE_MAX : bytes;
}

void *rc_calloc(size_t count, size_t size)
{
	return allocate_if_large(bytes_of(count, size))
		       ?: rc_allocated(calloc(count ? count : 1, size));
}

void *rc_resize(void *block, size_t used, size_t size)
{
	void *moved = allocate_if_large(size);

	if (!moved)
		return rc_allocated(realloc(block, size));
	if (block)
		memcpy(moved, block, used);
	free(block);
	return moved;
}

char *rc_strdup(const char *text)
{
	return rc_allocated(strdup(text));
}

char *rc_vformat(const char *format, va_list arguments)
{
	char *text;

	return rc_allocated(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *rc_format(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	char *text = rc_vformat(format, arguments);
	va_end(arguments);
	return text;
}

void rc_append(char **text, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	char *tail = rc_vformat(format, arguments);
	va_end(arguments);

	char *whole = rc_format("%s%s", *text ? *text : "", tail);

	free(tail);
	free(*text);
	*text = whole;
}

void *rc_grow(void *array, size_t count, size_t size)
{
	/* The capacity is the next power of two, so it needs no field of its own. */
	if (count & (count - 1))
		return array;
	return rc_resize(array, count * size, bytes_of(count ? 2 * count : 1, size));
}
