#include "engine/kernel/links.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <pthread.h>
#include <sys/syscall.h>

#include "base/alloc.h"
#include "base/capabilities.h"

#define UPROBE_PMU "/sys/bus/event_source/devices/uprobe/type"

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

/* One of the two is set. */
struct rc_link {
	int multi_fd;
	struct bpf_link *perf;
};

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

struct rc_error *rc_links_attach(struct rc_links *links, const struct bpf_program *program,
				 pid_t pid, const struct rc_module *module,
				 const struct rc_site *sites, size_t count)
{
	RC_AUTO_FREE uint64_t *offsets = rc_calloc(count, sizeof(*offsets));
	RC_AUTO_FREE uint64_t *cookies = rc_calloc(count, sizeof(*cookies));

	for (size_t i = 0; i < count; i++) {
		const GElf_Phdr *segment = rc_module_segment_at(module, sites[i].address);

		if (!segment || !(segment->p_flags & PF_X))
			return attach_failure(ENOEXEC, pid, module);
		offsets[i] = sites[i].address - segment->p_vaddr + segment->p_offset;
		cookies[i] = sites[i].cookie;
	}

	if (bpf_program__expected_attach_type(program) == ATTACH_UPROBE_MULTI) {
		int fd = create_multi(bpf_program__fd(program), pid, module->fd_path, offsets,
				      cookies, count);

		if (fd < 0)
			return attach_failure(errno, pid, module);
		RC_PUSH(links->items, links->count, (struct rc_link){ fd, NULL });
		return NULL;
	}
	for (size_t i = 0; i < count; i++) {
		struct bpf_uprobe_opts options = { .sz = sizeof(options),
						   .bpf_cookie = cookies[i] };
		struct bpf_link *link = bpf_program__attach_uprobe_opts(
			program, pid, module->fd_path, offsets[i], &options);

		if (!link)
			return attach_failure(errno, pid, module);
		RC_PUSH(links->items, links->count, (struct rc_link){ -1, link });
	}
	return NULL;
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
	for (size_t i = 0; i < links->count; i++) {
		rc_close_at(&links->items[i].multi_fd);
		bpf_link__destroy(links->items[i].perf);
	}
	free(links->items);
	*links = (struct rc_links){ 0 };
}

static void *close_and_free(void *links)
{
	rc_links_close(links);
	free(links);
	return NULL;
}

void rc_links_close_in_background(struct rc_links *links)
{
	if (!links->count)
		return;

	struct rc_links *taken = rc_calloc(1, sizeof(*taken));
	pthread_t thread;

	*taken = *links;
	*links = (struct rc_links){ 0 };
	if (pthread_create(&thread, NULL, close_and_free, taken))
		close_and_free(taken);
	else
		pthread_detach(thread);
}
