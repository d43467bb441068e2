#include "session/hooks.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <string.h>
#include <sys/sysinfo.h>

#include "base/alloc.h"
#include "target/process.h"
#include "watch.skel.h"

/*
 * Even a real-time listener can wait long, for a kernel lock whose holder gets no CPU. Before Linux
 * 6.0 the waiting thread keeps its CPU, which may be the only one.
 */
#define YIELDING_WAIT_SECONDS 2.0
#define SPINNING_WAIT_SECONDS 1.0
#define ONLY_CPU_WAIT_SECONDS 0.2

struct rc_hooks {
	struct watch_bpf *bpf;
	struct bpf_program *hold;
	struct ring_buffer *events;
	unsigned uses;
	rc_hooks_visitor *visit;
	void *context;
};

static const struct {
	const char *symbol;
	enum rc_hook hook;
} functions[] = {
	{ "_dl_debug_state", RC_HOOK_LIBRARIES },
	{ "fork", RC_HOOK_FORK },
	{ "_Fork", RC_HOOK_FORK },
	{ "vfork", RC_HOOK_SPAWN },
	{ "posix_spawn", RC_HOOK_SPAWN },
	{ "posix_spawnp", RC_HOOK_SPAWN },
	{ "pidfd_spawn", RC_HOOK_SPAWN },
	{ "pidfd_spawnp", RC_HOOK_SPAWN },
	{ "execve", RC_HOOK_EXEC },
	{ "execveat", RC_HOOK_EXEC },
	{ "fexecve", RC_HOOK_EXEC },
	{ "_exit", RC_HOOK_EXIT },
	{ "pthread_exit", RC_HOOK_LEADER_EXIT },
	{ "__call_tls_dtors", RC_HOOK_THREAD_EXIT },
};

static int pass_on(void *context, void *event, size_t size RC_UNUSED)
{
	const struct rc_hooks *hooks = context;

	hooks->visit(hooks->context, event);
	return 0;
}

static bool load(struct rc_hooks *hooks, bool may_sleep)
{
	watch_bpf__destroy(hooks->bpf);

	struct watch_bpf *bpf = hooks->bpf = watch_bpf__open();

	if (!bpf)
		return false;
	hooks->hold = may_sleep ? bpf->progs.hold_yielding : bpf->progs.hold_spinning;
	bpf_program__set_autoload(bpf->progs.hold_yielding, false);
	bpf_program__set_autoload(bpf->progs.hold_spinning, false);
	bpf_program__set_autoload(hooks->hold, hooks->uses & RC_HOOKS_HOLD);
	bpf_program__set_autoload(bpf->progs.see_new_task, hooks->uses & RC_HOOKS_FORKS);
	bpf_program__set_autoload(bpf->progs.hold_follower, hooks->uses & RC_HOOKS_FOLLOW);
	if (rc_links_multi_works()) {
		rc_links_prepare_multi(hooks->hold);
		rc_links_prepare_multi(bpf->progs.hold_follower);
	} else if (hooks->uses != RC_HOOKS_FORKS) {
		struct rc_error *error = rc_links_check_perf();
		bool failed = error;

		rc_error_free(error);
		if (failed)
			return false;
	}

	double wait = may_sleep		 ? YIELDING_WAIT_SECONDS
		      : get_nprocs() > 1 ? SPINNING_WAIT_SECONDS
					 : ONLY_CPU_WAIT_SECONDS;

	bpf->bss->wait_nanoseconds = (uint64_t)(wait * 1e9);
	return !watch_bpf__load(bpf);
}

static bool connect_events(struct rc_hooks *hooks)
{
	struct watch_bpf *bpf = hooks->bpf;

	hooks->events = ring_buffer__new(bpf_map__fd(bpf->maps.events), pass_on, hooks, NULL);
	if (hooks->uses & RC_HOOKS_FORKS)
		bpf->links.see_new_task = bpf_program__attach(bpf->progs.see_new_task);
	return hooks->events && (bpf->links.see_new_task || !(hooks->uses & RC_HOOKS_FORKS));
}

struct rc_hooks *rc_hooks_open(unsigned uses)
{
	struct rc_hooks *hooks = rc_calloc(1, sizeof(*hooks));

	/* The kernel engines have loaded their programs by now; failing here is no error. */
	libbpf_set_print(NULL);
	hooks->uses = uses;
	if ((load(hooks, true) || load(hooks, false)) && connect_events(hooks))
		return hooks;
	rc_hooks_close(hooks);
	return NULL;
}

void rc_hooks_close(struct rc_hooks *hooks)
{
	if (!hooks)
		return;
	ring_buffer__free(hooks->events);
	watch_bpf__destroy(hooks->bpf);
	free(hooks);
}

static struct rc_error *find_key(const struct rc_hooks *hooks, pid_t pid, struct rc_watch_key *key)
{
	volatile struct rc_watch_namespace *known = hooks->bpf->bss->namespaces;
	struct rc_process_identity identity;

	if (!rc_process_identity(pid, &identity))
		return rc_process_missing(pid);
	for (uint32_t i = 0; i < RC_WATCH_NAMESPACES; i++) {
		if (known[i].inode && known[i].inode != identity.namespace_inode)
			continue;
		known[i].device = identity.namespace_device;
		__atomic_store_n(&known[i].inode, identity.namespace_inode, __ATOMIC_RELEASE);
		*key = (struct rc_watch_key){ i, identity.pid };
		return NULL;
	}
	return rc_error_new(0, "narrow the processes down with -p",
			    "cannot watch for forks in more than %d PID namespaces",
			    RC_WATCH_NAMESPACES);
}

