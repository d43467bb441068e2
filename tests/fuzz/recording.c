/*
 * Recordings, through `report` and `diff` into every output. An input is a byte that chooses the
 * command, a byte for the kind of recording, and chunks: a tag and plain contents each, with
 * SEPARATOR between them. They are packed and given checksums here. Kind 0 is a file as it is.
 */
#include <assert.h>
#include <string.h>
#include <sys/mman.h>

#include "cli/parse.h"
#include "fuzz.h"
#include "record/chunks.h"

#define SEPARATOR "\xfe|\xfd"
#define TAG_BYTES 4
#define MOST_WORDS 12

/* @ is the file. Append only, as the stored inputs choose by position. */
static const char *const commands[] = {
	"report @",
	"report @ --json -",
	"report @ --csv -",
	"report @ -o -",
	"diff @ @",
	"diff @ @ --json -",
	"diff @ @ --csv - --max-growth 5%",
	"report @ --by module --sort name --top all --type A*",
	"report @ @ --json -",
	"report @ --by site",
	"report @ --folded -",
	"report @ --flamegraph -",
	"report @ --pprof -",
	"report @ --openmetrics - --metric-types 3",
	"report @ --provenance",
	"report @ --provenance --json -",
	"report @ --provenance --csv -",
	"report @ --max *:retains=1",
	"report @ --leaks",
	"report @ --leaks --dot - --suppress *A*",
	"report @ --values --why *",
	"report @ --why * --dot -",
	"report @ --values --why * --json -",
	"report @ --values --objects --json -",
	"report @ --values --objects --dot -",
	"report @ --dot - --max-live *=1",
	"report @ --values --text -",
	"report @ --values --hprof -",
	"report @ --values -o -",
	"report @ --no-values -o -",
	"report @ --object 0x555555559000",
	"report @ --object 0x555555559000 --json -",
};

static void pack(FILE *file, uint32_t content, const uint8_t *data, const uint8_t *end)
{
	struct rc_chunk_writer writer;

	rc_chunks_start(&writer, file, &(struct rc_recording_header){ .content = content });
	while (end - data >= TAG_BYTES) {
		const char *tag = (const char *)data;

		data += TAG_BYTES;

		const uint8_t *stop = memmem(data, end - data, SEPARATOR, strlen(SEPARATOR)) ?: end;

		rc_put_record(&writer, tag);
		rc_put_bytes(&writer, data, stop - data);
		rc_chunks_flush(&writer);
		data = stop == end ? end : stop + strlen(SEPARATOR);
	}
	rc_chunks_finish(&writer);
	rc_chunk_writer_destroy(&writer);
}

static void run(const char *command, const char *path)
{
	RC_AUTO_FREE char *line = rc_strdup(command);
	char *words[MOST_WORDS] = { "rcprobe" };
	int count = 1;
	struct rc_options options;

	for (char *rest = line; rest; count++) {
		char *word = strsep(&rest, " ");

		words[count] = *word == '@' ? (char *)path : word;
	}
	rc_options_parse(count, words, &options);
	options.command->run(&options);
	rc_options_destroy(&options);
}

static void check_is_text(int fd)
{
	off_t size = lseek(fd, 0, SEEK_CUR);
	RC_AUTO_FREE char *text = rc_calloc(size + 1, 1);

	assert(pread(fd, text, size, 0) == size);
	assert(strlen(text) == (size_t)size && !strpbrk(text, "\a\b\x1b"));
}

void fuzz_recording(const uint8_t *data, size_t size)
{
	if (size < 2)
		return;

	const char *command = commands[data[0] % RC_LENGTH(commands)];
	const char *path;
	FILE *file = fuzz_file(&path);
	RC_AUTO_CLOSE int output = memfd_create("output", MFD_CLOEXEC);

	if (data[1])
		pack(file, data[1], data + 2, data + size);
	else
		fwrite(data + 2, 1, size - 2, file);
	fflush(file);
	dup2(output, STDOUT_FILENO);
	run(command, path);
	if (!strstr(command, "prof -") && !strstr(command, "-o -"))
		check_is_text(output);
}
