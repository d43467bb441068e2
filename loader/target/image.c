#include "target/image.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/capabilities.h"
#include "base/clock.h"
#include "target/process.h"
#include "target/relocations.h"
#include "target/symbols.h"

static uint64_t needed_to_inspect(pid_t pid)
{
	RC_AUTO_FREE char *path = rc_format("/proc/%d/mem", pid);

	return RC_CAP(SYS_PTRACE) |
	       (faccessat(AT_FDCWD, path, R_OK, AT_EACCESS) ? RC_CAP(DAC_READ_SEARCH) : 0);
}

static struct rc_error *cannot_inspect(pid_t pid, int code)
{
	struct rc_process_status status;

	if (code == EACCES || code == EPERM)
		return rc_error_new(code, rc_remedy_grant(needed_to_inspect(pid)).text,
				    "cannot inspect process %d", pid);
	if (code != ESRCH && code != ENOENT)
		return rc_error_new(code, NULL, "cannot inspect process %d", pid);
	if (!rc_process_status(pid, &status))
		return rc_process_missing(pid);
	if (status.is_kernel_thread)
		return rc_error_new(0, "check the process id", "process %d is a kernel thread",
				    pid);
	return rc_process_missing(pid);
}

static struct rc_error *open_handles(struct rc_image *image)
{
	image->pidfd = rc_process_handle(image->pid);
	if (image->pidfd < 0)
		return cannot_inspect(image->pid, errno);
	image->memory_fd = rc_process_open(image->pid, "mem", O_RDONLY);
	if (image->memory_fd < 0)
		return cannot_inspect(image->pid, errno);
	image->executable = rc_process_executable(image->pid);
	/* If it is still running, its id was not reused in between. */
	if (!image->executable || rc_process_has_exited(image->pidfd))
		return cannot_inspect(image->pid, ESRCH);
	return NULL;
}

struct rc_error *rc_image_open(pid_t pid, struct rc_image **result)
{
	struct rc_image *image = rc_calloc(1, sizeof(*image));

	image->pid = pid;
	image->thread = rc_process_live_thread(pid, 0);
	image->pidfd = image->memory_fd = -1;

	struct rc_error *error = open_handles(image) ?: rc_image_refresh(image);

	if (error)
		rc_image_close(image);
	*result = error ? NULL : image;
	return error;
}

void rc_image_close(struct rc_image *image)
{
	if (!image)
		return;
	for (size_t i = 0; i < image->module_count; i++)
		rc_module_close(image->modules[i]);
	rc_index_clear(&image->known);
	rc_close_at(&image->pidfd);
	rc_close_at(&image->memory_fd);
	free(image->modules);
	free(image->mappings);
	free(image->executable);
	free(image);
}

static bool is_same(const struct rc_mapping *left, const struct rc_mapping *right)
{
	return left->inode == right->inode &&
	       left->start - left->offset == right->start - right->offset;
}

static bool is_known(const struct rc_image *image, const struct rc_mapping *mapping)
{
	for (size_t i = 0; i < image->mapping_count; i++)
		if (is_same(&image->mappings[i], mapping))
			return true;
	return false;
}

/* The path in maps may name another file for us: in a container, or after an upgrade. */
static int open_mapped(const struct rc_image *image, const struct rc_mapping *mapping)
{
	pid_t thread = rc_process_live_thread(image->pid, 0);
	RC_AUTO_FREE char *link = rc_format("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, thread,
					    mapping->start, mapping->end);
	int handle = open(link, O_PATH | O_CLOEXEC);

	if (handle >= 0 || errno != EPERM)
		return handle;

	/* Following those links takes a capability. The inode shows whether the path will do. */
	RC_AUTO_FREE char *path = rc_format("/proc/%d/root%s", thread, mapping->path);
	struct stat status;

	handle = open(path, O_PATH | O_CLOEXEC);
	if (handle >= 0 && !fstat(handle, &status) && status.st_ino == mapping->inode)
		return handle;
	rc_close_at(&handle);
	errno = strncmp(mapping->path, "/memfd:", strlen("/memfd:")) ? EPERM : ENOENT;
	return -1;
}

