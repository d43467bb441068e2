/* The sampler: a CPU-clock event on each CPU, whose BPF program looks only at our targets. */
#include "engine/kernel/sampler.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/capabilities.h"
#include "base/clock.h"
#include "engine/kernel/instructions.h"
#include "engine/kernel/state.h"
#include "target/process.h"

#define RATE_LIMIT "/proc/sys/kernel/perf_event_max_sample_rate"

/* Setting a period restarts the timer, which loses half a sample. So it is done seldom. */
#define SAMPLES_PER_JITTER 100
#define JITTER 0.1

/* A header page, and one of records. */
#define NOTICE_BYTES (2 * (size_t)getpagesize())

struct clock {
	int fd;
	/* Our program keeps every sample out of this ring, which leaves notices of throttling. */
	const volatile struct perf_event_mmap_page *notices;
};

static struct rc_error *check_rate(uint32_t frequency)
{
	RC_AUTO_FCLOSE FILE *file = fopen(RATE_LIMIT, "re");
	char text[16];

	/* Above it the kernel would drop samples. */
	if (!file || !fgets(text, sizeof(text), file) || frequency <= strtoul(text, NULL, 10))
		return NULL;
	return rc_error_new(0, "lower -F, or raise " RATE_LIMIT,
			    "this kernel allows at most %lu samples a second",
			    strtoul(text, NULL, 10));
}

/* Takes over `fd`. */
static bool start_clock(struct kernel_engine *engine, int fd)
{
	void *notices = mmap(NULL, NOTICE_BYTES, PROT_READ, MAP_SHARED, fd, 0);

	if (notices == MAP_FAILED) {
		close(fd);
		return false;
	}
	RC_PUSH(engine->clocks, engine->clock_count, (struct clock){ fd, notices });
	return !ioctl(fd, PERF_EVENT_IOC_SET_BPF,
		      bpf_program__fd(engine->bpf->progs.take_sample)) &&
	       !ioctl(fd, PERF_EVENT_IOC_ENABLE, 0);
}

/* By CPU and not by thread: threads that live less than a period get their share too. */
static struct rc_error *start_clocks(struct kernel_engine *engine)
{
	struct perf_event_attr clock = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(clock),
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = 1000000000 / engine->options.frequency,
		.disabled = 1,
		.exclude_idle = 1,
	};

	for (int cpu = 0; cpu < libbpf_num_possible_cpus(); cpu++) {
		int fd = (int)syscall(SYS_perf_event_open, &clock, -1, cpu, -1,
				      PERF_FLAG_FD_CLOEXEC);

		if (fd < 0 && errno == ENODEV)
			continue; /* offline */
		if (fd < 0 || !start_clock(engine, fd))
			return rc_error_new(errno,
					    errno == EACCES || errno == EPERM
						    ? rc_remedy_grant(RC_CAP(SYS_ADMIN)).text
						    : "use a kernel built with CONFIG_PERF_EVENTS",
					    "cannot sample CPU %d", cpu);
	}
	return NULL;
}

static struct rc_error *describe_code(struct kernel_engine *engine,
				      const struct probed_image *probed,
				      const struct rc_runtime_copy *copy)
{
	struct rc_program program = rc_namer_program(&probed->namer);
	struct rc_binary *binary =
		engine->options.depth || rc_runtimes[copy->runtime]->recover_symbols
			? rc_program_binary(&program, copy->module)
			: NULL;
	struct instructions code =
		list_instructions(copy, kernel_point_index(copy->runtime, 0), binary);
	uint32_t count = code.count;

	for (size_t i = 0; i < code.count; i++)
		code.keys[i].image = probed->id;

	int status = bpf_map_update_batch(bpf_map__fd(engine->bpf->maps.instructions), code.keys,
					  code.values, &count, NULL);

	free(code.keys);
	free(code.values);
	if (copy->located.guessed)
		rc_profile_warn(
			engine->profile,
			"%s is stripped: time in the runtime's forwarders and in most weak and "
			"unowned operations is not recognised",
			basename(copy->module->path));
	return status ? rc_error_new(-status, "narrow the processes down with --exe",
				     "cannot describe the runtime of process %d",
				     probed->namer.image->pid)
		      : NULL;
}

