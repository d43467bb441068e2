#include "base/buffer.h"

#include <string.h>

#include "base/alloc.h"

void *rc_buffer_extend(struct rc_buffer *buffer, size_t size)
{
	if (buffer->length + size >= buffer->capacity) {
		buffer->capacity = 2 * (buffer->length + size) + 1;
		buffer->bytes = rc_resize(buffer->bytes, buffer->length, buffer->capacity);
	}
	buffer->length += size;
	return buffer->bytes + buffer->length - size;
}

void rc_buffer_put(struct rc_buffer *buffer, const void *bytes, size_t size)
{
	if (size)
		memcpy(rc_buffer_extend(buffer, size), bytes, size);
}

void rc_buffer_put_varint(struct rc_buffer *buffer, uint64_t value)
{
	uint8_t *end = rc_buffer_extend(buffer, RC_LONGEST_VARINT);

	for (; value >= 0x80; value >>= 7)
		*end++ = value | 0x80;
	*end++ = value;
	buffer->length = (char *)end - buffer->bytes;
}
