/* A function that only jumps to one of another name, as memalign does from glibc 2.42 on. */
#include <stdlib.h>

void *inner_valloc(size_t size) __asm__("__libc_valloc");

void *valloc(size_t size)
{
	return inner_valloc(size);
}
