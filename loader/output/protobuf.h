/* As much of the Protocol Buffers encoding as pprof needs. */
#pragma once

#include "base/buffer.h"

void rc_message_number(struct rc_buffer *message, unsigned field, uint64_t value);
void rc_message_bytes(struct rc_buffer *message, unsigned field, const void *bytes, size_t length);
/* Empties `part`, for the next use. */
void rc_message_nest(struct rc_buffer *message, unsigned field, struct rc_buffer *part);
