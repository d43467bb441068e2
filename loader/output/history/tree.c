/* The call tree of the references that were not given back, cut down to what a reader needs. */
#include <assert.h>
#include <string.h>

#include "output/history/parts.h"

/* Of a longer chain of calls with no branch, only the ends are shown. */
#define CHAIN_HEAD 2
#define CHAIN_TAIL 6
#define MAX_INDENT 40
#define HANGING_INDENT 4
#define PRUNED UINT32_MAX

struct row {
	const struct rc_balance_node *node;
	uint32_t depth;
	uint32_t children;
};

struct drawing {
	const struct rc_sink *sink;
	const struct rc_stacks *stacks;
	struct row *rows;
	size_t count;
	int width; /* of the numbers */
};

/* Left out: a library's frames above the user's code, and the compiler's helpers below it. */
static bool is_shown(const struct rc_stacks *stacks, const struct rc_balance_node *node)
{
	const struct rc_stack *stack = rc_stack_at(stacks, node->stack);
	const struct rc_frame *frame = rc_stack_frame(stacks, node->stack);

	if (rc_net_any(&node->charged) || !stack->place)
		return true;
	if (frame->flags & RC_FRAME_OWN)
		return frame->line || !(frame->flags & RC_FRAME_INLINED);
	return !node->leads_to_own &&
	       !(stack->own_site && (frame->flags & (RC_FRAME_INLINED | RC_FRAME_GLUE)));
}

/* If a call into a library branches, only its first branch is shown. */
static bool is_later_library_branch(const struct rc_stacks *stacks,
				    const struct rc_balance *balance, size_t i)
{
	const struct rc_balance_node *node = &balance->nodes[i];

	return !node->leads_to_own && rc_stack_at(stacks, node->stack)->own_site &&
	       node->parent + 1 != i;
}

/* Returns how many of the lines that are blamed were left out. */
static size_t choose_rows(struct drawing *drawing, const struct rc_balance *balance, size_t most)
{
	/* For each node, the nearest row at or above it, plus one. */
	RC_AUTO_FREE uint32_t *above = rc_calloc(balance->node_count + 1, sizeof(*above));
	size_t blamed = 0;
	bool full = false;

	for (size_t i = 0; i < balance->node_count; i++) {
		const struct rc_balance_node *node = &balance->nodes[i];
		uint32_t parent = node->parent == RC_NO_PARENT ? 0 : above[node->parent];
		bool charged = rc_net_any(&node->charged);

		full |= most && blamed >= most &&
			(charged || node->leads_to_own ||
			 !rc_stack_at(drawing->stacks, node->stack)->own_site);
		blamed += charged;
		above[i] = parent == PRUNED || (most && is_later_library_branch(drawing->stacks,
										balance, i))
				   ? PRUNED
				   : parent;
		if (full || above[i] == PRUNED || !is_shown(drawing->stacks, node))
			continue;

		assert(drawing->rows || !parent);

		struct row row = { node, parent ? drawing->rows[parent - 1].depth + 1 : 0, 0 };

		if (parent)
			drawing->rows[parent - 1].children++;
		RC_PUSH(drawing->rows, drawing->count, row);
		above[i] = drawing->count;
	}
	return most && blamed > most ? blamed - most : 0;
}

static char *describe_charge(const struct rc_balance_node *node)
{
	const struct rc_net *net = &node->charged;
	char *text = NULL;

	if (net->retained)
		rc_append(&text, "  <- %s retain%s %s", rc_grouped(net->retained).text,
			  rc_plural(net->retained), net->suspect ? "NEVER RELEASED" : "still held");
	if (net->born)
		rc_append(&text, "%s %s made, still held", text ? ";" : "  <-",
			  rc_grouped(net->born).text);
	if (net->released)
		rc_append(&text, "%s %s older reference%s released", text ? ";" : "  <-",
			  rc_grouped(net->released).text, rc_plural(net->released));
	return text ?: rc_strdup("");
}

