/* Loading the BPF programs in the form that suits this kernel. */
#include <assert.h>
#include <bpf/bpf.h>
#include <errno.h>
#include <string.h>

#include "base/capabilities.h"
#include "engine/kernel/state.h"

#define LOG_VARIABLE "RCPROBE_BPF_LOG"
#define LOG_END "\nprocessed "

/* Why the verifier refused a program in the last load, if it did. libbpf passes no context. */
static char verifier_error[256];

/* A verifier's log runs to megabytes. Its reason is the line before the totals that end it. */
static int on_libbpf_message(enum libbpf_print_level level, const char *format, va_list arguments)
{
	if (level == LIBBPF_DEBUG)
		return 0;

	RC_AUTO_FREE char *text = rc_vformat(format, arguments);
	const char *end = strstr(text, LOG_END);
	const char *before = end ? memrchr(text, '\n', end - text) : NULL;

	if (before)
		snprintf(verifier_error, sizeof(verifier_error), "%.*s", (int)(end - before - 1),
			 before + 1);
	if (getenv(LOG_VARIABLE))
		fputs(text, stderr);
	return 0;
}

static struct rc_error *cannot_load(int code)
{
	static const char remedy[] = "rcprobe needs Linux 5.15 or newer with BPF, and no lockdown; "
				     "set " LOG_VARIABLE "=1 for the whole log";

	if (code == EPERM)
		return rc_error_new(code, rc_remedy_grant(RC_CAP(BPF) | RC_CAP(PERFMON)).text,
				    "cannot load the BPF programs");
	return rc_error_new(*verifier_error ? 0 : code, remedy, "cannot load the BPF programs%s%s",
			    *verifier_error ? ": the verifier says: " : "", verifier_error);
}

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

/*
 * Whether a probe may add entries to a hash map that is not preallocated, as from Linux 6.1. Older
 * kernels answer a uprobe program that has such a map with a warning, which taints them or makes
 * them panic. A perf-event program they only refuse, so that is the kind to ask with.
 */
static bool probes_can_allocate(void)
{
	LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_NO_PREALLOC);
	RC_AUTO_CLOSE int map = bpf_map_create(BPF_MAP_TYPE_HASH, NULL, 4, 4, 1, &options);
	const struct bpf_insn code[] = {
		{ BPF_LD | BPF_DW, BPF_REG_1, BPF_PSEUDO_MAP_FD, .imm = map },
		{ 0 },
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_0 },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	RC_AUTO_CLOSE int program =
		bpf_prog_load(BPF_PROG_TYPE_PERF_EVENT, NULL, "GPL", code, RC_LENGTH(code), NULL);

	return program >= 0;
}

static void preallocate_maps(struct bpf_object *object)
{
	for (struct bpf_map *map = NULL; (map = bpf_object__next_map(object, map));)
		bpf_map__set_map_flags(map, bpf_map__map_flags(map) & ~BPF_F_NO_PREALLOC);
}

/* `recent` asks for what Linux 6.1 added. Returns an errno value. */
static int try_load(struct kernel_engine *engine, bool sampling, bool recent)
{
	count_bpf__destroy(engine->bpf);
	*verifier_error = '\0';

	struct count_bpf *bpf = engine->bpf = count_bpf__open();

	if (!bpf)
		return errno;
	describe_points(bpf->rodata->probes);
	bpf->rodata->can_fetch = recent;
	kernel_size_paths(engine);
	kernel_size_events(engine, recent);
	bpf_map__set_max_entries(bpf->maps.types, engine->options.max_types);
	bpf_map__set_max_entries(bpf->maps.visited, engine->options.max_types);
	bpf_map__set_max_entries(bpf->maps.instructions, sampling ? RC_MAX_INSTRUCTIONS : 1);
	bpf_program__set_autoload(bpf->progs.count_call, !sampling);
	bpf_program__set_autoload(bpf->progs.take_sample, sampling);
	if (engine->multi)
		rc_links_prepare_multi(bpf->progs.count_call);
	/* A uprobe that can wait for a page that is swapped out or being migrated. */
	if (recent && !sampling) {
		bpf->rodata->may_fault = true;
		bpf_program__set_flags(bpf->progs.count_call, BPF_F_SLEEPABLE);
	}
	if (!recent)
		preallocate_maps(bpf->obj);
	return -count_bpf__load(bpf);
}

static struct rc_error *load(struct kernel_engine *engine, bool sampling, bool *recent)
{
	libbpf_set_print(on_libbpf_message);
	*recent = probes_can_allocate() && !try_load(engine, sampling, true);

	int code = *recent ? 0 : try_load(engine, sampling, false);

	if (code)
		return cannot_load(code);
	engine->captured = ring_buffer__new(bpf_map__fd(engine->bpf->maps.captured),
					    kernel_store_captured, engine, NULL);
	if (!engine->captured)
		return rc_error_new(errno, NULL, "cannot map the probes' ring buffer");
	engine->base.wake_fd = ring_buffer__epoll_fd(engine->captured);
	return kernel_open_paths(engine);
}

struct rc_error *kernel_load_uprobes(struct kernel_engine *engine)
{
	static const char *const methods[2][2] = {
		{ "perf-event uprobes, reading only resident pages", "perf-event uprobes" },
		{ "multi-uprobe links, reading only resident pages", "multi-uprobe links" },
	};
	bool recent;

	engine->multi = rc_links_multi_works();
	if (!engine->multi)
		RC_TRY(rc_links_check_perf());
	RC_TRY(load(engine, false, &recent));
	engine->base.method = methods[engine->multi][recent];
	return NULL;
}

struct rc_error *kernel_load_sampler(struct kernel_engine *engine)
{
	bool recent;

	engine->base.method = "a CPU-clock event on each CPU";
	return load(engine, true, &recent);
}
