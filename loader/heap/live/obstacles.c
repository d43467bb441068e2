#include "heap/live/obstacles.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/alloc.h"
#include "target/process.h"

#define UNSEEN ", whose writes to its memory cannot be tracked"

static const struct {
	const char *prefix;
	const char *reason;
} files[] = {
	{ "anon_inode:[userfaultfd]", "it has a userfaultfd of its own" },
	{ "anon_inode:[io_uring]", "it uses io_uring" UNSEEN },
	{ "/dev/infiniband/", "it uses RDMA" UNSEEN },
	{ "/dev/vfio/", "it uses a VFIO device" UNSEEN },
	{ "/dev/nvidia", "it uses a GPU" UNSEEN },
	{ "/dev/dri/", "it uses a GPU" UNSEEN },
	{ "/dev/kfd", "it uses a GPU" UNSEEN },
	{ "/dev/video", "it uses a video device" UNSEEN },
};

static const char *check_file(pid_t thread, int directory, const char *number)
{
	char path[64] = "";

	if (readlinkat(directory, number, path, sizeof(path) - 1) < 0)
		return NULL;
	for (size_t i = 0; i < RC_LENGTH(files); i++)
		if (!strncmp(path, files[i].prefix, strlen(files[i].prefix)))
			return files[i].reason;
	if (*path != '/')
		return NULL;

	RC_AUTO_FREE char *name = rc_format("fdinfo/%s", number);
	uint64_t flags = rc_proc_number(thread, name, "\nflags:", 8);

	return (flags & O_DIRECT) && (flags & O_ACCMODE) != O_WRONLY
		       ? "it reads a file with O_DIRECT" UNSEEN
		       : NULL;
}

struct rc_error *rc_check_open_files(const struct rc_image *image)
{
	pid_t thread = rc_process_live_thread(image->pid, 0);
	RC_AUTO_FREE char *path = rc_format("/proc/%d/fd", thread);
	DIR *directory = opendir(path);
	const char *reason = NULL;

	if (!directory)
		return rc_error_new(errno, NULL, "cannot list its open files");
	for (struct dirent *entry; !reason && (entry = readdir(directory));)
		reason = check_file(thread, dirfd(directory), entry->d_name);
	closedir(directory);
	if (!reason && rc_proc_number(thread, "status", "\nVmPin:", 10))
		reason = "it has pinned pages for a device" UNSEEN;
	return reason ? rc_error_new(0, NULL, "%s", reason) : NULL;
}

bool rc_is_frozen(const struct rc_image *image)
{
	static const char *const mounts[] = { "/sys/fs/cgroup", "/sys/fs/cgroup/unified" };
	RC_AUTO_FREE char *groups = rc_proc_text(image->thread, "cgroup");
	const char *group = groups ? strstr(groups, "0::/") : NULL;

	for (size_t i = 0; group && i < RC_LENGTH(mounts); i++) {
		RC_AUTO_FREE char *path = rc_format("%s%.*s/cgroup.events", mounts[i],
						    (int)strcspn(group + 3, "\n"), group + 3);
		RC_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
		char events[128] = "";

		if (fd >= 0 && read(fd, events, sizeof(events) - 1) > 0 &&
		    strstr(events, "frozen 1"))
			return true;
	}
	return false;
}
