#include "engine/kernel/links.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <sys/syscall.h>

#include "base/alloc.h"
#include "base/capabilities.h"
#include "target/process.h"

#define UPROBE_PMU "/sys/bus/event_source/devices/uprobe/type"
#define MAX_CLOSING_THREADS 64
#define YIELD_MICROSECONDS 10000

/* From Linux 6.6's linux/bpf.h; libbpf 1.1 and its headers are older. */
#define ATTACH_UPROBE_MULTI 48

struct multi_link_attributes {
	uint32_t program_fd;
	uint32_t target_fd;
	uint32_t attach_type;
	uint32_t link_flags;
	const char *path;
	const uint64_t *offsets;
	const uint64_t *reference_counters;
	const uint64_t *cookies;
	uint32_t count;
	uint32_t flags;
	int32_t pid;
	uint32_t padding;
};

/* One program's probes on one file. */
struct rc_link {
	const struct bpf_program *program;
	struct rc_module file; /* only its identity, and a descriptor of our own */
	pid_t thread;	       /* whose address space the kernel keeps the probes in */
	size_t count;
	uint64_t *offsets;
	uint64_t *addresses;
	uint64_t *cookies;
	int multi_fd;
	struct bpf_link **perf; /* without a multi-uprobe link */
	int *keepers;		/* with one, after the main thread's exit: see keep_breakpoints */
};

/* The kernel adds or removes one perf-event uprobe at a time, and a target may wait for an add. */
static bool adding_events;

static int create_multi(int program_fd, pid_t pid, const char *path, const uint64_t *offsets,
			const uint64_t *cookies, size_t count)
{
	struct multi_link_attributes attributes = {
		.program_fd = program_fd,
		.attach_type = ATTACH_UPROBE_MULTI,
		.path = path,
		.offsets = offsets,
		.cookies = cookies,
		.count = count,
		.pid = pid,
	};

	return (int)syscall(SYS_bpf, BPF_LINK_CREATE, &attributes, sizeof(attributes));
}

bool rc_links_multi_works(void)
{
	static const struct bpf_insn return_zero[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
						       { .code = BPF_JMP | BPF_EXIT } };
	static const uint64_t offset;
	struct bpf_prog_load_opts options = { .sz = sizeof(options),
					      .expected_attach_type = ATTACH_UPROBE_MULTI };
	RC_AUTO_CLOSE int program = bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "GPL", return_zero,
						  RC_LENGTH(return_zero), &options);

	/*
	 * Neither call can attach, as / is no regular file. A kernel that gets as far as noticing
	 * has these links; the change that mended their PID filter also began to refuse a negative
	 * PID.
	 */
	return program >= 0 && create_multi(program, getpid(), "/", &offset, NULL, 1) < 0 &&
	       errno == EBADF && create_multi(program, -1, "/", &offset, NULL, 1) < 0 &&
	       errno == EINVAL;
}

struct rc_error *rc_links_check_perf(void)
{
	/* libbpf would fall back on tracefs, whose probes outlive a killed rcprobe. */
	if (!access(UPROBE_PMU, R_OK))
		return NULL;
	return rc_error_new(
		0,
		"use a kernel built with CONFIG_UPROBE_EVENTS and CONFIG_BPF_EVENTS; in "
		"a container, mount /sys",
		"this kernel offers no uprobes (there is no " UPROBE_PMU ")");
}

void rc_links_prepare_multi(struct bpf_program *program)
{
	bpf_program__set_expected_attach_type(program, ATTACH_UPROBE_MULTI);
}

static struct rc_error *attach_failure(int code, pid_t pid, const struct rc_module *module)
{
	return rc_error_new(code,
			    code == EPERM || code == EACCES
				    ? rc_remedy_grant(RC_CAP(SYS_ADMIN)).text
				    : "`rcprobe doctor` shows what this kernel supports",
			    "cannot put uprobes on %s in process %d", module->path, pid);
}

static void close_link(struct rc_link *link)
{
	rc_close_at(&link->multi_fd);
	for (size_t i = 0; i < link->count; i++) {
		while (__atomic_load_n(&adding_events, __ATOMIC_RELAXED))
			usleep(YIELD_MICROSECONDS);
		if (link->perf)
			bpf_link__destroy(link->perf[i]);
		if (link->keepers)
			rc_close_at(&link->keepers[i]);
	}
	rc_close_at(&link->file.fd);
	free(link->perf);
	free(link->keepers);
	free(link->offsets);
	free(link->addresses);
	free(link->cookies);
}

