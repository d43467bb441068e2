#include "arc_runtime.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define TAG_MASK 7
#define WEAKLY_HELD (1UL << 63)
#define DYING (WEAKLY_HELD - 1)
#define POOL_SIZE 4096

/* Each caller gets a copy of its own. */
#define COPIED static inline __attribute__((always_inline))

static struct class *small_classes[TAG_MASK + 1];
static void *pool[POOL_SIZE];
static size_t pool_count;
static void *weakly_held;
static pthread_mutex_t weak_lock = PTHREAD_MUTEX_INITIALIZER;

/* Less one, just before the object. */
COPIED uintptr_t *count_of(void *object)
{
	return (uintptr_t *)object - 1;
}

COPIED bool is_counted(void *object)
{
	return object && !((uintptr_t)object & TAG_MASK) &&
	       !((*(struct class **)object)->flags & CLASS_IS_META);
}

/* Both return the old count. The step is a constant even without optimisation. */
#ifdef WITHOUT_SWAPS
#define CHANGE(name, step)                                                                         \
	COPIED uintptr_t name(void *object, bool contended __attribute__((unused)))                \
	{                                                                                          \
		return __sync_fetch_and_add(count_of(object), step) & DYING;                       \
	}
#else
#define CHANGE(name, step)                                                                         \
	COPIED uintptr_t name(void *object, bool contended)                                        \
	{                                                                                          \
		uintptr_t *word = count_of(object);                                                \
		uintptr_t seen = __sync_fetch_and_add(word, 0);                                    \
		uintptr_t expected;                                                                \
                                                                                                   \
		if (contended)                                                                     \
			*(volatile uintptr_t *)word ^= WEAKLY_HELD;                                \
		do {                                                                               \
			expected = seen;                                                           \
			if ((expected & DYING) == DYING)                                           \
				break;                                                             \
			seen = __sync_val_compare_and_swap(word, expected,                         \
							   ((expected & DYING) + (step)) |         \
								   (expected & WEAKLY_HELD));      \
		} while (seen != expected);                                                        \
		return expected & DYING;                                                           \
	}
#endif

CHANGE(increment, 1)
CHANGE(decrement, -1)

COPIED void *retain(void *object)
{
	if (is_counted(object))
		increment(object, false);
	return object;
}

COPIED void release(void *object)
{
	if (is_counted(object) && !decrement(object, false))
		object_dispose(object);
}

void *objc_retain(void *object)
{
	return retain(object);
}

void objc_release(void *object)
{
	release(object);
}

void *objc_retain_fast_np(void *object)
{
	increment(object, false);
	return object;
}

void objc_release_fast_np(void *object)
{
	if (!decrement(object, false))
		object_dispose(object);
}

void retain_contended(void *object)
{
	increment(object, true);
}

void release_contended(void *object)
{
	decrement(object, true);
}

void objc_storeStrong(void **slot, void *object)
{
	void *old = *slot;

	*slot = retain(object);
	release(old);
}

void *objc_retainAutorelease(void *object)
{
	return pool[pool_count++] = retain(object);
}

/* Stripped, it has no name. */
static __attribute__((noinline)) void drain(void)
{
	while (pool_count)
		release(pool[--pool_count]);
}

void objc_autoreleasePoolPop(void *token __attribute__((unused)))
{
	drain();
	__asm__ volatile(""); /* keeps the frame */
}

/* Its swap sets a flag, and changes no count. */
void objc_storeWeak(void *object)
{
	uintptr_t *word = count_of(object);
	uintptr_t seen = __sync_fetch_and_add(word, 0);
	uintptr_t expected;

	do {
		expected = seen;
		seen = __sync_val_compare_and_swap(word, expected, expected | WEAKLY_HELD);
	} while (seen != expected);
	pthread_mutex_lock(&weak_lock);
	weakly_held = object;
	pthread_mutex_unlock(&weak_lock);
}

void *objc_loadWeakRetained(void)
{
	pthread_mutex_lock(&weak_lock);

	void *object = weakly_held && increment(weakly_held, false) != DYING ? weakly_held : NULL;

	pthread_mutex_unlock(&weak_lock);
	return object;
}

void objc_sync_enter(void *object)
{
	struct class **class = object;
	struct class *hidden = malloc(sizeof(*hidden));

	*hidden = **class;
	hidden->super = *class;
	hidden->flags |= CLASS_IS_HIDDEN;
	*class = hidden;
}

COPIED void *create(struct class *class, unsigned long extra)
{
	struct class **block = calloc(1, sizeof(intptr_t) + class->instance_size + extra);

	block[1] = class;
	return block + 1;
}

void *class_createInstance(struct class *class, unsigned long extra)
{
	return create(class, extra);
}

void *object_copy(void *object, unsigned long size)
{
	struct class *class = *(struct class **)object;

	while (class->flags & CLASS_IS_HIDDEN)
		class = class->super;

	struct class **copy = create(class, size - class->instance_size);

	memcpy(copy + 1, (void **)object + 1, size - sizeof(void *));
	return copy;
}

/* In libobjc2 it is in another file. */
__attribute__((noinline)) void *object_dispose(void *object)
{
	if (!object)
		return NULL;
	if (*count_of(object) & WEAKLY_HELD) {
		pthread_mutex_lock(&weak_lock);
		weakly_held = weakly_held == object ? NULL : weakly_held;
		pthread_mutex_unlock(&weak_lock);
	}
	if ((*(struct class **)object)->flags & CLASS_IS_HIDDEN)
		free(*(struct class **)object);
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
