/* Known counts on the distribution's GStreamer, whose headers would take another package. */
#include <glib-object.h>

#include "scenario.h"

struct mini_object {
	GType type;
	char rest[56];
};

typedef gboolean dispose_function(struct mini_object *object);

void gst_init(int *count, char ***arguments);
void gst_mini_object_init(struct mini_object *object, unsigned flags, GType type, void *copy,
			  dispose_function *dispose, GDestroyNotify release_memory);
void *gst_mini_object_ref(void *object);
void gst_mini_object_unref(void *object);

static GType new_type(const char *name)
{
	g_setenv("GST_REGISTRY_DISABLE", "yes", TRUE);
	gst_init(NULL, NULL);
	return g_boxed_type_register_static(name, (GBoxedCopyFunc)gst_mini_object_ref,
					    gst_mini_object_unref);
}

SITE static struct mini_object *make(GType type, dispose_function *dispose)
{
	struct mini_object *object = g_new0(struct mini_object, 1);

	gst_mini_object_init(object, 0, type, NULL, dispose, g_free); /* makes */
	return object;
}

static void pairs(void *object, long count)
{
	for (long i = 0; i < count; i++) {
		gst_mini_object_ref(object);
		gst_mini_object_unref(object);
	}
}

/* As a pool does with its buffers, the first 99 times. */
static gboolean take_back(struct mini_object *object)
{
	static int times;

	return ++times == 100 || !gst_mini_object_ref(object);
}

SCENARIO(mini_counts)
{
	GType packet = new_type("AppPacket");
	struct mini_object *pooled = make(new_type("AppPooled"), take_back);

	for (int i = 0; i < 500; i++) {
		struct mini_object *object = make(packet, NULL);

		pairs(object, 2);
		gst_mini_object_unref(object);
	}
	for (int i = 0; i < 100; i++)
		gst_mini_object_unref(pooled);
}

SITE static void retain_often(void *object)
{
	for (int i = 0; i < 900; i++)
		gst_mini_object_ref(object); /* retains often */
}

SITE static void retain_seldom(void *object)
{
	for (int i = 0; i < 100; i++)
		gst_mini_object_ref(object); /* retains seldom */
}

SITE static void release_all(void *object)
{
	for (int i = 0; i < 1001; i++)
		gst_mini_object_unref(object); /* releases */
}

SCENARIO(mini_sites)
{
	struct mini_object *object = make(new_type("AppPacket"), NULL);

	retain_often(object);
	retain_seldom(object);
	release_all(object);
}

SCENARIO(mini_busy)
{
	pairs_for_ever(pairs, make(new_type("Hot"), NULL), make(new_type("Warm"), NULL));
}

SCENARIO(mini_timed)
{
	time_pairs(pairs, make(new_type("AppPacket"), NULL));
}