static bool attach_perf(struct rc_link *link)
{
	bool attached = true;

	link->perf = rc_calloc(link->count, sizeof(void *));
	__atomic_store_n(&adding_events, true, __ATOMIC_RELAXED);
	for (size_t i = 0; attached && i < link->count; i++) {
		struct bpf_uprobe_opts options = { .sz = sizeof(options),
						   .bpf_cookie = link->cookies[i] };

		link->perf[i] = bpf_program__attach_uprobe_opts(link->program, link->thread,
								link->file.fd_path,
								link->offsets[i], &options);
		attached = link->perf[i];
	}
	__atomic_store_n(&adding_events, false, __ATOMIC_RELAXED);
	return attached;
}

/* The place of a probe within its function can differ between two mappings, but not its cookie. */
static bool is_repeat(const struct rc_links *links, const struct rc_link *link)
{
	for (const struct rc_link *old = links->items; old && old < links->items + links->count;
	     old++)
		if (old->program == link->program &&
		    rc_modules_same_file(&old->file, &link->file) &&
		    (*old->offsets == *link->offsets ||
		     (*old->cookies && *old->cookies == *link->cookies)))
			return true;
	return false;
}

/* Returns an errno value, or EEXIST for a repeat. */
static int open_link(const struct rc_links *links, struct rc_link *link,
		     const struct rc_module *module, const struct rc_site *sites)
{
	if (link->file.fd < 0)
		return errno;
	snprintf(link->file.fd_path, sizeof(link->file.fd_path), "/proc/self/fd/%d", link->file.fd);
	for (size_t i = 0; i < link->count; i++) {
		const GElf_Phdr *segment = rc_module_segment_at(module, sites[i].address);

		if (!segment || !(segment->p_flags & PF_X))
			return ENOEXEC;
		link->offsets[i] = sites[i].address - segment->p_vaddr + segment->p_offset;
		link->addresses[i] = module->bias + sites[i].address;
		link->cookies[i] = sites[i].cookie;
	}
	if (is_repeat(links, link))
		return EEXIST;
	if (bpf_program__expected_attach_type(link->program) != ATTACH_UPROBE_MULTI) {
		link->thread = rc_process_live_thread(link->thread, 0);
		return attach_perf(link) ? 0 : errno;
	}
	link->multi_fd =
		create_multi(bpf_program__fd(link->program), link->thread, link->file.fd_path,
			     link->offsets, link->cookies, link->count);
	return link->multi_fd < 0 ? errno : 0;
}

struct rc_error *rc_links_attach(struct rc_links *links, const struct bpf_program *program,
				 pid_t pid, const struct rc_module *module,
				 const struct rc_site *sites, size_t count)
{
	struct rc_link link = {
		.program = program,
		.thread = pid,
		.count = count,
		.offsets = rc_calloc(count, sizeof(uint64_t)),
		.addresses = rc_calloc(count, sizeof(uint64_t)),
		.cookies = rc_calloc(count, sizeof(uint64_t)),
		.multi_fd = -1,
		.file = { .device = module->device, .inode = module->inode },
	};

	link.file.fd = fcntl(module->fd, F_DUPFD_CLOEXEC, 0);

	int code = open_link(links, &link, module, sites);

	if (code)
		close_link(&link);
	else
		RC_PUSH(links->items, links->count, link);
	return code && code != EEXIST ? attach_failure(code, pid, module) : NULL;
}

static bool has_breakpoints(const struct rc_link *link, const struct rc_image *image)
{
	for (size_t i = 0; i < link->count; i++) {
		uint32_t live;
		uint32_t original;

		if (pread(image->memory_fd, &live, sizeof(live), (off_t)link->addresses[i]) > 0 &&
		    pread(link->file.fd, &original, sizeof(original), (off_t)link->offsets[i]) >
			    0 &&
		    live == original)
			return false;
	}
	return true;
}

