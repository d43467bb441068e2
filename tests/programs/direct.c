#include "direct.h"

#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "swift_abi.h"

struct box {
	void *object;
	void *value;
};

void *swift_retain(void *), *swift_nonatomic_retain(void *), *swift_tryRetain(void *);
void swift_release(void *), swift_nonatomic_release(void *);
void swift_retain_n(void *, uint32_t), swift_nonatomic_retain_n(void *, uint32_t);
void swift_release_n(void *, uint32_t), swift_nonatomic_release_n(void *, uint32_t);
void swift_bridgeObjectRetain(void *), swift_nonatomic_bridgeObjectRetain(void *);
void swift_bridgeObjectRelease(void *), swift_nonatomic_bridgeObjectRelease(void *);
void swift_bridgeObjectRetain_n(void *, uint32_t), swift_bridgeObjectRelease_n(void *, uint32_t);
void swift_errorRetain(void *), swift_errorRelease(void *);
void swift_unownedRetain(void *), swift_unownedRelease(void *);
void swift_unownedRetainStrong(void *), swift_nonatomic_unownedRetainStrong(void *);
void swift_unownedRetainStrongAndRelease(void *);
void swift_nonatomic_unownedRetainStrongAndRelease(void *);
void swift_weakInit(void **, void *);
void *swift_weakLoadStrong(void **), *swift_weakTakeStrong(void **);
struct box swift_allocBox(const void *), swift_makeBoxUnique(void **, const void *, size_t);
void *swift_allocEmptyBox(void);
void swift_deallocBox(void *);
void *swift_allocObject(const void *, size_t, size_t);
void *swift_bufferAllocate(const void *, size_t, size_t);
void swift_deallocUninitializedObject(void *, size_t, size_t);
void swift_setDeallocating(void *);
void swift_deallocObject(void *, size_t, size_t);

#define STRING_TAG (1ULL << 62)
#define SMALL_STRING 0xe300000000000000

void direct_pairs(void *object, long times)
{
	for (long i = 0; i < times; i++) {
		swift_retain(object);
		swift_release(object);
	}
}

void direct_pairs_n(void *object, uint32_t references)
{
	swift_retain_n(object, references);
	swift_release_n(object, references);
}

void direct_every_variant(void *object)
{
	void *tagged = (void *)((uintptr_t)object | STRING_TAG);

	direct_pairs(object, 6);
	direct_pairs_n(object, 5);
	swift_nonatomic_retain(object);
	swift_nonatomic_release(object);
	swift_nonatomic_retain_n(object, 7);
	swift_nonatomic_release_n(object, 7);
	swift_bridgeObjectRetain(tagged);
	swift_bridgeObjectRelease(tagged);
	swift_nonatomic_bridgeObjectRetain(tagged);
	swift_nonatomic_bridgeObjectRelease(tagged);
	swift_bridgeObjectRetain_n(tagged, 2);
	swift_bridgeObjectRelease_n(tagged, 2);
	swift_errorRetain(object);
	swift_errorRelease(object);
}

void *direct_weak_reference(void *object)
{
	void **weak = malloc(sizeof(*weak));

	swift_weakInit(weak, object);
	return weak;
}

void direct_every_weak_load(void *object)
{
	void *weak;

	for (int i = 0; i < 3; i++)
		swift_unownedRetain(object);
	swift_unownedRetainStrong(object);
	swift_nonatomic_unownedRetainStrong(object);
	swift_unownedRetainStrongAndRelease(object);
	swift_nonatomic_unownedRetainStrongAndRelease(object);
	swift_unownedRelease(object);
	swift_weakInit(&weak, object);
	swift_tryRetain(object);
	swift_weakLoadStrong(&weak);
	swift_weakTakeStrong(&weak);
	for (int i = 0; i < 7; i++)
		swift_release(object);
}

void direct_failed_loads(void *object, void *weak_reference)
{
	void *none = NULL;

	if (swift_tryRetain(object) || swift_weakLoadStrong(weak_reference ?: &none) ||
	    swift_weakTakeStrong(weak_reference ?: &none))
		abort();
}

void direct_boxes(const void *type)
{
	void *shared = swift_allocBox(type).object;
	void *copy = swift_retain(shared);

	swift_makeBoxUnique(&copy, type, 7);
	swift_makeBoxUnique(&copy, type, 7); /* now unique: changes nothing */
	swift_release(copy);
	swift_release(shared);
	swift_deallocBox(swift_allocBox(type).object);
	swift_release(swift_allocBox(type).object);
	swift_release(swift_allocEmptyBox());
}

void direct_abandoned(const void *class_metadata)
{
	void *object = swift_bufferAllocate(class_metadata, 16, 7);

	swift_setDeallocating(object);
	swift_deallocObject(object, 16, 7);
	swift_deallocUninitializedObject(swift_allocObject(class_metadata, 16, 7), 16, 7);
}

void direct_non_objects(void)
{
	direct_pairs(NULL, 1);
	direct_pairs_n(NULL, 3);
	swift_bridgeObjectRetain((void *)SMALL_STRING);
	swift_bridgeObjectRelease((void *)SMALL_STRING);
}

#define GARBAGE_WORDS 4096

static uint64_t garbage_word(const uint64_t *pool, uint64_t descriptor)
{
	static const uint64_t kinds[] = { SWIFT_CLASS,	     SWIFT_STRUCT,	    SWIFT_TUPLE,
					  SWIFT_FUNCTION,    SWIFT_EXISTENTIAL,	    SWIFT_METATYPE,
					  SWIFT_GENERIC_BOX, SWIFT_CLOSURE_CONTEXT, SWIFT_ERROR };
	uint64_t noise = (uint64_t)mrand48() << 32 ^ (uint64_t)mrand48();

	switch (lrand48() % 8) {
	case 0:
	case 1:
		return kinds[noise % (sizeof(kinds) / sizeof(*kinds))];
	case 2:
		return descriptor;
	case 3:
		return noise;
	case 4:
		return noise % 300;
	default:
		return (uintptr_t)&pool[noise % GARBAGE_WORDS];
	}
}

void direct_garbage(const void *generic_class, long count)
{
	static uint64_t pool[GARBAGE_WORDS + 64];
	static uint64_t cycle[32];
	uint64_t descriptor;

	memcpy(&descriptor, (const char *)generic_class + SWIFT_CLASS_DESCRIPTOR,
	       sizeof(descriptor));
	srand48(1);
	for (size_t i = 0; i < GARBAGE_WORDS; i++)
		pool[i] = garbage_word(pool, descriptor);
	/* A class that is every one of its own generic arguments. */
	for (size_t i = 1; i < sizeof(cycle) / sizeof(*cycle); i++)
		cycle[i] = i == SWIFT_CLASS_DESCRIPTOR / 8 ? descriptor : (uintptr_t)cycle;

	for (long i = 0; i < count; i++) {
		uint64_t object[3] = { i ? garbage_word(pool, descriptor) : (uintptr_t)cycle, 3,
				       garbage_word(pool, descriptor) };

		direct_pairs(object, 1);
	}
}

static sigjmp_buf after_fault;

static void recover(int signal)
{
	siglongjmp(after_fault, signal);
}

void direct_unmapped(void)
{
	sigaction(SIGSEGV, &(struct sigaction){ .sa_handler = recover }, NULL);
	if (!sigsetjmp(after_fault, 1))
		swift_retain((void *)0x1000);
}

int direct_fork(void)
{
	return fork();
}
