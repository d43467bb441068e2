#include <assert.h>
#include <endian.h>
#include <string.h>
#include <zlib.h>

#include "base/alloc.h"
#include "record/chunks.h"

void rc_put_bytes(struct rc_chunk_writer *writer, const void *bytes, size_t size)
{
	assert(size <= RC_MAX_CHUNK_BYTES - writer->size);
	if (size)
		memcpy(writer->bytes + writer->size, bytes, size);
	writer->size += size;
}

void rc_put_u8(struct rc_chunk_writer *writer, uint8_t value)
{
	rc_put_bytes(writer, &value, sizeof(value));
}

void rc_put_u32(struct rc_chunk_writer *writer, uint32_t value)
{
	rc_put_bytes(writer, &(uint32_t){ htole32(value) }, sizeof(value));
}

void rc_put_u64(struct rc_chunk_writer *writer, uint64_t value)
{
	rc_put_bytes(writer, &(uint64_t){ htole64(value) }, sizeof(value));
}

void rc_put_real(struct rc_chunk_writer *writer, double value)
{
	uint64_t bits;

	memcpy(&bits, &value, sizeof(bits));
	rc_put_u64(writer, bits);
}

void rc_put_text(struct rc_chunk_writer *writer, const char *text)
{
	rc_put_u32(writer, strlen(text));
	rc_put_bytes(writer, text, strlen(text) + 1);
}

/* Writes the fields that were put as they are, and then their checksum. */
static void write_head(struct rc_chunk_writer *writer)
{
	rc_put_u32(writer, crc32(0, writer->bytes, writer->size));
	fwrite(writer->bytes, 1, writer->size, writer->stream);
	writer->size = 0;
}

void rc_chunks_start(struct rc_chunk_writer *writer, FILE *stream,
		     const struct rc_recording_header *header)
{
	*writer = (struct rc_chunk_writer){ stream, .bytes = rc_calloc(RC_MAX_CHUNK_BYTES, 1) };
	rc_put_bytes(writer, RC_MAGIC, strlen(RC_MAGIC));
	rc_put_u32(writer, RC_FORMAT_MAJOR | RC_FORMAT_MINOR << 16);
	rc_put_u32(writer, header->threads);
	rc_put_u64(writer, header->seconds);
	rc_put_u32(writer, header->microseconds);
	rc_put_u32(writer, header->content);
	write_head(writer);
}

static void write_chunk(struct rc_chunk_writer *writer)
{
	size_t size = writer->size;
	uLongf stored_size = compressBound(size);
	RC_AUTO_FREE uint8_t *stored = rc_calloc(stored_size, 1);

	if (compress2(stored, &stored_size, writer->bytes, size, Z_BEST_SPEED) != Z_OK)
		rc_allocated(NULL);
	writer->size = 0;
	rc_put_bytes(writer, writer->tag, sizeof(writer->tag));
	rc_put_u32(writer, stored_size);
	rc_put_u32(writer, size);
	rc_put_u32(writer, crc32(0, stored, stored_size));
	write_head(writer);
	fwrite(stored, 1, stored_size, writer->stream);
}

void rc_chunks_flush(struct rc_chunk_writer *writer)
{
	if (writer->size)
		write_chunk(writer);
}

void rc_put_record(struct rc_chunk_writer *writer, const char *tag)
{
	if (writer->size >= RC_CHUNK_BYTES || memcmp(writer->tag, tag, sizeof(writer->tag)) != 0)
		rc_chunks_flush(writer);
	memcpy(writer->tag, tag, sizeof(writer->tag));
}

void rc_chunks_finish(struct rc_chunk_writer *writer)
{
	rc_put_record(writer, RC_END_TAG);
	write_chunk(writer);
}

void rc_chunk_writer_destroy(struct rc_chunk_writer *writer)
{
	free(writer->bytes);
	writer->bytes = NULL;
}
