#include "output/protobuf.h"

#include <string.h>

#include "base/alloc.h"

#define LONGEST_VARINT 10

enum wire_type {
	WIRE_VARINT = 0,
	WIRE_BYTES = 2,
};

static void reserve(struct rc_message *message, size_t more)
{
	if (message->length + more <= message->room)
		return;
	message->room = 2 * (message->length + more);
	message->bytes = rc_allocated(realloc(message->bytes, message->room));
}

void rc_message_varint(struct rc_message *message, uint64_t value)
{
	reserve(message, LONGEST_VARINT);
	for (; value >= 0x80; value >>= 7)
		message->bytes[message->length++] = value | 0x80;
	message->bytes[message->length++] = value;
}

void rc_message_number(struct rc_message *message, unsigned field, uint64_t value)
{
	rc_message_varint(message, field << 3 | WIRE_VARINT);
	rc_message_varint(message, value);
}

void rc_message_bytes(struct rc_message *message, unsigned field, const void *bytes, size_t length)
{
	rc_message_varint(message, field << 3 | WIRE_BYTES);
	rc_message_varint(message, length);
	reserve(message, length);
	if (length)
		memcpy(message->bytes + message->length, bytes, length);
	message->length += length;
}

void rc_message_nest(struct rc_message *message, unsigned field, struct rc_message *part)
{
	rc_message_bytes(message, field, part->bytes, part->length);
	part->length = 0;
}
