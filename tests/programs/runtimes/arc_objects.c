/* Known counts on the stand-in for libobjc2. */
#include <stddef.h>

#include "arc_runtime.h"
#include "scenario.h"

static struct class root_meta = { &root_meta, .name = "Root", .flags = CLASS_IS_META };

#define CLASS(Name)                                                                                \
	static struct class Name##_meta = { &root_meta, .name = #Name, .flags = CLASS_IS_META };   \
	static struct class Name = { &Name##_meta, .name = #Name, .instance_size = 8 }

CLASS(Node);
CLASS(Hot);
CLASS(Warm);
CLASS(SmallInt);
CLASS(TinyString);

static void pairs(void *object, long count)
{
	for (long i = 0; i < count; i++)
		objc_release(objc_retain(object));
}

SCENARIO(arc_counts)
{
	objc_registerSmallObjectClass_np(&SmallInt, 1);
	objc_registerSmallObjectClass_np(&TinyString, 4);
	for (int i = 0; i < 1000; i++) {
		void *node = class_createInstance(&Node, 0);

		pairs(node, 3);
		objc_release(node);
	}
	pairs((void *)(42 << 3 | 1), 200);
	pairs((void *)(-8L | 1), 100); /* -1 */
	pairs((void *)0xd1a4000000000014, 400);
	pairs((void *)7, 5);
	pairs(&Node, 6);
	pairs(NULL, 100);
}

SITE static void *make_node(void)
{
	return class_createInstance(&Node, 0); /* makes */
}

SITE static void retain_often(void *node)
{
	for (int i = 0; i < 900; i++)
		objc_retain(node); /* retains often */
}

SITE static void retain_seldom(void *node)
{
	for (int i = 0; i < 100; i++)
		objc_retain(node); /* retains seldom */
}

SITE static void release_all(void *node)
{
	for (int i = 0; i < 1001; i++)
		objc_release(node); /* releases */
}

SCENARIO(arc_sites)
{
	void *node = make_node();

	retain_often(node);
	retain_seldom(node);
	release_all(node);
}

SCENARIO(arc_busy)
{
	pairs_for_ever(pairs, class_createInstance(&Hot, 0), class_createInstance(&Warm, 0));
}

SCENARIO(arc_timed)
{
	time_pairs(pairs, make_node());
}
