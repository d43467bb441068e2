#include "output/html/document.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

/* With the code, a page is then under 10 MB. */
#define DATA_BYTES 9000000
#define TEXT_COLUMNS 2000
#define STYLE (JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE)
#define ESCAPED_BRACKET "\\u003c"

static const unsigned char page_code[] = {
#include <page.h>
};

size_t html_share(const struct rc_sink *sink, size_t documents)
{
	return DATA_BYTES / (sink->page->reports ?: 1) / documents;
}

void html_capture_begin(struct html_capture *capture)
{
	*capture = (struct html_capture){ 0 };
	capture->sink.stream = rc_allocated(open_memstream(&capture->text, &capture->length));
}

json_object *html_capture_end(struct html_capture *capture)
{
	fclose(capture->sink.stream);

	RC_AUTO_FREE char *text = rc_allocated(capture->text);

	return rc_allocated(json_tokener_parse(text));
}

static json_object *totals_of(json_object *document)
{
	json_object *totals = json_object_object_get(document, "totals");

	if (!totals) {
		totals = rc_json_object();
		json_object_object_add(document, "totals", totals);
	}
	return totals;
}

json_object *html_add_list(json_object *document, const char *key, size_t total)
{
	json_object *list = rc_json_array();

	json_object_object_add(document, key, list);
	rc_json_count(totals_of(document), key, total);
	return list;
}

/* Only `</` and `<!` can end a script element, or change where it ends. */
static const char *next_markup(const char *text)
{
	while ((text = strchr(text, '<')) && text[1] != '/' && text[1] != '!')
		text++;
	return text;
}

static size_t size_in_page(json_object *value)
{
	const char *text = json_object_to_json_string_ext(value, STYLE);
	size_t size = strlen(text);

	for (; (text = next_markup(text)); text++)
		size += strlen(ESCAPED_BRACKET) - 1;
	return size;
}

/* NOLINTNEXTLINE(misc-no-recursion): the documents are a few levels deep */
static void clean_texts(json_object *value)
{
	if (json_object_is_type(value, json_type_string) && json_object_get_string_len(value)) {
		RC_AUTO_FREE char *printable = rc_text_printable(json_object_get_string(value));
		RC_AUTO_FREE char *text = rc_text_shorten(printable, TEXT_COLUMNS, "…");

		json_object_set_string(value, text);
	} else if (json_object_is_type(value, json_type_array)) {
		for (size_t i = 0; i < json_object_array_length(value); i++)
			clean_texts(json_object_array_get_idx(value, i));
	} else if (json_object_is_type(value, json_type_object)) {
		json_object_iter member;

		json_object_object_foreachC(value, member) clean_texts(member.val);
	}
}

size_t html_clean(json_object *value)
{
	clean_texts(value);
	return size_in_page(value);
}

struct list {
	json_object *rows;
	size_t bytes;
};

/* Returns the bytes that this saves. */
static size_t cut_to(struct list *list, size_t length)
{
	size_t before = list->bytes;

	if (length < json_object_array_length(list->rows))
		json_object_array_del_idx(list->rows, length,
					  json_object_array_length(list->rows) - length);
	list->bytes = size_in_page(list->rows);
	return before - list->bytes;
}

static void fit(json_object *document, size_t most_bytes)
{
	RC_AUTO_FREE struct list *lists = NULL;
	size_t count = 0;
	json_object_iter member;
	json_object *totals = totals_of(document);

	json_object_object_foreachC(document, member)
	{
		if (!json_object_is_type(member.val, json_type_array))
			continue;
		if (!json_object_object_get(totals, member.key))
			rc_json_count(totals, member.key, json_object_array_length(member.val));
		RC_PUSH(lists, count, (struct list){ member.val, 0 });
	}
	clean_texts(document);
	for (size_t i = 0; i < count; i++)
		cut_to(&lists[i], HTML_MOST_ROWS);
	for (size_t size = size_in_page(document), saved = 1; count && saved && size > most_bytes;
	     size -= saved) {
		struct list *longest = lists;

		for (size_t i = 0; i < count; i++)
			longest = lists[i].bytes > longest->bytes ? &lists[i] : longest;
		saved = cut_to(longest, json_object_array_length(longest->rows) * 3 / 4);
	}
}

void html_write_document(const struct rc_sink *sink, const char *kind, json_object *document,
			 size_t most_bytes)
{
	if (!sink->page->begun)
		fwrite(page_code, 1, sizeof(page_code), sink->stream);
	sink->page->begun = true;
	rc_json_text(document, "kind", kind);
	fit(document, most_bytes);

	const char *text = json_object_to_json_string_ext(document, STYLE);

	fputs("<script type=\"application/json\">", sink->stream);
	for (const char *markup; (markup = next_markup(text)); text = markup + 1) {
		fwrite(text, 1, markup - text, sink->stream);
		fputs(ESCAPED_BRACKET, sink->stream);
	}
	fprintf(sink->stream, "%s</script>\n", text);
	json_object_put(document);
}
