/* The page's JSON documents, each within its share of the page's size. */
#pragma once

#include "output/fields.h"
#include "output/html/format.h"

/* The bytes that each may have, if one report has so many. */
size_t html_share(const struct rc_sink *sink, size_t documents);

/* Runs a writer of JSON, and returns what it wrote. */
#define HTML_JSON_OF(writer, ...)                                                                  \
	({                                                                                         \
		struct html_capture capture;                                                       \
                                                                                                   \
		html_capture_begin(&capture);                                                      \
		writer(&capture.sink, __VA_ARGS__);                                                \
		html_capture_end(&capture);                                                        \
	})

struct html_capture {
	struct rc_sink sink;
	char *text;
	size_t length;
};

void html_capture_begin(struct html_capture *capture);
json_object *html_capture_end(struct html_capture *capture);

/* A list never has more rows than this. */
#define HTML_MOST_ROWS 5000
/* Adds an empty list, and notes that it stands for `total` rows. */
json_object *html_add_list(json_object *document, const char *key, size_t total);

/* Makes its texts printable and of a bounded length. Returns the bytes that it takes in the page.
 */
size_t html_clean(json_object *value);

/*
 * Writes the document and frees it, after the page's code if it is the first. Its longest lists
 * lose their last rows until it fits; `totals` in it says how many they had.
 */
void html_write_document(const struct rc_sink *sink, const char *kind, json_object *document,
			 size_t most_bytes);
