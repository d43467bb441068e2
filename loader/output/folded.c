/* Folded stacks: "outer;inner;type count", one stack to a line. */
#include <inttypes.h>
#include <string.h>

#include "base/buffer.h"
#include "output/call_tree.h"
#include "output/format.h"

#define ESCAPE_BYTES 4

struct writer {
	FILE *stream;
	struct rc_call_tree tree;
	struct rc_buffer line;
	size_t *starts; /* of each depth's name in the line */
};

/* Readers take a number at the end of a name for the first count of a differential graph. */
static bool starts_last_number(const char *text)
{
	return *text == ' ' && !text[1 + strspn(text + 1, "0123456789.")];
}

static char *escape(const struct rc_label *label)
{
	char *copy = rc_calloc(strlen(label->text) + 1, ESCAPE_BYTES);
	char *end = copy;

	for (const char *at = label->text; *at; at++)
		if (*at == ';' || (label->kind == RC_LABEL_TYPE && starts_last_number(at)))
			end += sprintf(end, "\\x%02x", *at);
		else
			*end++ = *at;
	return copy;
}

static void write_branch(void *context, const struct rc_branch *branch)
{
	struct writer *writer = context;
	struct rc_buffer *line = &writer->line;
	const char *name = writer->tree.labels[branch->label].text;

	line->length = writer->starts[branch->depth];
	rc_buffer_put(line, name, strlen(name));
	rc_buffer_put(line, ";", 1);
	writer->starts[branch->depth + 1] = line->length;
	if (!rc_branch_leaf(&writer->tree, branch))
		return;
	fwrite(line->bytes, 1, line->length - 1, writer->stream);
	fprintf(writer->stream, " %" PRIu64 "\n", branch->weight);
}

void rc_write_folded(const struct rc_sink *sink, const struct rc_view *view)
{
	struct writer writer = { .stream = sink->stream };
	struct rc_call_tree *tree = &writer.tree;

	rc_call_tree_build(tree, view, RC_MERGE_BY_NAME);
	for (size_t i = 0; i < tree->label_count; i++) {
		char *escaped = escape(&tree->labels[i]);

		free(tree->labels[i].text);
		tree->labels[i].text = escaped;
	}
	writer.starts = rc_calloc(tree->levels + 1, sizeof(*writer.starts));
	rc_call_tree_walk(tree, write_branch, &writer);
	free(writer.starts);
	free(writer.line.bytes);
	rc_call_tree_destroy(tree);
}
