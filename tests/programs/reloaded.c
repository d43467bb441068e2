/* A library for reload.c. */
#ifndef NAME
#define NAME retain_often
#define FRAME_BYTES 400
#endif

extern char _swiftEmptyArrayStorage;
void *swift_retain(void *object);
void work(void);

static __attribute__((noinline)) void NAME(void)
{
	volatile char frame[FRAME_BYTES];

	for (frame[0] = 0; frame[0] < 100; frame[0]++)
		swift_retain(&_swiftEmptyArrayStorage);
}

void work(void)
{
	NAME();
}
