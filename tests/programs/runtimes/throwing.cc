/* A C++ exception that leaves an instance's initialiser, and so passes through the allocator. */
#include <cstdlib>
#include <glib-object.h>

static void init_gadget(GTypeInstance *, gpointer)
{
	static int turn;

	if (turn++ % 2)
		throw turn;
}

/* The sums are in registers that the unwinder must restore. */
extern "C" void throwing_init()
{
	GType type = g_type_register_static_simple(G_TYPE_OBJECT, "Gadget", sizeof(GObjectClass),
						   nullptr, sizeof(GObject), init_gadget,
						   GTypeFlags());
	long made = 0, caught = 0, thrown = 0;

	for (int turn = 0; turn < 100; turn++) {
		try {
			g_object_unref(g_object_new(type, nullptr));
			made++;
		} catch (int number) {
			caught++;
			thrown += number;
		}
	}
	if (made != 50 || caught != 50 || thrown != 2550)
		abort();
}
