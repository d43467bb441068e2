/* Leaks in which no object is ever freed. Tests find the lines by the comments on them. */
#include <gio/gio.h>

#include "../runtimes/scenario.h"

#define TURNS 50

/* GStreamer's headers would take many more packages. */
void gst_init(int *count, char ***arguments);
void *gst_buffer_new(void);
void *gst_buffer_list_new(void);
void gst_buffer_list_insert(void *list, int index, void *buffer);
void *gst_mini_object_ref(void *object);
void gst_mini_object_unref(void *object);
void *gst_bin_new(const char *name);
int gst_bin_add(void *bin, void *element);
void *gst_bin_get_by_name(void *bin, const char *name);
void gst_object_unref(void *object);

static void *volatile slot;
static void *volatile cached;
static void *volatile lost;

SITE static GInputStream *make(void)
{
	return g_memory_input_stream_new(); /* makes */
}

SITE static void read_base(GInputStream *stream)
{
	GObject *base;

	g_object_get(stream, "base-stream", &base, NULL);
	g_object_unref(base);
}

SITE static void forget_base(GInputStream *stream)
{
	GObject *base;

	g_object_get(stream, "base-stream", &base, NULL); /* gets */
	lost = base;
}

SITE static void leak(void *object)
{
	lost = g_object_ref(object); /* leaks */
}

SITE static void use(void *object)
{
	g_object_ref(object);
	g_object_unref(object);
}

SITE static void adopt(void *object)
{
	slot = g_object_ref(object); /* adopts */
}

SITE static void drop(void)
{
	g_object_unref(slot);
}

SITE static void cache_put(void *object)
{
	cached = g_object_ref(object); /* caches */
}

SITE static void cache_clear(void)
{
	g_object_unref(cached);
}

SITE static GInputStream *make_buffered(void)
{
	GInputStream *base = make();
	GInputStream *stream = g_buffered_input_stream_new(base);

	g_object_unref(base);
	return stream;
}

SCENARIO(getter)
{
	for (int turn = 0; turn < TURNS; turn++) {
		GInputStream *base = make();
		GInputStream *stream = g_buffered_input_stream_new(base);

		g_object_unref(base);
		forget_base(stream);
		read_base(stream);
		g_object_unref(stream);
	}
}

SCENARIO(getter_after_a_factory)
{
	for (int turn = 0; turn < TURNS; turn++) {
		GInputStream *stream = make_buffered();

		read_base(stream);
		forget_base(stream);
		g_object_unref(stream);
	}
}

SCENARIO(two_leaks)
{
	for (int turn = 0; turn < TURNS; turn++) {
		GInputStream *base = make();
		GInputStream *stream = g_buffered_input_stream_new(base);

		if (turn % 2)
			leak(base);
		g_object_unref(base);
		forget_base(stream);
		g_object_unref(stream);
	}
}

SCENARIO(between_pairs)
{
	for (int turn = 0; turn < TURNS; turn++) {
		GInputStream *stream = make();

		use(stream);
		adopt(stream);
		drop();
		leak(stream);
		use(stream);
		adopt(stream);
		drop();
		g_object_unref(stream);
	}
}

SCENARIO(while_cached)
{
	for (int turn = 0; turn < TURNS; turn++) {
		GInputStream *stream = make();

		cache_put(stream);
		leak(stream);
		cache_clear();
		g_object_unref(stream);
	}
}

/* Only the source tells this from a leak in adopt(). */
SCENARIO(while_adopted)
{
	for (int turn = 0; turn < TURNS; turn++) {
		GInputStream *stream = make();

		adopt(stream);
		leak(stream);
		drop();
		g_object_unref(stream);
	}
}

SCENARIO(after_the_last_release)
{
	for (int turn = 0; turn < TURNS; turn++) {
		GInputStream *stream = make();

		use(stream);
		leak(stream);
	}
}

SCENARIO(in_the_maker)
{
	for (int turn = 0; turn < TURNS; turn++) {
		GInputStream *stream = make();

		lost = g_object_ref(stream); /* leaks directly */
		use(stream);
		g_object_unref(stream);
	}
}

SCENARIO(birth)
{
	for (int turn = 0; turn < TURNS; turn++) {
		GInputStream *base = make();
		GInputStream *stream = g_buffered_input_stream_new(base);

		use(base);
		read_base(stream);
		g_object_unref(stream);
	}
}

/* One object lives for good, and one is still adopted as the run ends. */
SCENARIO(healthy)
{
	GInputStream *lasting = make();

	for (int turn = 0; turn < TURNS; turn++) {
		use(lasting);
		adopt(lasting);
		drop();
	}
	for (int turn = 0; turn < TURNS; turn++) {
		GInputStream *stream = make();

		adopt(stream);
		g_object_unref(stream);
		if (turn < TURNS - 1)
			drop();
	}
}

SITE static void forget_child(void *bin)
{
	lost = gst_bin_get_by_name(bin, "child"); /* looks up */
}

SITE static void read_child(void *bin)
{
	gst_object_unref(gst_bin_get_by_name(bin, "child"));
}

SCENARIO(element)
{
	gst_init(NULL, NULL);
	for (int turn = 0; turn < TURNS; turn++) {
		void *bin = gst_bin_new("parent");

		gst_bin_add(bin, gst_bin_new("child"));
		forget_child(bin);
		read_child(bin);
		gst_object_unref(bin);
	}
}

SITE static void keep_buffer(void *buffer)
{
	lost = gst_mini_object_ref(buffer); /* keeps */
}

SCENARIO(buffer)
{
	gst_init(NULL, NULL);
	for (int turn = 0; turn < TURNS; turn++) {
		void *list = gst_buffer_list_new();
		void *buffer = gst_buffer_new();

		gst_buffer_list_insert(list, -1, buffer);
		keep_buffer(buffer);
		gst_mini_object_unref(list);
	}
}
