/* Timing a stub in rcprobe itself. */
#include <math.h>
#include <string.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "engine/inline/counting.h"

#define FUNCTION_BYTES 64
#define MEASURED_ROUNDS 5
#define MEASURED_CALLS 10000

static double time_calls(void (*function)(const void *), const void *object)
{
	double best = INFINITY;

	for (int round = 0; round < MEASURED_ROUNDS; round++) {
		double start = rc_now();

		for (int call = 0; call < MEASURED_CALLS; call++)
			function(object);
		best = fmin(best, (rc_now() - start) / MEASURED_CALLS);
	}
	return best;
}

double stubs_measure(const struct rc_layout *layout, bool sites)
{
	static struct stubs stubs;
	const uint64_t object[2] = { 8 };
	const size_t plain = WIPED_OFFSET - 3 * FUNCTION_BYTES;
	const size_t patched = WIPED_OFFSET - 2 * FUNCTION_BYTES;
	size_t size = REGION_BYTES + sizeof(struct rc_inline_table);
	uint8_t *region =
		mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	double seconds = 0;

	if (region == MAP_FAILED)
		return 0;

	struct rc_inline_control control = {
		.table = (struct rc_inline_table *)(region + REGION_BYTES), .open = 1
	};

	control.table->shared_limit = 1;
	stubs_begin(&stubs, (uintptr_t)region);
	stubs_add(&stubs, (struct rc_inline_probe){ .layout = *layout, .sites = sites }, 0,
		  timed_function.code, timed_function.size, (uintptr_t)region + patched);
	memcpy(region, stubs.code, CODE_BYTES);
	memcpy(region + CODE_BYTES, &control, sizeof(control));
	memcpy(region + plain, timed_function.code, timed_function.size);
	memcpy(region + patched, timed_function.code, timed_function.size);
	memcpy((void *)stubs.jumps[0].address, stubs.jumps[0].bytes, JUMP_BYTES);
	__builtin___clear_cache((char *)region, (char *)region + CODE_BYTES);
	if (!mprotect(region, REGION_BYTES, PROT_READ | PROT_EXEC))
		seconds = time_calls((void (*)(const void *))(region + patched), object) -
			  time_calls((void (*)(const void *))(region + plain), object);
	munmap(region, size);
	return fmax(seconds, 0);
}
