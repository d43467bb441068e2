/* As a C library has it where all is built with frame pointers. */
#undef _FORTIFY_SOURCE
#include <stdarg.h>
#include <stdio.h>

int printf(const char *restrict format, ...)
{
	va_list arguments;

	va_start(arguments, format);

	int length = vfprintf(stdout, format, arguments);

	va_end(arguments);
	return length;
}
