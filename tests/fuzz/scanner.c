/*
 * The heap scanner, on the memory of a real program. An input is a list of changes to it. Each
 * starts at an object and follows pointers, so that metadata and descriptors are within reach.
 */
#include <string.h>

#include "heap/scan.h"
#include "snapshot.h"

#define HOPS 4
/* A hop's low bits are an offset in words, from a few before the address. */
#define HOP_OFFSET(hop) ((int64_t)((hop)&0x1f) - 4)
#define HOP_IS_RELATIVE 0x20

enum action {
	SET_BYTE,
	SET_HALF,
	SET_WORD,
	ADD,
	POINT,
	POINT_RELATIVE,
	COPY,
	ACTIONS
};

struct place {
	uint16_t object;
	uint8_t hop_count;
	uint8_t hops[HOPS];
	int8_t offset; /* in units of 4 bytes */
};

struct change {
	struct place where;
	uint8_t action;
	uint8_t byte;
	union {
		uint64_t value;
		struct place other;
	};
} __attribute__((packed));

static struct {
	struct fuzz_snapshot snapshot;
	struct rc_graph graph;
	uint8_t *bytes;
} original;

static void add_pages(struct rc_space *to, struct rc_space *from, uint64_t start, uint64_t end)
{
	for (uint64_t page = start; page < end; page += RC_MIN_PAGE) {
		fuzz_must(rc_space_reserve(to, to->length + RC_MIN_PAGE));
		if (rc_space_read(from, page, to->buffer + to->length, RC_MIN_PAGE))
			rc_space_add_run(to, page, page + RC_MIN_PAGE);
	}
}

/* Descriptors are in the program's file, which a snapshot leaves out. It is below all else. */
static void make_program_writable(struct rc_space *space)
{
	struct rc_space whole = { 0 };

	add_pages(&whole, space, space->modules[0]->bias, space->runs[0].start);
	for (size_t i = 0; i < space->run_count; i++)
		add_pages(&whole, space, space->runs[i].start, space->runs[i].end);
	fuzz_must(rc_space_reserve(space, whole.length));
	if (whole.buffer)
		memcpy(space->buffer, whole.buffer, whole.length);
	space->length = space->run_count = 0;
	for (size_t i = 0; i < whole.run_count; i++)
		rc_space_add_run(space, whole.runs[i].start, whole.runs[i].end);
	rc_space_destroy(&whole);
}

static void prepare(void)
{
	static struct rc_binaries binaries;
	RC_AUTO_FREE char *program =
		rc_format("%s/programs/heap", getenv("RCPROBE_BUILD") ?: "build");
	struct rc_space *space = &original.snapshot.space;

	fuzz_take_snapshot(&original.snapshot, (char *[]){ program, "keepers", NULL });
	make_program_writable(space);
	original.bytes = memcpy(rc_calloc(space->length, 1), space->buffer, space->length);
	rc_graph_init(&original.graph, RC_CONTENTS_NONE);
	fuzz_must(rc_heap_scan_space(space, 0, &binaries, &original.graph));
}

/* A hop that leads nowhere is not taken. */
static uint64_t address_of(struct rc_space *space, struct place place)
{
	uint64_t address = original.graph.nodes[place.object % original.graph.node_count].address;

	for (int i = 0; i < place.hop_count % (HOPS + 1); i++) {
		bool relative = place.hops[i] & HOP_IS_RELATIVE;
		uint64_t slot = address + HOP_OFFSET(place.hops[i]) * (relative ? 4 : 8);
		uint64_t next = relative ? slot + (int32_t)rc_space_number(space, slot, 4)
					 : rc_space_word(space, slot);

		if (rc_space_at(space, next, 1))
			address = next;
	}
	return address + (int64_t)place.offset * 4;
}

static void apply(struct rc_space *space, const struct change *change)
{
	static const size_t sizes[ACTIONS] = {
		[SET_BYTE] = 1,	      [SET_HALF] = 4, [SET_WORD] = 8, [ADD] = 8,
		[POINT_RELATIVE] = 4, [POINT] = 8,    [COPY] = 8
	};
	enum action action = change->action % ACTIONS;
	uint64_t address =
		address_of(space, change->where) + (action == SET_BYTE ? change->byte % 4 : 0);
	uint8_t *bytes = rc_space_at(space, address, sizes[action]);
	uint64_t value = action >= POINT ? address_of(space, change->other) : change->value;

	if (action == ADD)
		value = rc_space_word(space, address) + (int8_t)value;
	else if (action == POINT_RELATIVE)
		value -= address;
	else if (action == COPY)
		value = rc_space_word(space, value);
	if (bytes)
		memcpy(bytes, &value, sizes[action]);
}

void fuzz_scanner(const uint8_t *data, size_t size)
{
	struct rc_space *space = &original.snapshot.space;
	struct change change;
	struct rc_graph graph;

	if (!original.bytes)
		prepare();
	memcpy(space->buffer, original.bytes, space->length);
	for (size_t at = 0; at + sizeof(change) <= size; at += sizeof(change)) {
		memcpy(&change, data + at, sizeof(change));
		apply(space, &change);
	}
	rc_graph_init(&graph, RC_CONTENTS_ALL);
	fuzz_scan(space, &graph);
	rc_graph_destroy(&graph);
}