static struct rc_error *select_process(struct kernel_engine *engine,
				       const struct probed_image *probed)
{
	struct rc_sampled_process *sampled = (void *)engine->bpf->bss->sampled;
	struct rc_process_identity identity;
	pid_t pid = probed->namer.image->pid;

	if (!rc_process_identity(pid, &identity))
		return rc_process_missing(pid);
	for (size_t i = 0; i < RC_MAX_SAMPLED; i++) {
		if (sampled[i].image && kernel_find_image(engine, sampled[i].image))
			continue;
		__atomic_store_n(&sampled[i].image, 0, __ATOMIC_RELEASE);
		sampled[i].namespace_device = identity.namespace_device;
		sampled[i].namespace_inode = identity.namespace_inode;
		sampled[i].pid = identity.pid;
		__atomic_store_n(&sampled[i].image, probed->id, __ATOMIC_RELEASE);
		return NULL;
	}
	return rc_error_new(0, "narrow them down with --exe",
			    "cannot sample more than %d processes at once", RC_MAX_SAMPLED);
}

static struct rc_error *attach(struct rc_engine *base, struct rc_image *image,
			       const struct rc_runtime_copy *copies, size_t count)
{
	struct kernel_engine *engine = kernel_state(base);
	struct probed_image *probed;

	RC_TRY(kernel_add_image(engine, image, &probed));
	for (size_t i = 0; i < count; i++)
		RC_TRY(describe_code(engine, probed, &copies[i]));
	if (!probed->has_counted) {
		kernel_start_samples(probed);
		RC_TRY(select_process(engine, probed));
	}
	kernel_open_gate(engine, probed, copies, count);
	return NULL;
}

/* The kernel's limit holds for each of its ticks, and it may lower it while we run. */
static void warn_of_throttling(const struct kernel_engine *engine)
{
	for (size_t i = 0; i < engine->clock_count; i++)
		if (engine->clocks[i].notices->data_head)
			rc_profile_warn_of_gap(
				engine->profile,
				"the kernel throttled the sampling, so samples are missing and shares "
				"may be skewed; lower -F, or raise " RATE_LIMIT);
}

/* Varies each CPU's rate around the one asked for, so that no loop can keep step with it. */
static void jitter(struct kernel_engine *engine)
{
	double frequency = engine->options.frequency;

	if (rc_now() < engine->next_jitter)
		return;
	engine->next_jitter = rc_now() + SAMPLES_PER_JITTER / frequency;
	for (size_t i = 0; i < engine->clock_count; i++) {
		double offset = JITTER * (2.0 * arc4random() / UINT32_MAX - 1);
		uint64_t period = (uint64_t)(1e9 / (frequency * (1 + offset)));

		ioctl(engine->clocks[i].fd, PERF_EVENT_IOC_PERIOD, &period);
	}
}

static void charge_samples(struct rc_engine *base)
{
	ring_buffer__consume(kernel_state(base)->captured);
	kernel_charge_samples(kernel_state(base));
}

static void unload(struct rc_engine *base, struct rc_image *image, const struct rc_module *module)
{
	struct probed_image *probed = kernel_find_probed(kernel_state(base), image);

	charge_samples(base);
	if (probed)
		rc_index_clear(&probed->causes);
	kernel_unload(base, image, module);
}

static void detach(struct rc_engine *base, struct rc_image *image)
{
	if (!kernel_state(base)->stopped)
		charge_samples(base);
	kernel_detach(base, image);
}

static void sync_engine(struct rc_engine *base, enum rc_sync depth)
{
	kernel_sync(base, depth);
	charge_samples(base);
	jitter(kernel_state(base));
	warn_of_throttling(kernel_state(base));
}

static void stop(struct rc_engine *base)
{
	warn_of_throttling(kernel_state(base));
	kernel_stop(base);
	charge_samples(base);
}

static void close_engine(struct rc_engine *base)
{
	struct kernel_engine *engine = kernel_state(base);

	for (size_t i = 0; i < engine->clock_count; i++) {
		munmap((void *)engine->clocks[i].notices, NOTICE_BYTES);
		close(engine->clocks[i].fd);
	}
	free(engine->clocks);
	free(engine->samples.bytes);
	kernel_close(base);
}

static struct rc_error *start(struct kernel_engine *engine)
{
	engine->profile->frequency = engine->options.frequency;
	RC_TRY(check_rate(engine->options.frequency));
	return kernel_load_sampler(engine) ?: start_clocks(engine);
}

static struct rc_error *open_engine(const struct rc_engine_options *options,
				    struct rc_profile *profile, struct rc_engine **result)
{
	return kernel_open(&rc_sampler_ops, start, options, profile, result);
}

const struct rc_engine_ops rc_sampler_ops = {
	.name = "sample",
	.deepest = RC_STACKS,
	.samples = true,
	.open = open_engine,
	.close = close_engine,
	.attach = attach,
	.resume = kernel_resume,
	.unload = unload,
	.detach = detach,
	.sync = sync_engine,
	.stop = stop,
};
