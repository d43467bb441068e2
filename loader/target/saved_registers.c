#include "target/saved_registers.h"

#include <bpf/bpf.h>
#include <fcntl.h>

#include "base/alloc.h"
#include "sleepers.skel.h"

static int program = -1;
static uint32_t program_id;
static bool refused;

static uint32_t id_of(int fd)
{
	struct bpf_prog_info info = { 0 };

	return bpf_obj_get_info_by_fd(fd, &info, &(uint32_t){ sizeof(info) }) ? 0 : info.id;
}

bool rc_saved_registers_load(void)
{
	/* A child of ours may have closed the files that it inherited. */
	if (refused || (program >= 0 && id_of(program) == program_id))
		return !refused;

	libbpf_print_fn_t printer = libbpf_set_print(NULL);
	struct sleepers_bpf *skeleton = sleepers_bpf__open_and_load();

	libbpf_set_print(printer);
	program = skeleton ? fcntl(bpf_program__fd(skeleton->progs.write_registers),
				   F_DUPFD_CLOEXEC, STDERR_FILENO + 1)
			   : -1;
	sleepers_bpf__destroy(skeleton);
	program_id = id_of(program);
	refused = !program_id;
	return !refused;
}

int rc_saved_registers_open(pid_t thread)
{
	union bpf_iter_link_info only = { .task.tid = thread };
	LIBBPF_OPTS(bpf_link_create_opts, options, .iter_info = &only,
		    .iter_info_len = sizeof(only));
	RC_AUTO_CLOSE int link = bpf_link_create(program, 0, BPF_TRACE_ITER, &options);
	int iterator = link < 0 ? -1 : bpf_iter_create(link);

	return iterator < 0 ? -1 : iterator;
}