static struct rc_error *add_mapping(struct rc_image *image, const struct rc_mapping *mapping)
{
	RC_AUTO_CLOSE int handle = open_mapped(image, mapping);
	const char *path = mapping->path;

	if (handle < 0 && errno == EPERM)
		return rc_error_new(EPERM, rc_remedy_grant(RC_CAP(CHECKPOINT_RESTORE)).text,
				    "cannot open %s as process %d has it mapped", path, image->pid);
	if (handle < 0)
		return errno == ENOENT || errno == ESRCH ? NULL : cannot_inspect(image->pid, errno);
	if (!rc_image_alive(image))
		return NULL; /* the mapping may be a later image's */
	RC_PUSH(image->mappings, image->mapping_count, *mapping);
	image->mappings[image->mapping_count - 1].path = NULL;

	int fd = rc_open_regular(handle);

	if (fd < 0 && (errno == EMFILE || errno == ENFILE))
		return rc_error_new(errno, "raise the limit: ulimit -Hn", "cannot open %s", path);

	struct rc_module *module = fd < 0 ? NULL : rc_module_open(fd, path);

	if (module && rc_module_place(module, mapping->start, mapping->end, mapping->offset))
		RC_PUSH(image->modules, image->module_count, module);
	else if (module)
		rc_module_close(module);
	return NULL;
}

/* Some programs move their code to anonymous huge pages. */
static bool is_still_mapped(const struct rc_mapping *known, const struct rc_mapping *now,
			    size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (now[i].start < known->end && known->start < now[i].end &&
		    (is_same(known, &now[i]) || (now[i].executable && !now[i].inode)))
			return true;
	return false;
}

static void mark_unmapped(struct rc_image *image, const struct rc_mapping *now, size_t count)
{
	for (size_t i = image->mapping_count; i--;) {
		const struct rc_mapping *known = &image->mappings[i];

		if (is_still_mapped(known, now, count))
			continue;
		for (size_t j = 0; j < image->module_count; j++) {
			struct rc_module *module = image->modules[j];
			struct rc_module placed = *module;

			module->unmapped |=
				rc_module_place(&placed, known->start, known->end, known->offset) &&
				placed.bias == module->bias;
		}
		image->mappings[i] = image->mappings[--image->mapping_count];
	}
}

static struct rc_error *take_in(struct rc_image *image, const struct rc_mapping *now, size_t count)
{
	for (const struct rc_mapping *mapping = now; mapping < now + count; mapping++) {
		if (!strcmp(mapping->path, "[vdso]"))
			image->vdso =
				(struct rc_mapping){ .start = mapping->start, .end = mapping->end };
		if (mapping->executable && mapping->inode && !is_known(image, mapping))
			RC_TRY(add_mapping(image, mapping));
	}
	return NULL;
}

struct rc_error *rc_image_refresh(struct rc_image *image)
{
	RC_AUTO_MAPS struct rc_maps maps = rc_maps_open(image->pid);
	RC_AUTO_FREE struct rc_mapping *now = NULL;
	size_t count = 0;

	if (!maps.file) {
		int code = errno;

		return rc_image_alive(image) ? cannot_inspect(image->pid, code) : NULL;
	}
	for (struct rc_mapping mapping; rc_maps_next(&maps, &mapping);) {
		if (!mapping.executable && !mapping.inode)
			continue;
		mapping.path = rc_strdup(mapping.path);
		RC_PUSH(now, count, mapping);
	}
	/* The list ends early if the process does. */
	if (count && !ferror(maps.file) && rc_image_alive(image))
		mark_unmapped(image, now, count);

	struct rc_error *error = take_in(image, now, count);

	for (size_t i = 0; i < count; i++)
		free((char *)now[i].path);
	return error;
}

