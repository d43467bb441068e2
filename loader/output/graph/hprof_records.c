#include "output/graph/hprof_records.h"

#include <endian.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

#define SEGMENT_BYTES (1 << 20)
/* Above every address. */
#define CLASS_IDS 0x7e00000000000000
#define MADE_UP_IDS 0x7f00000000000000

enum tag {
	STRING = 0x01,
	LOAD_CLASS = 0x02,
	STACK_TRACE = 0x05,
	SEGMENT = 0x1c,
	SEGMENTS_END = 0x2c,
};

enum heap_tag {
	ROOT_STICKY_CLASS = 0x05,
	CLASS_DUMP = 0x20,
	INSTANCE_DUMP,
	OBJECT_ARRAY_DUMP,
	PRIMITIVE_ARRAY_DUMP,
	ROOT_UNKNOWN = 0xff,
};

/* Every object says that it was made here, and the trace has no frames. */
#define EMPTY_TRACE 1

void hprof_store(uint8_t *bytes, uint64_t value, size_t width)
{
	for (size_t i = width; i--; value >>= 8)
		bytes[i] = (uint8_t)value;
}

void hprof_store_reversed(uint8_t *bytes, const void *little_endian, size_t width)
{
	for (size_t i = 0; i < width; i++)
		bytes[i] = ((const uint8_t *)little_endian)[width - 1 - i];
}

static void send(FILE *stream, uint64_t value, size_t width)
{
	uint8_t bytes[sizeof(value)];

	hprof_store(bytes, value, width);
	fwrite(bytes, 1, width, stream);
}

static void send_head(FILE *stream, enum tag tag, size_t length)
{
	send(stream, tag, 1);
	send(stream, 0, 4);
	send(stream, length, 4);
}

static void put(struct hprof_writer *writer, uint64_t value, size_t width)
{
	hprof_store(rc_buffer_extend(&writer->segment, width), value, width);
}

static void send_segment(struct hprof_writer *writer)
{
	send_head(writer->stream, SEGMENT, writer->segment.length);
	fwrite(writer->segment.bytes, 1, writer->segment.length, writer->stream);
	writer->segment.length = 0;
}

/* Classes never end a segment: their names must all be sent before the first. */
static void put_head(struct hprof_writer *writer, enum heap_tag tag, uint64_t id)
{
	if (writer->segment.length >= SEGMENT_BYTES && tag > CLASS_DUMP)
		send_segment(writer);
	put(writer, tag, 1);
	put(writer, id, HPROF_ID);
	if (tag != ROOT_UNKNOWN && tag != ROOT_STICKY_CLASS)
		put(writer, EMPTY_TRACE, 4);
}

static uint64_t class_id(uint32_t class)
{
	return class == RC_NONE ? 0 : CLASS_IDS + (uint64_t)HPROF_ID * class;
}

static uint64_t new_id(struct hprof_writer *writer)
{
	return writer->last_id += HPROF_ID;
}

uint64_t hprof_name(struct hprof_writer *writer, const char *text)
{
	send_head(writer->stream, STRING, HPROF_ID + strlen(text));
	send(writer->stream, new_id(writer), HPROF_ID);
	fputs(text, writer->stream);
	return writer->last_id;
}

void hprof_load_class(struct hprof_writer *writer, uint32_t class, const char *name)
{
	uint64_t name_id = hprof_name(writer, name);

	send_head(writer->stream, LOAD_CLASS, 2 * (4 + HPROF_ID));
	send(writer->stream, class + 1, 4);
	send(writer->stream, class_id(class), HPROF_ID);
	send(writer->stream, EMPTY_TRACE, 4);
	send(writer->stream, name_id, HPROF_ID);
}

void hprof_start(struct hprof_writer *writer, FILE *stream, int64_t time)
{
	static const char version[] = "JAVA PROFILE 1.0.2";
	static const char *const names[HPROF_BUILTINS] = {
		"java/lang/Object",
		"java/lang/Class",
		"java/lang/String",
		"java/lang/System",
		"java/util/Properties",
		"java/lang/ref/Reference",
		"java/lang/ref/WeakReference",
		"java/lang/ref/SoftReference",
		"java/lang/ref/FinalReference",
		"java/lang/ref/PhantomReference",
		"rcprobe/Globals",
		"[Ljava/lang/Object;",
		"[Z",
		"[C",
		"[F",
		"[D",
		"[B",
		"[S",
		"[I",
		"[J",
	};

	*writer = (struct hprof_writer){ .stream = stream, .last_id = MADE_UP_IDS };
	fwrite(version, 1, sizeof(version), stream);
	send(stream, HPROF_ID, 4);
	send(stream, (uint64_t)time * 1000, 8);
	send_head(stream, STACK_TRACE, 3 * sizeof(uint32_t));
	send(stream, EMPTY_TRACE, 4);
	send(stream, 0, 8);
	for (uint32_t class = 0; class < HPROF_BUILTINS; class ++)
		hprof_load_class(writer, class, names[class]);
}

