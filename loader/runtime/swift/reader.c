#include "runtime/swift/reader.h"

#include <string.h>

#include "base/alloc.h"

/* Effort is counted in bytes of text made; these take about as long as that many bytes. */
#define READ_EFFORT 8
#define FAILED_READ_EFFORT 256

static void *allocate_chunk(size_t size)
{
	return rc_allocated(malloc(size));
}

#define obstack_chunk_alloc allocate_chunk
#define obstack_chunk_free free

void swift_reader_init(struct swift_reader *reader, const struct rc_memory *memory, int64_t effort)
{
	*reader =
		(struct swift_reader){ .memory = memory, .effort = effort, .gave_up = effort < 0 };
	obstack_init(&reader->arena);
}

void swift_reader_destroy(struct swift_reader *reader)
{
	obstack_free(&reader->arena, NULL);
}

const char *swift_unreadable(struct swift_reader *reader)
{
	reader->incomplete = true;
	return SWIFT_UNREADABLE;
}

void swift_spend(struct swift_reader *reader, size_t effort)
{
	reader->effort -= (int64_t)effort;
	reader->gave_up |= reader->effort < 0;
}

static bool try_read(struct swift_reader *reader, uint64_t address, unsigned size, uint64_t *value)
{
	if (!reader->gave_up && rc_memory_read(reader->memory, address, size, value)) {
		swift_spend(reader, READ_EFFORT);
		return true;
	}
	swift_spend(reader, reader->gave_up ? 1 : FAILED_READ_EFFORT);
	reader->incomplete = true;
	*value = 0;
	return false;
}

uint64_t swift_read(struct swift_reader *reader, uint64_t address, unsigned size)
{
	uint64_t value;

	try_read(reader, address, size, &value);
	return value;
}

uint64_t swift_read_relative(struct swift_reader *reader, uint64_t address)
{
	int32_t offset = (int32_t)swift_read(reader, address, 4);

	return offset ? address + offset : 0;
}

const char *swift_read_text(struct swift_reader *reader, uint64_t address, size_t limit)
{
	uint64_t bytes;

	for (size_t length = 0; length <= limit;) {
		unsigned size = 8 - (address + length) % 8;

		if (!try_read(reader, address + length, size, &bytes))
			break;
		obstack_grow(&reader->arena, &bytes, size);
		length += size;
		if (memchr(&bytes, 0, size)) {
			const char *text = obstack_finish(&reader->arena);

			return *text ? text : NULL;
		}
	}
	obstack_finish(&reader->arena);
	return NULL;
}

/* A type this deep or this long is cyclic or malicious, so abandon all of it. */
static const char *give_up(struct swift_reader *reader)
{
	reader->gave_up = true;
	return swift_unreadable(reader);
}

bool swift_descend(struct swift_reader *reader)
{
	if (reader->depth >= SWIFT_MAX_DEPTH || reader->gave_up) {
		give_up(reader);
		return false;
	}
	reader->depth++;
	return true;
}

void *swift_allocate(struct swift_reader *reader, size_t count, size_t size)
{
	swift_spend(reader, count * size);
	return memset(obstack_alloc(&reader->arena, (int)(count * size)), 0, count * size);
}

static const char *finish_text(struct swift_reader *reader)
{
	size_t length = obstack_object_size(&reader->arena);

	obstack_1grow(&reader->arena, '\0');

	char *text = obstack_finish(&reader->arena);

	swift_spend(reader, length);
	if (length <= SWIFT_MAX_NAME)
		return text;
	obstack_free(&reader->arena, text);
	return give_up(reader);
}

const char *swift_format(struct swift_reader *reader, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	obstack_vprintf(&reader->arena, format, arguments);
	va_end(arguments);
	return finish_text(reader);
}

const char *swift_join(struct swift_reader *reader, const char *const *parts, size_t count,
		       const char *separator)
{
	for (size_t i = 0; i < count && obstack_object_size(&reader->arena) <= SWIFT_MAX_NAME;
	     i++) {
		const char *part = parts[i] ?: swift_unreadable(reader);

		obstack_grow(&reader->arena, separator, i ? (int)strlen(separator) : 0);
		obstack_grow(&reader->arena, part, (int)strlen(part));
	}
	return finish_text(reader);
}

struct swift_type swift_metatype(struct swift_reader *reader, struct swift_type instance,
				 bool existential)
{
	const char *suffix = instance.existential && !existential ? "Protocol" : "Type";

	return (struct swift_type){
		.text = swift_format(reader,
				     instance.compound && !existential ? "(%s).%s" : "%s.%s",
				     instance.text, suffix),
		.existential = existential,
	};
}

struct swift_type swift_existential(struct swift_reader *reader, const char *const *members,
				    size_t count, bool any_object)
{
	const char *text = swift_join(reader, members, count, " & ");

	if (any_object)
		text = swift_format(reader, "%s%sSwift.AnyObject", text, count ? " & " : "");
	return (struct swift_type){ *text ? text : "Any", true, count + any_object > 1 };
}
