/* Loading the BPF programs in the form that suits this kernel. */
#include <assert.h>
#include <errno.h>

#include "engine/kernel/state.h"

size_t kernel_point_index(size_t runtime, size_t entry)
{
	while (runtime--)
		entry += rc_runtimes[runtime]->entry_count;
	return entry;
}

static void describe_points(struct rc_probe *probes)
{
	assert(kernel_point_index(rc_runtime_count, 0) <= RC_EXEC_POINT);
	for (size_t runtime = 0; runtime < rc_runtime_count; runtime++) {
		const struct rc_runtime_ops *ops = rc_runtimes[runtime];

		for (size_t entry = 0; entry < ops->entry_count; entry++)
			probes[kernel_point_index(runtime, entry)] =
				(struct rc_probe){ ops->layout, ops->entries[entry].point,
						   runtime };
	}
	probes[RC_CALIBRATION_POINT] = probes[0];
	probes[RC_CALIBRATION_POINT].layout.capture = RC_CAPTURE_NONE;
}

/* Returns an errno value. */
static int try_load(struct kernel_engine *engine, bool may_fault)
{
	struct bpf_program *program;

	count_bpf__destroy(engine->bpf);
	engine->bpf = count_bpf__open();
	if (!engine->bpf)
		return errno;
	describe_points(engine->bpf->rodata->probes);
	engine->bpf->rodata->may_fault = may_fault;
	bpf_program__set_flags(engine->bpf->progs.count_call, may_fault ? BPF_F_SLEEPABLE : 0);
	bpf_map__set_max_entries(engine->bpf->maps.types, engine->options.max_types);
	bpf_map__set_max_entries(engine->bpf->maps.visited, engine->options.max_types);
	for (program = NULL;
	     engine->multi && (program = bpf_object__next_program(engine->bpf->obj, program));)
		rc_links_prepare_multi(program);
	return -count_bpf__load(engine->bpf);
}

struct rc_error *kernel_load(struct kernel_engine *engine)
{
	engine->multi = rc_links_multi_works();
	if (!engine->multi)
		RC_TRY(rc_links_check_perf());

	/* Since Linux 6.1 a probe can wait for a page that is swapped out or being migrated. */
	bool may_fault = !try_load(engine, true);
	int code = may_fault ? 0 : try_load(engine, false);

	if (code)
		return rc_error_new(code,
				    code == EPERM
					    ? RC_REMEDY_ROOT
					    : "rcprobe needs Linux 5.15 or newer with BPF, and "
					      "no lockdown; `rcprobe doctor` shows more",
				    "cannot load the BPF programs");

	static const char *const methods[2][2] = {
		{ "perf-event uprobes, reading only resident pages", "perf-event uprobes" },
		{ "multi-uprobe links, reading only resident pages", "multi-uprobe links" },
	};

	engine->base.method = methods[engine->multi][may_fault];
	engine->captured = ring_buffer__new(bpf_map__fd(engine->bpf->maps.captured),
					    kernel_store_captured, engine, NULL);
	if (!engine->captured)
		return rc_error_new(errno, NULL, "cannot map the probes' ring buffer");
	engine->base.wake_fd = ring_buffer__epoll_fd(engine->captured);
	return NULL;
}
