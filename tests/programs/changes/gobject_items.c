/* A library for steps.c, whose objects are of the GObject type NAME. */
#include <glib-object.h>

#ifndef NAME
#define NAME "Item"
#endif

void make(int count);

void make(int count)
{
	GType type = g_type_from_name(NAME);

	if (!type)
		type = g_type_register_static_simple(G_TYPE_OBJECT, NAME, sizeof(GObjectClass),
						     NULL, sizeof(GObject), NULL, 0);
	while (count--)
		g_object_unref(g_object_new(type, NULL));
}
