/*
 * A stand-in for libobjc2, which Debian does not package. It has that runtime's exported names, its
 * layout of objects and classes, its tagged small objects and its way of counting, and none of its
 * code.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct class
{
	struct class *isa;
	struct class *super;
	const char *name;
	long version;
	unsigned long flags;
	long instance_size;
};

void *objc_retain(void *object);
void objc_release(void *object);
void *class_createInstance(struct class *class, unsigned long extra);
void *object_dispose(void *object);
bool objc_registerSmallObjectClass_np(struct class *class, uintptr_t tag);

void *object_copy(void *object, unsigned long size);
void objc_storeStrong(void **slot, void *object);
void *objc_retain_fast_np(void *object);
void objc_release_fast_np(void *object);
void *objc_retainAutorelease(void *object);
/* There is one pool, and one weak reference. */
void objc_autoreleasePoolPop(void *token);
void objc_storeWeak(void *object);
void *objc_loadWeakRetained(void);
/* Gives the object a hidden class. */
void objc_sync_enter(void *object);

/* These two have their first swap fail, as if another thread had come between. */
void retain_contended(void *object);
void release_contended(void *object);

#define CLASS_IS_META 1
#define CLASS_IS_HIDDEN (1 << 12)
