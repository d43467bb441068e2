#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "cli/flags.h"
#include "cli/values.h"
#include "engine/kernel/history.h"

/* What 4k means, before it is rounded up. */
#define SMALLEST_BUFFER 4000

static const char *parse_object(struct rc_options *options, const char *value)
{
	struct rc_object_choice *object = &options->history.object;
	char *end;

	errno = 0;
	object->address = strtoull(value, &end, 16);
	if (errno || !isxdigit((unsigned char)*value) || !object->address ||
	    (*end &&
	     (*end != '@' || rc_parse_count(end + 1, UINT64_MAX, &object->id) || !object->id)))
		return "give an address as the report prints it: 0x55d0c8a012c0, or 0x55d0c8a012c0@17";
	return NULL;
}

static const char *parse_max_objects(struct rc_options *options, const char *value)
{
	return rc_parse_room(value, &options->history.max_objects);
}

static const char *parse_buffer(struct rc_options *options, const char *value)
{
	RC_AUTO_FREE char *amount = rc_strdup(value);
	uint64_t bytes = 0;
	uint32_t size = RC_SMALLEST_EVENT_RING;

	/* 64MB and 64MiB are 64M, as both round up to the same. */
	for (size_t length = strlen(amount); length && strchr("BbiI", amount[length - 1]);)
		amount[--length] = '\0';
	if (rc_parse_amount(amount, &bytes) || bytes < SMALLEST_BUFFER ||
	    bytes > RC_LARGEST_EVENT_RING)
		return "give a size from 4k to 1G, such as 256M";
	while (size < bytes)
		size *= 2;
	options->engine_options.event_ring_bytes = size;
	return NULL;
}

const struct rc_flag rc_history_flags[] = {
	{ "object", 0, "ADDRESS", RC_FOR_HISTORIES, parse_object,
	  .help = "One object's timeline, in place of the survivors", .once = true },
	{ "max-objects", 0, "N", RC_FOR_HISTORY, parse_max_objects,
	  .help = "Room for N live objects (default 1048576)" },
	{ "buffer", 0, "SIZE", RC_FOR_HISTORY, parse_buffer,
	  .help = "The kernel's buffer of events (default 32M)" },
	{ 0 },
};
