/* The frames that one address in a task's stack stands for. */
#include <string.h>

#include "runtime/swift/heap/tasks/lister.h"
#include "target/calls.h"
#include "target/lines.h"
#include "unwind.h"

#define PARTIAL_APPLY "partial apply for "
#define AWAIT_BYTES 64
#define NEIGHBOUR_BYTES 256
#define RUNTIME_WITHIN 0x6000

static bool is_thunk(const char *name)
{
	return strstr(name, "thunk for ") || strstr(name, "thunk of ") ||
	       strstr(name, "thunk from ") || strstr(name, "protocol witness for ");
}

static bool is_same_function(const char *left, const char *right)
{
	return !strcmp(swift_without_prefixes(left), swift_without_prefixes(right));
}

/* The frames at an instruction, from the function's on. None unless that one has a line. */
static size_t frames_within(struct task_lister *lister, uint64_t code, const char *function,
			    struct rc_frame *frames)
{
	const struct rc_heap_context *context = lister->heap->context;
	size_t count = context->frames_at(&context->program, &lister->texts, code + 1, frames);

	for (size_t first = 0; first < count; first++) {
		if (!frames[first].line || frames[first].flags & RC_FRAME_APPROXIMATE ||
		    !is_same_function(frames[first].function, function))
			continue;
		memmove(frames, frames + first, (count - first) * sizeof(*frames));
		return count - first;
	}
	return 0;
}

/* For the last of the frames, if it has none and the instruction is in the same inlined call. */
static void borrow_line(struct task_lister *lister, uint64_t code, const char *function,
			struct rc_frame *frames, size_t count)
{
	struct rc_frame near[RC_MAX_FRAMES_AT];
	struct rc_frame *last = &frames[count - 1];

	if (!last->line && frames_within(lister, code, function, near) == count &&
	    near[count - 1].function == last->function)
		*last = near[count - 1];
}

/*
 * Where a task resumes, the inlined calls are lost, and often the line. But the await takes that
 * address, and has both. It may itself be inlined in another function, whose frames are dropped.
 */
static size_t frames_of_await(struct task_lister *lister, uint64_t entry, const char *function,
			      struct rc_frame *frames)
{
	struct rc_file_address at = rc_program_locate(&lister->heap->context->program, entry);
	const struct rc_symbol *symbol =
		at.binary ? rc_binary_symbol_at(at.binary, at.address) : NULL;
	const struct rc_reference *references;

	if (!symbol || !(rc_classify(symbol->name) & RC_RULE_ASYNC) ||
	    strstr(function, PARTIAL_APPLY) || is_thunk(function) ||
	    rc_is_system_library(at.binary->file->path) ||
	    !rc_find_references(at.binary, at.address, &references))
		return 0;

	uint64_t await = references->code + (entry - at.address);
	size_t count = frames_within(lister, await, function, frames);

	/* If that instruction has no line, one of the next in the same inlined call has, or a near
	 * one. */
	for (uint64_t away = 4; count && away < AWAIT_BYTES; away += 4)
		borrow_line(lister, await + away, function, frames, count);
	for (uint64_t away = 4;
	     count && frames[count - 1].flags & RC_FRAME_OWN && away < NEIGHBOUR_BYTES; away += 4) {
		borrow_line(lister, await - away, function, frames, count);
		borrow_line(lister, await + AWAIT_BYTES + away, function, frames, count);
	}
	return count;
}

/* For want of better: where the function is declared. A forwarder's symbol adds TA to its
 * closure's. */
static void locate(struct swift_heap *heap, uint64_t entry, struct task_place_frame *frame)
{
	struct rc_file_address at = rc_program_locate(&heap->context->program, entry);
	const struct rc_symbol *symbol =
		at.binary ? rc_binary_symbol_at(at.binary, at.address) : NULL;
	const char *suffix = NULL;
	struct rc_source_frame source;

	if (!symbol)
		return;
	for (const char *next = symbol->name; (next = strchr(next, 'T')); next++)
		if (frame->forwards ? next[1] == 'A' : next[1] == 'Q' || next[1] == 'Y')
			suffix = next;

	RC_AUTO_FREE char *name =
		suffix ? rc_format("%.*s", (int)(suffix - symbol->name), symbol->name) : NULL;
	uint64_t function = name ? rc_function_named(at.binary, name).address : 0;

	if (!function || !rc_lines_declaration(at.binary->lines, function, &source))
		return;

	RC_AUTO_FREE char *file = rc_source_path(&source);

	frame->frame.file = rc_graph_intern(heap->graph, file);
	frame->frame.line = source.line;
}

static struct task_place_frame convert(struct rc_graph *graph, const struct rc_frame *frame)
{
	struct task_place_frame result = {
		{ .function = rc_graph_intern(graph, swift_without_prefixes(frame->function)),
		  .module = rc_graph_intern(graph, frame->module ?: basename(frame->binary)),
		  .own = (frame->flags & RC_FRAME_OWN) != 0 },
		strstr(frame->function, PARTIAL_APPLY) != NULL,
	};

	if (frame->line && !result.forwards) {
		result.frame.file = rc_graph_intern(graph, frame->file);
		result.frame.line = frame->line;
	}
	return result;
}

/* The compiler may describe a part of a function as inlined in that function, with no line. */
static bool is_repeat(const struct rc_frame *frames, size_t count, size_t i)
{
	return i && !frames[i].line &&
	       (is_same_function(frames[i].function, frames[i - 1].function) ||
		(i + 1 < count && is_same_function(frames[i].function, frames[i + 1].function)));
}

struct task_place task_place_of(struct task_lister *lister, uint64_t code)
{
	const struct rc_heap_context *context = lister->heap->context;
	struct rc_frame own_frames[RC_MAX_FRAMES_AT];
	struct rc_frame await_frames[RC_MAX_FRAMES_AT];
	uint64_t entry = code & IS_ENTRY ? code - IS_ENTRY : 0;
	bool added;
	struct task_place *place = rc_index_item(&lister->places, &code, &added);

	if (!added)
		return *place;

	size_t count = context->frames_at(&context->program, &lister->texts,
					  entry ? entry + 1 : code, own_frames);
	size_t awaited =
		entry ? frames_of_await(lister, entry, own_frames->function, await_frames) : 0;
	const struct rc_frame *frames = awaited ? await_frames : own_frames;

	count = awaited ?: count;
	place->first = lister->frame_count;
	for (size_t i = 0; i < count; i++) {
		if (is_thunk(frames[i].function) || is_repeat(frames, count, i))
			continue;

		struct task_place_frame frame = convert(context->graph, &frames[i]);

		if (entry && !i && frame.frame.own && !frame.frame.line)
			locate(lister->heap, entry, &frame);
		RC_PUSH(lister->frames, lister->frame_count, frame);
		place->count++;
	}
	return *place;
}

bool task_is_runtime_code(struct swift_heap *heap, uint64_t first_frame, uint64_t code)
{
	uint64_t completion = swift_word(heap, first_frame + FRAME_RETURN);

	if (!first_frame || code - completion + RUNTIME_WITHIN > 2ULL * RUNTIME_WITHIN)
		return false;

	const struct rc_symbol *symbol = rc_program_symbol(&heap->context->program, code);

	return !symbol || *symbol->name != '$';
}
