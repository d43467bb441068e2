#include "target/debug_files.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/alloc.h"

#define SYSTEM_DIRECTORY "/usr/lib/debug"
#define LONGEST_BUILD_ID 64

char *rc_build_id_text(const void *bytes, ssize_t size)
{
	char *text = rc_calloc(2 * LONGEST_BUILD_ID + 1, 1);

	for (ssize_t i = 0; i < size && size <= LONGEST_BUILD_ID; i++)
		sprintf(text + 2 * i, "%02x", ((const uint8_t *)bytes)[i]);
	return text;
}

char *rc_module_build_id(const struct rc_module *module)
{
	const void *bytes = NULL;
	ssize_t size = dwelf_elf_gnu_build_id(module->elf, &bytes);

	return rc_build_id_text(bytes, size);
}

/* The path may be the target's choice: its links stay within the root, and no device is opened. */
static struct rc_module *try_path(const char *root, const char *path, const char *build_id)
{
	RC_AUTO_CLOSE int root_fd = root ? open(root, O_PATH | O_CLOEXEC) : -1;
	struct open_how how = { .flags = O_PATH | O_CLOEXEC,
				.resolve = root ? RESOLVE_IN_ROOT : 0 };
	RC_AUTO_CLOSE int handle =
		(int)syscall(SYS_openat2, root ? root_fd : AT_FDCWD, path, &how, sizeof(how));
	struct stat status;

	/* Those of /proc pass for regular files, but have no size. */
	if (fstat(handle, &status) || !status.st_size)
		return NULL;

	struct rc_module *module = rc_module_open(rc_open_regular(handle), path);
	RC_AUTO_FREE char *found = module ? rc_module_build_id(module) : NULL;

	if (!module || !strcmp(found, build_id))
		return module;
	rc_module_close(module);
	return NULL;
}

struct rc_module *rc_find_by_build_id(const struct rc_debug_search *search, const char *build_id,
				      const char *path)
{
	if (!*build_id)
		return NULL;

	RC_AUTO_FREE char *root = rc_format("/proc/%d/root", search->pid ?: getpid());
	RC_AUTO_FREE char *by_id = rc_format(".build-id/%.2s/%s.debug", build_id, build_id + 2);
	RC_AUTO_FREE char *system = rc_format(SYSTEM_DIRECTORY "/%s", by_id);
	const char *in_directory[] = { by_id, basename(path) };
	struct rc_module *module = NULL;

	for (size_t i = 0; search->directory && !module && i < RC_LENGTH(in_directory); i++) {
		RC_AUTO_FREE char *whole = rc_format("%s/%s", search->directory, in_directory[i]);

		module = try_path(NULL, whole, build_id);
	}
	module = module ?: try_path(root, system, build_id);
	return module ?: try_path(NULL, system, build_id) ?: try_path(root, path, build_id);
}

struct rc_module *rc_find_debug_file(const struct rc_debug_search *search,
				     const struct rc_module *module)
{
	RC_AUTO_FREE char *build_id = rc_module_build_id(module);
	GElf_Shdr header;
	GElf_Word checksum;

	if (rc_module_section(module, ".debug_info", &header))
		return NULL;

	const char *name = basename(module->path);
	const char *link = dwelf_elf_gnu_debuglink(module->elf, &checksum);
	RC_AUTO_FREE char *beside =
		link ? rc_format("%.*s%s", (int)(name - module->path), module->path, basename(link))
		     : rc_format("%s.debug", module->path);

	return rc_find_by_build_id(search, build_id, beside);
}
