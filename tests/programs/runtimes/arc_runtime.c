#include "arc_runtime.h"

#include <stdlib.h>

#define TAG_MASK 7

static struct class *small_classes[TAG_MASK + 1];

/* Less one, just before the object. */
static intptr_t *count_of(void *object)
{
	return (intptr_t *)object - 1;
}

static bool is_counted(void *object)
{
	return object && !((uintptr_t)object & TAG_MASK) &&
	       !((*(struct class **)object)->flags & CLASS_IS_META);
}

void *objc_retain(void *object)
{
	if (is_counted(object))
		__atomic_fetch_add(count_of(object), 1, __ATOMIC_RELAXED);
	return object;
}

void objc_release(void *object)
{
	if (is_counted(object) && !__atomic_fetch_sub(count_of(object), 1, __ATOMIC_ACQ_REL))
		object_dispose(object);
}

void *class_createInstance(struct class *class, unsigned long extra)
{
	struct class **block = calloc(1, sizeof(intptr_t) + class->instance_size + extra);

	block[1] = class;
	return block + 1;
}

/* In libobjc2 it is in another file. */
__attribute__((noinline)) void *object_dispose(void *object)
{
	if (object)
		free(count_of(object));
	return NULL;
}

bool objc_registerSmallObjectClass_np(struct class *class, uintptr_t tag)
{
	if (tag > TAG_MASK || small_classes[tag])
		return false;
	small_classes[tag] = class;
	return true;
}
