#include "base/error.h"

#include <string.h>

#include "base/alloc.h"
#include "base/log.h"

struct rc_error *rc_error_new(int code, const char *remedy, const char *format, ...)
{
	struct rc_error *error = rc_calloc(1, sizeof(*error));
	va_list arguments;

	va_start(arguments, format);
	error->message = rc_vformat(format, arguments);
	va_end(arguments);
	if (code)
		rc_append(&error->message, ": %s", strerror(code));
	error->code = code;
	error->remedy = remedy ? rc_strdup(remedy) : NULL;
	return error;
}

void rc_error_free(struct rc_error *error)
{
	if (!error)
		return;
	free(error->message);
	free(error->remedy);
	free(error);
}

void rc_error_report(struct rc_error *error)
{
	rc_log("rcprobe: %s", error->message);
	if (error->remedy)
		rc_log("  %s", error->remedy);
	rc_error_free(error);
}
