#include "base/alloc.h"

#include <string.h>

void *rc_allocated(void *pointer)
{
	if (!pointer) {
		fputs("rcprobe: out of memory\n", stderr);
		_exit(EXIT_FAILURE);
	}
	return pointer;
}

void *rc_calloc(size_t count, size_t size)
{
	return rc_allocated(calloc(count ? count : 1, size));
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
	return rc_allocated(reallocarray(array, count ? 2 * count : 1, size));
}
