#include "output/fields.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "base/version.h"

#define STYLE (JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE)

void rc_csv_field(FILE *stream, const char *text)
{
	RC_AUTO_FREE char *printable = rc_text_printable(text);
	bool quoted = strpbrk(printable, ",\"");

	if (quoted)
		putc('"', stream);
	if (*printable && strchr("=+-@", *printable))
		putc('\'', stream);
	for (text = printable; *text; text++) {
		if (*text == '"')
			putc('"', stream);
		putc(*text, stream);
	}
	if (quoted)
		putc('"', stream);
}

json_object *rc_json_object(void)
{
	return rc_allocated(json_object_new_object());
}

json_object *rc_json_array(void)
{
	return rc_allocated(json_object_new_array());
}

json_object *rc_json_document(pid_t pid)
{
	json_object *members = rc_json_object();

	rc_json_text(members, "version", RC_VERSION);
	rc_json_count(members, "pid", pid);
	return members;
}

void rc_json_append_text(json_object *array, const char *text)
{
	json_object_array_add(array, json_object_new_string(text));
}

/* The array under that key, which is added if it is missing. */
static json_object *list_under(json_object *object, const char *key)
{
	json_object *list = json_object_object_get(object, key);

	if (!list) {
		list = rc_json_array();
		json_object_object_add(object, key, list);
	}
	return list;
}

void rc_json_warnings(json_object *object, const struct rc_warnings *warnings)
{
	json_object *all = list_under(object, "warnings");
	json_object *incomplete = list_under(object, "incomplete");

	for (size_t i = 0; i < warnings->count; i++)
		rc_json_append_text(all, warnings->texts[i]);
	for (size_t i = 0; i < warnings->incomplete_count; i++)
		rc_json_append_text(incomplete, warnings->incomplete[i]);
}

void rc_json_append_process(json_object *array, pid_t pid, const char *name)
{
	json_object *process = rc_json_object();

	rc_json_count(process, "pid", pid);
	rc_json_text(process, "name", name);
	json_object_array_add(array, process);
}

void rc_json_signed(json_object *object, const char *key, int64_t value)
{
	json_object_object_add(object, key, json_object_new_int64(value));
}

void rc_json_count(json_object *object, const char *key, uint64_t value)
{
	json_object_object_add(object, key, json_object_new_uint64(value));
}

void rc_json_text(json_object *object, const char *key, const char *value)
{
	json_object_object_add(object, key, json_object_new_string(value));
}

void rc_json_real(json_object *object, const char *key, double value)
{
	RC_AUTO_FREE char *text = rc_format("%.6f", value);

	json_object_object_add(object, key, json_object_new_double_s(value, text));
}

void rc_json_flag(json_object *object, const char *key, bool value)
{
	json_object_object_add(object, key, json_object_new_boolean(value));
}

void rc_json_write_members(FILE *stream, json_object *object)
{
	json_object_object_foreach(object, key, value)
		fprintf(stream, "\"%s\":%s,\n", key, json_object_to_json_string_ext(value, STYLE));
	json_object_put(object);
}

void rc_json_write_element(FILE *stream, json_object *element, bool first)
{
	fprintf(stream, "%s\n%s", first ? "" : ",", json_object_to_json_string_ext(element, STYLE));
	json_object_put(element);
}
