#include "check.h"

#include <stdarg.h>
#include <stdio.h>

#define MOST_PRINTED 40

static unsigned long failures;

void check_fail(const char *file, int line, const char *format, ...)
{
	va_list arguments;

	if (failures++ >= MOST_PRINTED)
		return;
	fprintf(stderr, "%s:%d: ", file, line);
	va_start(arguments, format);
	vfprintf(stderr, format, arguments);
	va_end(arguments);
	fputc('\n', stderr);
}

int check_status(void)
{
	if (failures)
		fprintf(stderr, "%lu checks failed\n", failures);
	return failures > 0;
}
