/* Known counts on the distribution's GLib. */
#include <glib-object.h>

#include "scenario.h"

typedef GObject AppNode;
typedef GObjectClass AppNodeClass;

GType app_node_get_type(void);
G_DEFINE_TYPE(AppNode, app_node, G_TYPE_OBJECT) /* defines */

static void app_node_init(AppNode *node G_GNUC_UNUSED)
{
}

static void app_node_class_init(AppNodeClass *class G_GNUC_UNUSED)
{
}

static GObject *new_of_new_type(const char *name, GType parent)
{
	return g_object_new(g_type_register_static_simple(parent, name, sizeof(GObjectClass), NULL,
							  sizeof(GObject), NULL, 0),
			    NULL);
}

static void pairs(void *object, long count)
{
	for (long i = 0; i < count; i++) {
		g_object_ref(object);
		g_object_unref(object);
	}
}

static void use_weakly(GObject *object)
{
	GWeakRef weak;

	g_weak_ref_init(&weak, object);
	for (int i = 0; i < 50; i++)
		g_object_unref(g_weak_ref_get(&weak));
	g_object_unref(object);
	g_assert(!g_weak_ref_get(&weak));
	g_weak_ref_clear(&weak);
}

static void say_nothing(const char *domain G_GNUC_UNUSED, GLogLevelFlags level G_GNUC_UNUSED,
			const char *message G_GNUC_UNUSED, void *context G_GNUC_UNUSED)
{
}

SCENARIO(gobject_counts)
{
	GObject *plain = g_object_new(G_TYPE_OBJECT, NULL);
	GParamSpec *spec = g_param_spec_boolean("flag", NULL, NULL, FALSE, G_PARAM_READABLE);

	for (int i = 0; i < 1000; i++) {
		GObject *node = g_object_new(app_node_get_type(), NULL);

		pairs(node, 3);
		g_object_unref(node);
	}
	pairs(plain, 7);
	g_param_spec_unref(g_param_spec_ref(spec));
	g_param_spec_unref(spec);
	g_object_unref(g_object_ref_sink(new_of_new_type("AppFloating", G_TYPE_INITIALLY_UNOWNED)));
	use_weakly(new_of_new_type("AppWeak", G_TYPE_OBJECT));
	pairs_on_threads(pairs, new_of_new_type("AppShared", G_TYPE_OBJECT));

	/* GLib complains of null, and of an instance that has lost its class, and goes on. */
	g_log_set_default_handler(say_nothing, NULL);
	for (int i = 0; i < 100; i++) {
		g_object_unref(NULL);
		g_object_unref(&(GTypeInstance){ NULL });
	}
}

SCENARIO(gobject_pause)
{
	wait_at("done");
}

/* More names than GLib's first array of them holds, and then an exit with no delay. */
SCENARIO(gobject_many_types)
{
	for (int i = 0; i < 3000; i++) {
		g_autofree char *name = g_strdup_printf("AppType%d", i);

		g_object_unref(new_of_new_type(name, G_TYPE_OBJECT));
	}
}

static gboolean load_module(GTypeModule *module G_GNUC_UNUSED)
{
	return TRUE;
}

static void unload_module(GTypeModule *module G_GNUC_UNUSED)
{
}

static void module_class_init(void *class, void *context G_GNUC_UNUSED)
{
	G_TYPE_MODULE_CLASS(class)->load = load_module;
	G_TYPE_MODULE_CLASS(class)->unload = unload_module;
}

/* Before GLib 2.84, a plugin's class is freed with its last instance, and the next reuses that. */
SCENARIO(gobject_plugin_types)
{
	static const GTypeInfo info = { sizeof(GObjectClass), .instance_size = sizeof(GObject) };
	GTypeModule *module =
		g_object_new(g_type_register_static_simple(
				     G_TYPE_TYPE_MODULE, "AppModule", sizeof(GTypeModuleClass),
				     module_class_init, sizeof(GTypeModule), NULL, 0),
			     NULL);

	g_type_module_use(module);

	GType types[] = { g_type_module_register_type(module, G_TYPE_OBJECT, "AppOne", &info, 0),
			  g_type_module_register_type(module, G_TYPE_OBJECT, "AppTwo", &info, 0) };

	for (int i = 0; i < 40; i++) {
		GObject *object = g_object_new(types[i % 2], NULL);

		pairs(object, 1 + i % 2);
		g_object_unref(object);
	}
}

SITE static GObject *make_node(void)
{
	return g_object_new(app_node_get_type(), NULL); /* makes */
}

SITE static void retain_often(GObject *node)
{
	for (int i = 0; i < 900; i++)
		g_object_ref(node); /* retains often */
}

SITE static void retain_through_forwarder(GObject *node)
{
	for (int i = 0; i < 100; i++)
		g_object_ref_sink(node); /* retains seldom */
}

SITE static void release_all(GObject *node)
{
	for (int i = 0; i < 1001; i++)
		g_object_unref(node); /* releases */
}

SCENARIO(gobject_sites)
{
	GObject *node = make_node();

	retain_often(node);
	retain_through_forwarder(node);
	release_all(node);
}

SCENARIO(gobject_busy)
{
	pairs_for_ever(pairs, new_of_new_type("Hot", G_TYPE_OBJECT),
		       new_of_new_type("Warm", G_TYPE_OBJECT));
}

SCENARIO(gobject_timed)
{
	time_pairs(pairs, make_node());
}
