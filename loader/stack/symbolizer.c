#include "stack/symbolizer.h"

#include "base/alloc.h"
#include "stack/frames.h"
#include "unwind.h"

struct path {
	struct {
		uint64_t word;
		uint64_t outer;
	} key;
	uint32_t stack; /* RC_NO_STACK until it is named */
};

struct word {
	uint64_t key;
	uint32_t first_frame;
	uint32_t frame_count;
	bool ends_stack;
	bool loses_stack_pointer;
	bool known;
};

void rc_symbolizer_init(struct rc_symbolizer *symbolizer, struct rc_stacks *stacks,
			struct rc_pool *texts)
{
	*symbolizer = (struct rc_symbolizer){ stacks, texts, RC_INDEX_OF(struct path),
					      .words = RC_INDEX_OF(struct word) };
	rc_index_add(&symbolizer->paths, (uint64_t[]){ 0, UINT64_MAX }, NULL);
}

void rc_symbolizer_destroy(struct rc_symbolizer *symbolizer)
{
	rc_index_clear(&symbolizer->paths);
	rc_index_clear(&symbolizer->words);
	free(symbolizer->frames);
}

void rc_symbolizer_forget(struct rc_symbolizer *symbolizer, struct rc_span extent)
{
	for (uint32_t i = 0; i < symbolizer->paths.count; i++)
		((struct path *)rc_index_at(&symbolizer->paths, i))->stack = RC_NO_STACK;
	for (uint32_t i = 0; i < symbolizer->words.count; i++) {
		struct word *word = rc_index_at(&symbolizer->words, i);

		word->known &= !rc_span_has(extent, RC_ADDRESS_OF(word->key));
	}
}

uint32_t rc_symbolizer_add_stack(struct rc_symbolizer *symbolizer, const __u64 *words, size_t count)
{
	uint32_t path = 0;

	while (count--)
		path = rc_index_add(&symbolizer->paths, (uint64_t[]){ words[count], path }, NULL);
	return path;
}

uint32_t rc_symbolizer_add_site(struct rc_symbolizer *symbolizer, const __u64 site[static 2])
{
	__u64 words[2];
	size_t count = 0;

	if (site[0])
		words[count++] = RC_ADDRESS_OF(site[0]);
	if (site[1])
		words[count++] =
			RC_ADDRESS_OF(site[1]) | RC_WORD_CALLER | (site[0] ? 0 : RC_WORD_DIRECT);
	return rc_symbolizer_add_stack(symbolizer, words, count);
}

static const struct word *look_up(struct rc_symbolizer *symbolizer,
				  const struct rc_program *program, uint64_t key)
{
	struct word *word = rc_index_item(&symbolizer->words, &key, NULL);
	struct rc_frame_list list;

	if (word->known)
		return word;
	rc_frames_of(program, symbolizer->texts, key, &list);
	*word = (struct word){
		key, symbolizer->frame_count, list.count, list.ends_stack, list.loses_stack_pointer,
		true
	};
	for (size_t i = 0; i < list.count; i++)
		RC_PUSH(symbolizer->frames, symbolizer->frame_count,
			rc_stacks_frame(symbolizer->stacks, &list.frames[i]));
	return word;
}

static uint32_t cut_short(struct rc_symbolizer *symbolizer)
{
	const char *empty = rc_pool_add(symbolizer->texts, "");
	struct rc_frame marker = {
		rc_pool_add(symbolizer->texts, RC_CUT_SHORT), empty, empty, 0, 0, NULL
	};

	return rc_stacks_push(symbolizer->stacks, RC_NO_STACK,
			      rc_stacks_frame(symbolizer->stacks, &marker));
}

/* A path is at most RC_MAX_STACK deep. */
uint32_t rc_symbolize(struct rc_symbolizer *symbolizer, const struct rc_program *program,
		      uint32_t number)
{
	struct path *path = rc_index_at(&symbolizer->paths, number);

	if (!number || path->stack)
		return path->stack;
	if (path->key.word == RC_WORD_CUT)
		return path->stack = cut_short(symbolizer);

	struct word word = *look_up(symbolizer, program, path->key.word);
	const struct path *outer = rc_index_at(&symbolizer->paths, path->key.outer);

	word.ends_stack = word.ends_stack || (word.loses_stack_pointer &&
					      rc_needs_stack_pointer(program, outer->key.word));

	uint32_t stack =
		word.ends_stack ? RC_NO_STACK : rc_symbolize(symbolizer, program, path->key.outer);

	if (word.ends_stack ||
	    rc_stack_at(symbolizer->stacks, stack)->depth + word.frame_count > RC_MAX_FRAMES)
		stack = cut_short(symbolizer);
	for (uint32_t i = 0; i < word.frame_count; i++)
		stack = rc_stacks_push(symbolizer->stacks, stack,
				       symbolizer->frames[word.first_frame + i]);
	return path->stack = stack;
}
