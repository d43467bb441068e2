#include "output/graph/births.h"

#include "base/alloc.h"
#include "model/graph/births.h"
#include "model/sites.h"
#include "output/graph/sections.h"

#define FRAMES_SHOWN 6
/* Of those that lie between the allocator and the user's own code. */
#define LIBRARY_FRAMES_SHOWN 2

static struct rc_frame texts_of(const struct rc_graph *graph, const struct rc_birth_frame *frame)
{
	return (struct rc_frame){ .function = rc_graph_text(graph, frame->function),
				  .file = rc_graph_text(graph, frame->file),
				  .line = frame->line };
}

void heap_draw_birth(const struct rc_sink *sink, const struct rc_graph *graph, uint32_t node)
{
	uint32_t stack = rc_birth_of(graph, node);
	uint32_t own = stack ? rc_birth_frame(graph, stack)->own_frame : 0;
	size_t most = heap_shown(sink, SIZE_MAX, FRAMES_SHOWN);

	if (graph->births.stacks && !stack)
		heap_item(sink, RC_FAINT, "    ", "its allocation was not seen");
	for (size_t shown = 0; stack && shown < most;
	     stack = rc_birth_frame(graph, stack)->caller) {
		const struct rc_birth_frame *frame = rc_birth_frame(graph, stack);
		struct rc_frame texts = texts_of(graph, frame);
		RC_AUTO_FREE char *text = rc_frame_text(&texts);

		own = stack == own ? 0 : own;
		if (!own || shown < LIBRARY_FRAMES_SHOWN || most > FRAMES_SHOWN)
			heap_item(sink, frame->own ? RC_PLAIN : RC_FAINT,
				  shown++ ? "                 " : "    allocated at ", "%s", text);
	}
}

void heap_json_birth(json_object *object, const struct rc_graph *graph, uint32_t node)
{
	if (!graph->births.stacks)
		return;

	json_object *frames = rc_json_array();

	for (uint32_t stack = rc_birth_of(graph, node); stack;
	     stack = rc_birth_frame(graph, stack)->caller) {
		struct rc_frame texts = texts_of(graph, rc_birth_frame(graph, stack));
		json_object *frame = rc_json_object();

		rc_json_text(frame, "function", texts.function);
		rc_json_text(frame, "file", texts.file);
		rc_json_count(frame, "line", texts.line);
		json_object_array_add(frames, frame);
	}
	json_object_object_add(object, "stack", frames);
}
