/* Heaps of GObjects and mini objects with known leaks, and healthy ones that could look like them.
 */
#include <gio/gio.h>
#include <stdint.h>

#include "../runtimes/scenario.h"

#define EACH 40

void gst_init(int *count, char ***arguments);
void *gst_buffer_new_allocate(void *allocator, size_t size, void *parameters);
void *gst_parse_launch(const char *description, GError **error);
void *gst_element_factory_make(const char *factory, const char *name);
int gst_element_set_state(void *element, int state);
void gst_mini_object_unref(void *object);

#define GST_STATE_PLAYING 4

G_DECLARE_DERIVABLE_TYPE(AppBase, app_base, APP, BASE, GObject)

struct _AppBaseClass {
	GObjectClass parent_class;
};

typedef struct {
	GObject *watched;
	GObject *owned;
	GWeakRef weak;
} AppBasePrivate;

G_DEFINE_TYPE_WITH_PRIVATE(AppBase, app_base, G_TYPE_OBJECT)

static AppBasePrivate *links_of(GObject *object)
{
	return app_base_get_instance_private(APP_BASE(object));
}

static void finalize(GObject *object)
{
	AppBasePrivate *links = links_of(object);

	if (links->owned)
		g_object_unref(links->owned); /* leaves a stale pointer in the freed memory */
	g_clear_weak_pointer(&links->watched);
	g_weak_ref_clear(&links->weak);
	G_OBJECT_CLASS(app_base_parent_class)->finalize(object);
}

static void app_base_class_init(AppBaseClass *class)
{
	G_OBJECT_CLASS(class)->finalize = finalize;
}

static void app_base_init(AppBase *object G_GNUC_UNUSED)
{
}

/* Each case has its own subclass. */
static GObject *make(const char *name)
{
	if (!g_type_from_name(name))
		g_type_register_static_simple(app_base_get_type(), name, sizeof(AppBaseClass), NULL,
					      sizeof(AppBase), NULL, 0);
	return g_object_new(g_type_from_name(name), NULL);
}

static void nothing(void)
{
}

static void drop_data(void *data, GClosure *closure G_GNUC_UNUSED)
{
	g_object_unref(data);
}

/* The last calls leave pointers on the stack. */
SITE static void clear_stack(void)
{
	char bytes[1 << 16];

	explicit_bzero(bytes, sizeof(bytes));
}

static void repeat(void (*step)(void))
{
	for (int i = 0; i < EACH; i++)
		step();
	clear_stack();
}

GHashTable *table;
GSList *list;
GObject *watcher;
uintptr_t disguised[EACH];

SITE static void keep_in_every_way(void)
{
	static int turn;
	GObject *parent = make("AppKept");
	GObject *child = links_of(parent)->owned = make("AppChild");
	GObject *toggled = make("AppToggled");
	GObject *action = G_OBJECT(g_simple_action_new("a", NULL));
	GObject *other = G_OBJECT(g_simple_action_new("b", NULL));

	g_hash_table_add(table, parent);
	g_set_weak_pointer(&links_of(child)->watched, parent);
	g_weak_ref_set(&links_of(child)->weak, parent);
	g_signal_connect(child, "notify", nothing, parent);
	g_signal_connect_object(child, "notify", nothing, parent, 0);
	g_signal_connect(parent, "notify", nothing, make("AppHandlerData"));
	g_signal_connect_data(parent, "notify", nothing, make("AppHandlerData"), drop_data, 0);
	g_object_set_data_full(parent, "extra", make("AppData"), g_object_unref);

	/* Only a weak reference points to a binding. */
	g_object_bind_property(action, "enabled", other, "enabled", 0);
	list = g_slist_prepend(g_slist_prepend(list, action), other);
	list = g_slist_prepend(list, g_object_new(G_TYPE_INITIALLY_UNOWNED, NULL));

	g_object_add_toggle_ref(toggled, (GToggleNotify)nothing, NULL);
	g_object_unref(toggled);
	disguised[turn++] = ~(uintptr_t)toggled;
	g_object_unref(make("AppGone"));
}

SCENARIO(healthy)
{
	table = g_hash_table_new(NULL, NULL);
	repeat(keep_in_every_way);
}

/* Freed last, so that their memory keeps its pointers. */
static GObject *former_owners[EACH];

SITE static void lose_in_every_way(void)
{
	static int turn;
	GObject *owner = former_owners[turn++] = make("AppGone");
	GObject *connected = make("AppConnected");
	GObject *watched = make("AppWatched");
	GInputStream *base = g_memory_input_stream_new();
	GInputStream *stream = g_buffered_input_stream_new(base);

	links_of(owner)->owned = g_object_ref(make("AppRetained"));

	links_of(connected)->owned = make("AppPart");
	g_signal_connect(connected, "notify", nothing, NULL);
	g_signal_connect(links_of(connected)->owned, "notify", nothing, connected);
	g_signal_connect_object(links_of(connected)->owned, "notify", nothing, connected, 0);

	g_object_weak_ref(watched, (GWeakNotify)nothing, NULL);
	g_set_weak_pointer(&watcher, watched);

	g_object_new(G_TYPE_INITIALLY_UNOWNED, NULL);

	g_object_unref(base);
	g_object_get(stream, "base-stream", &base, NULL);
	g_object_unref(stream);
}

SITE static void free_former_owners(void)
{
	for (int i = 0; i < EACH; i++)
		g_clear_object(&former_owners[i]);
}

SCENARIO(lost)
{
	repeat(lose_in_every_way);
	free_former_owners();
	clear_stack();
}

SITE static void make_cycles(void)
{
	GObject *left = make("AppLeft");
	GObject *right = links_of(left)->owned = make("AppRight");
	GObject *controller = make("AppController");
	GObject *button = links_of(controller)->owned = make("AppButton");
	GObject *model = make("AppModel");
	GObject *view = make("AppView");

	links_of(right)->owned = left;
	g_signal_connect_data(button, "notify", nothing, controller, drop_data, 0);
	links_of(view)->owned = model;
	g_object_set_data_full(model, "view", view, g_object_unref);
}

SCENARIO(cycles)
{
	repeat(make_cycles);
}

bool again;

/* Each has its object only in a register while it waits, but just one of them still needs it. */
SCENARIO(lose_in_a_loop)
{
	do {
		for (int i = 0; i < EACH; i++) {
			GObject *object = make("AppLooped");

			g_object_freeze_notify(object);
			g_object_thaw_notify(object);
		}
		clear_stack();
		wait_at("done");
	} while (again);
}

SCENARIO(keep_in_a_loop)
{
	do {
		GObject *object = make("AppLooped");

		clear_stack();
		wait_at("done");
		g_object_unref(object);
	} while (again);
}

void *pipeline;

SCENARIO(playing)
{
	g_setenv("GST_REGISTRY_FORK", "no", TRUE);
	gst_init(NULL, NULL);
	pipeline =
		gst_parse_launch("fakesrc sizetype=fixed ! identity sleep-time=200 ! queue ! tee "
				 "! queue ! fakesink",
				 NULL);
	gst_element_set_state(pipeline, GST_STATE_PLAYING);
}

SITE static void lose_media(void)
{
	gst_buffer_new_allocate(NULL, 10000, NULL);
	gst_mini_object_unref(gst_buffer_new_allocate(NULL, 100, NULL));
	gst_element_factory_make("identity", NULL);
}

SCENARIO(lost_media)
{
	g_setenv("GST_REGISTRY_FORK", "no", TRUE);
	gst_init(NULL, NULL);
	repeat(lose_media);
}
