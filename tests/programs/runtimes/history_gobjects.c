/* One reference too many among thousands, on the distribution's GLib. */
#include <glib-object.h>

#include "scenario.h"

#define TURNS 3000

static GObject *current;
static gpointer pending;

/* Its references come before g_type_create_instance has returned the object. */
static void init_widget(GTypeInstance *instance, gpointer class G_GNUC_UNUSED)
{
	g_object_unref(g_object_ref(instance));
}

SITE static GObject *make_widget(GType type)
{
	return g_object_new(type, NULL); /* makes */
}

SITE static void adopt(GObject *widget)
{
	current = g_object_ref(widget);
}

SITE static void drop(void)
{
	g_clear_object(&current);
}

SITE static void start_job(GObject *widget)
{
	pending = g_object_ref(widget); /* leaks */
}

SCENARIO(extra_ref)
{
	GType type = g_type_register_static_simple(G_TYPE_OBJECT, "Widget", sizeof(GObjectClass),
						   NULL, sizeof(GObject), init_widget, 0);

	for (int turn = 0; turn < TURNS; turn++) {
		GObject *widget = make_widget(type);

		adopt(widget);
		if (turn == TURNS / 2)
			start_job(widget);
		drop();
		g_object_unref(widget);
	}
	g_assert(pending);
}

/* While init_widget runs, a Button has the type Widget. */
SCENARIO(changed_class)
{
	GType parent = g_type_register_static_simple(G_TYPE_OBJECT, "Widget", sizeof(GObjectClass),
						     NULL, sizeof(GObject), init_widget, 0);
	GType child = g_type_register_static_simple(parent, "Button", sizeof(GObjectClass), NULL,
						    sizeof(GObject), NULL, 0);

	for (int turn = 0; turn < TURNS; turn++) {
		GObject *button = make_widget(child);

		if (turn == TURNS / 2)
			start_job(button);
		g_object_unref(button);
		g_usleep(turn ? 0 : G_USEC_PER_SEC / 2); /* for the filter to learn of Button */
	}
}