void hprof_dump_class(struct hprof_writer *writer, const struct hprof_class_dump *dump)
{
	put_head(writer, ROOT_STICKY_CLASS, class_id(dump->class));
	put_head(writer, CLASS_DUMP, class_id(dump->class));
	put(writer, class_id(dump->super), HPROF_ID);
	/* No loader, signers or protection domain, and two reserved ids. */
	for (int i = 0; i < 5; i++)
		put(writer, 0, HPROF_ID);
	put(writer, dump->size, 4);
	put(writer, 0, 2); /* constants */
	put(writer, dump->static_count, 2);
	for (size_t i = 0; i < dump->static_count; i++) {
		put(writer, dump->statics[i].name, HPROF_ID);
		put(writer, HPROF_OBJECT, 1);
		put(writer, dump->statics[i].target, HPROF_ID);
	}
	put(writer, dump->field_count, 2);
	for (size_t i = 0; i < dump->field_count; i++) {
		put(writer, dump->fields[i].name, HPROF_ID);
		put(writer, dump->fields[i].type, 1);
	}
}

static struct hprof_member reference_named(struct hprof_writer *writer, const char *name)
{
	return (struct hprof_member){ hprof_name(writer, name), HPROF_OBJECT, 0 };
}

/* VisualVM reads System.props to learn how the JVM sizes objects, and fails without it. */
void hprof_dump_builtins(struct hprof_writer *writer)
{
	struct hprof_member value = reference_named(writer, "value");
	struct hprof_member referent = reference_named(writer, "referent");
	struct hprof_member props = reference_named(writer, "props");
	struct hprof_member table[] = { reference_named(writer, "defaults"),
					reference_named(writer, "table") };
	uint8_t properties[2 * HPROF_ID] = { 0 };

	props.target = new_id(writer);
	for (uint32_t class = 0; class < HPROF_BUILTINS; class ++) {
		struct hprof_class_dump dump = { class,
						 .super = class ? HPROF_OBJECT_CLASS : RC_NONE };

		if (class == HPROF_STRING_CLASS || class == HPROF_REFERENCE_CLASS) {
			dump.fields = class == HPROF_STRING_CLASS ? &value : &referent;
			dump.field_count = 1;
		} else if (class == HPROF_PROPERTIES_CLASS) {
			dump.fields = table;
			dump.field_count = RC_LENGTH(table);
		} else if (class == HPROF_SYSTEM_CLASS) {
			dump.statics = &props;
			dump.static_count = 1;
		} else if (class >= HPROF_WEAK_CLASS && class <= HPROF_PHANTOM_CLASS) {
			dump.super = HPROF_REFERENCE_CLASS;
			dump.size = HPROF_ID;
		}
		dump.size += HPROF_ID * dump.field_count;
		if (class != HPROF_GLOBALS_CLASS)
			hprof_dump_class(writer, &dump);
	}
	hprof_store(properties + HPROF_ID, hprof_dump_objects(writer, NULL, 0), HPROF_ID);
	hprof_dump_instance(writer, props.target, HPROF_PROPERTIES_CLASS, properties,
			    sizeof(properties));
}

void hprof_dump_root(struct hprof_writer *writer, uint64_t id)
{
	put_head(writer, ROOT_UNKNOWN, id);
}

void hprof_dump_instance(struct hprof_writer *writer, uint64_t id, uint32_t class,
			 const uint8_t *fields, uint32_t size)
{
	put_head(writer, INSTANCE_DUMP, id);
	put(writer, class_id(class), HPROF_ID);
	put(writer, size, 4);
	rc_buffer_put(&writer->segment, fields, size);
}

uint64_t hprof_dump_objects(struct hprof_writer *writer, const uint64_t *ids, uint32_t count)
{
	put_head(writer, OBJECT_ARRAY_DUMP, new_id(writer));
	put(writer, count, 4);
	put(writer, class_id(HPROF_OBJECT_ARRAY_CLASS), HPROF_ID);
	for (uint32_t i = 0; i < count; i++)
		put(writer, ids[i], HPROF_ID);
	return writer->last_id;
}

uint64_t hprof_dump_primitives(struct hprof_writer *writer, enum hprof_type type, const void *data,
			       uint32_t count)
{
	size_t width = hprof_width(type);

	put_head(writer, PRIMITIVE_ARRAY_DUMP, new_id(writer));
	put(writer, count, 4);
	put(writer, type, 1);
	for (size_t i = 0; i < count; i++)
		hprof_store_reversed(rc_buffer_extend(&writer->segment, width),
				     (const char *)data + i * width, width);
	return writer->last_id;
}

static uint64_t dump_wrapper(struct hprof_writer *writer, uint32_t class, uint64_t target)
{
	uint8_t field[HPROF_ID];

	hprof_store(field, target, HPROF_ID);
	hprof_dump_instance(writer, new_id(writer), class, field, HPROF_ID);
	return writer->last_id;
}

uint64_t hprof_dump_weak(struct hprof_writer *writer, uint64_t referent)
{
	return dump_wrapper(writer, HPROF_WEAK_CLASS, referent);
}

/* Java's strings are UTF-16. */
uint64_t hprof_dump_string(struct hprof_writer *writer, const char *valid_utf8)
{
	RC_AUTO_FREE uint16_t *units = rc_calloc(strlen(valid_utf8), sizeof(*units));
	uint32_t count = 0;

	while (*valid_utf8) {
		uint32_t point = rc_text_take(&valid_utf8);

		if (point >= 0x10000) {
			units[count++] = htole16(0xd800 + ((point - 0x10000) >> 10));
			point = 0xdc00 + (point & 0x3ff);
		}
		units[count++] = htole16(point);
	}
	return dump_wrapper(writer, HPROF_STRING_CLASS,
			    hprof_dump_primitives(writer, HPROF_CHAR, units, count));
}

void hprof_finish(struct hprof_writer *writer)
{
	send_segment(writer);
	send_head(writer->stream, SEGMENTS_END, 0);
	free(writer->segment.bytes);
}
