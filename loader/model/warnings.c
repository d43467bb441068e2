#include "model/warnings.h"

#include <string.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/text.h"

void rc_warnings_destroy(struct rc_warnings *warnings)
{
	for (size_t i = 0; i < warnings->count; i++)
		free(warnings->texts[i]);
	free(warnings->texts);
	free(warnings->incomplete);
}

static void mark_incomplete(struct rc_warnings *warnings, const char *text)
{
	for (size_t i = 0; i < warnings->incomplete_count; i++)
		if (warnings->incomplete[i] == text)
			return;
	RC_PUSH(warnings->incomplete, warnings->incomplete_count, text);
}

bool rc_warnings_add(struct rc_warnings *warnings, bool incomplete, const char *text)
{
	RC_AUTO_FREE char *valid = rc_text_valid(text);
	size_t at = 0;

	while (at < warnings->count && strcmp(warnings->texts[at], valid) != 0)
		at++;

	bool is_new = at == warnings->count;

	if (is_new && at < RC_MAX_WARNINGS)
		RC_PUSH(warnings->texts, warnings->count, rc_strdup(valid));
	else if (is_new && !warnings->unlisted++)
		RC_PUSH(warnings->texts, warnings->count,
			rc_strdup("further warnings went only to standard error"));
	if (incomplete)
		mark_incomplete(warnings, warnings->texts[is_new ? warnings->count - 1 : at]);
	return is_new;
}

void rc_warn(struct rc_warnings *warnings, bool incomplete, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	RC_AUTO_FREE char *text = rc_vformat(format, arguments);
	va_end(arguments);

	if (rc_warnings_add(warnings, incomplete, text))
		rc_log("rcprobe: warning: %s", text);
}

void rc_warnings_merge(struct rc_warnings *warnings, const struct rc_warnings *other)
{
	for (size_t i = 0; i < other->count; i++)
		rc_warnings_add(warnings, false, other->texts[i]);
	for (size_t i = 0; i < other->incomplete_count; i++)
		rc_warnings_add(warnings, true, other->incomplete[i]);
}
