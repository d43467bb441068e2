/* Naming a type. An input is a request, and then all the memory that there is, word by word. */
#include <assert.h>
#include <string.h>

#include "base/index.h"
#include "heap/scan.h"
#include "runtime/runtime.h"
#include "snapshot.h"

#define FORMS 4

struct request {
	uint64_t runtime;
	struct rc_type_key key;
	struct rc_anchors anchors;
};

struct word {
	uint64_t key; /* its address */
	uint64_t value;
};

struct words {
	struct rc_index index;
	struct rc_space *source; /* if not null, the words that are asked for are taken from it */
};

static bool read_word(void *context, uint64_t address, uint64_t *value)
{
	struct words *words = context;

	if (words->source && rc_space_read(words->source, address, value, sizeof(*value)))
		((struct word *)rc_index_item(&words->index, &address, NULL))->value = *value;

	uint32_t number = rc_index_find(&words->index, &address);

	if (number != RC_NOT_FOUND)
		*value = ((struct word *)rc_index_at(&words->index, number))->value;
	return number != RC_NOT_FOUND;
}

static void name(const struct request *request, struct words *words)
{
	const struct rc_runtime_ops *runtime = rc_runtimes[request->runtime % rc_runtime_count];
	struct rc_type_key key = { request->key.type, request->key.detail,
				   request->key.form % FORMS };
	struct rc_memory memory = { read_word, words };
	struct rc_program program = { .anchors = &request->anchors };
	struct rc_naming_state state = { .effort = RC_NAMING_EFFORT(1), .program = &program };
	struct rc_type_name found = { 0 };
	struct rc_type_source source;

	if (runtime->name_type(&memory, &key, &state, &found) != RC_UNNAMED) {
		assert(found.name);
		runtime->type_source(&program, &memory, &key, &source);
		rc_type_source_destroy(&source);
	}
	free(found.name);
	free(found.module);
	rc_naming_state_destroy(&state);
}

void fuzz_metadata(const uint8_t *data, size_t size)
{
	struct words words = { RC_INDEX_OF(struct word), NULL };
	struct request request;
	struct word word;

	if (size < sizeof(request))
		return;
	memcpy(&request, data, sizeof(request));
	for (size_t at = sizeof(request); at + sizeof(word) <= size; at += sizeof(word)) {
		memcpy(&word, data + at, sizeof(word));
		*(struct word *)rc_index_item(&words.index, &word.key, NULL) = word;
	}
	name(&request, &words);
	rc_index_clear(&words.index);
}

static void write_seed(const char *directory, struct rc_space *space, uint64_t metadata)
{
	RC_AUTO_FREE char *path = rc_format("%s/%llx", directory, (unsigned long long)metadata);
	RC_AUTO_FCLOSE FILE *file = rc_allocated(fopen(path, "we"));
	struct request request = { .key.type = metadata };
	struct words words = { RC_INDEX_OF(struct word), space };

	name(&request, &words);
	fwrite(&request, sizeof(request), 1, file);
	fwrite(words.index.items, sizeof(struct word), words.index.count, file);
	rc_index_clear(&words.index);
}

void fuzz_seed_metadata(const char *directory, char *const *command)
{
	static struct rc_binaries binaries;
	struct fuzz_snapshot snapshot;
	struct rc_graph graph;

	fuzz_take_snapshot(&snapshot, command);
	rc_graph_init(&graph, RC_CONTENTS_NONE);
	fuzz_must(rc_heap_scan_space(&snapshot.space, 0, &binaries, &graph));
	for (uint32_t i = 0; i < graph.node_count; i++)
		write_seed(directory, &snapshot.space,
			   rc_space_word(&snapshot.space, graph.nodes[i].address));
	rc_graph_destroy(&graph);
	rc_space_destroy(&snapshot.space);
	rc_image_close(snapshot.image);
}