/*
 * A multi-uprobe link runs its program for every thread, but asks for breakpoints only on behalf
 * of the main one. Perf events that count nothing can ask for them on behalf of any.
 */
static bool keep_breakpoints(struct rc_link *link)
{
	RC_AUTO_FCLOSE FILE *file = fopen(UPROBE_PMU, "re");
	char type[16] = "";
	bool kept = file && fgets(type, sizeof(type), file);

	link->keepers = rc_calloc(link->count, sizeof(*link->keepers));
	__atomic_store_n(&adding_events, true, __ATOMIC_RELAXED);
	for (size_t i = 0; i < link->count; i++) {
		struct perf_event_attr event = { .type = strtoul(type, NULL, 10),
						 .size = sizeof(event),
						 .disabled = 1,
						 .uprobe_path = (uintptr_t)link->file.fd_path,
						 .probe_offset = link->offsets[i] };

		link->keepers[i] = kept ? (int)syscall(SYS_perf_event_open, &event, link->thread,
						       -1, -1, PERF_FLAG_FD_CLOEXEC)
					: -1;
		kept = link->keepers[i] >= 0;
	}
	__atomic_store_n(&adding_events, false, __ATOMIC_RELAXED);
	return kept;
}

/* Hands the link's perf events to `old`. */
static void retire_events(struct rc_link *link, struct rc_links *old)
{
	struct rc_link events = { .file.fd = -1,
				  .count = link->count,
				  .multi_fd = -1,
				  .perf = link->perf,
				  .keepers = link->keepers };

	RC_PUSH(old->items, old->count, events);
	link->perf = NULL;
	link->keepers = NULL;
}

bool rc_links_keep(struct rc_links *links, const struct rc_image *image)
{
	struct rc_links old = { 0 };
	bool intact = true;

	for (size_t i = 0; i < links->count; i++) {
		struct rc_link *link = &links->items[i];
		bool multi = link->multi_fd >= 0;

		/* Two perf events would both count for as long as both of their threads live. */
		if (link->thread == image->thread || image->thread == image->pid ||
		    (!multi && rc_thread_has_memory(link->thread)))
			continue;
		intact &= multi && has_breakpoints(link, image);
		retire_events(link, &old);
		link->thread = image->thread;
		/* If that thread has gone too, the next one is tried. */
		if (multi ? !keep_breakpoints(link) : !attach_perf(link))
			intact &= errno == ESRCH;
	}
	rc_links_close_in_background(&old);
	/* The threads of a process that exits go one by one. */
	return intact || !rc_process_outlives_leader(image->pid);
}

void rc_links_move(struct rc_links *to, struct rc_links *from)
{
	for (size_t i = 0; i < from->count; i++)
		RC_PUSH(to->items, to->count, from->items[i]);
	free(from->items);
	*from = (struct rc_links){ 0 };
}

void rc_links_close(struct rc_links *links)
{
	for (size_t i = 0; i < links->count; i++)
		close_link(&links->items[i]);
	free(links->items);
	*links = (struct rc_links){ 0 };
}

void rc_links_close_file(struct rc_links *links, const struct rc_module *module)
{
	for (size_t i = links->count; i--;) {
		if (rc_modules_same_file(&links->items[i].file, module)) {
			close_link(&links->items[i]);
			links->items[i] = links->items[--links->count];
		}
	}
}

static void *close_and_free(void *links)
{
	rc_links_close(links);
	free(links);
	return NULL;
}

static void close_in_a_thread(struct rc_links *links)
{
	struct rc_links *taken = rc_calloc(1, sizeof(*taken));
	pthread_t thread;

	*taken = *links;
	*links = (struct rc_links){ 0 };
	if (pthread_create(&thread, NULL, close_and_free, taken))
		close_and_free(taken);
	else
		pthread_detach(thread);
}

void rc_links_close_in_background(struct rc_links *links)
{
	/* Each waits for a grace period, which those that close at once share. */
	for (size_t first = 0; first < links->count && first < MAX_CLOSING_THREADS; first++) {
		struct rc_links some = { 0 };

		for (size_t i = first; i < links->count; i += MAX_CLOSING_THREADS)
			RC_PUSH(some.items, some.count, links->items[i]);
		close_in_a_thread(&some);
	}
	free(links->items);
	*links = (struct rc_links){ 0 };
}
