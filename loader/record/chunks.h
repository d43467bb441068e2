/*
 * The container of every recording: a header, then checksummed, compressed chunks. A chunk holds
 * whole records of one kind, made of fixed-width little-endian fields. See
 * docs/recording-format.md.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "base/error.h"

#define RC_FORMAT_MAJOR 1
#define RC_FORMAT_MINOR 1

/* A chunk is closed at the first size. The second leaves room for a last record of 15 MB. */
#ifndef RC_CHUNK_BYTES
#define RC_CHUNK_BYTES (1U << 20)
#endif
#define RC_MAX_CHUNK_BYTES (RC_CHUNK_BYTES << 4)
#define RC_HEADER_BYTES 36
#define RC_CHUNK_HEADER_BYTES 20
#define RC_MAGIC "\x89RCP\r\n\x1a\n"
#define RC_END_TAG "END "

enum rc_content {
	RC_CONTENT_COUNTS = 1,
	RC_CONTENT_HEAP,
	RC_CONTENT_HISTORY,
	RC_CONTENT_ALLOCS,
	RC_CONTENT_COPIES,
	RC_CONTENT_LIMIT,
};

struct rc_recording_header {
	uint32_t content;
	uint32_t threads;
	uint64_t seconds; /* the wall-clock start */
	uint32_t microseconds;
};

/* Write errors are left on the stream. */
struct rc_chunk_writer {
	FILE *stream;
	char tag[4];
	uint8_t *bytes;
	size_t size;
};

void rc_chunks_start(struct rc_chunk_writer *writer, FILE *stream,
		     const struct rc_recording_header *header);
/* Starts a record. A tag has four characters. */
void rc_put_record(struct rc_chunk_writer *writer, const char *tag);
void rc_put_u8(struct rc_chunk_writer *writer, uint8_t value);
void rc_put_u32(struct rc_chunk_writer *writer, uint32_t value);
void rc_put_u64(struct rc_chunk_writer *writer, uint64_t value);
void rc_put_real(struct rc_chunk_writer *writer, double value);
void rc_put_bytes(struct rc_chunk_writer *writer, const void *bytes, size_t size);
/* A 32-bit length, then the bytes and a NUL. */
void rc_put_text(struct rc_chunk_writer *writer, const char *text);
/* Closes the chunk, so that all records so far are on the stream. */
void rc_chunks_flush(struct rc_chunk_writer *writer);
/* Marks the recording as whole. */
void rc_chunks_finish(struct rc_chunk_writer *writer);
void rc_chunk_writer_destroy(struct rc_chunk_writer *writer);

struct rc_record_kinds {
	const struct rc_record_kind *kinds;
	size_t count;
	void *context;
};

struct rc_chunk_reader {
	FILE *stream;
	const char *path;
	struct rc_recording_header header;
	unsigned minor_version;
	uint8_t *bytes;
	size_t size;
	size_t position;
	bool bad; /* a field ran past its chunk or made no sense; later ones read as zero */
	bool cut; /* the file ended early */
	struct rc_record_kinds extra_kinds; /* read as well as those given to rc_chunks_read */
};

/* "-" is standard input. Close the reader even if this fails. */
RC_MUST_CHECK struct rc_error *rc_chunks_open(struct rc_chunk_reader *reader, const char *path);
void rc_chunks_close(struct rc_chunk_reader *reader);
/* The same, but it must be a kind of recording that this version knows. */
RC_MUST_CHECK struct rc_error *rc_recording_open(struct rc_chunk_reader *reader, const char *path);
/* Fails unless it holds `content`, as the first file does. */
RC_MUST_CHECK struct rc_error *rc_recording_expect(const struct rc_chunk_reader *reader,
						   uint32_t content);

struct rc_record_kind {
	const char *tag;
	/* Reads one record. It sets reader->bad to refuse it. */
	void (*read)(struct rc_chunk_reader *reader, void *context);
};

/* Reads to the end, skipping chunks of other kinds. A cut file is no error: see reader->cut. */
RC_MUST_CHECK struct rc_error *rc_chunks_read(struct rc_chunk_reader *reader,
					      const struct rc_record_kind *kinds, size_t count,
					      void *context);
struct rc_error *rc_chunks_damaged(const struct rc_chunk_reader *reader, const char *how);

uint8_t rc_get_u8(struct rc_chunk_reader *reader);
uint32_t rc_get_u32(struct rc_chunk_reader *reader);
uint64_t rc_get_u64(struct rc_chunk_reader *reader);
/* From 0 to 1e15. */
double rc_get_real(struct rc_chunk_reader *reader);
/* A 32-bit number that must be below `limit`. */
uint32_t rc_get_index(struct rc_chunk_reader *reader, size_t limit);
/* These point into the chunk. When the record is bad, they give null and "". */
const uint8_t *rc_get_bytes(struct rc_chunk_reader *reader, size_t size);
const char *rc_get_text(struct rc_chunk_reader *reader);
