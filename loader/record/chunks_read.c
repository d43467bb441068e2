#include <endian.h>
#include <errno.h>
#include <math.h>
#include <string.h>
#include <zlib.h>

#include "base/alloc.h"
#include "record/chunks.h"

#define TAG_BYTES 4
/* A limit on real numbers, so that sums of their products with counts stay finite. */
#define LARGEST_REAL 1e15

const uint8_t *rc_get_bytes(struct rc_chunk_reader *reader, size_t size)
{
	reader->bad |= size > reader->size - reader->position;
	if (reader->bad)
		return NULL;
	reader->position += size;
	return reader->bytes + reader->position - size;
}

static uint64_t get_number(struct rc_chunk_reader *reader, size_t size)
{
	const uint8_t *bytes = rc_get_bytes(reader, size);
	uint64_t value = 0;

	if (bytes)
		memcpy(&value, bytes, size);
	return le64toh(value);
}

uint8_t rc_get_u8(struct rc_chunk_reader *reader)
{
	return get_number(reader, 1);
}

uint32_t rc_get_u32(struct rc_chunk_reader *reader)
{
	return get_number(reader, 4);
}

uint64_t rc_get_u64(struct rc_chunk_reader *reader)
{
	return get_number(reader, 8);
}

double rc_get_real(struct rc_chunk_reader *reader)
{
	uint64_t bits = rc_get_u64(reader);
	double value;

	memcpy(&value, &bits, sizeof(value));
	reader->bad |= isnan(value) || value < 0 || value > LARGEST_REAL;
	return reader->bad ? 0 : value;
}

uint32_t rc_get_index(struct rc_chunk_reader *reader, size_t limit)
{
	uint32_t index = rc_get_u32(reader);

	reader->bad |= index >= limit;
	return reader->bad ? 0 : index;
}

const char *rc_get_text(struct rc_chunk_reader *reader)
{
	size_t length = rc_get_index(reader, RC_MAX_CHUNK_BYTES);
	const char *text = (const char *)rc_get_bytes(reader, length + 1);

	reader->bad |= !text || strnlen(text, length + 1) != length;
	return reader->bad ? "" : text;
}

struct rc_error *rc_chunks_damaged(const struct rc_chunk_reader *reader, const char *how)
{
	return rc_error_new(0, "copy it again in binary mode, or record anew", "%s is damaged: %s",
			    reader->path, how);
}

static struct rc_error *cannot_read(const struct rc_chunk_reader *reader)
{
	return rc_error_new(errno,
			    errno == EACCES ? "run it as the file's owner, or with sudo"
					    : "give a file that `rcprobe -o` wrote",
			    "cannot read %s", reader->path);
}

/* Reads the file's next bytes, for rc_get_*() to take. False if there are too few. */
static bool load(struct rc_chunk_reader *reader, size_t size)
{
	reader->position = 0;
	reader->size = fread(reader->bytes, 1, size, reader->stream);
	return reader->size == size;
}

static bool checksum_follows(struct rc_chunk_reader *reader)
{
	uint32_t expected = crc32(0, reader->bytes, reader->position);

	return rc_get_u32(reader) == expected && !reader->bad;
}

struct rc_error *rc_chunks_open(struct rc_chunk_reader *reader, const char *path)
{
	if (strcmp(path, "-") != 0)
		*reader = (struct rc_chunk_reader){ fopen(path, "re"), .path = path };
	else
		*reader = (struct rc_chunk_reader){ fdopen(dup(STDIN_FILENO), "r"),
						    .path = "standard input" };
	if (!reader->stream)
		return cannot_read(reader);
	reader->bytes = rc_calloc(RC_MAX_CHUNK_BYTES, 1);
	if (!load(reader, RC_HEADER_BYTES) && ferror(reader->stream))
		return cannot_read(reader);

	const uint8_t *magic = rc_get_bytes(reader, strlen(RC_MAGIC));

	if (!magic || memcmp(magic, RC_MAGIC, strlen(RC_MAGIC)) != 0)
		return rc_error_new(0, "give a file that `rcprobe -o` wrote",
				    "%s is %s, not a recording", reader->path,
				    reader->size ? "some other file" : "empty");

	unsigned major = get_number(reader, 2);
	unsigned minor = get_number(reader, 2);

	/* Check the version before the checksum, which a later format may put elsewhere. */
	if (major > RC_FORMAT_MAJOR)
		return rc_error_new(0, "open it with a newer rcprobe",
				    "%s has format version %u.%u, and this rcprobe reads %d.%d",
				    reader->path, major, minor, RC_FORMAT_MAJOR, RC_FORMAT_MINOR);
	reader->minor_version = minor;
	reader->header.threads = rc_get_u32(reader);
	reader->header.seconds = rc_get_u64(reader);
	reader->header.microseconds = rc_get_u32(reader);
	reader->header.content = rc_get_u32(reader);
	if (!checksum_follows(reader))
		return rc_chunks_damaged(reader, reader->bad ? "it ends inside its header"
							     : "its header has a wrong checksum");
	return NULL;
}

