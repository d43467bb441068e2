/*
 * A stand-in for libobjc2, which Debian does not package. It has that runtime's exported names, its
 * layout of objects and classes and its tagged small objects, and none of its code.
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

#define CLASS_IS_META 1
