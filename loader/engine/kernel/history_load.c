/* The maps and the program that only `rcprobe history` has. */
#include <sys/stat.h>

#include "engine/kernel/history_state.h"

void kernel_size_history(const struct kernel_engine *engine, bool may_fault)
{
	struct count_bpf *bpf = engine->bpf;
	struct stat namespace = { 0 };

	bpf_program__set_autoload(bpf->progs.finish_alloc, engine->profile->history);
	if (!engine->profile->history)
		return;
	stat("/proc/self/ns/pid", &namespace);
	bpf->rodata->with_events = true;
	bpf->rodata->namespace_device = namespace.st_dev;
	bpf->rodata->namespace_inode = namespace.st_ino;
	bpf->rodata->event_ring_bytes = engine->options.event_ring_bytes;
	bpf_map__set_max_entries(bpf->maps.object_events, engine->options.event_ring_bytes);
	bpf_map__set_max_entries(bpf->maps.type_filters, engine->options.max_types);
	bpf_map__set_max_entries(bpf->maps.first_classes, engine->profile->history->max_objects);
	bpf_map__set_max_entries(bpf->maps.pending_allocs, RC_MAX_PENDING_ALLOCS);
	bpf_map__set_max_entries(bpf->maps.loss_slots, RC_LOSS_SLOTS);
	if (may_fault)
		bpf_program__set_flags(bpf->progs.finish_alloc, BPF_F_SLEEPABLE);
	if (engine->multi)
		rc_links_prepare_multi(bpf->progs.finish_alloc);
}
