/* Known counts on the stand-in for libobjc2. */
#include <pthread.h>
#include <stddef.h>
#include <stdio.h>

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
CLASS(Stored);
CLASS(Pooled);
CLASS(Messaged);
CLASS(Weak);
CLASS(Copied);
CLASS(Contended);
CLASS(Shared);
CLASS(Locked);
CLASS(AlsoLocked);
CLASS(Raced);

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

static void stores(void *object, long count)
{
	void *slot = NULL;

	for (long i = 0; i < count; i++) {
		objc_storeStrong(&slot, object);
		objc_storeStrong(&slot, NULL);
	}
}

/* Nothing here calls objc_retain, and little objc_release. */
SCENARIO(arc_indirect)
{
	struct class *classes[] = {
		&Stored, &Pooled, &Messaged, &Weak, &Copied, &Contended, &Shared
	};
	enum {
		STORED,
		POOLED,
		MESSAGED,
		WEAK,
		COPIED,
		CONTENDED,
		SHARED,
		KINDS
	};
	void *objects[KINDS];

	for (int i = 0; i < KINDS; i++)
		objects[i] = class_createInstance(classes[i], 0);
	objc_storeWeak(objects[WEAK]);
	stores(objects[STORED], 100);
	for (int i = 0; i < 100; i++) {
		objc_retainAutorelease(objects[POOLED]); /* pools */
		objc_release_fast_np(objc_retain_fast_np(objects[MESSAGED]));
		objc_release(objc_loadWeakRetained());
		objc_release(object_copy(objects[COPIED], 8));
		retain_contended(objects[CONTENDED]);
		release_contended(objects[CONTENDED]);
	}
	objc_autoreleasePoolPop(NULL); /* drains */
	pairs_on_threads(stores, objects[SHARED]);
	for (int i = 0; i < KINDS; i++)
		objc_release(objects[i]);
}

static void many_stores(void *object, long count)
{
	stores(object, 50 * count);
}

SCENARIO(arc_threads)
{
	pairs_on_threads(many_stores, class_createInstance(&Shared, 0));
}

/* Each hidden class gets the address that the one before had. */
SCENARIO(arc_hidden)
{
	for (int i = 0; i < 1000; i++) {
		void *object = class_createInstance(i % 2 ? &Locked : &AlsoLocked, 0);

		objc_sync_enter(object);
		pairs(object, i % 2);
		objc_release(object);
	}
}

static void *load_weakly(void *stop)
{
	long found = 0;

	while (!__atomic_load_n((bool *)stop, __ATOMIC_RELAXED)) {
		void *object = objc_loadWeakRetained();

		found += object != NULL;
		objc_release(object);
	}
	fprintf(stderr, "found %ld\n", found);
	return NULL;
}

/* Weak loads race with the last release. */
SCENARIO(arc_race)
{
	pthread_t thread;
	bool stop = false;

	pthread_create(&thread, NULL, load_weakly, &stop);
	for (int i = 0; i < 20000; i++) {
		void *object = class_createInstance(&Raced, 0);

		objc_storeWeak(object);
		objc_release(object);
	}
	__atomic_store_n(&stop, true, __ATOMIC_RELAXED);
	pthread_join(thread, NULL);
}

/* One object of the ten stays in its slot. */
SCENARIO(arc_leak)
{
	for (int i = 0; i < 10; i++) {
		void *node = class_createInstance(&Node, 0);
		void *slot = NULL;

		objc_sync_enter(node);
		objc_storeStrong(&slot, node);
		objc_retainAutorelease(node);
		objc_autoreleasePoolPop(NULL);
		if (i < 9)
			objc_storeStrong(&slot, NULL);
		objc_release(node);
	}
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