struct rc_error *rc_recording_open(struct rc_chunk_reader *reader, const char *path)
{
	RC_TRY(rc_chunks_open(reader, path));
	if (reader->header.content && reader->header.content < RC_CONTENT_LIMIT)
		return NULL;
	return rc_error_new(0, "open it with a newer rcprobe",
			    "%s is a kind of recording that this rcprobe does not know",
			    reader->path);
}

struct rc_error *rc_recording_expect(const struct rc_chunk_reader *reader, uint32_t content)
{
	static const char *const names[RC_CONTENT_LIMIT] = {
		[RC_CONTENT_COUNTS] = "counts",	    [RC_CONTENT_HEAP] = "a heap",
		[RC_CONTENT_HISTORY] = "a history", [RC_CONTENT_ALLOCS] = "allocations",
		[RC_CONTENT_COPIES] = "copies",
	};

	if (reader->header.content == content)
		return NULL;
	return rc_error_new(0, "give recordings of one kind",
			    "%s holds %s, but the first file holds %s", reader->path,
			    names[reader->header.content], names[content]);
}

void rc_chunks_close(struct rc_chunk_reader *reader)
{
	rc_fclose_at(&reader->stream);
	free(reader->bytes);
	*reader = (struct rc_chunk_reader){ 0 };
}

/* After a power cut, a file system can fill the end of a file with zeros. */
static struct rc_error *cut_or_damaged(struct rc_chunk_reader *reader, uint8_t last_byte)
{
	int next = last_byte;

	while (!next)
		next = getc_unlocked(reader->stream);
	reader->cut = next == EOF && !last_byte;
	return reader->cut ? NULL : rc_chunks_damaged(reader, "a chunk has a wrong checksum");
}

static struct rc_error *end_early(struct rc_chunk_reader *reader)
{
	reader->cut = true;
	return ferror(reader->stream) ? cannot_read(reader) : NULL;
}

static struct rc_error *load_chunk(struct rc_chunk_reader *reader, char tag[static TAG_BYTES])
{
	if (!load(reader, RC_CHUNK_HEADER_BYTES))
		return end_early(reader);
	memcpy(tag, reader->bytes, TAG_BYTES);
	reader->position = TAG_BYTES;

	uint32_t stored_size = rc_get_u32(reader);
	uint32_t size = rc_get_u32(reader);
	uint32_t checksum = rc_get_u32(reader);

	if (!checksum_follows(reader))
		return cut_or_damaged(reader, reader->bytes[RC_CHUNK_HEADER_BYTES - 1]);
	if (size > RC_MAX_CHUNK_BYTES || !stored_size ||
	    stored_size > compressBound(RC_MAX_CHUNK_BYTES))
		return rc_chunks_damaged(reader, "a chunk has an impossible size");

	RC_AUTO_FREE uint8_t *stored = rc_calloc(stored_size, 1);
	uLongf unpacked = RC_MAX_CHUNK_BYTES;

	if (fread(stored, 1, stored_size, reader->stream) != stored_size)
		return end_early(reader);
	if (crc32(0, stored, stored_size) != checksum)
		return cut_or_damaged(reader, stored[stored_size - 1]);
	if (uncompress(reader->bytes, &unpacked, stored, stored_size) != Z_OK || unpacked != size)
		return rc_chunks_damaged(reader, "a chunk cannot be unpacked");
	reader->size = size;
	reader->position = 0;
	return NULL;
}

static void read_records(struct rc_chunk_reader *reader, const char *tag,
			 struct rc_record_kinds known)
{
	for (size_t i = 0; i < known.count; i++)
		if (!strcmp(known.kinds[i].tag, tag))
			while (!reader->bad && reader->position < reader->size)
				known.kinds[i].read(reader, known.context);
}

struct rc_error *rc_chunks_read(struct rc_chunk_reader *reader, const struct rc_record_kind *kinds,
				size_t count, void *context)
{
	char tag[TAG_BYTES + 1] = { 0 };

	while (strcmp(tag, RC_END_TAG) != 0) {
		RC_TRY(load_chunk(reader, tag));
		if (reader->cut)
			return NULL;
		read_records(reader, tag, (struct rc_record_kinds){ kinds, count, context });
		read_records(reader, tag, reader->extra_kinds);
		if (reader->bad) {
			RC_AUTO_FREE char *how = rc_format("a %s record makes no sense", tag);

			return rc_chunks_damaged(reader, how);
		}
	}
	return getc(reader->stream) == EOF ? NULL
					   : rc_chunks_damaged(reader, "data follows its end");
}
