/* Measures a probe's cost here, which also proves that probes work before a target is touched. */
#include "base/clock.h"
#include "engine/kernel/state.h"
#include "target/arch.h"

#define ROUNDS 7
#define CALLS_PER_ROUND 200

static int compare_doubles(const void *left, const void *right)
{
	return (*(const double *)left > *(const double *)right) -
	       (*(const double *)left < *(const double *)right);
}

static double median_cost(const void *object)
{
	double costs[ROUNDS];

	for (int round = 0; round < ROUNDS; round++) {
		double start = rc_clock_seconds(CLOCK_THREAD_CPUTIME_ID);

		for (int call = 0; call < CALLS_PER_ROUND; call++)
			rc_arch_probe_dummy(object);
		costs[round] =
			(rc_clock_seconds(CLOCK_THREAD_CPUTIME_ID) - start) / CALLS_PER_ROUND;
	}
	qsort(costs, ROUNDS, sizeof(*costs), compare_doubles);
	return costs[ROUNDS / 2];
}

static struct rc_error *measure(struct kernel_engine *engine, struct probed_image *self,
				double *seconds)
{
	static const uint64_t type;
	const uint64_t object[2] = { (uintptr_t)&type };
	uint64_t function = (uintptr_t)rc_arch_probe_dummy;
	const struct rc_module *module = rc_image_module_at(self->namer.image, function);

	if (!module)
		return rc_error_new(0, NULL, "cannot open rcprobe's own executable");

	struct rc_site site = { function - module->bias,
				RC_COOKIE(self->id, RC_CALIBRATION_POINT) };

	RC_TRY(rc_links_attach(&self->counting, engine->bpf->progs.count_call, getpid(), module,
			       &site, 1));
	engine->bpf->bss->gates[self->id % RC_MAX_IMAGES] = self->id;
	*seconds = median_cost(object);
	engine->bpf->bss->gates[self->id % RC_MAX_IMAGES] = 0;
	if (!engine->bpf->bss->types_seen)
		return rc_error_new(0, "check for kernel lockdown or a security module",
				    "uprobes attach on this kernel, but cannot read memory");
	kernel_forget(engine, self);
	return NULL;
}

struct rc_error *uprobe_calibrate(struct kernel_engine *engine, double *seconds)
{
	struct probed_image self = { .id = ++engine->last_id };
	struct rc_error *error =
		rc_image_open(getpid(), &self.namer.image) ?: measure(engine, &self, seconds);

	rc_links_close_in_background(&self.counting);
	rc_image_close(self.namer.image);
	return error;
}
