/* As much of the Protocol Buffers encoding as pprof needs. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct rc_message {
	uint8_t *bytes;
	size_t length;
	size_t room;
};

/* With no field: an element of a packed list. */
void rc_message_varint(struct rc_message *message, uint64_t value);
void rc_message_number(struct rc_message *message, unsigned field, uint64_t value);
void rc_message_bytes(struct rc_message *message, unsigned field, const void *bytes, size_t length);
/* Empties `part`, for the next use. */
void rc_message_nest(struct rc_message *message, unsigned field, struct rc_message *part);
