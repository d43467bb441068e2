#include "output/protobuf.h"

enum wire_type {
	WIRE_VARINT = 0,
	WIRE_BYTES = 2,
};

void rc_message_number(struct rc_buffer *message, unsigned field, uint64_t value)
{
	rc_buffer_put_varint(message, field << 3 | WIRE_VARINT);
	rc_buffer_put_varint(message, value);
}

void rc_message_bytes(struct rc_buffer *message, unsigned field, const void *bytes, size_t length)
{
	rc_buffer_put_varint(message, field << 3 | WIRE_BYTES);
	rc_buffer_put_varint(message, length);
	rc_buffer_put(message, bytes, length);
}

void rc_message_nest(struct rc_buffer *message, unsigned field, struct rc_buffer *part)
{
	rc_message_bytes(message, field, part->bytes, part->length);
	part->length = 0;
}
