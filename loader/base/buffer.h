/* Bytes that grow at their end. Zero is an empty one; free `bytes`. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define RC_LONGEST_VARINT 10

struct rc_buffer {
	char *bytes;
	size_t length;
	size_t capacity;
};

/* Adds that many bytes, and returns them for the caller to fill. */
void *rc_buffer_extend(struct rc_buffer *buffer, size_t size) __attribute__((returns_nonnull));
void rc_buffer_put(struct rc_buffer *buffer, const void *bytes, size_t size);
/* As unsigned LEB128, which is also the varint of Protocol Buffers. */
void rc_buffer_put_varint(struct rc_buffer *buffer, uint64_t value);