void rc_image_drop(struct rc_image *image, struct rc_module *module)
{
	struct rc_span extent = rc_module_extent(module);
	const struct rc_word *words = image->known.items;
	struct rc_index kept = { 0 };

	for (size_t i = 0; i < image->known.count; i++)
		if (!rc_span_has(extent, words[i].key))
			rc_words_put(&kept, words[i].key, words[i].value);
	rc_index_clear(&image->known);
	image->known = kept;
	rc_module_empty(module);
}

void rc_image_check_thread(struct rc_image *image, pid_t leaving)
{
	if (image->thread == leaving ||
	    (!rc_thread_has_memory(image->thread) && rc_process_outlives_leader(image->pid)))
		image->thread = rc_process_live_thread(image->pid, leaving);
}

/* Pinned memory stays readable, so only a comparison tells whether the process still has it. */
static bool is_current(const struct rc_image *image)
{
	RC_AUTO_CLOSE int current = rc_process_open(image->pid, "mem", O_RDONLY);
	off_t address = (off_t)image->random_bytes;
	uint64_t ours = 0;
	uint64_t theirs = 0;

	if (current < 0)
		return errno == EMFILE || errno == ENFILE || errno == ENOMEM;
	return pread(image->memory_fd, &ours, sizeof(ours), address) ==
		       pread(current, &theirs, sizeof(theirs), address) &&
	       ours == theirs;
}

bool rc_image_alive(const struct rc_image *image)
{
	char byte;

	/* Address 0 gives an error while the address space exists, and an end of file after. */
	if (!pread(image->memory_fd, &byte, 1, 0))
		return false;
	/* Twice, as the thread through which we look may be the one that is exiting. */
	for (int look = 0; image->random_bytes && look < 2; look++)
		if (is_current(image))
			return true;
	return !image->random_bytes;
}

double rc_image_cpu_seconds(const struct rc_image *image)
{
	clockid_t clock;

	return clock_getcpuclockid(image->pid, &clock) ? -1 : rc_clock_seconds(clock);
}

struct rc_module *rc_image_module_at(const struct rc_image *image, uint64_t address)
{
	return rc_modules_at(image->modules, image->module_count, address, 0);
}

bool rc_image_maps_code(const struct rc_image *image, const struct rc_module *module,
			uint64_t address)
{
	for (size_t i = 0; i < image->mapping_count; i++)
		if (module->bias + address >= image->mappings[i].start &&
		    module->bias + address < image->mappings[i].end)
			return true;
	return false;
}

static bool read_relocated(const struct rc_image *image, struct rc_module *module, uint64_t address,
			   uint64_t *word)
{
	struct rc_relocated relocated;

	if (!rc_module_relocated_word(module, address - module->bias, &relocated))
		return false;
	*word = relocated.value + (relocated.relative ? module->bias : 0);
	for (size_t i = 0; relocated.symbol && i < image->module_count; i++) {
		uint64_t symbol = rc_module_export(image->modules[i], relocated.symbol);

		if (symbol) {
			*word += image->modules[i]->bias + symbol;
			return true;
		}
	}
	return !relocated.symbol;
}

static bool fetch_word(const struct rc_image *image, uint64_t address, uint64_t *word)
{
	struct rc_module *module = rc_image_module_at(image, address);

	*word = 0;
	/* The file first where it must be the same: that faults nothing into the target. */
	if (module && !(rc_module_segment_at(module, address - module->bias)->p_flags & PF_W))
		return rc_module_read(module, address - module->bias, word, sizeof(*word));

	ssize_t length = pread(image->memory_fd, word, sizeof(*word), (off_t)address);

	if (length && !(module && module->unmapped))
		return length == sizeof(*word);
	return module && read_relocated(image, module, address, word);
}

static bool read_constant(void *context, uint64_t address, uint64_t *word)
{
	struct rc_image *image = context;

	if (rc_words_get(&image->known, address, word))
		return true;
	if (!fetch_word(image, address, word))
		return false;
	rc_words_put(&image->known, address, *word);
	return true;
}

struct rc_memory rc_image_constants(struct rc_image *image)
{
	return (struct rc_memory){ read_constant, image };
}