static void draw_line(const struct drawing *drawing, const char *number, uint32_t depth,
		      const char *raw, const char *mark)
{
	const struct rc_style *style = &drawing->sink->style;
	int most_indent = style->columns ? style->columns / 5 : MAX_INDENT;
	int indent = (int)depth < most_indent ? (int)depth : most_indent;
	int start = drawing->width + 2 + indent;
	RC_AUTO_FREE char *text = rc_fit_text(drawing->sink, raw, style->columns - start);
	FILE *stream = drawing->sink->stream;
	bool bold = *mark && style->colour;

	fprintf(stream, "%s%*s  %*s", bold ? "\033[1m" : "", drawing->width, number, indent, "");

	int end = rc_draw_wrapped(drawing->sink, text, start, start + HANGING_INDENT);

	if (*mark && style->columns && end + (int)strlen(mark) > style->columns) {
		fprintf(stream, "\n%*s", start, "");
		end = start;
	}
	rc_draw_wrapped(drawing->sink, mark, end, start + HANGING_INDENT);
	fprintf(stream, "%s\n", bold ? "\033[0m" : "");
}

static void draw_row(const struct drawing *drawing, const struct row *row, uint32_t depth)
{
	const struct rc_frame *frame = rc_stack_frame(drawing->stacks, row->node->stack);
	RC_AUTO_FREE char *mark = describe_charge(row->node);
	RC_AUTO_FREE char *text = rc_frame_text(frame);

	draw_line(drawing, rc_signed(rc_net_sum(&row->node->total), rc_grouped).text, depth, text,
		  mark);
}

static size_t chain_length(const struct drawing *drawing, size_t first)
{
	size_t end = first;

	while (end < drawing->count && drawing->rows[end].children == 1 &&
	       !rc_net_any(&drawing->rows[end].node->charged))
		end++;
	return end - first;
}

static void draw_rows(const struct drawing *drawing)
{
	/* For each depth of the tree, the indent of a row there. */
	uint32_t indents[RC_MAX_FRAMES + 2] = { 0 };

	for (size_t first = 0; first < drawing->count;) {
		size_t chain = chain_length(drawing, first);
		size_t skipped =
			chain > CHAIN_HEAD + CHAIN_TAIL + 1 ? chain - CHAIN_HEAD - CHAIN_TAIL : 0;
		uint32_t indent = indents[drawing->rows[first].depth];

		for (size_t i = 0; i <= chain; i++) {
			const struct row *row = &drawing->rows[first + i];

			if (skipped && i == CHAIN_HEAD) {
				RC_AUTO_FREE char *text = rc_format("(%zu more calls)", skipped);

				draw_line(drawing, "", indent++, text, "");
			}
			if (i < CHAIN_HEAD || i >= CHAIN_HEAD + skipped)
				draw_row(drawing, row, indent++);
			indents[row->depth + 1] = indent;
		}
		first += chain + 1;
	}
}

void history_draw_balance(const struct rc_sink *sink, const struct rc_history *history,
			  const struct rc_balance *balance, size_t most)
{
	const struct rc_net *total = &balance->total;
	uint64_t held = total->born + total->retained;
	struct drawing drawing = {
		sink, &history->profile->stacks,
		.width = 3 +
			 (int)strlen(
				 rc_grouped(held > total->released ? held : total->released).text)
	};
	size_t left_out = choose_rows(&drawing, balance, most);

	draw_rows(&drawing);
	free(drawing.rows);
	if (left_out)
		rc_draw_text(sink, RC_FAINT, "%s more line%s; --top all shows them.",
			     rc_grouped(left_out).text, rc_plural(left_out));
	if (balance->paired)
		rc_draw_text(sink, RC_FAINT, "%s%s reference%s taken and given back, folded away.",
			     rc_net_any(total) ? "" : "All balanced: ",
			     rc_grouped(balance->paired).text, rc_plural(balance->paired));
}
