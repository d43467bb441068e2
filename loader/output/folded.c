/* Folded stacks: "outer;inner;type count", one stack to a line. */
#include <inttypes.h>
#include <string.h>

#include "base/buffer.h"
#include "output/call_tree.h"
#include "output/format.h"

#define ESCAPE_BYTES 4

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

void rc_write_folded(const struct rc_sink *sink, const struct rc_view *view)
{
	struct rc_call_tree tree;
	struct rc_buffer line = { 0 };

	rc_call_tree_build(&tree, view, RC_MERGE_BY_NAME);
	for (size_t i = 0; i < tree.label_count; i++) {
		char *escaped = escape(&tree.labels[i]);

		free(tree.labels[i].text);
		tree.labels[i].text = escaped;
	}

	RC_AUTO_FREE size_t *starts = rc_calloc(tree.levels + 1, sizeof(*starts));

	for (size_t i = 0; i < tree.branch_count; i++) {
		const struct rc_branch *branch = &tree.branches[i];
		const char *name = tree.labels[rc_branch_label(&tree, branch)].text;

		line.length = starts[branch->depth];
		rc_buffer_put(&line, name, strlen(name));
		rc_buffer_put(&line, ";", 1);
		starts[branch->depth + 1] = line.length;
		if (!rc_branch_leaf(&tree, branch))
			continue;
		fwrite(line.bytes, 1, line.length - 1, sink->stream);
		fprintf(sink->stream, " %" PRIu64 "\n", branch->weight);
	}
	free(line.bytes);
	rc_call_tree_destroy(&tree);
}