/* Those that need no library are the dynamic loader, musl and static executables. */
static bool may_have_hooks(const struct rc_module *module)
{
	const char *name = basename(module->path);

	return !module->unmapped &&
	       (!strncmp(name, "libc.so", strlen("libc.so")) ||
		!strncmp(name, "libc-", strlen("libc-")) ||
		!strncmp(name, "libpthread", strlen("libpthread")) || !rc_module_needs(module, ""));
}

/* Every version of each function, and once if it has several names. */
static size_t list_sites(const struct rc_module *module, struct rc_site **sites)
{
	size_t strings;
	size_t count = 0;
	Elf_Data *table = rc_module_symbols(module, SHT_SYMTAB, &strings)
				  ?: rc_module_symbols(module, SHT_DYNSYM, &strings);
	GElf_Sym symbol;

	for (int index = 0; table && gelf_getsym(table, index, &symbol); index++) {
		bool defined = GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx;
		const char *name =
			defined ? elf_strptr(module->elf, strings, symbol.st_name) : NULL;
		size_t length = name ? strcspn(name, "@") : 0;

		for (size_t i = 0; i < count; i++)
			if ((*sites)[i].address == symbol.st_value)
				length = 0;
		for (size_t i = 0; length && i < RC_LENGTH(functions); i++)
			if (!strncmp(name, functions[i].symbol, length) &&
			    !functions[i].symbol[length])
				RC_PUSH(*sites, count,
					(struct rc_site){ symbol.st_value, functions[i].hook });
	}
	return count;
}

static struct rc_error *hook_module(const struct rc_hooks *hooks, struct rc_hooked *hooked,
				    pid_t pid, const struct rc_module *module)
{
	RC_AUTO_FREE struct rc_site *sites = NULL;
	size_t count = may_have_hooks(module) ? list_sites(module, &sites) : 0;

	if (count)
		RC_TRY(rc_links_attach(&hooked->links, hooks->hold, pid, module, sites, count));
	for (size_t i = 0; i < count; i++)
		hooked->sees_loads |= sites[i].cookie == RC_HOOK_LIBRARIES;
	return NULL;
}

struct rc_error *rc_hooks_place(struct rc_hooks *hooks, struct rc_hooked *hooked,
				const struct rc_image *image, bool forks_matter)
{
	struct rc_process_status stand_in = { 0 };

	if (!hooked->key.pid)
		RC_TRY(find_key(hooks, image->pid, &hooked->key));
	if (image->thread != image->pid)
		rc_process_status(image->thread, &stand_in);
	if (bpf_map_update_elem(
		    bpf_map__fd(hooks->bpf->maps.processes), &hooked->key,
		    &(struct rc_watch_value){ image->pid, stand_in.innermost_thread, forks_matter },
		    BPF_ANY))
		return rc_error_new(errno, "narrow the processes down with -p",
				    "cannot watch process %d for forks", image->pid);
	/* Without these, changes are still found, and said to be late. */
	while ((hooks->uses & RC_HOOKS_HOLD) && hooked->modules_examined < image->module_count)
		rc_error_free(hook_module(hooks, hooked, image->pid,
					  image->modules[hooked->modules_examined++]));
	return NULL;
}

void rc_hooks_hold_follower(struct rc_hooks *hooks, struct rc_hooked *hooked, pid_t pid,
			    const struct rc_module *module, struct rc_function hook)
{
	struct rc_error *error =
		rc_links_attach(&hooked->links, hooks->bpf->progs.hold_follower, pid, module,
				&(struct rc_site){ hook.address, 0 }, 1);

	hooked->sees_loads = !error;
	rc_error_free(error);
}

void rc_hooks_remove(struct rc_hooks *hooks, struct rc_hooked *hooked)
{
	if (hooked->key.pid)
		bpf_map_delete_elem(bpf_map__fd(hooks->bpf->maps.processes), &hooked->key);
	rc_links_close_in_background(&hooked->links);
}

int rc_hooks_fd(const struct rc_hooks *hooks)
{
	return ring_buffer__epoll_fd(hooks->events);
}

bool rc_hooks_read(struct rc_hooks *hooks, rc_hooks_visitor *visit, void *context)
{
	hooks->visit = visit;
	hooks->context = context;
	ring_buffer__consume(hooks->events);
	hooks->bpf->bss->unattended = 0;
	return !hooks->bpf->bss->events_lost;
}

double rc_hooks_wait_seconds(const struct rc_hooks *hooks)
{
	return (double)hooks->bpf->bss->wait_nanoseconds / 1e9;
}

void rc_hooks_release(struct rc_hooks *hooks, const struct rc_watch_event *event)
{
	hooks->bpf->bss->released[event->thread % RC_WATCH_THREADS] = event->time;
}

void rc_hooks_set_traced(struct rc_hooks *hooks, const struct rc_watch_event *event, bool traced)
{
	int map = bpf_map__fd(hooks->bpf->maps.traced);

	if (traced)
		bpf_map_update_elem(map, &event->thread, &(uint8_t){ 1 }, BPF_ANY);
	else
		bpf_map_delete_elem(map, &event->thread);
}

void rc_hooks_disable(struct rc_hooks *hooks)
{
	hooks->bpf->bss->closed = 1;
}
