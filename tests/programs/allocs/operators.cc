#include "operators.h"

#include <cstddef>
#include <new>

struct Plain {
	char bytes[200];
};

struct alignas(128) Aligned {
	char bytes[256];
};

static void *volatile latest;

#define DEFINE(name, type, make, destroy)                                                          \
	void name(int count)                                                                       \
	{                                                                                          \
		for (int i = 0; i < count; i++) {                                                  \
			type *made = make;                                                         \
			latest = made;                                                             \
			if (i % 10)                                                                \
				destroy made;                                                      \
		}                                                                                  \
	}

DEFINE(by_new, Plain, new Plain, delete)
DEFINE(by_new_array, char, new char[210], delete[])
DEFINE(by_new_nothrow, Plain, new (std::nothrow) Plain, delete)
DEFINE(by_new_aligned, Aligned, new Aligned, delete)

extern "C" int mi_version(void) __attribute__((weak));

int catches_bad_alloc(void)
{
	volatile std::size_t size = std::size_t(1) << 62;

	/* mimalloc, built as C, aborts instead. */
	if (mi_version)
		return 1;
	try {
		latest = operator new(size);
	} catch (const std::bad_alloc &) {
		return 1;
	}
	return 0;
}
